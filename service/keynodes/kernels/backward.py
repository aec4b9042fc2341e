"""Errors at the outputs, and their way back to the weights."""

import math
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Floats, Indices, Slots
from keynodes.kernels.compiling import piece
from keynodes.kernels.forward import (
    CHUNK,
    Workspace,
    activate,
    add_outgoing,
    add_product,
)
from keynodes.kernels.lanes import LANES, fill, load, store
from keynodes.kernels.layout import BIAS, FIRST_LINK, output_rows
from keynodes.kernels.losses import CROSS_ENTROPY, TWEEDIE, cross_entropy, deviance, distance


class Rows(NamedTuple):
    """Training rows, or a buffer for `CHUNK` of them."""

    plain: Floats
    slots: Slots
    shares: Floats
    y: Floats  # [rows, outputs], or its transpose in a buffer; NaN is not learned from
    offset: Floats  # [rows, outputs]: what the direct links and the frozen nodes already add
    sample_weight: Floats  # empty if the rows count alike
    saturated: Floats  # each row's loss at a perfect prediction; empty if that is zero
    losses: Floats  # written: each row's weighted loss when it was last computed
    errors: Floats  # written: its error, as `Targets.row_errors` gives it


class Noise(NamedTuple):
    """Random numbers drawn once, of which each chunk takes a stretch. Empty arrays mean none."""

    dropout: Floats  # [many, LANES]: factors for the nodes' values
    swaps: Slots  # [many, 3]: the place of a row in the chunk, that of another, and a feature
    swaps_a_row: float


class Objective(NamedTuple):
    loss: int
    parameter: float  # the loss's quantile or power; for squared errors the hardest pull, if not 0
    output_functions: Slots
    bounds: Floats  # [2, outputs]
    minimum_error: float  # a row with less gets no backward pass
    noise: Noise


@piece
def gather(rows: Rows, chosen: Indices, weights: Floats, chunk: Rows, outputs: Floats) -> None:
    _, biases = output_rows(weights.shape[1], len(outputs))
    for at in range(len(chosen)):
        row = np.uintp(chosen[at])
        for i in range(rows.plain.shape[1]):
            chunk.plain[at, i] = rows.plain[row, i]
        for i in range(rows.slots.shape[1]):
            chunk.slots[at, i] = rows.slots[row, i]
        for i in range(rows.shares.shape[1]):
            chunk.shares[at, i] = rows.shares[row, i]
        for o in range(len(outputs)):
            chunk.y[o, at] = rows.y[row, o]
            outputs[o, at] = rows.offset[row, o] + weights[0, biases + o, 0]


@piece
def drop_out(factors: Floats, chosen: Indices, blocks: int, work: Workspace) -> None:
    """The rows come shuffled, so their numbers serve to pick a random stretch of the factors."""
    for b in range(blocks):
        first = (chosen[0] * 7919 + chosen[-1] + b * 613) % (len(factors) - CHUNK)
        for row in range(len(chosen)):
            factor, at = load(factors, first + row), b * CHUNK + row
            store(work.values, at, factor * load(work.values, at))
            store(work.slopes, at, factor * load(work.slopes, at))


@piece
def swap_values(noise: Noise, chosen: Indices, chunk: Rows) -> None:
    count, plain = len(chosen), chunk.plain.shape[1]
    for turn in range(int(noise.swaps_a_row * count)):
        swap = noise.swaps[(chosen[0] * 7919 + turn) % len(noise.swaps)]
        row, other, i = swap[0] % count, swap[1] % count, swap[2]
        if i < plain:
            chunk.plain[row, i] = chunk.plain[other, i]
            continue
        chunk.slots[row, i - plain] = chunk.slots[other, i - plain]
        if i < chunk.shares.shape[1]:
            chunk.shares[row, i] = chunk.shares[other, i]


@piece
def compare(objective: Objective, chunk: Rows, count: int, scale: float, outputs: Floats) -> None:
    """Replace the outputs with the loss's gradient at them, times `scale`. Lanes are rows here."""
    loss, parameter, functions, bounds, _, _ = objective
    for part in range((count + LANES - 1) // LANES):
        if loss == CROSS_ENTROPY:
            losses, errors = cross_entropy(outputs, chunk.y, part, scale)
        elif loss >= TWEEDIE:
            losses, errors = deviance(loss, parameter, outputs, chunk.y, part, scale)
        else:
            losses, errors = distance(
                loss, parameter, functions, bounds, outputs, chunk.y, part, scale
            )
        store(chunk.losses, part, losses)
        store(chunk.errors, part, errors)


@piece
def record(kind: int, rows: Rows, chosen: Indices, chunk: Rows, gradients: Floats) -> None:
    """Finish each row's loss and error, and weigh them and its gradient."""
    for at in range(len(chosen)):
        row, loss, error = np.uintp(chosen[at]), chunk.losses[at], chunk.errors[at]
        if kind == CROSS_ENTROPY:
            loss = -math.log(loss)
        if len(rows.saturated):
            loss = max(loss - rows.saturated[row], np.float32(0))
            error = loss + loss if kind == TWEEDIE else error
        if len(rows.sample_weight):
            weight = rows.sample_weight[row]
            loss, error = weight * loss, weight * error
            for o in range(len(gradients)):
                gradients[o, at] *= weight
        rows.losses[row], rows.errors[row], chunk.errors[at] = loss, error, error


@piece
def drop_learned(
    minimum_error: float, blocks: int, chunk: Rows, count: int, work: Workspace
) -> int:
    """Skip learning: fill the places of rows under the minimum error from the chunk's end."""
    for at in range(count - 1, -1, -1):
        if chunk.errors[at] < minimum_error:
            count -= 1
            for i in range(chunk.plain.shape[1]):
                chunk.plain[at, i] = chunk.plain[count, i]
            for i in range(chunk.slots.shape[1]):
                chunk.slots[at, i] = chunk.slots[count, i]
            for i in range(chunk.shares.shape[1]):
                chunk.shares[at, i] = chunk.shares[count, i]
            for o in range(len(work.outputs)):
                work.outputs[o, at] = work.outputs[o, count]
            for b in range(blocks):
                store(work.values, b * CHUNK + at, load(work.values, b * CHUNK + count))
                store(work.slopes, b * CHUNK + at, load(work.slopes, b * CHUNK + count))
    return count


@piece
def backward(
    b: int, weights: Floats, chunk: Rows, count: int, work: Workspace, out: Floats
) -> None:
    """Add the chunk's gradient for block `b` to `out`."""
    deltas, pulls = work.sums, work.outputs[:, :count]
    slots, shares, piecewise = chunk.slots, chunk.shares, chunk.shares.shape[1]
    (outgoing, biases), slopes = output_rows(weights.shape[1], len(pulls)), work.slopes[b]
    add_product(out[outgoing:], pulls, work.values[b])
    for o in range(len(pulls) if b == 0 else 0):
        pull = np.float32(0)
        for row in range(count):
            pull += pulls[o, row]
        out[biases + o, 0] += pull
    for row in range(count):
        store(deltas, row, fill(0.0))
    add_product(deltas, pulls.T, weights[b, outgoing:])
    bias = load(out, BIAS)
    for row in range(count):
        delta = load(deltas, row) * load(slopes, row)
        store(deltas, row, delta)
        bias += delta
        for i in range(np.uintp(piecewise), np.uintp(slots.shape[1])):
            store(out, slots[row, i], load(out, slots[row, i]) + delta)
    for first in range(0, piecewise, 4):
        for row in range(count):
            delta = load(deltas, row)
            for i in range(np.uintp(first), np.uintp(min(first + 4, piecewise))):
                slot, share = slots[row, i], shares[row, i]
                store(out, slot, load(out, slot) + (np.float32(1) - share) * delta)
                store(out, slot + 1, load(out, slot + 1) + share * delta)
    store(out, BIAS, bias)
    add_product(out[FIRST_LINK:], chunk.plain[:count].T, deltas)


@piece
def propagate(
    weights: Floats,
    functions: Floats,
    rows: Rows,
    chosen: Indices,
    objective: Objective,
    scale: float,
    chunk: Rows,
    work: Workspace,
) -> int:
    """Run one chunk forward and record its errors. Returns how many rows need a backward pass."""
    count = len(chosen)
    gather(rows, chosen, weights, chunk, work.outputs)
    swap_values(objective.noise, chosen, chunk)
    plain, slots, shares = chunk.plain[:count], chunk.slots[:count], chunk.shares[:count]
    activate(weights, functions, plain, slots, shares, work)
    if len(objective.noise.dropout):
        drop_out(objective.noise.dropout, chosen, len(weights), work)
    add_outgoing(weights, work.values, count, work.outputs)
    compare(objective, chunk, count, scale, work.outputs)
    record(objective.loss, rows, chosen, chunk, work.outputs)
    return drop_learned(objective.minimum_error, len(weights), chunk, count, work)
