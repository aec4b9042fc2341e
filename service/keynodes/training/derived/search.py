"""Searches for derived inputs: residuals propose them, and small trial networks judge them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.encoding.derivations import DerivedInput
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.features import coarsened
from keynodes.options import TrainingOptions
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.training.association import association_scores
from keynodes.training.derived.candidates import Candidates
from keynodes.training.derived.features import Measured, measure, orient, with_features
from keynodes.training.derived.trial import OutOfTimeError, Trial
from keynodes.training.featurization import USUAL_SEGMENTS, coarse, segment_count
from keynodes.training.folds import Fold
from keynodes.training.problem import PARTS, Problem
from keynodes.training.run import Run

_FEWEST_ROWS = 200
_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 30_000, 100, 1_200_000  # of the sample that is searched
_MOST_INPUTS = 16
_BATCH, _BATCH_SIZES = 6, (1, 3, 6)
_ROUNDS = {"fast": 0, "balanced": 2, "best": 3}
_ADDITIVE_LEEWAY, _LEEWAY = 0.5, 3.0  # a network's residuals understate what it would gain
_SURE = 2.0  # standard errors
_DERIVED = 93  # names the stream of random numbers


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
        size = min(_MOST_ROWS, _MOST_CELLS // (len(self._columns) + problem.targets.size))
        rows = random.permutation(len(problem.y))[:size]
        self._sample, self._parts = _sample(problem, self._columns, rows), _parts(problem, random)
        self._sample_parts = self._parts[rows]
        self._measured: dict[DerivedInput, list[Measured]] = {}
        self._trials: dict[tuple[frozenset[DerivedInput], bool], Trial] = {}

    def explore(self, rounds: int) -> None:
        """Try each kind of candidate, and then again those kinds that gained."""
        sample = self._sample
        if not rounds or not sample.folds:
            return
        rows = np.sort(np.concatenate([fold.held_out for fold in sample.folds]))
        values = dict(zip(sample.encoder.columns, sample.values.take(rows, axis=1), strict=False))
        columns = {name: values[name] for name in self._columns if name in self._kinds}
        if len(rows) < _FEWEST_ROWS // PARTS or not columns:
            return
        candidates = Candidates(columns, self._kinds, self._run)
        lookups = [candidates.numbers, candidates.pairs] if self._allows_lookups else []
        kinds = [kind for kind in (candidates.arithmetic, *lookups) if kind]
        if not kinds:
            return
        best = self._trial([])

        def attempt(kind: list[DerivedInput], residuals: Floats, leeway: float) -> Trial:
            fresh = [one for one in kind if not _repeats(one, self._kept)]
            room = min(_BATCH, _MOST_INPUTS - len(self._kept))
            self._trials.clear()
            return self._judge(best, candidates.propose(fresh, residuals, room, leeway), fresh)

        # What a network has half learned leaves no trace in its residuals, but does in those of a
        # sum of the columns' own effects.
        constant = np.tile(sample.targets.best_constant(rows).astype(np.float32), (len(rows), 1))
        additive = candidates.interactions(sample.targets.residuals(constant, rows), passes=4)
        best = attempt(candidates.arithmetic, additive, _ADDITIVE_LEEWAY)
        for _ in range(rounds):
            for kind in list(kinds):
                left = candidates.interactions(sample.targets.residuals(best.raw[rows], rows), 1)
                best, before = attempt(kind, left, _LEEWAY), best
                if best is before:
                    kinds.remove(kind)

    def result(self) -> Problem:
        added = [measure(one, self._whole, self._segments, self._parts) for one in self._kept]
        return with_features(self._whole, list(chain(*added))) if added else self._whole

    def _judge(
        self, best: Trial, proposed: Sequence[DerivedInput], kind: Sequence[DerivedInput]
    ) -> Trial:
        """A trial with as few of the proposed inputs as do as well as all, if it beats `best`."""
        proposed = [orient(one, self._sample) for one in proposed]
        if not proposed or (whole := self._trial(proposed)).lead(best, 0) < 1:
            return best
        # One way to combine two columns mostly does. For the leading two, each way gets a trial.
        ranked = sorted(proposed, key=whole.reliance, reverse=True)
        ranked = [one for at, one in enumerate(ranked) if not _repeats(one, ranked[:at])]
        ways = [orient(one, self._sample) for one in kind if _repeats(one, ranked[:1])]
        rival = min(ways, key=lambda one: self._trial([one]).error)
        if self._trial([rival]).lead(self._trial(ranked[:1]), 0) >= 1:  # residuals settle a tie
            ranked[0] = rival
        for size in _BATCH_SIZES:
            trial = self._trial(chosen := ranked[:size])
            if whole.lead(trial, len(proposed) - len(chosen)) < 1:
                break
        else:  # the gain needs some columns combined in several ways, as places on a map do
            trial, chosen = whole, proposed
        if trial.lead(best, len(chosen)) < _SURE:
            return best
        # Where effects merely add up, a derived input can help a network by imitating their sum.
        additive = self._trial([], is_additive=True)
        if (
            trial.lead(additive, len(chosen)) < _SURE
            and self._trial(chosen, is_additive=True).lead(additive, len(chosen)) < _SURE
        ):
            return best
        self._kept += chosen
        return trial

    def _trial(self, added: Sequence[DerivedInput], *, is_additive: bool = False) -> Trial:
        """With these, beside the inputs that are kept already."""
        derived = [*self._kept, *added]
        if (key := (frozenset(derived), is_additive)) not in self._trials:
            for one in derived - self._measured.keys():
                segments = coarse(self._segments)
                self._measured[one] = measure(one, self._sample, segments, self._sample_parts)
            features = [feature for one in derived for feature in self._measured[one]]
            self._trials[key] = Trial(with_features(self._sample, features), self._run, is_additive)
        return self._trials[key]

    def _is_possible(self, derived: DerivedInput) -> bool:
        kinds = {self._kinds.get(name) for name in derived.columns}
        if derived.operation == "category":
            return self._allows_lookups and None not in kinds
        return kinds <= {"number", "datetime"}


def _columns_of(derived: Sequence[DerivedInput]) -> list[str]:
    return [name for one in derived for name in one.columns]


def _repeats(derived: DerivedInput, others: Sequence[DerivedInput]) -> bool:
    return any(set(derived.columns) == set(other.columns) for other in others)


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
    values = problem.values[np.ix_(np.flatnonzero(problem.encoder.values_within(columns)), rows)]
    fine = problem.encoder.select(columns)  # its links would make the trials slower and noisier
    features = [coarsened(feature, USUAL_SEGMENTS) for feature in fine.features]
    encoder = Encoder(fine.columns, features, segmented=fine.segmented, clip=fine.clip)
    return Problem(encoder, values, problem.targets.take(rows), folds, folds)
