"""Cross-validates recipes on a table's folds, and selects an ensemble of them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.network.network import Network
from keynodes.training.committee import HeldOut, Member, MemberSpec
from keynodes.training.ensemble_selection import cross_fitted_ensemble, select_ensemble
from keynodes.training.folds import Fold
from keynodes.training.growth import grow_from, linear_network
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run

_OPTIMISM = 14  # rows' worth of error that hidden nodes save by stopping on the rows that score
_FAR, _SURE = 0.08, 3  # of the mean row error; standard errors
_EARLY = 0.3  # of the epochs
_TRIAL = 99  # names the streams of random numbers


class Stage(NamedTuple):
    """A number of fits, as part of the whole run."""

    deadline: float = 1.0  # the share of the time limit after which none starts
    progress: tuple[float, float] | None = None
    name: str | None = None  # in the history, which shows the first fit

    def part(self, index: int, count: int) -> tuple[float, float] | None:
        """One fit's own stretch of the progress, which so never runs backwards."""
        if self.progress is None:
            return None
        start, end = self.progress
        return start + (end - start) * index / count, start + (end - start) * (index + 1) / count


class _Fit(NamedTuple):
    member: Member
    best_epoch: int


class Trials:
    """Recipes are known by their place in `recipes`, and each is fitted on the first folds."""

    def __init__(
        self, problem: Problem, columns: Collection[str], recipes: Sequence[Recipe], run: Run
    ) -> None:
        self._problem, self._examples, self._run = problem, problem.examples(columns), run
        self.recipes, self.is_cut_short = recipes, False
        self._fits: list[list[_Fit]] = [[] for _ in recipes]
        self._linear: dict[int, Network] = {}

    def fit(self, folds: dict[int, int], stage: Stage) -> None:
        """Bring each recipe up to its number of folds. Only the first goes on past the deadline."""
        run, fits, leader = self._run, self._fits, next(iter(folds))
        jobs = [(one, fold) for one in folds for fold in range(len(fits[one]), folds[one])]

        def work(index: int) -> _Fit | None:
            one, fold = jobs[index]
            is_first = (one, fold) == (0, 0)
            if not is_first and run.time_used > (1 if one == leader else stage.deadline):
                return None
            name = stage.name if is_first else None
            fit = self._fit(one, fold, Log(run, name, stage.part(index, len(jobs))))
            return fit if is_first or not run.is_out_of_time else None

        for (one, fold), fit in zip(jobs, run.map(work, range(len(jobs))), strict=True):
            if fit and len(fits[one]) == fold:
                fits[one].append(fit)
        self.is_cut_short |= any(len(fits[one]) < count for one, count in folds.items())

    def members(self, one: int) -> list[Member]:
        return [fit.member for fit in self._fits[one]]

    def for_all_rows(self, one: int) -> Recipe:
        """With no rows left to stop by, it stops where the folds did best on average."""
        return replace(self.recipes[one], stop_epoch=max(1, round(self._best_epoch(one))))

    def stops_early(self, one: int) -> bool:
        recipe = self.recipes[one]
        return not recipe.is_linear and self._best_epoch(one) < _EARLY * recipe.epochs

    def compare(self, among: Collection[int], folds: int) -> Comparison:
        """Of those that got as many folds, or as many as time allowed any."""
        folds = min(folds, max(len(self._fits[one]) for one in among))
        members = {one: self.members(one)[:folds] for one in among if len(self._fits[one]) >= folds}
        return Comparison(self._problem, members)

    def _best_epoch(self, one: int) -> float:
        return float(np.mean([fit.best_epoch for fit in self._fits[one]]))

    def _fit(self, one: int, number: int, log: Log) -> _Fit:
        recipe, fold, examples = self.recipes[one], self._problem.folds[number], self._examples
        if recipe.direct_links and not recipe.screening and number not in self._linear:
            self._linear[number] = linear_network(examples, fold)
        random = self._run.random(_TRIAL, len(examples.encoder.columns), one, number)
        network, epoch = grow_from(self._linear.get(number), examples, fold, recipe, random, log)
        return _Fit(Member.scored(network, MemberSpec(number, recipe, fold), examples), epoch)


class Comparison:
    """Several recipes' calibrated predictions for the same held-out rows."""

    def __init__(self, problem: Problem, members: dict[int, list[Member]]) -> None:
        self._problem, self._members, self._ids = problem, members, np.array(list(members))
        self._folds: list[Fold] = [member.spec.fold for member in members[self._ids[0]]]
        self._rows: Indices = np.concatenate([fold.held_out for fold in self._folds])
        raw = {one: np.vstack([m.held_out_raw for m in own]) for one, own in members.items()}
        self.scales = {one: problem.targets.calibrate(raw[one], self._rows)[0].scale for one in raw}
        self._raw: Floats = np.array([raw[one] * np.float32(self.scales[one]) for one in raw])

    def pick(self, picks: int, among: Collection[int] = ()) -> list[int]:
        """`among` narrows the choice, unless none of them is here."""
        allowed = np.isin(self._ids, list(among))
        allowed |= not allowed.any()
        raw, targets = self._raw[allowed], self._problem.targets
        chosen = select_ensemble(raw, self._rows, targets, picks, self._penalties[allowed])
        return list(self._ids[allowed][chosen].tolist())

    def is_far_better(self, one: int, other: int) -> bool:
        places = [self._ids.tolist().index(each) for each in (one, other)]
        errors = self._problem.targets.row_errors(self._raw[places], self._rows)
        gains = errors[1] - errors[0]
        doubt = _SURE * gains.std() / np.sqrt(len(gains))
        return bool(gains.mean() > max(_FAR * errors[1].mean(), doubt))

    def unexplained(self) -> float:
        """The best recipe's mean row error, over that of the best constant."""
        return self._least_error / max(self._problem.targets.constant_error(self._rows), 1e-30)

    def gain_of_mixing(self, picks: int) -> float:
        """The share of the best recipe's mean row error that the picks' average saves."""
        targets = self._problem.targets
        chosen = select_ensemble(self._raw, self._rows, targets, picks, self._penalties)
        mixed = targets.row_errors(self._raw[chosen].mean(axis=0), self._rows).mean()
        return 1 - float(mixed) / max(self._least_error, 1e-30)

    def held_out(self, picks: int) -> HeldOut:
        """What `pick` is worth. No row is scored by picks that it helped to make."""
        problem = self._problem
        raw = cross_fitted_ensemble(self._raw, self._rows, problem.targets, picks, self._penalties)
        ends = np.cumsum([len(fold.held_out) for fold in self._folds])
        return HeldOut.calibrated(problem, self._folds, np.split(raw, ends[:-1]))

    @cached_property
    def _least_error(self) -> float:
        return float(self._problem.targets.row_errors(self._raw, self._rows).mean(axis=1).min())

    @cached_property
    def _penalties(self) -> Doubles:
        stops = [not own[0].spec.recipe.is_linear for own in self._members.values()]
        return np.asarray(np.exp(np.array(stops) * _OPTIMISM / len(self._rows)))


def folds_with(problem: Problem, rows: int) -> int:
    """How many of the first folds hold out this many rows."""
    held_out = np.cumsum([len(fold.held_out) for fold in problem.folds])
    return min(len(held_out), int(np.searchsorted(held_out, rows)) + 1)
