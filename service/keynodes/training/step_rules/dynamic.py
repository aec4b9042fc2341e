"""Dynamic η and α: both grow while the error falls, and a step that raises it is taken back."""

from keynodes.training.step_rules.judged import Judged

_RATE_GROWTH, _RATE_CUT = 1.05, 0.7
_MOMENTUM_GROWTH, _MOMENTUM_CUT, _MOST_MOMENTUM = 1.05, 0.95, 0.98
_RATES = 1e-12, 1e6
_ANNEALING_EPOCHS, _COOLING = 10, 0.9
_HOTTEST = 1.5  # times the first error: how far annealing may raise it
_FIRST_TRIES, _FIRST_CUT = 20, 0.3


class Dynamic(Judged):
    _first_loss: float | None = None

    def _run_epoch(self, epoch: int) -> None:
        if self._first_loss is None:
            # However wrong the given η, the first epoch finds one that works.
            self._first_loss = self._loss
            for _ in range(_FIRST_TRIES):
                if self._step(epoch, self._loss):
                    return
                self.learning_rate *= _FIRST_CUT
            return
        is_annealing = self.recipe.algorithm.annealing and epoch < _ANNEALING_EPOCHS
        before = self._loss
        allowed = _HOTTEST * self._first_loss if is_annealing else self._slack * before
        if not self._step(epoch, allowed):
            self._adjust(_RATE_CUT, _MOMENTUM_CUT)
        elif is_annealing:
            self._adjust(_COOLING, 1)
        elif self._loss <= before:
            self._adjust(_RATE_GROWTH, _MOMENTUM_GROWTH)

    def _step(self, epoch: int, allowed: float) -> bool:
        """Step from the accepted weights with their gradient. True if the step stands."""
        if self._is_full_batch:
            self._velocity *= self.momentum
            self._velocity += self.learning_rate * self._downhill
            self._move(self._velocity)
        else:
            self._run_batches(epoch)
        loss = self._evaluate()
        if loss <= allowed:
            self._accept(loss)
            return True
        self._roll_back()
        return False

    def _adjust(self, rate: float, momentum: float) -> None:
        self.learning_rate = min(max(self.learning_rate * rate, _RATES[0]), _RATES[1])
        self.momentum = min(self.momentum * momentum, max(self.momentum, _MOST_MOMENTUM))
