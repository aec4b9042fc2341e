"""The six transfer functions and their slopes, a block of nodes at a time."""

import math

from keynodes.arrays import Floats
from keynodes.kernels.compiling import formula, kernel, piece
from keynodes.kernels.lanes import (
    Lanes,
    fill,
    if_equal,
    if_less,
    load,
    nearest,
    power_of_two,
    store,
    total,
)

# In the order of `keynodes.transfer.TRANSFER_FUNCTIONS`. A lane that holds no node has the code -1.
THRESHOLD, SIGMOID, PIECEWISE_LINEAR, IDENTITY, BELL, SINE = range(6)


@formula
def clip(x: Lanes, limit: float) -> Lanes:
    x = if_less(limit, x, limit, x)
    return if_less(x, -limit, -limit, x)


@formula
def exp(x: Lanes) -> Lanes:
    """Right to float32's precision within ±30, and level beyond, which keeps denormals out."""
    x = clip(x, 30.0)
    twos = nearest(x * (1 / math.log(2.0)))
    r = x - twos * math.log(2.0)
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return series * power_of_two(twos)


@formula
def sine_and_cosine(x: Lanes) -> tuple[Lanes, Lanes]:
    halves = nearest(x * (1 / math.pi))
    sign = if_equal(nearest(halves * 0.5) * 2, halves, 1.0, -1.0)
    r = x - halves * math.pi
    r = clip(r, 2.0)  # rounding can leave a huge x unreduced
    s = r * r
    sine = r * (1 + s * (-1 / 6 + s * (1 / 120 + s * (-1 / 5040 + s * (1 / 362880 - s * 2.5e-8)))))
    cosine = 1 + s * (-1 / 2 + s * (1 / 24 + s * (-1 / 720 + s * (1 / 40320 - s * 2.7e-7))))
    return sign * sine, sign * cosine


@formula
def value_and_slope(function: int, z: Lanes) -> tuple[Lanes, Lanes]:
    if function == PIECEWISE_LINEAR:
        return if_less(z, 0.0, 0.0, z), if_less(0.0, z, 1.0, 0.0)
    if function == IDENTITY:
        return z, fill(1.0)
    if function == SINE:
        return sine_and_cosine(z)
    if function == BELL:
        bell = exp(0 - z * z)
        return bell, -2 * z * bell
    sigmoid = 1 / (1 + exp(0 - z))
    # A threshold has no slope to follow, so it borrows the sigmoid's.
    value = if_less(0.0, z, 1.0, 0.0) if function == THRESHOLD else sigmoid
    return value, sigmoid * (1 - sigmoid)


@piece
def transfer(functions: Floats, sums: Floats, count: int, values: Floats, slopes: Floats) -> None:
    """Apply each lane's own function to the first `count` rows of one block."""
    codes, first = load(functions, 0), True
    for function in range(6):
        if total(if_equal(codes, function, 1.0, 0.0)) == 0:
            continue
        for row in range(count):
            value, slope = value_and_slope(function, load(sums, row))
            store(
                values,
                row,
                if_equal(codes, function, value, fill(0.0) if first else load(values, row)),
            )
            store(
                slopes,
                row,
                if_equal(codes, function, slope, fill(0.0) if first else load(slopes, row)),
            )
        first = False


@kernel
def apply_function(function: int, sums: Floats) -> None:
    """Replace `[rows, LANES]` of sums with one function's values."""
    for row in range(len(sums)):
        store(sums, row, value_and_slope(function, load(sums, row))[0])
