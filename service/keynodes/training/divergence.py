"""Tells when steps at a planned rate have overshot, even where no number has overflowed."""

from functools import cached_property

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.learner import Learner

_CEILING = 2.0  # times the loss at the start, or that of always answering the average
_FURTHEST = 100.0  # on standardised inputs, only an overshoot moves a weight this far
_GENTLE_RATE = 0.1
_MOST_ROWS = 20_000
_LEAST_LOSS = 1e-3  # a constant target starts at none, and any step raises it


class DivergenceCheck:
    """Made before the learner's first step."""

    def __init__(self, learner: Learner, rows: Indices) -> None:
        self._learner, self._rows, self._start = learner, rows, learner.learned.copy()

    def sees_divergence(self, rate: float) -> bool:
        learner = self._learner
        moved = np.abs(learner.learned - self._start).max()
        if not moved <= _FURTHEST:
            return True
        if "threshold" in learner.examples.targets.loss.functions:  # its error jumps at any rate
            return False
        # One large step can saturate the nodes: the error is then bounded, but nothing is learned.
        if rate > _GENTLE_RATE and moved > 1 and self.sees_nothing_learned():
            return True
        loss = learner.losses[self._rows].mean(dtype=float)
        plain = max(self._constant_loss, _LEAST_LOSS)
        return not (loss <= _CEILING * plain or loss <= _CEILING * self._first_loss)

    def sees_nothing_learned(self) -> bool:
        """Whether the training rows' errors are those of always answering the average."""
        error = self._learner.errors[self._rows[:_MOST_ROWS]].mean(dtype=float)
        return bool(error > 0.99 * self._constant_error)

    @cached_property
    def _constant_error(self) -> float:
        return self._learner.examples.targets.constant_error(self._rows[:_MOST_ROWS])

    @cached_property
    def _constant_loss(self) -> float:
        return self._learner.examples.targets.loss.constant_loss(self._constant_error)

    @cached_property
    def _first_loss(self) -> float:
        return self._learner.measure(self._rows, self._start)
