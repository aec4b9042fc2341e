"""Tells when steps at a planned rate have overshot, even where no number has overflowed."""

import numpy as np

from keynodes.arrays import Indices
from keynodes.training.learner import Examples, Learner

_CEILING = 2.0  # times the loss at the start, or that of always answering the average
_LARGEST_WEIGHT = 100.0  # on standardised inputs, only an overshoot gets here


class Watch:
    def __init__(self, examples: Examples, rows: Indices, first_loss: float) -> None:
        self._rows, targets, wanted = rows, examples.targets, examples.wanted
        if targets.loss == "cross_entropy":
            plain = np.log(max(targets.size, 2))
        else:
            plain = np.nanvar(wanted, axis=0).sum() / 2
        self._ceiling = _CEILING * max(first_loss, float(plain))

    def sees_divergence(self, learner: Learner) -> bool:
        loss = learner.losses[self._rows].mean(dtype=float)
        return not (loss <= self._ceiling and np.abs(learner.learned).max() <= _LARGEST_WEIGHT)
