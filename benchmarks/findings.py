"""Whether the key nodes can be relied on: do they repeat, are they few, and is their price true?

python benchmarks/findings.py FOLDER [TABLE...]

FOLDER is as for selection.py. Each table is trained under several seeds, on at most 3,000 rows,
and tested on the rest.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from scoreboard import tables
from scoreboard.service import Service, running

SEEDS = 4
TRAINING_ROWS = 3_000
NAMES = [
    "abalone",
    "ailerons",
    "ames_housing",
    "bank_marketing",
    "breast_cancer",
    "cpu_act",
    "elevators",
    "german_credit",
    "ionosphere",
    "mice_protein",
    "pima",
    "satimage",
    "segment",
    "spambase",
    "telco_churn",
    "wine_quality_red",
]


def measure(service: Service, table: tables.Table) -> dict[str, float]:
    order = np.random.RandomState(0).permutation(len(table.target))
    train, test = np.split(order, [min(TRAINING_ROWS, len(order) * 2 // 3)])
    dataset, test, sets, told, true = table.upload(service, train), test[:5_000], [], [], []
    for seed in range(SEEDS):
        model = service.train(dataset, **table.job(), seed=seed)
        variants = {v["name"]: v for v in service.call("GET", f"/v1/models/{model}")["variants"]}
        key, full = (
            table.squared_error(test, table.ask(service, model, test, variant=name))
            for name in ("key", "full")
        )
        sets.append(set(variants["key"]["inputs"]))
        told.append(variants["key"]["error"] / variants["full"]["error"])
        true.append(np.sqrt(key / full))
    return {
        "agreement": np.mean([len(a & b) / len(a | b) for a, b in combinations(sets, 2)]),
        "size_spread": max(map(len, sets)) / min(map(len, sets)),
        "kept": np.mean([len(one) for one in sets]) / table.inputs.shape[1],
        "true_price": np.mean(true),
        "flattery": np.mean(true) / np.mean(told),
    }


def compare(folder: Path, names: list[str]) -> pd.DataFrame:
    """One row a table. Agreement is the Jaccard index of two seeds' key nodes, a price is `key`'s
    error over `full`'s, and flattery is the price on test rows over the reported one."""
    rows = {}
    with running() as service:
        for table in tables.load(folder, names):
            rows[table.name] = measure(service, table)
            figures = "  ".join(f"{name} {value:.3f}" for name, value in rows[table.name].items())
            print(f"{table.name:20}{figures}", flush=True)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    args = parser.parse_args()
    result = compare(args.folder, args.names)
    print(result.agg(["mean", "min", "max"]).round(3))
