"""Small, quick networks of each style compete for the places on the committee."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run

_NODES = 64
_ENOUGH_SCORED = 1_000  # held-out rows: a smaller table is tried on several folds
_MOST_ROWS = 20_000  # to train on
_NO_TREND_PRICE = 1.03  # times the squared error: without direct links nothing extrapolates
_MOST_TIME = 0.25  # of a time limit
_GAIN = 0.995  # of the squared error
_TRIAL = 99  # names the streams of random numbers


class Trials:
    def __init__(self, problem: Problem, run: Run) -> None:
        self._run, self._examples = run, problem.examples(problem.encoder.columns)
        folds = problem.folds[: -(-_ENOUGH_SCORED // len(problem.folds[0].held_out))]
        self._folds = [Fold(fold.training[:_MOST_ROWS], fold.stopping) for fold in folds]
        self._wanted = problem.wanted[np.concatenate([fold.held_out for fold in self._folds])]
        self._leader_error = math.nan

    def pick_styles(self, rivals: Sequence[Recipe], places: int) -> list[int]:
        """The best rival, then each time the one that most improves the average of those before."""
        sums, targets = self._answers(rivals, _NODES), self._examples.targets
        if sums is None:
            return [0] * places
        self._leader_error = self._errors(sums).min()
        has_trend = [bool(targets.classes) or recipe.direct_links for recipe in rivals]
        picks: list[int] = []
        for place in range(places):
            errors = self._errors((sums[picks].sum(axis=0) + sums) / np.float32(place + 1))
            picks.append(int(np.where(has_trend, errors, _NO_TREND_PRICE * errors).argmin()))
        return picks

    def gains_from_width(self, leader: Recipe) -> bool:
        """Whether the first pick does better with twice the nodes."""
        sums = self._answers([leader], 2 * _NODES)
        return sums is not None and bool(self._errors(sums)[0] < _GAIN * self._leader_error)

    def _errors(self, sums: Floats) -> Doubles:
        errors = self._examples.targets.row_errors(sums, self._wanted)
        return np.asarray(errors.mean(axis=1, dtype=float))

    def _answers(self, recipes: Sequence[Recipe], nodes: int) -> Floats | None:
        """`[recipes, held-out rows, outputs]`, or None if the time limit leaves no room for them."""
        run, examples, parts = self._run, self._examples, len(self._folds)

        def trial(index: int) -> Floats | None:
            if run.time_used > _MOST_TIME:
                return None
            recipe, fold = recipes[index // parts], self._folds[index % parts]
            small = replace(recipe, node_batches=(nodes,))
            network = grow(examples, fold, small, run.random(_TRIAL, index % parts), Log(run))
            return network.forward(examples.inputs.take(fold.held_out))

        answers = [sums for sums in run.map(trial, range(len(recipes) * parts)) if sums is not None]
        if len(answers) < len(recipes) * parts:
            return None
        return np.vstack(answers).reshape(len(recipes), *self._wanted.shape)
