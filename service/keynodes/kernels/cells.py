"""Whether residuals differ between groups of rows, here called cells."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats, Slots
from keynodes.kernels.compiling import kernel

BINS = 16
BIN_CELLS = 2 * BINS  # between the edges, on each of them, and one for missing values
_PRIOR_ROWS = 5.0


@kernel
def bin_by_rank(values: Doubles, sample: Doubles, cells: Slots) -> None:
    """`sample` is some of the values, sorted, with NaN last. A common value gets its own cell."""
    known = 0
    for value in sample:
        known += not math.isnan(value)
    for row in range(len(cells)):
        cells[row] = BIN_CELLS - 1 if math.isnan(values[row]) else 0
    for k in range(1, BINS if known else 0):
        edge = sample[k * known // BINS]
        for row in range(len(cells)):
            cells[row] += np.int32(values[row] > edge) + np.int32(values[row] >= edge)


@kernel
def chi_squared_score(cells: Slots, residuals: Floats, totals: Floats) -> float:
    """How far the cells' mean residuals are from zero, as a standard normal score.

    `residuals` is `[outputs, rows]`, standardised, and `totals` is `[cells, 3]` of scratch space.
    A cell of a few rows counts for less, and so does one whose residuals are widely spread.
    """
    excess = variance = squares = 0.0
    for residual in residuals:
        for cell in range(len(totals)):
            totals[cell, 0] = totals[cell, 1] = totals[cell, 2] = 0
        for row in range(len(cells)):
            at, value = np.uintp(cells[row]), residual[row]
            totals[at, 0] += 1
            totals[at, 1] += value
            totals[at, 2] += value * value
        for cell in range(len(totals)):
            rows, total, square = totals[cell, 0], totals[cell, 1], totals[cell, 2]
            if rows > 1:
                spread = max(square, rows)
                own = 2 * (1 - 1 / rows) * (spread / (spread + _PRIOR_ROWS)) ** 2
                excess += (total * total - square) / (spread + _PRIOR_ROWS)
                variance, squares = variance + own, squares + own * own
    if not variance:
        return 0.0
    # Wilson and Hilferty's cube root, at the degrees of freedom that the weights amount to.
    freedom = variance * variance / squares
    ratio = max(1 + excess * math.sqrt(2 / (variance * freedom)), 0.0)
    return float((ratio ** (1 / 3) - 1 + 2 / (9 * freedom)) * math.sqrt(4.5 * freedom))
