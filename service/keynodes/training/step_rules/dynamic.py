"""Dynamic η and α: both grow while the error falls, and a step that raises it is taken back."""

from keynodes.arrays import Indices
from keynodes.training.step_rules.backtracking import Backtracking
from keynodes.training.step_rules.batches import Batches
from keynodes.training.step_rules.state import StepState

_RATE_GROWTH, _RATE_CUT = 1.05, 0.7
_MOMENTUM_GROWTH, _MOMENTUM_CUT, _MOST_MOMENTUM = 1.05, 0.95, 0.98
_RATES = 1e-12, 1e6
_ANNEALING_EPOCHS, _COOLING = 10, 0.9
_HOTTEST = 1.5  # times the first error: how far annealing may raise it
_FIRST_TRIES, _FIRST_CUT = 20, 0.3


class Dynamic:
    backtracks = True

    def __init__(self, batches: Batches, state: StepState) -> None:
        self.state, self._point = state, Backtracking(batches, state)
        self._anneals = batches.recipe.algorithm.annealing
        self._first_loss: float | None = None

    def begin(self, rows: Indices) -> int:
        self._point.use(rows)
        return 1

    def step(self, rows: Indices, first: int, epochs: int) -> None:
        point, before = self._point, self._point.loss
        is_annealing = self._anneals and first < _ANNEALING_EPOCHS
        if self._first_loss is None:
            self._first_loss = before
            self._find_rate(first)
        elif not self._try(
            first, _HOTTEST * self._first_loss if is_annealing else point.allowed_loss
        ):
            self._adjust(_RATE_CUT, _MOMENTUM_CUT)
        elif is_annealing:
            self._adjust(_COOLING, 1)
        elif point.loss <= before:
            self._adjust(_RATE_GROWTH, _MOMENTUM_GROWTH)
        point.end_epoch(first)

    def _find_rate(self, epoch: int) -> None:
        """However wrong the given η, the first epoch finds one that works."""
        for _ in range(_FIRST_TRIES):
            if self._try(epoch, self._point.loss):
                return
            self.state.learning_rate *= _FIRST_CUT

    def _try(self, epoch: int, allowed: float) -> bool:
        """Step from the accepted weights with their gradient. True if the step stands."""
        point, state, velocity = self._point, self.state, self.state.optimizer.velocity
        if point.is_full_batch:
            velocity *= state.momentum
            velocity += state.learning_rate * point.downhill
            point.move(velocity)
        else:
            point.run_batches(epoch)
        loss = point.evaluate()
        if loss <= allowed:
            point.accept(loss)
            return True
        point.roll_back()
        return False

    def _adjust(self, rate: float, momentum: float) -> None:
        state = self.state
        state.learning_rate = min(max(state.learning_rate * rate, _RATES[0]), _RATES[1])
        state.momentum = min(state.momentum * momentum, max(state.momentum, _MOST_MOMENTUM))
