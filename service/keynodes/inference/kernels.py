"""Compiled loops for what NumPy does slowly: tiny arrays, and the walks behind explanations."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats, Slots
from keynodes.kernels.compiling import kernel
from keynodes.kernels.forward import Workspace, add_outgoing
from keynodes.kernels.lanes import load, store
from keynodes.kernels.transfer import transfer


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


@kernel
def walk(
    weights: Floats,
    functions: Floats,
    starts: Floats,
    theirs: Floats,
    own: Floats,
    orders: Slots,
    sums: Floats,
    work: Workspace,
    out: Floats,
) -> None:
    """Walk from reference rows to each asked row, changing one column a step.

    `theirs` and `own` are `[rows, columns, nodes]`: what each column sends to each node. Two walks
    begin at each of `starts`, `[blocks, walks, LANES]`. `orders` is `[steps, walks]`, and `out`
    gets the outputs before and after every step, `[rows, steps + 1, walks, outputs]`.
    """
    blocks, (steps, walks) = len(weights), orders.shape
    for row in range(len(out)):
        for at in range(blocks * walks):
            store(sums, at, load(starts, at))
        for step in range(steps + 1):
            for b in range(blocks):
                for w in range(walks if step else 0):
                    column = orders[step - 1, w]
                    change = load(own, (row * steps + column) * blocks + b)
                    change -= load(theirs, (w // 2 * steps + column) * blocks + b)
                    store(sums, b * walks + w, load(sums, b * walks + w) + change)
                transfer(functions[b], sums[b], walks, work.values[b], work.slopes[b])
            for o in range(out.shape[3]):
                for w in range(walks):
                    work.outputs[o, w] = 0
            add_outgoing(weights, work.values, walks, work.outputs)
            for w in range(walks):
                for o in range(out.shape[3]):
                    out[row, step, w, o] = work.outputs[o, w]
