"""The transfer functions by name. Their formulas are in `kernels/transfer.py`."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from keynodes.arrays import Floats, Slots
from keynodes.kernels.lanes import LANES
from keynodes.kernels.transfer import apply_function
from keynodes.options.algorithm import TransferFunction

TRANSFER_FUNCTIONS: tuple[TransferFunction, ...] = get_args(TransferFunction)

# The values that an output node reaches without saturating. Targets are fitted into them.
RANGES: dict[TransferFunction, tuple[float, float]] = {
    "threshold": (0.0, 1.0),
    "sigmoid": (0.1, 0.9),
    "piecewise_linear": (1.0, 5.0),
    "bell": (0.1, 0.9),
    "sine": (-0.8, 0.8),
}


# Where each output function is steepest, its value there, and its slope.
TANGENTS = {
    "threshold": (0.0, 0.5, 0.25),
    "sigmoid": (0.0, 0.5, 0.25),
    "piecewise_linear": (0.0, 0.0, 1.0),
    "identity": (0.0, 0.0, 1.0),
    "bell": (0.83, 0.5, -0.83),
    "sine": (0.0, 0.0, 1.0),
}


def function_codes(functions: Sequence[TransferFunction], nodes: int) -> Slots:
    """The kernel's code for each node, taking the functions in turn."""
    return np.resize([TRANSFER_FUNCTIONS.index(name) for name in functions], nodes).astype(np.int32)


def apply_functions(functions: Sequence[TransferFunction], sums: Floats) -> Floats:
    """Apply one function to each place along the last axis."""
    values = np.empty_like(sums)
    for node, code in enumerate(function_codes(functions, len(functions)).tolist()):
        column = sums[..., node]
        padded = np.resize(column, (-(-column.size // LANES), LANES))
        apply_function(code, padded)
        values[..., node] = padded.ravel()[: column.size].reshape(column.shape)
    return values
