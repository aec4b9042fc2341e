"""From a table's values to what the links read."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats, Slots
from keynodes.kernels.compiling import kernel

SOFT_LIMIT = 4.0
FARTHEST = 1e15  # in deviations: whatever is sent, float32 sums stay finite
_CHUNK = 256


@kernel
def encode_numbers(
    values: Doubles,
    sources: Slots,
    scalings: Doubles,
    clip: bool,
    bounds: Slots,
    positions: Floats,
    plain: Floats,
    slots: Slots,
    shares: Floats,
    unclipped: Floats,
) -> None:
    """Standardise each number, clip it softly, and find the two knots that it lies between."""
    for start in range(0, values.shape[1], _CHUNK):
        first_row, stop = np.uintp(start), np.uintp(min(start + _CHUNK, values.shape[1]))
        for i in range(len(sources)):
            column, median, mean, deviation = (
                values[sources[i]],
                scalings[i, 0],
                scalings[i, 1],
                scalings[i, 2],
            )
            clipped = shares if shares.shape[1] else plain
            for row in range(first_row, stop):
                value = median if math.isnan(column[row]) else column[row]
                z = np.float32(min(max((value - mean) / deviation, -FARTHEST), FARTHEST))
                unclipped[row, i] = z
                if clip:
                    z /= np.sqrt(np.float32(1) + z * z * np.float32(SOFT_LIMIT**-2))
                clipped[row, i] = z
            if not shares.shape[1]:
                continue
            first, segments = np.uintp(bounds[i]), np.uintp(bounds[i + 1] - bounds[i] - 1)
            for row in range(first_row, stop):
                z, slot, left = shares[row, i], first, segments
                while left > 1:  # a binary search with no branch to mispredict
                    half = left >> np.uintp(1)
                    slot += half * np.uintp(positions[slot + half] <= z)
                    left -= half
                share = (z - positions[slot]) / (positions[slot + np.uintp(1)] - positions[slot])
                slots[row, i], shares[row, i] = slot, min(max(share, np.float32(0)), np.float32(1))


@kernel
def encode_levels(
    values: Doubles, sources: Slots, starts: Slots, rows_of: Slots, slots: Slots
) -> None:
    """Look up each level's weight row. A list in `rows_of` runs: missing, unknown, the levels."""
    first = slots.shape[1] - len(sources)
    for row in range(values.shape[1]):
        for i in range(len(sources)):
            value, last = values[sources[i], row], starts[i + 1] - starts[i] - 1
            entry = 0 if math.isnan(value) else int(min(max(value + 2, 1), last))
            slots[row, first + i] = rows_of[starts[i] + entry]
