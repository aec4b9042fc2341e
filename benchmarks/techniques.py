"""Each training technique on and off, on real tables: epochs, CPU time and test error.

python benchmarks/techniques.py presets FOLDER [TABLE...] [--plot FILE]   the papers' presets
python benchmarks/techniques.py changes FOLDER [TABLE...]                 one technique at a time
python benchmarks/techniques.py skipping FOLDER [TABLE...]                where classes fit well
python benchmarks/techniques.py proben1 FOLDER                            the published splits

FOLDER has the tables and their index.json, or PROBEN1's .dt files.
"""

import argparse
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from keynodes import Monitor, Table, TrainingOptions, compile_kernels, read_table, train
from keynodes.monitor import Point

MOST_ROWS = {"presets": 2_000, "changes": 1_000, "skipping": 5_000}
WELL_FITTED = 0.1  # the share of test rows that `improved` may get wrong
SEEDS = 6  # for the figures that rest on few tables
PRESETS = ("classic", "improved", "self_adjusting", "auto")
PUBLISHED = {"cancer1": 1.47, "card1": 13.64, "diabetes1": 24.57, "thyroid1": 2.32}
COLUMNS = ("Setting", "Epochs to reach", "Tables reached", "Epochs", "Nodes", "Time", "Test error")
PLOTTED = ("energy", "cpu_act", "segment")

# Each preset, and the changes to it that turn one technique on or off.
CHANGES: dict[str, dict[str, dict[str, Any]]] = {
    "classic": {
        "+ momentum": {"momentum": 0.9},
        "+ momentum, dynamic η and α": {"momentum": 0.9, "step_rule": "dynamic"},
        "+ momentum, self-adjusting rate": {"momentum": 0.9, "step_rule": "self_adjusting"},
        "+ annealing from η = 0.3": {"annealing": True, "learning_rate": 0.3},
        "+ direct links": {"direct_links": True},
        "+ fitted initial weights": {"initial_weights": "fitted"},
        "+ mixed functions": {"hidden_functions": ["sigmoid", "bell", "sine", "piecewise_linear"]},
        "+ skip learning": {"skip_learning": True},
        "batches of 32 rows, 500 epochs": {"batch_size": 32, "epochs": 500},
        "row by row, 100 epochs": {"batch_size": 1, "epochs": 100},
    },
    "improved": {
        "− direct links": {"direct_links": False},
        "− mixed functions": {"hidden_functions": ["sigmoid"]},
        "− batches: 16 nodes at once": {"hidden_nodes": 16},
        "− fitted initial weights": {"initial_weights": "random"},
        "− momentum": {"momentum": 0},
        "− annealing": {"annealing": False},
        "− dynamic η and α": {"step_rule": "fixed", "learning_rate": 0.1, "annealing": False},
        "− skip learning": {"skip_learning": False},
    },
    "self_adjusting": {
        "− self-adjusting rate": {"step_rule": "fixed"},
        "− merging": {"merge_nodes": False},
        "− deleting": {"delete_nodes": False},
        "− weight decay": {"weight_decay": 0},
    },
    "auto": {
        "+ skip learning": {"skip_learning": True},
        "+ merging and deleting": {"merge_nodes": True, "delete_nodes": True},
    },
}


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    training: Table
    test: Table
    job: dict[str, Any]


@dataclass
class Result(Monitor):
    points: list[Point] = field(default_factory=list)
    seconds: float = 0
    nodes: int = 0
    error: float = 0  # RMSE, or the root of half the Brier score
    wrong: float = 1  # the share of test rows put in the wrong class

    def point(self, point: Point) -> None:
        self.points.append(point)

    def epochs_to(self, other: Result) -> float:
        goal = other.points[-1].training_error
        return next((point.epoch for point in self.points if point.training_error <= goal), np.inf)


def fit(case: Case, preset: str, seed: int = 0, **changes: Any) -> Result:
    return _fit(case, json.dumps({"preset": preset, **changes}), seed)


@cache
def _fit(case: Case, algorithm: str, seed: int) -> Result:
    job = case.job | {"algorithm": json.loads(algorithm), "key_nodes": {"extract": False}}
    options, result = TrainingOptions.model_validate(job | {"seed": seed}), Result()
    start = time.process_time()
    model = train(case.training, options, monitor=result, threads=1)
    result.seconds = time.process_time() - start
    result.nodes = model.description.variants[0].hidden_nodes
    answer, actual = model.predict(case.test), case.test[case.job["target"]]
    if answer.probabilities is None:
        result.error = np.sqrt(np.mean((answer.predictions - actual.values) ** 2))
        return result
    actual = actual.as_category()
    labels = np.array(actual.rule.levels)[actual.values.astype(int)]
    misses = answer.probabilities - (labels[:, None] == np.array(answer.classes))
    result.error = np.sqrt((misses**2).sum(axis=1).mean() / 2)
    result.wrong = np.mean(np.array(answer.predictions) != labels)
    return result


def load(folder: Path, names: list[str], most_rows: int) -> Iterator[Case]:
    for entry in json.loads((folder / "index.json").read_text()):
        if isinstance(entry["target"], str) and (entry["name"] in names or not names):
            table = read_table(folder / entry["file"])
            order = np.random.default_rng(0).permutation(table.rows)
            test, training = np.split(order, [table.rows // 5])
            job = {name: entry[name] for name in ("target", "task", "categorical")}
            yield Case(entry["name"], table.take(training[:most_rows]), table.take(test), job)


def ratio(name: str, results: Iterable[Result], others: Iterable[Result]) -> float:
    pairs = zip(results, others, strict=True)
    return float(np.median([getattr(one, name) / getattr(other, name) for one, other in pairs]))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare(cases: list[Case], preset: str, variations: dict[str, dict[str, Any]]) -> None:
    """Medians. Time and error are ratios to `classic` for a preset, to the preset for a change."""
    classic, base = ([fit(case, name) for case in cases] for name in ("classic", preset))
    for label, changes in ({f"**`{preset}`**": {}} | variations).items():
        results, others = [fit(case, preset, **changes) for case in cases], base
        if not changes:
            others = classic
        reached = [one.epochs_to(other) for one, other in zip(results, classic, strict=True)]
        row(
            label,
            f"{np.median(reached):,.0f}".replace("inf", "never"),
            np.isfinite(reached).sum(),
            f"{np.median([result.points[-1].epoch for result in results]):,.0f}",
            f"{np.median([result.nodes for result in results]):.0f}",
            f"{ratio('seconds', results, others):.2f}",
            f"{ratio('error', results, others):.3f}",
        )


def skipping(cases: list[Case]) -> None:
    classes = [case for case in cases if case.job["task"] == "classification"]
    fitted = [case for case in classes if fit(case, "improved").wrong <= WELL_FITTED]
    head("Skip learning: time, test error", *(f"`{preset}`" for preset in PRESETS))
    for name, some in [*((case.name, [case]) for case in fitted), ("**Median**", fitted)]:
        cells = []
        for preset in PRESETS:
            seeds = range(SEEDS if preset in PRESETS[1:3] else 1)  # their runs vary in length
            pairs = [
                [fit(case, preset, seed, skip_learning=skip) for skip in (True, False)]
                for case in some
                for seed in seeds
            ]
            on, off = zip(*pairs, strict=True)
            cells.append(f"{ratio('seconds', on, off):.2f}, {ratio('error', on, off):.3f}")
        row(name, *cells)


def plot(cases: list[Case], path: Path) -> None:
    shown = [case for case in cases if case.name in PLOTTED] or cases[: len(PLOTTED)]
    figure = Figure(figsize=(3.4 * len(shown), 3.2), layout="constrained")
    curves = {f"classic {label}": ("classic", c) for label, c in [*CHANGES["classic"].items()][:2]}
    curves = {"classic": ("classic", {})} | curves | {name: (name, {}) for name in PRESETS[1:3]}
    for case, axes in zip(shown, figure.subplots(1, len(shown), squeeze=False)[0], strict=True):
        for label, (preset, changes) in curves.items():
            points = fit(case, preset, **changes).points[1:]
            axes.plot([p.epoch for p in points], [p.training_error for p in points], label=label)
        axes.axhline(fit(case, "classic").points[-1].training_error, color="grey", ls=":")
        axes.set(title=case.name, xlabel="epoch", xscale="log", ylim=(0, None))
    figure.axes[0].set_ylabel("training error")
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=len(curves), frameon=False)
    figure.savefig(path, dpi=90)


def one_at_a_time(cases: list[Case]) -> None:
    head(*COLUMNS)
    for preset, variations in CHANGES.items():
        compare(cases, preset, variations)


def presets(cases: list[Case], picture: Path | None) -> None:
    head(*COLUMNS)
    for preset in PRESETS[:3]:
        compare(cases, preset, {})
    results = [fit(case, "self_adjusting") for case in cases]
    smaller = sum(result.nodes < result.points[0].hidden_nodes for result in results)
    print(f"\n`self_adjusting` ended smaller than it started on {smaller} of {len(cases)} tables.")
    if picture:
        plot(cases, picture)


def proben1(folder: Path) -> None:
    head("Set", "Published", *(f"`{preset}`" for preset in PRESETS))
    for name, published in PUBLISHED.items():
        lines = (folder / f"{name}.dt").read_text().splitlines()
        sizes = {key: int(value) for key, value in (line.split("=") for line in lines[:7])}
        inputs, outputs = np.hsplit(np.loadtxt(lines[7:]), [sizes["bool_in"] + sizes["real_in"]])
        parts = [sizes[f"{part}_examples"] for part in ("training", "validation", "test")]
        columns = {f"x{i}": column for i, column in enumerate(inputs.T.copy())}
        columns |= {"class": outputs.argmax(axis=1), "part": np.repeat(np.arange(3), parts)}
        table = read_table(columns)
        training, test = map(table.take, np.split(np.arange(table.rows), [sum(parts[:2])]))
        job, cells = {"target": "class", "task": "classification"}, []
        for preset in PRESETS:
            # Of two groups, one network learns from the larger and validates on the smaller.
            split = {"ignore": ["part"]} if preset == "auto" else {"validation": {"group": "part"}}
            case = Case(name, training, test, job | split)
            wrong = [100 * fit(case, preset, seed).wrong for seed in range(SEEDS)]
            cells.append(f"{np.mean(wrong):.2f} ± {np.std(wrong):.2f}")
        row(name, published, *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=[*MOST_ROWS, "proben1"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    compile_kernels()
    if arguments.part == "proben1":
        proben1(arguments.folder)
    else:
        loaded = list(load(arguments.folder, arguments.names, MOST_ROWS[arguments.part]))
        if arguments.part == "presets":
            presets(loaded, arguments.plot)
        else:
            {"changes": one_at_a_time, "skipping": skipping}[arguments.part](loaded)
