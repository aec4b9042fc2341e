"""Steps with momentum at a scheduled rate, plain or scaled by recent gradient size (Adam)."""

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import StepState

_WARMUP_STEPS = 50


class Scheduled:
    backtracks = False

    def __init__(self, batches: Batches, state: StepState) -> None:
        self._batches, self.state = batches, state

    def begin(self, rows: Indices) -> int:
        return self._batches.epochs_at_once(len(rows))

    def step(self, rows: Indices, first: int, epochs: int) -> None:
        for order, steps, start, end in self._batches.slices(rows, first, epochs):
            self.descend(order, steps, start, end)

    def descend(self, order: Indices, steps: int, start: float, end: float) -> None:
        """Take `steps` over these rows, which are the stretch from `start` to `end` of the fit."""
        state, recipe = self.state, self._batches.recipe
        rates = np.full(steps, recipe.learning_rate, np.float32)
        if recipe.algorithm.annealing:
            rates *= 1 - (start + (end - start) / steps * np.arange(steps))
        if recipe.algorithm.step_rule == "scaled" and state.steps < _WARMUP_STEPS:
            rates *= np.minimum(1, (state.steps + np.arange(1, steps + 1)) / _WARMUP_STEPS)
        self._batches.learner.take_steps(
            order, rates, state.optimizer, state.constants, state.steps, state.loss_scale
        )
        state.steps += steps
        state.learning_rate = float(rates[-1])
