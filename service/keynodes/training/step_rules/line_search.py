"""The self-adjusting rate: η is wherever the error is lowest along the step."""

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.training.step_rules.backtracking import Backtracking
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import StepState

_TRIES = 6
_FLAT = 0.5  # of the first slope: a point this flat is near enough to the lowest
_SHORTEST, _LONGEST = 0.1, 4.0  # of one try, for the next
_RATES = 1e-12, 1e4


class LineSearch:
    backtracks = True

    def __init__(self, batches: Batches, state: StepState) -> None:
        self.state, self._point = state, Backtracking(batches, state)

    def begin(self, rows: Indices) -> int:
        self._point.use(rows)
        return 1

    def step(self, rows: Indices, first: int, epochs: int) -> None:
        point, state = self._point, self.state
        if point.is_full_batch:
            direction = state.optimizer.velocity
            direction *= state.momentum
            direction += point.downhill
            if np.vdot(direction, point.gradient) >= 0:  # momentum has turned it uphill
                direction[:] = point.downhill
            rate = self._search(direction, state.learning_rate)
        else:
            point.run_batches(first)
            length = self._search(point.learner.learned - point.weights, 1.0)
            # Between two noisy ends the lowest point is half way, which says nothing against η.
            rate = state.learning_rate * min(0.55 + length, 1.2)
        state.learning_rate = min(max(rate, _RATES[0]), _RATES[1])
        point.end_epoch(first)

    def _search(self, direction: Floats, length: float) -> float:
        """Move to about the lowest point along `direction`. Returns how far to try next time."""
        point = self._point
        slope, may_refine = float(np.vdot(direction, point.gradient)), True
        for _ in range(_TRIES):
            point.move(length * direction)
            loss = point.evaluate()
            new_slope = float(np.vdot(direction, point.learner.gradient))
            # Where the slope would reach zero, were the error a parabola.
            lowest = slope / (slope - new_slope) if new_slope > slope else _LONGEST
            if not loss <= point.allowed_loss:
                length *= min(max(lowest, _SHORTEST), 0.5) if new_slope > 0 else _SHORTEST
                may_refine = False
                continue
            better = length * min(max(lowest, _SHORTEST), _LONGEST)
            if not may_refine or abs(new_slope) <= _FLAT * abs(slope):
                point.accept(loss)
                return length
            length, may_refine = better, False
        point.roll_back()
        return length
