"""From a table's values to what the links read."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats, Slots
from keynodes.kernels.compiling import kernel
from keynodes.kernels.derive import READ, derive
from keynodes.kernels.lanes import LANES, fill, if_less, load, store

SOFT_LIMIT = 4.0
FARTHEST = 1e15  # in deviations: whatever is sent, float32 sums stay finite
CHUNK = 256


@kernel
def encode_numbers(
    values: Doubles,
    sources: Slots,
    constants: Doubles,
    cells: Doubles,
    clip: bool,
    bounds: Slots,
    positions: Floats,
    derived: Doubles,
    scratch: Floats,
    plain: Floats,
    slots: Slots,
    shares: Floats,
    unclipped: Floats,
) -> None:
    """Compute each number, standardise it, clip it softly, and find the knots it lies between.

    A number's row of `sources` has its operation, its two rows of `values`, and where its `cells`
    start and stop. Its `constants` are its median, mean and deviation, then `derive`'s limits.
    `derived` is `[CHUNK]` and `scratch` is `[3, CHUNK]`: a number's figures lie together there, so
    the loops vectorise.
    """
    raw, bent, passed = scratch[0], scratch[1], scratch[2]
    softness = np.float32(SOFT_LIMIT**-2 if clip else 0)
    for start in range(0, values.shape[1], CHUNK):
        count = min(CHUNK, values.shape[1] - start)
        for i in range(len(sources)):
            column = values[sources[i, 1], start:]
            if sources[i, 0] != READ:
                second, own = values[sources[i, 2], start:], cells[sources[i, 3] : sources[i, 4]]
                least, most = constants[i, 3], constants[i, 4]
                derive(sources[i, 0], column, second, least, most, own, derived[:count])
                column = derived[:count]
            median, mean, deviation = constants[i, 0], constants[i, 1], constants[i, 2]
            for row in range(count):
                value = median if math.isnan(column[row]) else column[row]
                z = np.float32(min(max((value - mean) / deviation, -FARTHEST), FARTHEST))
                raw[row], bent[row] = z, z / np.sqrt(np.float32(1) + z * z * softness)
            if not shares.shape[1]:
                for row in range(count):
                    at = np.uintp(start + row)
                    unclipped[at, i], plain[at, i] = raw[row], bent[row]
                continue
            knots = positions[bounds[i] : bounds[i + 1]]
            for run in range(-(-count // LANES)):
                zs, index, low, high = load(bent, run), fill(0.0), fill(knots[0]), fill(knots[1])
                for k in range(1, len(knots) - 1):
                    knot = fill(knots[k])
                    index = if_less(zs, knot, index, k)
                    low, high = if_less(zs, knot, low, knot), if_less(zs, knot, high, knots[k + 1])
                share = (zs - low) / (high - low)
                store(bent, run, if_less(share, 0.0, 0.0, if_less(1.0, share, 1.0, share)))
                store(passed, run, index)
            for row in range(count):
                at = np.uintp(start + row)
                unclipped[at, i], shares[at, i] = raw[row], bent[row]
                slots[at, i] = bounds[i] + np.int32(passed[row])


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
