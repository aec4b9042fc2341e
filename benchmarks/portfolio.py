"""Learns the portfolio: which recipes `auto` tries, and in what order.

python benchmarks/portfolio.py CACHE FOLDER [FOLDER...] [--draws N...] [--write]

The candidates are the recipes that the library ships, and others drawn at random. Each is
cross-validated on every table of the FOLDERs, and its predictions are kept in CACHE. The portfolio
is then built greedily, as in TabRepo (Salinas and Erickson, 2024): the next recipe is the one that
most lowers the ensemble's loss, for its time. Each further number of --draws adds a round, whose
candidates are the portfolio's recipes with some settings drawn again. Every third table by name
takes no part in any choice, and is reported apart. --write replaces the shipped portfolio.

A table's score is 0 at the loss of its best tenth of single recipes, and 1 at the median's.
"""

import argparse
import hashlib
import json
import multiprocessing
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import keynodes
from keynodes.limits import DEFAULT_LIMITS
from keynodes.options.algorithm import Algorithm
from keynodes.pipeline import plan
from keynodes.planning.inspection import plan_training
from keynodes.tables import Reader, read_cells
from keynodes.training import portfolio
from keynodes.training.derived.search import add_derived_inputs
from keynodes.training.ensemble_selection import select_ensemble
from keynodes.training.portfolio import Entry, load_portfolio, make_recipe
from keynodes.training.problem import PARTS, Problem, build_problem
from keynodes.training.run import Run
from keynodes.training.trials import Stage, Trials, folds_with

SHIPPED = Path(portfolio.__file__).with_suffix(".json")
MOST_ROWS, MOST_CELLS, SCORED_ROWS, TEST_ROWS = 24_000, 300_000, 1_500, 6_000
SCORED_CELLS = 12_000  # rows × outputs
LENGTH, PICKS = 40, 12
SHARES = np.array([0, 0.08, 0.17, 0.33, 0.6, 1], np.float32)  # that a new recipe may get
# What a recipe costs beyond its own fits, in median recipes. It rises along the portfolio, since
# `fast` runs only the top and `best` has time to spare.
OVERHEADS = (0.05, 0.05, *[0.7] * 16, 4.0)
QUICK = 0.6  # median recipes: the most that one of the top two may cost
REDRAWN = 0.25  # of a recipe's settings
# The same data under another name. It is used once, so it cannot be on both sides.
REPEATS = {
    "airfoil",
    "bank_marketing",
    "california_housing",
    "concrete",
    "energy_two_outputs",
    "german_credit",
    "pima",
    "protein",
    "wine_quality_red",
}
FUNCTIONS = [
    ("piecewise_linear",),
    ("bell", "piecewise_linear"),
    ("bell", "piecewise_linear"),
    ("sine", "piecewise_linear"),
    ("sigmoid", "piecewise_linear"),
    ("sigmoid", "bell"),
    ("bell",),
    ("sine",),
]
# Drawn evenly in the logarithm: the least, the greatest, and the chance of the default instead.
RANGES = {
    "passes": (0.5, 4, 0),
    "batch": (0.35, 2, 0.4),
    "learning_rate": (0.012, 0.07, 0),
    "segment_rate": (0.05, 1.5, 0),
    "level_rate": (0.2, 1.5, 0.3),
    "outgoing_rate": (0.15, 2, 0),
    "weight_decay": (0.005, 0.2, 0),
    "shrinkage": (0.1, 10, 0),
    "sparsity": (0.03, 1.2, 0.35),
    "lasso": (0.03, 0.8, 0.35),
    "segment_decay": (0.1, 1, 0.6),
    "bend_rate": (0.02, 0.25, 0.2),
    "whitening": (0.003, 0.1, 0.6),
    "dropout": (0.04, 0.45, 0.25),
    "swapping": (0.02, 0.12, 0.8),
    "fan_in": (0.15, 0.8, 0.6),
    "initial_scale": (0.4, 1.5, 0),
    "roughness": (0.2, 1, 0.75),
    "label_smoothing": (0.01, 0.08, 0.7),
    "huber": (0.2, 1, 0.7),
}


def draw(random: np.random.Generator, parent: Entry | None = None) -> Entry:
    fields = {
        "nodes": int(random.choice([64, 64, 64, 96, 128, 128, 192, 256, 384])),
        "functions": FUNCTIONS[random.integers(len(FUNCTIONS))],
        "ranks": bool(random.random() < 0.5),
        "direct_links": bool(random.random() < 0.1),
    }
    for name, (low, high, usual) in RANGES.items():
        value = low * (high / low) ** random.random()
        # More nodes move an output further in one step.
        value *= 64 / fields["nodes"] if name == "outgoing_rate" else 1
        fields[name] = getattr(Entry(), name) if random.random() < usual else float(f"{value:.2g}")
    if parent:
        fields |= {name: getattr(parent, name) for name in fields if random.random() > REDRAWN}
    return Entry(name=key(Entry(**fields)), **fields)


def key(entry: Entry) -> str:
    settings = entry.model_dump_json(exclude={"name"}, exclude_defaults=True)
    return hashlib.sha256(settings.encode()).hexdigest()[:8]


class Task:
    """One table, split into training and test rows."""

    def __init__(self, folder: Path, entry: dict, cache: Path) -> None:
        self.name, self._cache = entry["name"], cache
        if not (path := cache / f"{self.name}.pickle").exists():
            path.write_bytes(pickle.dumps(prepare(folder, entry)))
        parts, self._test_values = pickle.loads(path.read_bytes())
        self.problem = problem = Problem(*parts)
        self.folds = problem.folds[: folds_with(problem, SCORED_ROWS)]
        self.rows = np.concatenate([fold.held_out for fold in self.folds])
        self.test_y = problem.targets.loss.encode(self._test_values[-1:].T)

    @cached_property
    def _test_inputs(self) -> tuple:
        return self.problem.encoder.encode(self._test_values[:-1])

    def try_entry(self, entry: Entry) -> dict[str, np.ndarray]:
        """Its calibrated predictions, out of fold and on the test rows, and its CPU time."""
        path, problem = self._cache / f"{self.name}-{key(entry)}.npz", self.problem
        if not path.exists():
            recipe = make_recipe(entry, problem, problem.encoder, Algorithm())
            run = Run(keynodes.Monitor(), int(key(entry), 16), threads=1)
            trials = Trials(problem, problem.encoder.columns, [recipe], run)
            start = time.process_time()
            trials.fit({0: len(self.folds)}, Stage())
            seconds, members = time.process_time() - start, trials.members(0)
            raw = np.vstack([member.held_out_raw for member in members])
            scale = np.float32(problem.targets.calibrate(raw, self.rows).calibration.scale)
            test = np.mean([one.network.forward(self._test_inputs) for one in members], axis=0)
            np.savez(path, raw=scale * raw, test=scale * test, seconds=seconds)
        return dict(np.load(path))


def prepare(folder: Path, entry: dict) -> tuple:
    target, words = entry["target"], dict.fromkeys(entry["categorical"], str)
    rows = pd.read_csv(folder / entry["file"], keep_default_na=False, na_values=[""], dtype=words)
    rows = rows.sample(frac=1, random_state=0)
    is_test = rows.pop("is_test") == 1 if "is_test" in rows else np.arange(len(rows)) % 3 == 0
    table = keynodes.read_table(rows[~is_test][: min(MOST_ROWS, MOST_CELLS // rows.shape[1])])
    options = keynodes.TrainingOptions(
        target=target,
        task="regression" if entry["task"] == "regression" else "classification",
        categorical=[name for name in entry["categorical"] if name != target],
        validation={"shuffle": True},
    )
    planned = plan_training(table, plan(table, options), options, DEFAULT_LIMITS)
    run, columns = Run(keynodes.Monitor(), threads=1), [*planned.inputs, *planned.targets]
    problem = build_problem(planned, options.algorithm, PARTS, run.random())
    problem = add_derived_inputs(problem, planned, options, run)
    test = read_cells(rows[is_test][:TEST_ROWS])
    values, _ = Reader([one.rule for one in columns]).read(test, [one.name for one in columns])
    parts = problem.encoder, problem.values, problem.targets, problem.folds, problem.serving_folds
    return parts, values


class Scorer:
    """Scores a growing portfolio on one table, from the candidates' stored predictions."""

    def __init__(self, table: tuple[Path, dict], entries: list[Entry], cache: Path) -> None:
        with threadpool_limits(1):
            task = Task(*table, cache)
            results = [task.try_entry(entry) for entry in entries]
        self.name, self.targets = task.name, task.problem.targets
        scored = slice(SCORED_CELLS // self.targets.size)
        self.rows, self.test_y = task.rows[scored], task.test_y[scored]
        self.raw, self.test = (
            np.array([one[n][scored] for one in results]) for n in ("raw", "test")
        )
        seconds = np.array([one["seconds"] for one in results])
        self.costs = seconds / np.median(seconds)
        self.good, self.median = np.quantile(self._losses(self.raw, self.test), [0.1, 0.5])

    def score(self, chosen: list[int]) -> float:
        return float(self._scores(*self._ensemble(chosen)))

    def scores_with_each(self, chosen: list[int]) -> np.ndarray:
        """Each candidate joins the ensemble with the share that is best out of fold."""
        if not chosen:
            return self._scores(self.raw, self.test)
        raw, test = self._ensemble(chosen)
        errors = [self.targets.row_errors(raw + s * (self.raw - raw), self.rows) for s in SHARES]
        shares = SHARES[np.mean(errors, axis=2).argmin(axis=0), None, None]
        return self._scores(raw + shares * (self.raw - raw), test + shares * (self.test - test))

    def _ensemble(self, chosen: list[int]) -> tuple[np.ndarray, np.ndarray]:
        raw, test = self.raw[chosen], self.test[chosen]
        picks = select_ensemble(raw, self.rows, self.targets, PICKS, np.ones(len(chosen)))
        return raw[picks].mean(axis=0), test[picks].mean(axis=0)

    def _scores(self, raw: np.ndarray, test: np.ndarray) -> np.ndarray:
        excess = (self._losses(raw, test) - self.good) / (self.median - 0.99 * self.good)
        return np.clip(excess, -2, 3)

    def _losses(self, raw: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Of both kinds of rows, since a small table's test rows are few."""
        return self._loss(raw, self.targets.y[self.rows]) + self._loss(test, self.test_y)

    def _loss(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        loss = self.targets.loss
        if not loss.classes:
            return loss.row_errors(raw, y).mean(axis=-1)
        chances = loss.inverse_link(raw)
        right = (chances * y if loss.size > 1 else np.abs(1 - y - chances)).sum(axis=-1)
        return -np.log(right + 1e-4).mean(axis=-1)


def learn(entries: list[Entry], learning: list[Scorer], held_out: list[Scorer]) -> list[Entry]:
    costs, chosen, score = np.mean([scorer.costs for scorer in learning], axis=0), [], None
    print(f"{'recipe':18}  learned on  held out     cost")
    for place in range(min(LENGTH, len(entries))):
        scores = np.mean([scorer.scores_with_each(chosen) for scorer in learning], axis=0)
        gains = (np.median(scores) if score is None else score) - scores
        worth = gains / (costs + OVERHEADS[min(place, len(OVERHEADS) - 1)])
        worth[(costs > QUICK) & (place < 2)] = worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        score, apart = (np.mean([s.score(chosen) for s in own]) for own in (learning, held_out))
        name = entries[chosen[-1]].name
        print(f"{name:18}{score:12.3f}{apart:10.3f}{costs[chosen].sum():9.2f}", flush=True)
    return [entries[one] for one in chosen]


def write(entries: list[Entry]) -> None:
    fields = [{"name": one.name} | one.model_dump(exclude_defaults=True) for one in entries]
    SHIPPED.write_text("[\n" + ",\n".join(f"  {json.dumps(one)}" for one in fields) + "\n]\n")


def list_tables(folders: list[Path]) -> list[tuple[Path, dict]]:
    tables = [
        (folder, entry)
        for folder in folders
        for entry in json.loads((folder / "index.json").read_text())
        if entry["name"] not in REPEATS
    ]
    return sorted(tables, key=lambda table: table[1]["name"].lower())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, nargs="+", default=[80, 50, 50])
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    args.cache.mkdir(exist_ok=True)
    keynodes.compile_kernels()
    random, learned = np.random.default_rng(0), []
    candidates = [entry for entry in load_portfolio() if entry.nodes]
    spawning = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(None, spawning, keynodes.compile_kernels) as pool:
        for draws in args.draws:
            parents = learned[: LENGTH // 2] or [None]
            candidates += [draw(random, parents[at % len(parents)]) for at in range(draws)]
            make_scorer = partial(Scorer, entries=candidates, cache=args.cache)
            scorers = list(pool.map(make_scorer, list_tables(args.folders)))
            learning = [scorer for at, scorer in enumerate(scorers) if at % 3 != 2]
            learned = learn(candidates, learning, scorers[2::3])
    if args.write:
        # Direct links alone come second: they cost little, and the smallest tables need them.
        write([learned[0], *(one for one in load_portfolio() if not one.nodes), *learned[1:]])
