"""Small, quick networks of each style compete for the places on the committee."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import shortened

_ENOUGH_SCORED = 1_000  # held-out rows: a smaller table is tried on several folds
_EPOCHS = 0.6  # of a member's
_MOST_ROWS = 20_000  # to train on
_LUCK = 14  # rows' worth of error that is saved by stopping, and by picking, on the same rows
_NO_TREND_PRICE = 1.05  # without direct links nothing extrapolates
_MOST_TIME = 0.25  # of a time limit
_WELL_FITTED = 0.25
_CLOSE = 1.2  # times the least squared error
_TRIAL = 99  # names the streams of random numbers


class Trials:
    def __init__(self, problem: Problem, run: Run) -> None:
        self._run, self._examples = run, problem.examples(problem.encoder.columns)
        folds = problem.folds[: -(-_ENOUGH_SCORED // len(problem.folds[0].held_out))]
        self._folds = [Fold(fold.training[:_MOST_ROWS], fold.stopping) for fold in folds]
        # A long table's few passes would teach little on a part of its rows.
        self._epochs = _EPOCHS * math.sqrt(max(1, len(folds[0].training) / _MOST_ROWS))
        self._rows = np.concatenate([fold.held_out for fold in self._folds])
        self._y = problem.y[self._rows]
        self._rivals: list[Recipe] = []
        self._raw = np.zeros((0, *self._y.shape), np.float32)

    def enter(self, rivals: Sequence[Recipe], nodes: int) -> None:
        """Try each rival with one batch of this many nodes, unless the time limit is too near."""
        run, examples, parts = self._run, self._examples, len(self._folds)

        def trial(index: int) -> Floats | None:
            if run.time_used > _MOST_TIME:
                return None
            small = replace(shortened(rivals[index // parts], self._epochs), node_batches=(nodes,))
            fold, random = self._folds[index % parts], run.random(_TRIAL, index % parts)
            network = grow(examples, fold, small, random, Log(run))
            return network.forward(examples.inputs.take(fold.held_out))

        answers = [raw for raw in run.map(trial, range(len(rivals) * parts)) if raw is not None]
        if len(answers) == len(rivals) * parts:
            self._rivals += rivals
            self._raw = np.vstack([self._raw, np.vstack(answers).reshape(-1, *self._y.shape)])

    def pick(self, places: int) -> list[Recipe]:
        """The best rival, then each time the one that most improves the average of those before."""
        raw = self._raw
        prices = np.array([self._price(rival) for rival in self._rivals])
        picks: list[int] = []
        for place in range(places if self._rivals else 0):
            averages = (raw[picks].sum(axis=0) + raw) / np.float32(place + 1)
            errors = self._errors(averages)
            picks.append(int((errors * (prices[picks].sum() + prices)).argmin()))
        return [self._rivals[pick] for pick in picks]

    def comes_close(self, rival: Recipe) -> bool:
        errors = self._errors(self._raw)
        return rival in self._rivals and errors[self._rivals.index(rival)] < _CLOSE * errors.min()

    def fits_classes_well(self) -> bool:
        """Whether a rival leaves little of the classes' variance, so most rows are soon learned."""
        targets, y = self._examples.targets, self._y
        left = self._errors(self._raw).min(initial=np.inf)
        whole = y.var(axis=0).sum() / min(targets.size, 2)
        return targets.loss.link == "logit" and bool(left < _WELL_FITTED * whole)

    def _errors(self, raw: Floats) -> Floats:
        """The mean squared error of each of several sets of answers."""
        errors: Floats = self._examples.targets.row_errors(raw, self._rows).mean(axis=1)
        return errors

    def _price(self, rival: Recipe) -> float:
        """A factor on the squared error, for what the held-out rows cannot show."""
        has_trend = self._examples.targets.classes or rival.direct_links
        luck = 1 if rival.is_linear else math.exp(_LUCK / len(self._y))
        return luck * (1 if has_trend else _NO_TREND_PRICE)
