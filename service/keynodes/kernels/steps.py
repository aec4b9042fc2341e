"""Gradients over any rows, and runs of gradient steps that never return to Python."""

import math
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Floats, Indices, Slots
from keynodes.kernels.backward import Objective, Rows, backward, propagate
from keynodes.kernels.compiling import formula, kernel, piece
from keynodes.kernels.coupling import Bends, Whitening, add_bends, add_whitened, differentiate_bends
from keynodes.kernels.forward import CHUNK, Workspace
from keynodes.kernels.knots import Spans, build_block, to_learned
from keynodes.kernels.lanes import fill, if_less, load, sqrt, store, total
from keynodes.kernels.transfer import clip

_FLOOR = 1e-15  # added to gradients, so that nothing decays into slow denormal numbers
_UPKEEP = 4  # steps between updates of the running average and of the group shrinkage


class Layer(NamedTuple):
    """The hidden nodes being trained. The first three arrays are `[blocks, rows, LANES]`."""

    learned: Floats
    weights: Floats  # built from `learned`; the same array when every link is plain
    gradient: Floats  # with respect to `learned`
    functions: Floats
    spans: Spans


class OptimizerState(NamedTuple):
    """What a step rule carries from one step to the next."""

    velocity: Floats
    size: Floats  # recent squared gradients; empty for steps that are not scaled by them
    average: Floats  # a running average of `learned`; empty if none is kept
    linked: Floats  # [blocks, input columns + 1, LANES]: 0 where a node is cut off from a column
    rates: Floats  # by weight row: its share of the learning rate
    decays: Floats  # by weight row
    owners: Slots  # by weight row: its input column, or -1
    fading: Floats  # as `linked`: the extra decay that shrinkage now gives those links
    bends: Bends
    whitening: Whitening


class Constants(NamedTuple):
    momentum: float
    beta2: float
    average_memory: float
    shrinkage: float  # of all an input's links together
    sparsity: float  # of its link to each node
    lasso: float  # of each weight on a link


def _no_steps() -> tuple[OptimizerState, Constants, Floats]:
    blocks, none, rows = (
        np.zeros((0, 0, 0), np.float32),
        np.zeros(0, np.float32),
        np.zeros(0, np.int32),
    )
    bends, whitening = Bends(*[none] * 5), Whitening(none.reshape(0, 0), rows, blocks)
    state = OptimizerState(
        blocks, blocks, blocks, blocks, none, none, rows, blocks, bends, whitening
    )
    return state, Constants(*[0.0] * 6), none


NO_STEPS = _no_steps()  # the state, constants and rates with which `take_steps` only measures


@piece
def accumulate(
    layer: Layer,
    rows: Rows,
    chosen: Indices,
    objective: Objective,
    scale: float,
    chunk: Rows,
    work: Workspace,
    with_gradient: bool,
) -> None:
    for start in range(0, len(chosen), CHUNK):
        part = chosen[start : start + CHUNK]
        count = propagate(layer.weights, layer.functions, rows, part, objective, scale, chunk, work)
        for b in range(len(layer.weights) if with_gradient else 0):
            gradient = layer.gradient[b]
            for row in range(len(gradient) if start == 0 else 0):
                store(gradient, row, fill(0.0))
            backward(b, layer.weights, chunk, count, work, gradient)
            if start + CHUNK >= len(chosen):
                to_learned(gradient, layer.spans)


@formula
def unbiasing(constants: Constants, step: int) -> float:
    """Adam's correction of sums that start from zero."""
    momentum = constants.momentum
    return math.sqrt(1 - constants.beta2**step) / (1 - momentum**step) * (1 - momentum)


@piece
def move_bends(layer: Layer, bends: Bends, constants: Constants, rate: float, step: int) -> None:
    """Take the shared bends out of the nodes' rises, and step on them."""
    for b in range(len(layer.learned)):
        differentiate_bends(layer.learned[b], layer.gradient[b], layer.spans, bends)
        add_bends(layer.learned[b], layer.spans, bends.rises, -1.0)
    length, memory = rate * unbiasing(constants, step), constants.beta2
    for row in range(len(bends.rises)):
        slope, bends.gradient[row] = bends.gradient[row] + _FLOOR, 0
        bends.velocity[row] = constants.momentum * bends.velocity[row] + slope
        bends.size[row] = memory * bends.size[row] + (1 - memory) * slope * slope
        speed = bends.velocity[row] / (math.sqrt(bends.size[row]) + 1e-8)
        bends.rises[row] -= length * bends.rates[row] * speed


@piece
def move(
    layer: Layer, b: int, state: OptimizerState, constants: Constants, rate: float, step: int
) -> None:
    learned, gradient, velocity = layer.learned[b], layer.gradient[b], state.velocity[b]
    momentum, memory = constants.momentum, constants.beta2
    scaled, columns = len(state.size) > 0, state.linked.shape[1]
    size = state.size[b] if scaled else velocity
    unbias, is_whitened = unbiasing(constants, step), len(state.whitening.excess) > 0
    if is_whitened:
        add_whitened(state.whitening, gradient, gradient)
    for row in range(len(learned)):
        own_rate, slope = rate * state.rates[row], load(gradient, row) + _FLOOR
        owner = state.owners[row]
        link = (b + 1) * columns - 1 if owner < 0 else b * columns + owner
        kept = (1 - rate * state.decays[row]) - rate * load(state.fading, link)
        if scaled:
            speed = momentum * load(velocity, row) + slope
            square = memory * load(size, row) + (1 - memory) * slope * slope
            store(size, row, square)
            change = (-own_rate * unbias) * speed / (sqrt(square) + 1e-8)
        else:
            change = speed = momentum * load(velocity, row) - own_rate * slope
        store(velocity, row, speed)
        moved = if_less(kept, 0.0, 0.0, kept) * load(learned, row)
        moved += load(state.linked, link) * change
        if constants.lasso and owner >= 0:
            moved -= clip(moved, own_rate * constants.lasso)
        store(learned, row, moved)
        if is_whitened:
            store(gradient, row, change)
    if is_whitened:
        add_whitened(state.whitening, gradient, learned)


@piece
def measure_shrinkage(layer: Layer, state: OptimizerState, constants: Constants) -> None:
    """Group lassos, as extra decay: the weaker a group of links is, the faster it fades."""
    fading, owners, masses = state.fading, state.owners, layer.spans.masses
    (blocks, height, _), columns = layer.weights.shape, state.linked.shape[1]
    for link in range(blocks * columns):
        store(fading, link, fill(0.0))
    for b in range(blocks):
        for row in range(height):
            if owners[row] >= 0:
                link, weights = b * columns + owners[row], load(layer.weights, b * height + row)
                store(fading, link, load(fading, link) + masses[row] * weights * weights)
    for column in range(columns - 1):
        squares = fill(0.0)
        for link in range(column, blocks * columns, columns):
            squares += load(fading, link)
        together = constants.shrinkage / (math.sqrt(total(squares)) + 1e-6)
        for link in range(column, blocks * columns, columns):
            store(fading, link, together + constants.sparsity / (sqrt(load(fading, link)) + 1e-6))


@kernel
def take_steps(
    layer: Layer,
    rows: Rows,
    order: Indices,
    objective: Objective,
    scale: float,
    chunk: Rows,
    work: Workspace,
    state: OptimizerState,
    constants: Constants,
    rates: Floats,
    steps_before: int,
    with_gradient: bool,
) -> None:
    """Cut `order` into one batch for each of `rates`, and step on `scale` times its mean loss.

    With no rates it only records the rows' losses and errors, and may set the gradient of `scale`
    times their sum. A kernel of its own for that would take the compiler a second more.
    """
    if not len(rates):
        accumulate(layer, rows, order, objective, scale, chunk, work, with_gradient)
    (blocks, height, _), is_bent = layer.learned.shape, len(state.bends.rises) > 0
    for i in range(len(rates)):
        chosen = order[i * len(order) // len(rates) : (i + 1) * len(order) // len(rates)]
        step = steps_before + i + 1
        accumulate(
            layer, rows, chosen, objective, scale / len(chosen), chunk, work, len(chosen) > 0
        )
        if is_bent:
            move_bends(layer, state.bends, constants, np.float64(rates[i]), step)
        for b in range(blocks):
            move(layer, b, state, constants, np.float64(rates[i]), step)
            if is_bent:
                add_bends(layer.learned[b], layer.spans, state.bends.rises, 1.0)
            if len(layer.spans.bounds) > 1:
                build_block(layer.learned[b], layer.spans, layer.weights[b])
        if step % _UPKEEP:
            continue
        if constants.shrinkage or constants.sparsity:
            measure_shrinkage(layer, state, constants)
        share = max(1 - constants.average_memory**_UPKEEP, 2 * _UPKEEP / (step + _UPKEEP))
        for row in range(blocks * height if len(state.average) else 0):
            average = load(state.average, row)
            store(state.average, row, average + share * (load(layer.learned, row) - average))
