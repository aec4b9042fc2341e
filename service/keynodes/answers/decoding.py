"""From the sums at the output nodes to answers that are sure to be finite."""

import numpy as np

from keynodes.answers.kernels import are_finite, softmax
from keynodes.arrays import Doubles, Floats
from keynodes.encoding.targets import Targets
from keynodes.errors import InputError


def decode(targets: Targets, sums: Floats) -> Doubles:
    """As `Targets.decode`, whose dozen NumPy calls would cost more than the rest of a request."""
    if not are_finite(sums):
        raise InputError("A value lies so far outside the training range that there is no answer.")
    if targets.loss != "cross_entropy":
        return targets.decode(sums)
    probabilities = np.empty((len(sums), targets.classes))
    softmax(sums, probabilities)
    return probabilities
