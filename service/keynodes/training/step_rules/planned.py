"""Epochs of descent at a planned rate, cut into batches: of one row, of some, or of all."""

import math

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.paced_learner import PacedLearner
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.step_rules.descent import Descent

_MOST_ORDERED = 2_000_000  # rows that are lined up at once
_STEP_COST = 25  # moving the weights takes about as long as learning from this many rows


class Planned(Descent):
    def __init__(
        self,
        learner: PacedLearner,
        recipe: Recipe,
        rows: int,
        unexplained: float,
        random: np.random.Generator,
        log: Log,
    ) -> None:
        super().__init__(learner, recipe, rows, unexplained)
        self.learner, self.recipe, self.rollbacks = learner, recipe, 0
        self._row_count, self._random, self._log = rows, random, log

    def learn(self, rows: Indices, first: int, epochs: int) -> None:
        """Run `epochs` on these of the training rows, `first` epochs into the fit."""
        steps = self._steps_an_epoch(len(rows))
        whole_batch = self._row_count / self._steps_an_epoch(self._row_count)
        self.learner.batch_share = len(rows) / steps / whole_batch
        # Parts are cut anywhere, which would split a full batch.
        most = min(_MOST_ORDERED, self.learner.rows_between_looks) if steps == 1 else _MOST_ORDERED
        at_once = max(1, int(most / max(len(rows), _STEP_COST)))
        for start in range(first, first + epochs, at_once):
            count = min(at_once, first + epochs - start)
            order = np.tile(rows, (count, 1))
            if self.recipe.algorithm.batch_size != "full":
                order = self._random.permuted(order, axis=1)
            self._descend(order.ravel(), count * steps, start, count)
            if self._log.run.is_out_of_time:
                return

    def _descend(self, order: Indices, steps: int, first: int, epochs: int) -> None:
        work = max(len(order), _STEP_COST * steps)
        parts = min(steps, math.ceil(work / self.learner.rows_between_looks))
        for part in range(parts):
            start, end = steps * part // parts, steps * (part + 1) // parts
            done = [(first + epochs * step / steps) / self.recipe.epochs for step in (start, end)]
            self.advance(
                order[len(order) * start // steps : len(order) * end // steps], end - start, *done
            )
            self._log.advance(epochs * (end - start) / steps, done[1])
            if self._log.run.is_out_of_time:
                return

    def _steps_an_epoch(self, rows: int) -> int:
        return max(1, round(rows / self.recipe.batch_size))
