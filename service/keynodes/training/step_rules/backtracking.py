"""An accepted point to step from, and to go back to when a step raises the loss."""

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import StepState

# Thresholds and small batches make the loss jump however small the step. Were every such rise
# taken back, η would shrink to nothing.
_SLACK = 1.03


class Backtracking:
    """Between epochs, the learner holds the accepted weights."""

    def __init__(self, batches: Batches, state: StepState) -> None:
        self._batches, self._state, self.learner = batches, state, batches.learner
        examples, optimizer = self.learner.examples, state.optimizer
        self.is_full_batch = batches.steps_an_epoch(batches.rows) == 1
        functions = (*batches.recipe.hidden_functions, *examples.targets.loss.functions)
        self._slack = 1.0 if self.is_full_batch and "threshold" not in functions else _SLACK
        self._rows = np.zeros(0, np.intp)
        # At the accepted point:
        self.weights, self.loss = self.learner.learned.copy(), np.inf
        self.gradient, self.downhill = np.zeros((2, *self.weights.shape), np.float32)
        self._descents = np.broadcast_to(-optimizer.rates[:, None], self.weights.shape).copy()
        self._decays = optimizer.decays[:, None].copy()
        self._has_spans = len(examples.encoder.spans.bounds) > 1

    @property
    def allowed_loss(self) -> float:
        return self._slack * self.loss

    def use(self, rows: Indices) -> None:
        """A step is judged on the same rows before and after."""
        if rows is not self._rows:
            self._rows = rows
            self.accept(self.evaluate())

    def move(self, step: Floats) -> None:
        np.add(self.weights, step, out=self.learner.learned)
        if self._has_spans:
            self.learner.rebuild()

    def run_batches(self, epoch: int) -> None:
        """Move by one epoch of small batches, at the present η and α."""
        state = self._state
        # The kernel keeps decay out of the momentum, which would multiply it by this.
        state.optimizer.decays[:] = self._decays[:, 0] / (1 - state.momentum)
        constants = state.constants._replace(momentum=state.momentum)
        for order, steps, _, _ in self._batches.slices(self._rows, epoch, 1):
            rates = np.full(steps, state.learning_rate, np.float32)
            self.learner.take_steps(order, rates, state.optimizer, constants, 0)

    def evaluate(self) -> float:
        """The loss at the learner's weights, with the decay's penalty. Sets the gradient too."""
        learner, share = self.learner, len(self._rows) / self._batches.rows
        loss = share * learner.differentiate(self._rows, share)
        if self._batches.recipe.weight_decay:
            pull = self._decays * learner.learned
            learner.gradient += pull
            loss += float(np.vdot(pull, learner.learned)) / 2
        return loss

    def accept(self, loss: float) -> None:
        self.loss = loss
        self.weights[:], self.gradient[:] = self.learner.learned, self.learner.gradient
        np.multiply(self.gradient, self._descents, out=self.downhill)

    def roll_back(self) -> None:
        self._state.rollbacks += 1
        self._state.optimizer.velocity.fill(0)
        self.move(self._state.optimizer.velocity)

    def end_epoch(self, epoch: int) -> None:
        if self.is_full_batch:  # smaller batches report themselves
            self._batches.log.advance(1, (epoch + 1) / self._batches.recipe.epochs)
