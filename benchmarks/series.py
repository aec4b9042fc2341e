"""Single series by rolling origin, beside AutoETS. Both are fitted anew at every origin.

    python benchmarks/series.py DATA_FOLDER [NAME...]

The folder holds the series and an `index.json` that gives each one's `name`, `file`, `time`,
`target` and `frequency`. It needs statsforecast. AutoETS is told the season; Keynodes is not.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from statsforecast.models import AutoETS
from threadpoolctl import threadpool_limits

import keynodes

ORIGINS = 8
# The season and the horizon, in steps.
FREQUENCIES = {
    "yearly": (1, 5),
    "quarterly": (4, 8),
    "monthly": (12, 12),
    "daily": (7, 14),
    "half-hourly": (48, 48),
}


def cuts(rows: int, horizon: int) -> list[int]:
    """How many rows are known at each origin. They are spread over the last 40% of the series."""
    return np.linspace(0.6 * rows, rows - horizon, ORIGINS).round().astype(int).tolist()


def ours(table: keynodes.Table, about: dict, cut: int, horizon: int, covariates: list[str]):
    settings = {"time": about["time"], "horizon": horizon, "covariates": covariates}
    options = keynodes.TrainingOptions(target=about["target"], forecast=settings)
    model = keynodes.train(table.take(np.arange(cut)), options, threads=1)
    future = table.take(np.arange(cut, cut + horizon)) if covariates else None
    steps = model.forecast(future=future).forecasts
    return np.array([(step.value, step.lower, step.upper) for step in steps]).T


def peer(past: np.ndarray, season: int, horizon: int) -> np.ndarray:
    reply = AutoETS(season_length=season).forecast(past, horizon, level=[90])
    return np.array([reply["mean"], reply["lo-90"], reply["hi-90"]])


def score(forecast, values: np.ndarray, season: int, horizon: int) -> tuple[float, float, float]:
    """The MASE, the share of outcomes inside the 90% band, and CPU seconds a fit."""
    errors, inside, start = [], [], time.process_time()
    for cut in cuts(len(values), horizon):
        (middle, lower, upper), actual = forecast(cut), values[cut : cut + horizon]
        scale = np.abs(values[season:cut] - values[: cut - season]).mean()
        errors.append(np.abs(middle - actual).mean() / scale)
        inside.append(np.mean((lower <= actual) & (actual <= upper)))
    return np.mean(errors), np.mean(inside), (time.process_time() - start) / ORIGINS


def compare(folder: Path, about: dict) -> float:
    table, (season, horizon) = (
        keynodes.read_table(folder / about["file"]),
        FREQUENCIES[about["frequency"]],
    )
    values = table[about["target"]].values
    others = [name for name in table.names if name not in (about["time"], about["target"])]
    entries = {
        "AutoETS": lambda cut: peer(values[:cut], season, horizon),
        "Keynodes": lambda cut: ours(table, about, cut, horizon, []),
    }
    if others:
        entries["with covariates"] = lambda cut: ours(table, about, cut, horizon, others)
    errors = {}
    for name, forecast in entries.items():
        errors[name], inside, seconds = score(forecast, values, season, horizon)
        print(
            f"{about['name']:28}{name:17}MASE {errors[name]:6.3f}  over AutoETS "
            f"{errors[name] / errors['AutoETS']:.3f}  90% band {inside:4.0%}  {seconds:.2f} s",
            flush=True,
        )
    return errors["Keynodes"] / errors["AutoETS"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    asked = parser.parse_args()
    index = json.loads((asked.folder / "index.json").read_text())
    keynodes.compile_kernels()
    with threadpool_limits(1):
        ratios = [
            compare(asked.folder, about)
            for about in index
            if not asked.names or about["name"] in asked.names
        ]
    print(f"over AutoETS, without covariates: median {np.median(ratios):.3f}")


if __name__ == "__main__":
    main()
