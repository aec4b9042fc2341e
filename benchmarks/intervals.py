"""How far a model's word holds on new rows: its errors, intervals and probabilities.

python benchmarks/intervals.py FOLDER [TABLE...] [--effort balanced] [--level 0.9]

FOLDER holds tables and an index.json that gives each one's name, file, task, target and
categorical columns. Each is split 80/20; a small one three times, since its figures are noisy.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from keynodes import Model, Prediction, Table, TrainingOptions, read_table, train

MOST_TRAINING_ROWS, SMALL_TABLE = 10_000, 3_000
Figures = dict[str, float]


def splits(table: Table) -> Iterator[tuple[Table, Table]]:
    order, part = np.random.default_rng(0).permutation(table.rows), np.arange(table.rows) % 5
    for held in range(3 if table.rows < SMALL_TABLE else 1):
        yield table.take(order[part != held][:MOST_TRAINING_ROWS]), table.take(order[part == held])


def interval_figures(answer: Prediction, actual: np.ndarray, level: float) -> Figures:
    """Width and interval score are over those of a band of one width, chosen in hindsight."""
    misses, halves = np.abs(answer.predictions - actual), (answer.upper - answer.lower) / 2
    even = np.quantile(misses, level)

    def score(half: np.ndarray) -> float:
        return np.mean(half + np.maximum(misses - half, 0) / (1 - level))

    return {
        "coverage": np.mean(misses <= halves),
        "width": halves.mean() / even,
        "score": score(halves) / score(even),
    }


def calibration_figures(answer: Prediction, actual: np.ndarray) -> Figures:
    """Confidence less accuracy: overall, and its size in each tenth of the rows by confidence."""
    confidence = answer.probabilities.max(axis=1)
    excess = (confidence - (np.array(answer.predictions) == actual))[confidence.argsort()]
    tenths = [abs(part.mean()) for part in np.array_split(excess, 10)]
    return {"overconfidence": excess.mean(), "calibration error": np.mean(tenths)}


def error_figures(model: Model, test: Table) -> Figures:
    """`key` is `full` when there was no extraction."""
    reported = {variant.name: variant.error for variant in model.description.variants}
    found = {variant.name: variant.error for variant in model.evaluate(test).variants}
    key = "key" if "key" in found else "full"
    return {
        "key over full": found[key] / found["full"],
        "reported over test": reported[key] / found[key],
    }


def measure(model: Model, test: Table, level: float) -> Figures:
    """On the rows as they are, then with the most important input that had no gaps made null."""
    rows = pl.DataFrame({column.name: column.to_series() for column in test.columns})
    actual = rows[model.description.targets[0]].to_numpy()
    whole = {one.name for one in model.description.inputs if not one.had_missing}
    name = next(one.name for one in model.report.inputs if one.name in whole)
    figures = error_figures(model, test)
    for prefix, asked in ("", rows), ("null: ", rows.with_columns(pl.lit(None).alias(name))):
        if model.description.classes:
            found = calibration_figures(model.predict(asked), actual)
        else:
            found = interval_figures(model.predict(asked, interval=level), actual, level)
        figures |= {prefix + key: float(value) for key, value in found.items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="tables to run (default: all)")
    parser.add_argument("--effort", default="balanced", choices=["fast", "balanced", "best"])
    parser.add_argument("--level", type=float, default=0.9)
    args = parser.parse_args()
    results: dict[str, list[float]] = {}
    for entry in json.loads((args.folder / "index.json").read_text()):
        if not isinstance(entry["target"], str) or entry["name"] not in (
            args.names or [entry["name"]]
        ):
            continue
        job = {key: entry[key] for key in ("target", "task", "categorical")}
        options = TrainingOptions(**job, effort=args.effort)
        runs = [
            measure(train(training, options, threads=1), test, args.level)
            for training, test in splits(read_table(args.folder / entry["file"]))
        ]
        means = {key: np.mean([run[key] for run in runs]) for key in runs[0]}
        print(f"{entry['name']:20}", *(f"{key} {x:.3f} " for key, x in means.items()), flush=True)
        for key, mean in means.items():
            results.setdefault(key, []).append(mean)
    print(f"\n{'':24}{'median':>8}{'least':>8}{'most':>8}")
    for key, values in results.items():
        print(f"{key:24}{np.median(values):8.3f}{min(values):8.3f}{max(values):8.3f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
