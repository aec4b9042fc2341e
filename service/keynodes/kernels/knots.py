"""Between what is learned on a link and what a row reads from it.

A piecewise link learns a plain weight and each segment's rise; a row reads two knot values. A
category learns a weight for each level. Both are centred, so an absent input adds zero.
"""

from typing import NamedTuple

from keynodes.arrays import Floats, Slots
from keynodes.kernels.compiling import kernel, piece
from keynodes.kernels.lanes import fill, load, store
from keynodes.kernels.layout import BLANK


class Spans(NamedTuple):
    bounds: Slots  # span i covers the weight rows bounds[i] to bounds[i + 1]
    piecewise: int  # how many spans, from the first, are knots; the others are levels
    positions: Floats  # by weight row: a knot's place on its standardised input
    masses: Floats  # by weight row: the share of the training rows that read it


@piece
def build_block(learned: Floats, spans: Spans, block: Floats) -> None:
    bounds, piecewise, positions, masses = spans
    for row in range(bounds[0]):
        store(block, row, load(learned, row))
    for span in range(len(bounds) - 1):
        first, stop = bounds[span], bounds[span + 1]
        plain, risen, centre = load(learned, first), fill(0.0), fill(0.0)
        for row in range(first, stop):
            value = load(learned, row)
            if span < piecewise:
                if row > first:
                    risen += value
                value = risen + positions[row] * plain
            centre += masses[row] * value
            store(block, row, value)
        for row in range(first, stop):
            store(block, row, load(block, row) - centre)
    for row in range(bounds[-1], len(block)):
        store(block, row, load(learned, row))


@kernel
def build(learned: Floats, spans: Spans, weights: Floats) -> None:
    for b in range(len(learned)):
        build_block(learned[b], spans, weights[b])


@piece
def to_learned(gradient: Floats, spans: Spans) -> None:
    """Carry one block's gradient back through `build_block`, in place."""
    bounds, piecewise, positions, masses = spans
    store(gradient, BLANK, fill(0.0))
    for span in range(len(bounds) - 1):
        first, stop = bounds[span], bounds[span + 1]
        whole, above, plain = fill(0.0), fill(0.0), fill(0.0)
        for row in range(first, stop):
            whole += load(gradient, row)
        for row in range(stop - 1, first - 1, -1):
            own = load(gradient, row) - masses[row] * whole
            above += own
            plain += positions[row] * own
            store(gradient, row, above if span < piecewise else own)
        if span < piecewise:
            store(gradient, first, plain)
