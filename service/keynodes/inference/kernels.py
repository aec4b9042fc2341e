"""Compiled loops for what NumPy does slowly: tiny arrays."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.kernels.compiling import kernel


@kernel
def are_familiar(values: Doubles, bounds: Doubles) -> bool:
    """`bounds` has for each column its lowest value, its highest, and 1 if it may be missing."""
    strange = 0
    for column in range(len(values)):
        low, high, is_required = bounds[column, 0], bounds[column, 1], bounds[column, 2] == 0
        for row in range(values.shape[1]):
            value = values[column, row]
            strange += (value < low) | (value > high) | (is_required & (value != value))
    return strange == 0


@kernel
def are_finite(sums: Floats) -> bool:
    wrong = 0
    for value in sums.flat:
        wrong += value - value != 0
    return wrong == 0


@kernel
def softmax(logits: Floats, out: Doubles) -> None:
    """The probabilities that `Loss.decode` gives. Two classes share one logit."""
    first = out.shape[1] - logits.shape[1]
    for row in range(len(out)):
        out[row, 0] = 0
        top, total = 0.0 if first else -math.inf, 0.0
        for k in range(logits.shape[1]):
            out[row, first + k] = logits[row, k]
            top = max(top, logits[row, k])
        for k in range(out.shape[1]):
            out[row, k] = math.exp(np.float32(max(out[row, k] - top, -30)))
            total += out[row, k]
        floor, total = 1e-9 * total, 0.0
        for k in range(out.shape[1]):
            out[row, k] = max(out[row, k], floor)
            total += out[row, k]
        for k in range(out.shape[1]):
            out[row, k] /= total
