"""Each loss and its gradient, for `LANES` rows at a time. `keynodes.losses` has all the rest.

`outputs` and `y` are `[outputs, CHUNK]`, and `part` says which run of lanes to take from each row
of them. A function replaces the raw predictions with the gradient, times `scale`. It returns each
row's loss, and its error as `Loss.row_errors` gives it.
"""

from keynodes.arrays import Floats, Slots
from keynodes.kernels.compiling import formula
from keynodes.kernels.forward import CHUNK
from keynodes.kernels.lanes import LANES, Lanes, fill, if_equal, if_less, load, store
from keynodes.kernels.transfer import clip, exp, value_and_slope

SQUARED, PINBALL, CROSS_ENTROPY, TWEEDIE, LOG_LINK = range(5)
_STRIDE = CHUNK // LANES


@formula
def cross_entropy(outputs: Floats, y: Floats, part: int, scale: float) -> tuple[Lanes, Lanes]:
    """In the loss's place it returns the likelihood, of which the caller takes the logarithm."""
    size, likelihood, errors = len(outputs), fill(0.0), fill(0.0)
    # Two classes share one output: the first class's logit is a fixed zero.
    largest = load(outputs, part) if size > 1 else fill(0.0)
    for o in range(size):
        logit = load(outputs, o * _STRIDE + part)
        largest = if_less(largest, logit, logit, largest)
    first = exp(0 - largest) if size == 1 else fill(0.0)
    whole = first
    for o in range(size):
        odds = exp(load(outputs, o * _STRIDE + part) - largest)
        whole += odds
        store(outputs, o * _STRIDE + part, odds)
    inverse = 1 / whole
    for o in range(size):
        label = load(y, o * _STRIDE + part)
        chance = load(outputs, o * _STRIDE + part) * inverse
        likelihood += label * chance + (1 - label) * first * inverse
        errors += (chance - label) * (chance - label) * (0.5 if size > 1 else 1.0)
        store(outputs, o * _STRIDE + part, (chance - label) * scale)
    return likelihood, errors


@formula
def distance(
    loss: int,
    parameter: float,
    functions: Slots,
    bounds: Floats,
    outputs: Floats,
    y: Floats,
    part: int,
    scale: float,
) -> tuple[Lanes, Lanes]:
    """Squared or pinball, after each output node's function. A NaN target is not learned from.

    The miss is that of the value held within its bounds, but it still pulls on one beyond them.
    So the loss stays convex, and a row at a bound is content with any value past it.
    """
    losses, errors = fill(0.0), fill(0.0)
    for o in range(len(outputs)):
        at, low, high = o * _STRIDE + part, bounds[0, o], bounds[1, o]
        value, slope = value_and_slope(functions[o], load(outputs, at))
        target, held = load(y, at), if_less(value, low, low, if_less(high, value, high, value))
        miss = if_equal(target, target, held - target, 0.0)
        if loss == PINBALL:
            pull = if_less(miss, 0.0, -2 * parameter, if_less(0.0, miss, 2 - 2 * parameter, 0.0))
            losses += pull * (miss + value - held)
            errors += pull * miss
        else:
            pull = clip(miss, parameter) if parameter > 0 else miss  # Huber's loss
            losses += pull * (miss - 0.5 * pull + value - held)
            errors += pull * (2 * miss - pull)
        store(outputs, at, pull * slope * scale)
    return losses, errors


@formula
def deviance(
    loss: int, power: float, outputs: Floats, y: Floats, part: int, scale: float
) -> tuple[Lanes, Lanes]:
    """Half the Tweedie deviance under a log link, plus the term that the caller takes away."""
    losses, errors = fill(0.0), fill(0.0)
    for o in range(len(outputs)):
        at = o * _STRIDE + part
        raw, target = load(outputs, at), load(y, at)
        rising, falling = exp((2 - power) * raw), exp((1 - power) * raw) * target
        if power == 1:
            losses += rising - target * raw
        else:
            losses += rising * (1 / (2 - power)) + falling * (1 / (power - 1))
        if loss == LOG_LINK:
            errors += (rising - target) * (rising - target)
        store(outputs, at, (rising - falling) * scale)
    return losses, errors
