"""Skip learning: a row that is already learned is left out until it may have been forgotten."""

import numpy as np

from keynodes.arrays import Indices
from keynodes.losses import Targets
from keynodes.options.algorithm import Algorithm
from keynodes.training.learner import Learner

_DRIFT = 0.25  # of the minimum error: what a skipped row's recorded error gains in an interval


def usual_threshold(algorithm: Algorithm, targets: Targets) -> float:
    if algorithm.step_rule == "self_adjusting":  # its long steps soon undo the skipped rows
        return 0.02
    # A row of the right class stays right, while a number that is close soon drifts off.
    return 0.1 if targets.classes else 0.05


class Skipper:
    """Chooses the active rows every few epochs, from the errors that the learner holds."""

    def __init__(self, rows: Indices, threshold: float) -> None:
        self._rows, self._threshold = rows, threshold
        self._added = np.zeros(len(rows), np.float32)  # to each skipped row's last true error
        self.minimum_error = self.skipped = 0.0

    def choose(self, learner: Learner) -> Indices:
        errors = learner.errors[self._rows]
        minimum = self.minimum_error = self._threshold * float(errors.mean())
        is_due = (self._added > 0) & (errors + self._added >= minimum)
        if len(due := self._rows[is_due]):
            learner.measure(due)  # forward only: most are still learned, and rest again
            errors[is_due], self._added[is_due] = learner.errors[due], 0
        is_learned = errors < minimum
        active = self._rows[~is_learned]
        if len(active) in (0, len(errors)):
            active, is_learned = self._rows, np.zeros_like(is_learned)
        self._added = np.where(is_learned, self._added + _DRIFT * minimum, 0)
        self.skipped = 1 - len(active) / len(errors)
        return active

    def note_full_pass(self) -> None:
        self._added.fill(0)
