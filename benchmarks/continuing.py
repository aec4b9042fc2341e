"""Continuing a model on a table's second half, beside training on both halves.

python benchmarks/continuing.py FOLDER [TABLE...] [--effort fast] [--rows 4000]

FOLDER holds tables and an index.json that gives each one's name, file, task, target and
categorical columns. The halves are random, or `apart`: split by class, or by the first model's
leading input. `gone` continues without the first half. Figures are ratios to training on both.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

from keynodes import Model, Table, TrainingOptions, compile_kernels, read_table, train


def timed(table: Table, options: TrainingOptions, **others: object) -> tuple[Model, float]:
    start = time.process_time()
    return train(table, options, threads=1, **others), time.process_time() - start


def error(model: Model, test: Table) -> float:
    """RMSE, or the root of half the Brier score."""
    answer, target = model.predict(test), test[model.description.targets[0]]
    if answer.classes is None:
        return np.sqrt(np.mean((answer.predictions - target.values) ** 2))
    actual = np.array(target.as_category().to_series())[:, None] == np.array(answer.classes)
    return np.sqrt(((answer.probabilities - actual) ** 2).sum(axis=1).mean() / 2)


def compare(folder: Path, entry: dict, arguments: argparse.Namespace) -> dict[str, float]:
    table = read_table(folder / entry["file"])
    fields = {name: entry[name] for name in ("target", "task", "categorical")}
    options = TrainingOptions(**fields, effort=arguments.effort)
    order = np.random.default_rng(0).permutation(table.rows)
    test, rows = table.take(order[: table.rows // 4]), order[table.rows // 4 :][: arguments.rows]
    both, seconds = timed(table.take(rows), options)
    has_many_classes = len(both.description.classes or ()) > 3
    divider = table[entry["target"] if has_many_classes else both.report.inputs[0].name]
    orders = {"random": rows, "apart": rows[np.argsort(divider.values[rows], kind="stable")]}
    figures = {}
    for name in arguments.halves:
        first, second = map(table.take, np.array_split(orders[name], 2))
        previous = train(first, options, threads=1)
        model, own = timed(second, options, previous=previous, earlier_tables=[first])
        figures |= {name: error(model, test) / error(both, test), f"{name} time": own / seconds}
        if arguments.gone:
            model = train(second, options, threads=1, previous=previous)
            figures[f"{name} gone"] = error(model, test) / error(both, test)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--effort", default="fast")
    parser.add_argument("--rows", type=int, default=4_000)
    parser.add_argument("--halves", nargs="+", default=["random", "apart"])
    parser.add_argument("--gone", action="store_true")
    arguments = parser.parse_args()
    compile_kernels()
    results = []

    def show(name: str, figures: dict[str, float]) -> None:
        print(f"{name:20}", *(f"{key} {value:.3f} " for key, value in figures.items()), flush=True)

    for entry in json.loads((arguments.folder / "index.json").read_text()):
        is_wanted = entry["name"] in arguments.tables or not arguments.tables
        if is_wanted and isinstance(entry["target"], str):
            results.append(compare(arguments.folder, entry, arguments))
            show(entry["name"], results[-1])
    show("median", {key: np.median([one[key] for one in results]) for key in results[0]})


if __name__ == "__main__":
    main()
