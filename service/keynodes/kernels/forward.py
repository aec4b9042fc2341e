"""The one forward pass, for training and for serving."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Floats, Slots
from keynodes.kernels.compiling import kernel, piece
from keynodes.kernels.lanes import fill, load, store, total
from keynodes.kernels.layout import BIAS, FIRST_LINK, output_rows
from keynodes.kernels.transfer import transfer

CHUNK = 128  # rows of data at a time, so that a block's values stay in the first-level cache
GROUP = 8  # inputs at a time, so that their knots do too


class Workspace(NamedTuple):
    sums: Floats  # [CHUNK, LANES]
    values: Floats  # [blocks, CHUNK, LANES]
    slopes: Floats  # [blocks, CHUNK, LANES]
    outputs: Floats  # [outputs, CHUNK]


@piece
def add_product(out: Floats, left: Floats, right: Floats) -> None:
    """out += left @ right, where `out` and `right` are rows of one block."""
    count, inner = left.shape
    for a in range(0, count if inner else 0, 4):
        # Past the end the last row is repeated, which stores the same sum again.
        b, c, d = min(a + 1, count - 1), min(a + 2, count - 1), min(a + 3, count - 1)
        sum_a, sum_b, sum_c, sum_d = load(out, a), load(out, b), load(out, c), load(out, d)
        row_a, row_b, row_c, row_d = left[a], left[b], left[c], left[d]
        for k in range(inner):
            weights = load(right, k)
            sum_a += row_a[k] * weights
            sum_b += row_b[k] * weights
            sum_c += row_c[k] * weights
            sum_d += row_d[k] * weights
        store(out, a, sum_a)
        store(out, b, sum_b)
        store(out, c, sum_c)
        store(out, d, sum_d)


@piece
def sum_links(block: Floats, plain: Floats, slots: Slots, shares: Floats, sums: Floats) -> None:
    """What arrives at one block of nodes: bias, plain links, piecewise links and levels."""
    count, piecewise = shares.shape
    for row in range(count):
        arriving = load(block, BIAS)
        for i in range(np.uintp(piecewise), np.uintp(slots.shape[1])):
            arriving += load(block, slots[row, i])
        store(sums, row, arriving)
    for first in range(0, piecewise, GROUP):
        for row in range(count):
            lower, upper = load(sums, row), fill(0.0)
            for i in range(np.uintp(first), np.uintp(min(first + GROUP, piecewise))):
                slot, share = slots[row, i], shares[row, i]
                lower += (np.float32(1) - share) * load(block, slot)
                upper += share * load(block, slot + 1)
            store(sums, row, lower + upper)
    add_product(sums, plain, block[FIRST_LINK:])


@piece
def add_outgoing(weights: Floats, values: Floats, count: int, outputs: Floats) -> None:
    blocks, height, _ = weights.shape
    outgoing, _ = output_rows(height, len(outputs))
    for o in range(len(outputs)):
        for row in range(0, count, 4):
            first = second = third = fourth = fill(0.0)
            for b in range(blocks):
                links, at = load(weights, b * height + outgoing + o), b * CHUNK + row
                first += links * load(values, at)
                second += links * load(values, at + 1)
                third += links * load(values, at + 2)
                fourth += links * load(values, at + 3)
            outputs[o, row] += total(first)
            outputs[o, row + 1] += total(second)
            outputs[o, row + 2] += total(third)
            outputs[o, row + 3] += total(fourth)


@piece
def activate(
    weights: Floats, functions: Floats, plain: Floats, slots: Slots, shares: Floats, work: Workspace
) -> None:
    """Set the hidden nodes' values and slopes, for at most `CHUNK` rows."""
    for b in range(len(weights)):
        sum_links(weights[b], plain, slots, shares, work.sums)
        transfer(functions[b], work.sums, len(slots), work.values[b], work.slopes[b])


@kernel
def add_hidden(
    weights: Floats,
    functions: Floats,
    plain: Floats,
    slots: Slots,
    shares: Floats,
    work: Workspace,
    out: Floats,
    node_values: Floats,
) -> None:
    """Add the hidden layer's part to `out`. Unless empty, `node_values` gets each node's value."""
    blocks = len(weights)
    for start in range(0, len(out), CHUNK):
        stop = min(start + CHUNK, len(out))
        for o in range(out.shape[1]):
            for row in range(stop - start):
                work.outputs[o, row] = out[start + row, o]
        activate(weights, functions, plain[start:stop], slots[start:stop], shares[start:stop], work)
        add_outgoing(weights, work.values, stop - start, work.outputs)
        for o in range(out.shape[1]):
            for row in range(stop - start):
                out[start + row, o] = work.outputs[o, row]
        for row in range(start, min(stop, len(node_values))):
            for b in range(blocks):
                store(node_values, row * blocks + b, load(work.values, b * CHUNK + row - start))


@kernel
def set_direct(
    direct: Floats,
    trend: Floats,
    plain: Floats,
    slots: Slots,
    shares: Floats,
    unclipped: Floats,
    out: Floats,
) -> None:
    """Set `out` to the output biases plus the direct links. Weights are `[outputs, rows]`."""
    piecewise = shares.shape[1]
    for o in range(len(direct)):
        links, slopes = direct[o], trend[o]
        for row in range(len(out)):
            value, rise = links[BIAS], np.float32(0)
            for i in range(piecewise):
                slot = np.uintp(slots[row, i])
                value += links[slot] + shares[row, i] * (links[slot + np.uintp(1)] - links[slot])
            for i in range(np.uintp(piecewise), np.uintp(slots.shape[1])):
                value += links[np.uintp(slots[row, i])]
            for i in range(plain.shape[1]):
                value += links[FIRST_LINK + i] * plain[row, i]
            for i in range(len(slopes)):
                rise += slopes[i] * unclipped[row, i]
            out[row, o] = value + rise
