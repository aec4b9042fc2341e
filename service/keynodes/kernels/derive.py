"""Numbers that are computed from one or two columns."""

import math

from keynodes.arrays import Doubles
from keynodes.kernels.compiling import kernel

READ, CYCLE, STEPS, DIFFERENCE, RATIO, PRODUCT, LOOKUP = range(7)
MISSING_KEY = -1e300  # stands for a missing value in a lookup; no column holds it


@kernel
def derive(
    operation: int,
    first: Doubles,
    second: Doubles,
    low: float,
    high: float,
    cells: Doubles,
    out: Doubles,
) -> None:
    """Fill `out` from two columns.

    CYCLE: the place in a period of `high`.
    STEPS: `cells[:, 2]` at even steps of `high` from `low`. A missing value is `cells[0, 0]`.
    LOOKUP: `cells` are sorted rows of two keys and an effect. Other values have no effect.
    Arithmetic is held between `low` and `high`, and so is a division by zero. NaN stays NaN.
    """
    if operation == CYCLE:
        for row in range(len(out)):
            out[row] = first[row] % high
    elif operation == STEPS:
        for row in range(len(out)):
            time = cells[0, 0] if math.isnan(first[row]) else first[row]
            out[row] = cells[int(min(max((time - low) / high + 0.5, 0), len(cells) - 1)), 2]
    elif operation == LOOKUP:
        for row in range(len(out)):
            a = MISSING_KEY if math.isnan(first[row]) else first[row]
            b = MISSING_KEY if math.isnan(second[row]) else second[row]
            at, left = 0, len(cells)
            while left > 1:
                middle = at + left // 2
                is_past = (cells[middle, 0] < a) | (
                    (cells[middle, 0] == a) & (cells[middle, 1] <= b)
                )
                at, left = middle if is_past else at, left - left // 2
            out[row] = cells[at, 2] if left and cells[at, 0] == a and cells[at, 1] == b else 0.0
    else:
        for row in range(len(out)):
            a, b = first[row], second[row] + 0.0  # which turns -0.0 into 0.0
            value = a - b if operation == DIFFERENCE else a / b if operation == RATIO else a * b
            out[row] = low if value < low else high if value > high else value
