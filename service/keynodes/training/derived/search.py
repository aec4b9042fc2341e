"""Searches for derived inputs: residuals propose them, and small trial networks judge them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from keynodes.arrays import Indices
from keynodes.encoding.derivations import DerivedInput
from keynodes.options import TrainingOptions
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.training.association import association_scores
from keynodes.training.derived.candidates import Candidates
from keynodes.training.derived.features import Measured, measure, orient, with_features
from keynodes.training.derived.trial import OutOfTimeError, Trial
from keynodes.training.featurization import segment_count
from keynodes.training.folds import Fold
from keynodes.training.problem import PARTS, Problem
from keynodes.training.run import Run

_FEWEST_ROWS = 200
_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 30_000, 100, 1_200_000  # of the sample that is searched
_MOST_INPUTS = 16
_BATCH, _SMALLER_BATCHES = 6, (1, 3)
_ROUNDS = {"fast": 0, "balanced": 2, "best": 3}
_LEEWAY = 3.0  # a network's residuals understate what it would gain
_SURE = 2.5  # standard errors
_DERIVED = 97  # names the stream of random numbers


def add_derived_inputs(
    problem: Problem,
    plan: Plan,
    options: TrainingOptions,
    run: Run,
    inherited: Sequence[DerivedInput] = (),
) -> Problem:
    """The problem with the derived inputs that prove useful, and those of a continued model."""
    rounds = _ROUNDS[options.effort] if plan.rows >= _FEWEST_ROWS else 0
    if not options.algorithm.derived_inputs or not (rounds or inherited):
        return problem
    search = _Search(problem, plan, options.algorithm, run, inherited)
    with suppress(OutOfTimeError):
        search.explore(rounds)
    return search.result()


class _Search:
    """Works on a sample of the rows and the most promising columns, so its cost is bounded."""

    def __init__(
        self,
        problem: Problem,
        plan: Plan,
        algorithm: Algorithm,
        run: Run,
        inherited: Sequence[DerivedInput],
    ) -> None:
        self._whole, self._run, self._segments = problem, run, segment_count(plan, algorithm)
        # A date that enters as a wandering level is not known in advance of a row.
        wandering = {feature.column for feature in problem.encoder.numbers if feature.time_level}
        self._kinds = {c.name: c.rule.kind for c in plan.inputs if c.name not in wandering}
        # A lookup's effects come from the other parts, which may not lie in a scored row's future.
        self._allows_lookups = plan.times is None
        self._kept = [one for one in inherited if self._is_possible(one)]

        random, columns = run.random(_DERIVED), problem.encoder.columns
        scores = association_scores(problem.examples(columns), problem.folds[0].training)
        strongest = [columns[at] for at in np.argsort(-scores, kind="stable")[:_MOST_COLUMNS]]
        self._columns = list(dict.fromkeys([*strongest, *_columns_of(self._kept)]))
        size = min(_MOST_ROWS, _MOST_CELLS // len(self._columns))
        rows = random.permutation(len(problem.y))[:size]
        self._sample, self._parts = _sample(problem, self._columns, rows), _parts(problem, random)
        self._sample_parts = self._parts[rows]
        self._measured: dict[DerivedInput, list[Measured]] = {}

    def explore(self, rounds: int) -> None:
        """Try each kind of candidate, and then again those kinds that gained."""
        sample = self._sample
        if not rounds or not sample.folds:
            return
        rows = np.sort(np.concatenate([fold.held_out for fold in sample.folds]))
        values = dict(zip(sample.encoder.columns, sample.values[:, rows], strict=False))
        columns = {name: values[name] for name in self._columns if name in self._kinds}
        if len(rows) < _FEWEST_ROWS // PARTS or not columns:
            return
        candidates = Candidates(columns, self._kinds, self._run)
        lookups = [candidates.numbers, candidates.pairs] if self._allows_lookups else []
        kinds = [kind for kind in (candidates.arithmetic, *lookups) if kind]
        if not kinds:
            return
        best = self._trial(self._kept)

        # What a network has half learned leaves no trace in its residuals, but does in a sum's.
        constant = np.tile(sample.targets.best_constant(rows).astype(np.float32), (len(rows), 1))
        additive = candidates.interactions(sample.targets.residuals(constant, rows), passes=4)
        best = self._judge(best, candidates.propose(candidates.arithmetic, additive, _BATCH, 0.5))
        for _ in range(rounds):
            for kind in list(kinds):
                if not (room := min(_BATCH, _MOST_INPUTS - len(self._kept))):
                    return
                residuals = sample.targets.residuals(best.raw[rows], rows)
                left, before = candidates.interactions(residuals, passes=1), best
                fresh = [one for one in kind if not _is_among(one, self._kept)]
                best = self._judge(best, candidates.propose(fresh, left, room, _LEEWAY))
                if best is before:
                    kinds.remove(kind)

    def result(self) -> Problem:
        added = [measure(one, self._whole, self._segments, self._parts) for one in self._kept]
        return with_features(self._whole, list(chain(*added))) if added else self._whole

    def _judge(self, best: Trial, proposed: Sequence[DerivedInput]) -> Trial:
        """A trial with as few of the proposed inputs as do as well as all, if it beats `best`."""
        kept = self._kept
        proposed = [orient(one, self._sample) for one in proposed][: _MOST_INPUTS - len(kept)]
        proposed = [one for one in proposed if not _is_among(one, kept)]
        if not proposed:
            return best
        trial, count = self._trial([*kept, *proposed]), len(proposed)
        if trial.lead(best, 0) < 1:
            return best
        proposed.sort(key=trial.reliance, reverse=True)
        for size in (size for size in _SMALLER_BATCHES if size < len(proposed)):
            smaller = self._trial([*kept, *proposed[:size]])
            if trial.lead(smaller, len(proposed) - size) < 1:
                trial, count = smaller, size
                break
        if trial.lead(best, count) < _SURE:
            return best
        self._kept = [*kept, *proposed[:count]]
        return trial

    def _trial(self, derived: Sequence[DerivedInput]) -> Trial:
        for one in set(derived) - set(self._measured):
            self._measured[one] = measure(one, self._sample, self._segments, self._sample_parts)
        added = [feature for one in derived for feature in self._measured[one]]
        return Trial(with_features(self._sample, added), self._run)

    def _is_possible(self, derived: DerivedInput) -> bool:
        kinds = {self._kinds.get(name) for name in derived.columns}
        if derived.operation == "category":
            return self._allows_lookups and None not in kinds
        return kinds <= {"number", "datetime"}


def _columns_of(derived: Sequence[DerivedInput]) -> list[str]:
    return [name for one in derived for name in one.columns]


def _is_among(derived: DerivedInput, others: Sequence[DerivedInput]) -> bool:
    return derived in others or derived.reversed in others


def _distinct(folds: Sequence[Fold]) -> list[Fold]:
    """A committee may have several members on each fold."""
    return list({int(fold.held_out.min()): fold for fold in folds}.values())[:PARTS]


def _parts(problem: Problem, random: np.random.Generator) -> Indices:
    """Each row's part. The rows that a fold holds out share one."""
    folds = _distinct(problem.folds)
    parts = len(folds) + random.integers(max(PARTS - len(folds), 1), size=len(problem.y))
    for part, fold in enumerate(folds):
        parts[fold.held_out] = part
    return parts


def _sample(problem: Problem, columns: Sequence[str], rows: Indices) -> Problem:
    places = np.full(len(problem.y), -1)
    places[rows] = range(len(rows))
    folds = [Fold(*(places[own][places[own] >= 0] for own in f)) for f in _distinct(problem.folds)]
    folds = [fold for fold in folds if all(map(len, fold))]
    values = problem.values[np.ix_(problem.encoder.values_within(columns), rows)]
    encoder, targets = problem.encoder.select(columns), problem.targets.take(rows)
    return Problem(encoder, values, targets, folds, folds)
