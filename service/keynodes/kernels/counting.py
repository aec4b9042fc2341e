"""Counts values against the edges of their bins."""

import numpy as np
from numpy.typing import NDArray

from keynodes.arrays import Doubles, Indices
from keynodes.kernels.compiling import kernel

Counts = NDArray[np.int64]


@kernel
def count_at_least(values: Doubles, spans: Indices, edges: Doubles, counts: Counts) -> None:
    """For each column's span of `counts`: add its rows, then how many reach each of its edges.

    A missing value reaches none. A pass for each edge vectorises, as a search for each value
    would not.
    """
    for column in range(len(spans)):
        first, own = spans[column, 0], values[column]
        counts[first] += len(own)
        for place in range(first + 1, spans[column, 1]):
            edge, reached = edges[place], 0
            for row in range(len(own)):
                reached += own[row] >= edge
            counts[place] += reached
