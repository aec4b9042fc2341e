"""Improves a set of a given size by trading inputs, since dropping them in turn can go astray."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats
from keynodes.training.committee import Member, MemberSpec
from keynodes.training.examples import Examples
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import narrowed, shortened

_MOST_TRADES, _MOST_CANDIDATES = 3, 12
_SCREENING_ROWS, _SCREENING_EPOCHS = 2_000, 0.4
_CONVINCING = 2.5  # standard errors: the best of so many rivals gains two by chance
_SCREENING, _JUDGING = 96, 97  # name the streams of random numbers


class Exchange:
    def __init__(self, problem: Problem, specs: Sequence[MemberSpec], run: Run) -> None:
        self._problem, self._specs, self._run = problem, specs, run
        self._few = specs[: math.ceil(_SCREENING_ROWS / len(specs[0].fold.held_out))]

    def improve(self, ranked: list[str], size: int, pinned: Collection[str]) -> frozenset[str]:
        """Start from the first `size`. Add the best outsider and drop the worst, while it pays."""
        kept, errors = frozenset(ranked[:size]), None
        for _ in range(_MOST_TRADES):
            outside = [name for name in ranked if name not in kept][:_MOST_CANDIDATES]
            weakest = [name for name in ranked if name in kept and name not in pinned]
            if not outside or not weakest or self._run.is_out_of_time:
                break
            wider = self._best([kept | {name} for name in outside])
            rival = self._best([wider - {name} for name in weakest[-_MOST_CANDIDATES:]])
            errors = self._judge(kept) if errors is None else errors
            gains = errors - (rival_errors := self._judge(rival))
            is_convincing = gains.mean() > _CONVINCING * gains.std() / math.sqrt(len(gains))
            if not is_convincing or self._run.is_out_of_time:
                break
            kept, errors = rival, rival_errors
        return kept

    def _best(self, sets: list[frozenset[str]]) -> frozenset[str]:
        def screen(columns: frozenset[str]) -> float:
            if self._run.is_out_of_time:
                return math.inf
            examples = self._problem.examples(columns)
            fits = (self._fit(examples, spec, _SCREENING_EPOCHS, _SCREENING) for spec in self._few)
            return float(np.concatenate(list(fits)).mean())

        return sets[int(np.argmin(self._run.map(screen, sets)))]

    def _judge(self, columns: frozenset[str]) -> Floats:
        examples = self._problem.examples(columns)
        return np.concatenate(
            self._run.map(lambda spec: self._fit(examples, spec, 1, _JUDGING), self._specs)
        )

    def _fit(self, examples: Examples, spec: MemberSpec, epochs: float, purpose: int) -> Floats:
        """Each held-out row's error. Rivals get the same random numbers, which evens out luck."""
        problem, run = self._problem, self._run
        recipe = narrowed(spec.recipe, len(examples.encoder.columns) / len(problem.encoder.columns))
        recipe = replace(shortened(recipe, epochs), node_batches=recipe.node_batches[:1])
        network = grow(examples, spec.fold, recipe, run.random(purpose, spec.number), Log(run))
        raw = Member.scored(network, spec, examples).held_out_raw
        return problem.targets.row_errors(raw, spec.fold.held_out)
