"""What the rules that judge each epoch by its error share: an accepted point to step from."""

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.training.paced_learner import PacedLearner
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.step_rules.planned import Planned

# Thresholds and small batches make the error jump however small the step. Were every such rise
# taken back, η would shrink to nothing.
_SLACK = 1.03


class Judged(Planned):
    """Between epochs, the learner holds the accepted weights."""

    def __init__(
        self,
        learner: PacedLearner,
        recipe: Recipe,
        rows: int,
        unexplained: float,
        random: np.random.Generator,
        log: Log,
    ) -> None:
        super().__init__(learner, recipe, rows, unexplained, random, log)
        self._is_full_batch = self._steps_an_epoch(rows) == 1
        functions = (*recipe.hidden_functions, *learner.examples.targets.functions)
        is_smooth = self._is_full_batch and "threshold" not in functions
        self._slack = 1.0 if is_smooth else _SLACK
        self._rows = np.zeros(0, np.intp)
        self._weights, self._loss = learner.learned.copy(), np.inf
        self._gradient, self._downhill = np.zeros((2, *self._weights.shape), np.float32)
        self._velocity = self._motion.velocity
        self._descents = np.ascontiguousarray(
            np.broadcast_to(-self._motion.rates[:, None], self._weights.shape)
        )
        self._decays = self._motion.decays[:, None].copy()
        self._has_spans = len(learner.examples.encoder.spans.bounds) > 1

    def learn(self, rows: Indices, first: int, epochs: int) -> None:
        # An overflow makes the loss infinite or NaN, and such a step is taken back.
        with np.errstate(all="ignore"):
            if rows is not self._rows:  # a step is judged on the same rows before and after
                self._rows = rows
                self._accept(self._evaluate())
            for epoch in range(first, first + epochs):
                self._run_epoch(epoch)
                if self._is_full_batch:  # smaller batches report themselves
                    self._log.advance(1, (epoch + 1) / self.recipe.epochs)
                if self._log.run.is_out_of_time:
                    return

    def advance(self, order: Indices, steps: int, start: float, end: float) -> None:
        # The kernel keeps decay out of the momentum, which would multiply it by this.
        self._motion.decays[:] = self._decays[:, 0] / (1 - self.momentum)
        rates = np.full(steps, self.learning_rate, np.float32)
        constants = self._constants._replace(momentum=self.momentum)
        self.learner.take_steps(order, rates, self._motion, constants, 0)

    def _run_epoch(self, epoch: int) -> None:
        raise NotImplementedError

    def _run_batches(self, epoch: int) -> None:
        super().learn(self._rows, epoch, 1)

    def _move(self, step: Floats) -> None:
        np.add(self._weights, step, out=self.learner.learned)
        if self._has_spans:
            self.learner.rebuild()

    def _evaluate(self) -> float:
        """The loss at the learner's weights, with the decay's penalty. Sets the gradient too."""
        learner, share = self.learner, len(self._rows) / self._row_count
        loss = share * learner.differentiate(self._rows, share)
        if self.recipe.weight_decay:
            pull = self._decays * learner.learned
            learner.gradient += pull
            loss += float(np.vdot(pull, learner.learned)) / 2
        return loss

    def _accept(self, loss: float) -> None:
        self._loss = loss
        self._weights[:], self._gradient[:] = self.learner.learned, self.learner.gradient
        np.multiply(self._gradient, self._descents, out=self._downhill)

    def _roll_back(self) -> None:
        self.rollbacks += 1
        self._velocity.fill(0)
        self._move(self._velocity)
