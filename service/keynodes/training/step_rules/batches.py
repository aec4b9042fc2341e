"""Cuts epochs into batches: of one row, of some, or of all."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.paced_learner import PacedLearner
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log

_MOST_ORDERED = 2_000_000  # rows that are lined up at once
_STEP_COST = 25  # moving the weights takes about as long as learning from this many rows


@dataclass(frozen=True)
class Batches:
    learner: PacedLearner
    recipe: Recipe
    rows: int  # in all; skip learning may pass fewer
    random: np.random.Generator
    log: Log

    def steps_an_epoch(self, rows: int) -> int:
        return max(1, round(rows / self.recipe.batch_size))

    def epochs_at_once(self, rows: int) -> int:
        most: float = _MOST_ORDERED
        if self.steps_an_epoch(rows) == 1:  # slices are cut anywhere, which would split this batch
            most = min(most, self.learner.rows_between_checks)
        return max(1, int(most / max(rows, _STEP_COST)))

    def slices(
        self, rows: Indices, first: int, epochs: int
    ) -> Iterator[tuple[Indices, int, float, float]]:
        """Shuffled rows, their number of steps, and the shares of the fit before and after them.

        Each is a fraction of a second's work. Between two, the run may be cancelled or time out.
        """
        each = self.steps_an_epoch(len(rows))
        self.learner.batch_share = len(rows) / each / (self.rows / self.steps_an_epoch(self.rows))
        order, steps = np.tile(rows, (epochs, 1)), epochs * each
        if self.recipe.algorithm.batch_size != "full":
            order = self.random.permuted(order, axis=1)
        work, size = max(order.size, _STEP_COST * steps), order.size
        parts = min(steps, math.ceil(work / self.learner.rows_between_checks))
        for part in range(parts):
            start, end = steps * part // parts, steps * (part + 1) // parts
            before, after = (
                (first + epochs * at / steps) / self.recipe.epochs for at in (start, end)
            )
            yield (
                order.ravel()[size * start // steps : size * end // steps],
                end - start,
                before,
                after,
            )
            self.log.advance(epochs * (end - start) / steps, after)
            if self.log.run.is_out_of_time:
                return
