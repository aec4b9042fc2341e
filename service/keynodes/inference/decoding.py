"""From raw predictions to answers that are sure to be finite."""

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.errors import InputError
from keynodes.inference.kernels import are_finite, softmax
from keynodes.losses import Loss


def decode(loss: Loss, raw: Floats) -> Doubles:
    """As `Loss.decode`, whose dozen NumPy calls would cost more than the rest of a request."""
    if not are_finite(raw):
        raise InputError("A value lies so far outside the training range that there is no answer.")
    if loss.link != "logit":
        return loss.decode(raw)
    probabilities = np.empty((len(raw), loss.classes))
    softmax(raw, probabilities)
    return probabilities
