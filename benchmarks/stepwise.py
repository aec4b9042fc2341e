"""Measuring step by step: inputs asked for and test error, beside always measuring the key nodes.

python benchmarks/stepwise.py FOLDER [TABLE...]

FOLDER is as for selection.py.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from scoreboard import tables
from scoreboard.service import Service, running

NAMES = [
    "adult",
    "bank_marketing",
    "breast_cancer",
    "german_credit",
    "ionosphere",
    "magic",
    "pendigits",
    "satimage",
    "segment",
    "spambase",
    "telco_churn",
]


def measure(service: Service, table: tables.Table) -> dict[str, float]:
    order = np.random.RandomState(0).permutation(len(table.target))
    train, test = np.split(order, [min(5_000, len(order) * 2 // 3)])
    model, test = service.train(table.upload(service, train), **table.job()), test[:2_000]
    inputs = table.inputs.iloc[test]
    whole = inputs.astype(object).where(inputs.notna(), None).to_dict("records")
    known: list[dict[str, object]] = [{} for _ in whole]
    for _ in range(inputs.shape[1] + 1):
        request = {"params": {"stepwise": True}, "json": {"rows": known}}
        reply = service.call("POST", f"/v1/models/{model}/predict", **request)
        if not any(reply["measure_next"]):
            break
        for row, values, names in zip(known, whole, reply["measure_next"], strict=True):
            row.update({name: values[name] for name in names})
    error = table.squared_error(test, table.by_class(reply["probabilities"], reply["classes"]))
    count, variants = (
        np.mean([len(row) for row in known]),
        service.call("GET", f"/v1/models/{model}"),
    )
    sizes = {one["name"]: len(one["inputs"]) for one in variants["variants"]}
    fixed = {
        name: table.squared_error(test, table.ask(service, model, test, variant=name))
        for name in sorted(sizes, key=sizes.__getitem__)
    }
    same_count = np.interp(count, [sizes[name] for name in fixed], list(fixed.values()))
    return {
        "inputs_over_key": count / sizes["key"],
        "error_over_key": np.sqrt(error / fixed["key"]),
        "error_over_same_count": np.sqrt(error / same_count),
    }


def compare(folder: Path, names: list[str]) -> pd.DataFrame:
    with running() as service:
        chosen = (table for table in tables.load(folder, names) if table.classes)
        return pd.DataFrame({table.name: measure(service, table) for table in chosen}).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=NAMES)
    args = parser.parse_args()
    result = compare(args.folder, args.names)
    print(pd.concat([result, result.agg(["median"])]).round(3))
