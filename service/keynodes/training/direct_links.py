"""Direct links from inputs to outputs, found by ridge regression instead of by gradient steps."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.encode import SOFT_LIMIT
from keynodes.kernels.layout import BIAS
from keynodes.losses import Targets
from keynodes.network.network import Network, join
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.ridge import Ridge, ridge

_HEAVY_TAIL = 8  # deviations: one such value can throw an answer far off
_CLIPPING_PRICE = (
    8  # in `Ridge.neg_log_evidence`, which a tenth less squared error lowers by 0.1 a row
)
_HEAVY_TAIL_PRICE = 0.4  # likewise, a row
# A row's worth. Clipping bends near copies differently, and with less, huge slopes that cancel
# would make curves of that.
_CLIPPED_PENALTY = 1e-4
_JUDGED_ROWS = 1_000
_DAMPINGS, _SETTLED = np.array([1, 0.5, 0.2, 0.05, 0], np.float32), 1e-3
_MOST_WORK = 4e9  # rows × columns²: more rows than this allows add nothing to a linear fit


def constant_network(examples: Examples, rows: Indices) -> Network:
    """No links at all: it answers the rows' average."""
    targets = examples.targets
    return Network.empty(examples.encoder, targets.size).with_biases_added(
        targets.best_constant(rows)
    )


def add_direct_links(network: Network, examples: Examples, fold: Fold) -> Network:
    """Regress what `network` leaves on the inputs. The evidence picks clipped or unclipped.

    Only unclipped inputs carry a trend beyond the training range; only clipped ones are safe
    from a heavy tail.
    """
    encoder, loss = examples.encoder, examples.targets.loss
    width = len(encoder.numbers) + encoder.height - encoder.layout.levels.start
    rows = fold.training[: min(50_000, max(1_500, int(_MOST_WORK / max(width, 1) ** 2)))]
    inputs = examples.inputs.take(rows)
    raw = network.forward(inputs)
    fits, judged = [], 0 if loss.step_lengths is None else _JUDGED_ROWS
    for clipped, price in _clippings(network, len(rows), examples):
        least = _CLIPPED_PENALTY if clipped.size and clipped.all() else 0.0
        fit = _regress(
            _design(encoder, inputs, clipped), raw, examples.targets, rows, judged, least
        )
        fits.append((fit.neg_log_evidence + price, fit, clipped))
    _, fit, clipped = min(fits, key=lambda one: one[0])
    scale = 1.0
    if loss.step_lengths is not None:  # judged on rows left out of the regression
        trials = raw[:judged] + loss.step_lengths[:, None, None] * fit.held_out.astype(np.float32)
        errors = examples.targets.row_errors(trials, rows[:judged])
        scale = float(loss.step_lengths[errors.mean(axis=1).argmin()])
    return join(
        [network, _as_network(encoder, scale * fit.slopes, scale * fit.intercepts, clipped)]
    )


def _regress(
    design: Doubles, raw: Floats, targets: Targets, rows: Indices, judged: int, least_penalty: float
) -> Ridge:
    """Iteratively reweighted least squares, which under the squared error ends after one fit."""
    loss, y, given = targets.loss, targets.y[rows], targets.weights(rows)
    slopes, intercepts = np.zeros((design.shape[1], loss.size)), np.zeros(loss.size)
    added = np.zeros_like(raw)
    for _ in range(loss.regression_steps):
        factors = [one for one in (given, loss.residual_weights(raw + added, y)) if one is not None]
        weights = np.prod(factors, axis=0, dtype=float) if factors else None
        fit = ridge(design, added + loss.residuals(raw + added, y), judged, weights, least_penalty)
        if loss.regression_steps == 1:
            return fit
        # Far from the optimum a whole step overshoots.
        change = (design @ fit.slopes + fit.intercepts - added).astype(np.float32)
        errors = targets.row_errors(raw + added + _DAMPINGS[:, None, None] * change, rows).mean(1)
        length = _DAMPINGS[errors.argmin()]
        slopes += length * (fit.slopes - slopes)
        intercepts += length * (fit.intercepts - intercepts)
        added += length * change
        if errors.min() > (1 - _SETTLED) * errors[-1]:
            break
    # The evidence of reweighted fits is not comparable, so their errors take its place.
    evidence = len(rows) * np.log(errors.min() + 1e-30)
    return Ridge(slopes, intercepts, float(evidence), fit.held_out)


def _clippings(network: Network, rows: int, examples: Examples) -> list[tuple[Mask, float]]:
    """Which numbers to clip, each way with its price: heavy tails, all, or none."""
    encoder, none = network.encoder, np.zeros(len(network.encoder.numbers), bool)
    if not encoder.clip or not encoder.numbers:
        return [(none, 0)]
    if examples.targets.loss.link == "log":  # a trend would grow exponentially
        return [(~none, 0)]
    heavy = np.abs(examples.inputs.unclipped[:100_000]).max(axis=0) > _HEAVY_TAIL
    if network.hidden_nodes:  # it has made its choice, and this fit only mends it
        return [(heavy | ~network.trend.any(axis=0), 0)]
    ways = [(heavy, 0.0), (~none, _CLIPPING_PRICE + 0.01 * rows)]
    return [*ways, (none, _HEAVY_TAIL_PRICE * rows)] if heavy.any() else ways


def _design(encoder: Encoder, inputs: Inputs, clipped: Mask) -> Doubles:
    """The numbers, then an indicator for each level's weight row."""
    numbers, first_level = len(encoder.numbers), encoder.layout.levels.start
    z = inputs.unclipped
    design = np.zeros((len(z), numbers + encoder.height - first_level))
    design[:, :numbers] = z / np.sqrt(1 + (z * (clipped / np.float32(SOFT_LIMIT))) ** 2)
    levels = inputs.slots[:, encoder.spans.piecewise :]
    rows, features = np.nonzero(levels >= first_level)
    design[rows, numbers + levels[rows, features] - first_level] = 1
    return design


def _as_network(encoder: Encoder, slopes: Doubles, intercepts: Doubles, clipped: Mask) -> Network:
    numbers, (bounds, _, positions, masses) = len(encoder.numbers), encoder.spans
    layout, empty = encoder.layout, Network.empty(encoder, len(intercepts))
    links = np.zeros((encoder.height, len(intercepts)))
    links[layout.levels] = slopes[numbers:]
    bounded = slopes[:numbers] * clipped[:, None]
    scale = positions[layout.numbers, None] if encoder.piecewise else 1
    links[layout.numbers] = scale * np.repeat(bounded, layout.sizes[:numbers], axis=0)
    # Centred like the hidden links, so that an unknown level or a zeroed input adds nothing.
    centres = np.add.reduceat(masses[:, None] * links, bounds[:-1], axis=0)
    links[bounds[0] :] -= np.repeat(centres, np.diff(bounds), axis=0)
    links[BIAS] = intercepts + centres.sum(axis=0)
    return replace(
        empty,
        direct_links=np.ascontiguousarray(links.T, np.float32),
        trend=np.ascontiguousarray((slopes[:numbers] - bounded).T, np.float32),
    )
