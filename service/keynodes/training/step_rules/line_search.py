"""The self-adjusting rate: η is wherever the error is lowest along the step."""

import numpy as np

from keynodes.arrays import Floats
from keynodes.training.step_rules.judged import Judged

_TRIES = 6
_FLAT = 0.5  # of the first slope: a point this flat is near enough to the lowest
_SHORTEST, _LONGEST = 0.1, 4.0  # of one try, for the next
_RATES = 1e-12, 1e4


class LineSearch(Judged):
    def _run_epoch(self, epoch: int) -> None:
        if self._is_full_batch:
            direction = self._velocity
            direction *= self.momentum
            direction += self._downhill
            if np.vdot(direction, self._gradient) >= 0:  # momentum has turned it uphill
                direction[:] = self._downhill
            rate = self._search(direction, self.learning_rate)
        else:
            self._run_batches(epoch)
            length = self._search(self.learner.learned - self._weights, 1.0)
            # Between two noisy ends the lowest point is half way, which says nothing against η.
            rate = self.learning_rate * min(0.55 + length, 1.2)
        self.learning_rate = min(max(rate, _RATES[0]), _RATES[1])

    def _search(self, direction: Floats, length: float) -> float:
        """Move to about the lowest point along `direction`. Returns how far to try next time."""
        slope, may_refine = float(np.vdot(direction, self._gradient)), True
        for _ in range(_TRIES):
            self._move(length * direction)
            loss = self._evaluate()
            new_slope = float(np.vdot(direction, self.learner.gradient))
            # Where the slope would reach zero, were the error a parabola.
            lowest = slope / (slope - new_slope) if new_slope > slope else _LONGEST
            if not loss <= self._slack * self._loss:
                length *= min(max(lowest, _SHORTEST), 0.5) if new_slope > 0 else _SHORTEST
                may_refine = False
                continue
            better = length * min(max(lowest, _SHORTEST), _LONGEST)
            if not may_refine or abs(new_slope) <= _FLAT * abs(slope):
                self._accept(loss)
                return length
            length, may_refine = better, False
        self._roll_back()
        return length
