"""A learner that takes long passes in slices, so that a cancel or the time limit is soon seen."""

from collections.abc import Iterator

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.kernels.steps import Constants, OptimizerState
from keynodes.network.network import Network
from keynodes.training.examples import Examples
from keynodes.training.learner import Learner
from keynodes.training.run import Run

_WORK_BETWEEN_CHECKS = 5e9  # rows × weights: a fraction of a second
_LIGHTEST = 4_096  # weights: with fewer, a row costs no less
_FEWEST_ROWS = 256
_ALWAYS_PASSED = 20_000  # rows


class PacedLearner(Learner):
    def __init__(self, network: Network, examples: Examples, offset: Floats, run: Run) -> None:
        super().__init__(network, examples, offset)
        self._run = run
        self.rows_between_checks = _WORK_BETWEEN_CHECKS / max(self.learned.size, _LIGHTEST)
        self._slice = max(_FEWEST_ROWS, int(self.rows_between_checks))
        # The share of a batch that skip learning leaves. Its mean is still over all its rows.
        self.batch_share = 1.0

    def measure(self, rows: Indices, learned: Floats | None = None) -> float:
        self._run.check()
        if len(rows) <= self._slice:
            return super().measure(rows, learned)
        total, count = 0.0, 0
        for part in self._slices(rows):
            total, count = total + super().measure(part, learned) * len(part), count + len(part)
        return total / count

    def differentiate(self, rows: Indices, scale: float = 1.0) -> float:
        self._run.check()
        if len(rows) <= self._slice:
            return super().differentiate(rows, scale)
        total, count, gradient = 0.0, 0, np.zeros_like(self.gradient)
        for part in self._slices(rows):
            count += len(part)
            total += super().differentiate(part, scale * len(part) / len(rows)) * len(part)
            gradient += self.gradient
        self.gradient[:] = gradient
        return total / count

    def take_steps(
        self,
        order: Indices,
        rates: Floats,
        state: OptimizerState,
        constants: Constants,
        steps_before: int,
        scale: float = 1.0,
    ) -> None:
        scale *= self.batch_share
        if len(order) <= self._slice * len(rates):
            super().take_steps(order, rates, state, constants, steps_before, scale)
            return
        for step, batch in enumerate(np.array_split(order, len(rates))):
            self.differentiate(batch, scale)
            # Given no rows, the kernel steps on the gradient as it stands.
            rate = rates[step : step + 1]
            super().take_steps(batch[:0], rate, state, constants, steps_before + step)

    def _slices(self, rows: Indices) -> Iterator[Indices]:
        """At the time limit a pass ends early, unless it is as short as one of validation."""
        done = 0
        for part in np.array_split(rows, -(-len(rows) // self._slice)):
            self._run.check()
            if done >= _ALWAYS_PASSED and self._run.is_out_of_time:
                return
            yield part
            done += len(part)
