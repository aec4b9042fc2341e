"""Mean test RMSE over Gal's 20 splits, beside his tuned dropout networks (2018)."""

import argparse
import json
from pathlib import Path

import numpy as np

import keynodes

PUBLISHED = {
    "concrete": 4.82,
    "energy": 0.54,
    "power_plant": 4.01,
    "wine_quality_red": 0.62,
    "yacht": 0.67,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders tables and uci_splits")
    parser.add_argument("names", nargs="*", default=list(PUBLISHED))
    args = parser.parse_args()
    index = {one["name"]: one for one in json.loads((args.data / "tables/index.json").read_text())}
    for name in args.names:
        table, target = (
            keynodes.read_table(args.data / "tables" / index[name]["file"]),
            index[name]["target"],
        )
        options = keynodes.TrainingOptions(target=target, task="regression")
        splits, errors = np.load(args.data / "uci_splits" / f"{name}.npz"), []
        for train, test in zip(splits["train"], splits["test"], strict=True):
            predicted = (
                keynodes.train(table.take(train), options).predict(table.take(test)).predictions
            )
            errors.append(np.sqrt(np.mean((predicted - table[target].values[test]) ** 2)))
        spread = np.std(errors) / np.sqrt(len(errors))
        print(
            f"{name:18}{np.mean(errors):.3f} ± {spread:.3f}   published {PUBLISHED[name]}",
            flush=True,
        )
