"""Names for the kinds of array in use."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Slots = NDArray[np.int32]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def aligned_zeros(*shape: int) -> Floats:
    """Start on a cache line: a vector that straddles two takes twice as long to load."""
    size = math.prod(shape)
    spare = np.zeros(size + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + size].reshape(shape)
