"""One long series at a time, beside the pretrained Chronos-2 (which may have seen some of them).

    python benchmarks/long_series.py DATA_FOLDER

The service trains once, on the first 60%, and then forecasts from 16 later origins, given the
history up to each. Chronos-2's mean absolute errors, from its last 4,096 steps, are in the
folder's `index.json`, with each series' `name`, `file` and `horizon`. A file has columns `t`, `y`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from scoreboard.service import running


def compare(folder: Path) -> float:
    """Geometric mean of our error over Chronos-2's."""
    ratios = []
    with running() as service:
        for entry in json.loads((folder / "index.json").read_text()):
            rows, horizon, errors = pd.read_csv(folder / entry["file"]), entry["horizon"], []
            cuts = np.linspace(0.6 * len(rows), len(rows) - horizon, 16).round().astype(int)
            job = {"task": "forecasting", "forecast": {"time": "t", "horizon": horizon}}
            model = service.train(service.upload(rows[: cuts[0]]), target="y", **job)
            for cut in cuts:
                history = rows[:cut].to_csv(index=False)
                reply = service.call("POST", f"/v1/models/{model}/forecast", content=history)
                made = [step["value"] for step in reply["forecasts"]]
                errors.append(np.abs(rows["y"][cut : cut + horizon] - made).mean())
            ratios.append(np.mean(errors) / entry["chronos_2"])
            print(f"{entry['name']:30}{ratios[-1]:.3f}", flush=True)
    return float(np.exp(np.mean(np.log(ratios))))


if __name__ == "__main__":
    print(f"over Chronos-2: {compare(Path(sys.argv[1])):.3f}")
