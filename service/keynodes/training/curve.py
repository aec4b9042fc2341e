"""One fit's error curve. However long the fit, it has some hundreds of points at most."""

from keynodes.training.run import Log

_SPACING = 1.03  # each point is this much further into the fit than the last
_EVENT_SPACING = 1.25


class Curve:
    """It runs on through all the batches of nodes."""

    def __init__(self, log: Log) -> None:
        self._log, self._start = log, log.run.epoch
        self._next_point = self._next_event = 0.0
        self._rollbacks = 0
        self.last: dict[str, float] = {}

    @property
    def wants_point(self) -> bool:
        return bool(self._log.stage) and self._epoch >= self._next_point

    def add(self, rollbacks: int, **state: float) -> None:
        """Record a point. `rollbacks` counts the steps taken back since the last."""
        self._log.point(**state)
        self.last, self._next_point = state, self._epoch * _SPACING
        self._rollbacks += rollbacks
        if self._epoch >= self._next_event:
            self.report_rollbacks()

    def report_rollbacks(self) -> None:
        if self._rollbacks:
            steps = "a step" if self._rollbacks == 1 else f"{self._rollbacks} steps"
            self._log.event(
                "rollback",
                f"Took back {steps} that raised the error. "
                f"η is now {self.last['learning_rate']:.3g} and α {self.last['momentum']:.3g}.",
            )
            self._rollbacks, self._next_event = 0, self._epoch * _EVENT_SPACING

    @property
    def _epoch(self) -> float:
        return self._log.run.epoch - self._start
