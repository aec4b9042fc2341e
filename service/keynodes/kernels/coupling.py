"""Two ways in which a step moves weights together. Neither changes what a network is made of.

A shared bend is one curve on an input that every node reads through its plain weight, so all the
nodes' errors shape it. Whitening lengthens steps along mixes of inputs that hardly vary.
"""

from typing import NamedTuple

from keynodes.arrays import Floats, Slots
from keynodes.kernels.compiling import piece
from keynodes.kernels.forward import add_product
from keynodes.kernels.knots import Spans
from keynodes.kernels.lanes import load, store, total


class Bends(NamedTuple):
    """Arrays by weight row, of which only the segments' rows are used. Empty ones mean none."""

    rises: Floats  # for each unit of a node's plain weight
    gradient: Floats
    velocity: Floats
    size: Floats
    rates: Floats  # as shares of the learning rate


class Whitening(NamedTuple):
    excess: Floats  # [numbers, numbers]: the whitening matrix less the identity; empty for none
    rows: Slots  # [numbers]: the weight rows of the plain weights
    scratch: Floats  # [2, numbers, LANES]


@piece
def add_bends(learned: Floats, spans: Spans, rises: Floats, sign: float) -> None:
    for span in range(spans.piecewise):
        first = spans.bounds[span]
        plain = sign * load(learned, first)
        for row in range(first + 1, spans.bounds[span + 1]):
            store(learned, row, load(learned, row) + rises[row] * plain)


@piece
def differentiate_bends(learned: Floats, gradient: Floats, spans: Spans, bends: Bends) -> None:
    """Add one block's part to the bends' gradient, and their part to its plain weights'."""
    for span in range(spans.piecewise):
        first = spans.bounds[span]
        plain, pull = load(learned, first), load(gradient, first)
        for row in range(first + 1, spans.bounds[span + 1]):
            slope = load(gradient, row)
            bends.gradient[row] += total(slope * plain)
            pull += bends.rises[row] * slope
        store(gradient, first, pull)


@piece
def add_whitened(whitening: Whitening, source: Floats, target: Floats) -> None:
    """Add to one block's plain weights' rows what whitening adds to those of `source`."""
    before, after, rows = whitening.scratch[0], whitening.scratch[1], whitening.rows
    for i in range(len(before)):
        store(before, i, load(source, rows[i]))
        store(after, i, load(target, rows[i]))
    add_product(after, whitening.excess, before)
    for i in range(len(before)):
        store(target, rows[i], load(after, i))
