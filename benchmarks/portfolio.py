"""Learns the portfolio: which recipes `auto` tries, and in what order.

python benchmarks/portfolio.py CACHE FOLDER [FOLDER...] [--write]

Each recipe of portfolio_candidates.json is cross-validated on every table of the FOLDERs, and its
predictions are kept in CACHE, so a new candidate costs only its own fits. The portfolio is then
built greedily, as in TabRepo (Salinas and Erickson, 2024): the next recipe is the one that most
lowers the test error of the selected ensemble, for its time. Every third table by name takes no
part in that, and is reported apart. --write replaces the portfolio that the library ships.

A table's score is 0 at the error of its best tenth of single recipes, and 1 at the median's.
"""

import argparse
import hashlib
import json
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import keynodes
from keynodes.limits import DEFAULT_LIMITS
from keynodes.pipeline import plan
from keynodes.planning.inspection import plan_training
from keynodes.tables import Reader, read_cells
from keynodes.training import portfolio
from keynodes.training.ensemble_selection import select_ensemble
from keynodes.training.portfolio import Entry, make_recipe
from keynodes.training.problem import PARTS, build_problem
from keynodes.training.run import Run
from keynodes.training.trials import Stage, Trials, folds_with

CANDIDATES = Path(__file__).with_name("portfolio_candidates.json")
SHIPPED = Path(portfolio.__file__).with_suffix(".json")
MOST_ROWS, SCORED_ROWS, TEST_ROWS, PICKS = 16_000, 2_500, 6_000, 8
# What a recipe costs beyond its own fits, in mean recipes. It rises along the portfolio, since
# `fast` runs only the top.
OVERHEADS = (0.1, 0.1, 0.1, 1.5)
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


class Task:
    """One table, split into training and test rows."""

    def __init__(self, folder: Path, entry: dict) -> None:
        self.name, target = entry["name"], entry["target"]
        words = dict.fromkeys(entry["categorical"], str)
        rows = pd.read_csv(
            folder / entry["file"], keep_default_na=False, na_values=[""], dtype=words
        )
        rows = rows.sample(frac=1, random_state=0)
        is_test = rows.pop("is_test") == 1 if "is_test" in rows else np.arange(len(rows)) % 3 == 0
        self._test = read_cells(rows[is_test][:TEST_ROWS])
        table = keynodes.read_table(rows[~is_test][:MOST_ROWS])
        self.options = keynodes.TrainingOptions(
            target=target,
            task="regression" if entry["task"] == "regression" else "classification",
            categorical=[name for name in entry["categorical"] if name != target],
            validation={"shuffle": True},
        )
        self._plan = plan_training(table, plan(table, self.options), self.options, DEFAULT_LIMITS)
        self.run = Run(keynodes.Monitor(), threads=1)
        self.problem = build_problem(self._plan, self.options.algorithm, PARTS, self.run.random())
        self.folds = self.problem.folds[: folds_with(self.problem, SCORED_ROWS)]
        self.rows = np.concatenate([fold.held_out for fold in self.folds])

    @cached_property
    def test(self) -> tuple:
        """The encoded inputs, and the targets."""
        columns = [*self._plan.inputs, *self._plan.targets]
        values, _ = Reader([c.rule for c in columns]).read(self._test, [c.name for c in columns])
        inputs = self.problem.encoder.encode(values[:-1])
        return inputs, self.problem.targets.loss.encode(values[-1:].T)

    def try_entry(self, entry: Entry, cache: Path) -> dict[str, np.ndarray]:
        """Its calibrated predictions, out of fold and on the test rows, and its CPU time."""
        key = hashlib.sha256(entry.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]
        path, problem = cache / f"{self.name}-{key}.npz", self.problem
        if not path.exists():
            recipe = make_recipe(entry, problem, problem.encoder, self.options.algorithm)
            trials = Trials(problem, problem.encoder.columns, [recipe], self.run)
            start = time.process_time()
            trials.fit({0: len(self.folds)}, Stage())
            seconds, members = time.process_time() - start, trials.members(0)
            raw = np.vstack([member.held_out_raw for member in members])
            scale = np.float32(problem.targets.calibrate(raw, self.rows).calibration.scale)
            test = np.mean([member.network.forward(self.test[0]) for member in members], axis=0)
            np.savez(path, raw=scale * raw, test=scale * test, seconds=seconds)
        return dict(np.load(path))


class Scorer:
    """Scores any list of the candidates on one table, from their stored predictions."""

    def __init__(self, task: Task, results: list[dict[str, np.ndarray]]) -> None:
        self.rows, self.targets, self.y = task.rows, task.problem.targets, task.test[1]
        self.raw, self.test, self.seconds = (
            np.array([result[name] for result in results]) for name in ("raw", "test", "seconds")
        )
        self.good, self.median = np.quantile([self.error(raw) for raw in self.test], [0.1, 0.5])

    def error(self, raw: np.ndarray) -> float:
        return float(self.targets.loss.row_errors(raw, self.y).mean())

    def score(self, chosen: list[int]) -> float:
        picks = select_ensemble(
            self.raw[chosen], self.rows, self.targets, PICKS, np.ones(len(chosen))
        )
        excess = self.error(self.test[chosen][picks].mean(axis=0)) - self.good
        return float(np.clip(excess / (self.median - 0.99 * self.good), -2, 3))


def load_tasks(folders: list[Path]) -> Iterator[Task]:
    entries = [
        (folder, entry)
        for folder in folders
        for entry in json.loads((folder / "index.json").read_text())
        if entry["name"] not in REPEATS
    ]
    for folder, entry in sorted(entries, key=lambda pair: pair[1]["name"].lower()):
        yield Task(folder, entry)


def learn(entries: list[Entry], learning: list[Scorer], held_out: list[Scorer]) -> list[Entry]:
    seconds = np.mean([scorer.seconds for scorer in learning], axis=0)
    chosen, score = [], None
    print(f"{'recipe':18}  learned on  held out  seconds")
    while left := [one for one in range(len(entries)) if one not in chosen]:
        scores = np.array([np.mean([s.score([*chosen, one]) for s in learning]) for one in left])
        overhead = OVERHEADS[min(len(chosen), len(OVERHEADS) - 1)] * seconds.mean()
        gains = (np.median(scores) if score is None else score) - scores
        best = int(np.argmax(gains / (seconds[left] + overhead) if gains.max() > 0 else gains))
        chosen.append(left[best])
        score, apart = scores[best], np.mean([scorer.score(chosen) for scorer in held_out])
        name = entries[chosen[-1]].name
        print(f"{name:18}{score:12.3f}{apart:10.3f}{seconds[chosen].sum():9.2f}", flush=True)
    # Direct links alone come second: they cost little, and tables smaller than any here need them.
    first, *others = (entries[one] for one in chosen)
    return [first, *sorted(others, key=lambda entry: entry.nodes > 0)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    args.cache.mkdir(exist_ok=True)
    keynodes.compile_kernels()
    candidates = [Entry(**fields) for fields in json.loads(CANDIDATES.read_text())]
    scorers = [
        Scorer(task, [task.try_entry(entry, args.cache) for entry in candidates])
        for task in load_tasks(args.folders)
    ]
    learned = learn(candidates, [s for at, s in enumerate(scorers) if at % 3 != 2], scorers[2::3])
    if args.write:
        lines = [
            f"  {json.dumps({'name': one.name} | one.model_dump(exclude_defaults=True))}"
            for one in learned
        ]
        SHIPPED.write_text("[\n" + ",\n".join(lines) + "\n]\n")
