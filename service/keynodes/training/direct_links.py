"""Direct links from inputs to outputs, found by ridge regression instead of by gradient steps."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.encode import SOFT_LIMIT
from keynodes.kernels.layout import BIAS
from keynodes.network.network import Network, join
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.ridge import ridge

_HEAVY_TAIL = 8  # deviations: one such value can throw an answer far off
_CLIPPING_PRICE = (
    8  # in `Ridge.neg_log_evidence`, which a tenth less squared error lowers by 0.1 a row
)
_HEAVY_TAIL_PRICE = 0.4  # likewise, a row
_JUDGED_ROWS = 1_000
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
    left = loss.residuals(raw, examples.y[rows])
    fits, judged = [], 0 if loss.step_lengths is None else _JUDGED_ROWS
    for clipped, price in _clippings(network, len(rows), examples.inputs):
        fit = ridge(_design(encoder, inputs, clipped), left, judged)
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


def _clippings(network: Network, rows: int, whole: Inputs) -> list[tuple[Mask, float]]:
    """Which numbers to clip, each way with its price: heavy tails, all, or none."""
    encoder, none = network.encoder, np.zeros(len(network.encoder.numbers), bool)
    if not encoder.clip or not encoder.numbers:
        return [(none, 0)]
    heavy = np.abs(whole.unclipped[:100_000]).max(axis=0) > _HEAVY_TAIL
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
