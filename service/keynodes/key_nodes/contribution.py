"""Contribution rates: each input's share of the network's weights."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.encoding.encoder import Encoder
from keynodes.key_nodes.sensitivity import Shuffles
from keynodes.network.network import Network

_LEAST_REAL = 0.01  # so that inputs with no proven effect still have an order


def plain_contribution_rates(network: Network) -> Doubles:
    """The paper's rate: an input's summed absolute weights over the total for all inputs.

    A piecewise link has no one weight, and counts by its spread, which for a plain link is that.
    """
    encoder, weights = network.encoder, np.hstack([network.links, network.direct_links.T])
    sums = np.add.reduceat(np.abs(weights).sum(axis=1, dtype=float), encoder.bounds[:-1])
    piecewise = encoder.spans.piecewise
    sums[:piecewise] = _spreads(encoder, weights)[:piecewise].sum(axis=1)
    sums[: len(encoder.numbers)] += np.abs(network.trend).sum(axis=0)
    return shares(encoder.by_column(sums))


def contribution_rates(shuffles: Sequence[Shuffles]) -> Doubles:
    """`[members, inputs]`: the corrected rate, which for a linear fit is the paper's.

    It is the spread that an input's links give the outputs, so weights that cancel or lead nowhere
    count for nothing. Of that it keeps the share which proves real on held-out rows.
    """
    rise, _, expected = np.sum([one.rises for one in shuffles], axis=0)
    real = np.clip(rise / (expected + 1e-300), _LEAST_REAL, 1)
    return np.array([shares(np.sqrt(one.sensitivity) * real) for one in shuffles])


def threshold_count(rates: Doubles, threshold: float) -> int:
    """How many of these, taken in the order given, add up to the threshold."""
    return min(len(rates), int(np.searchsorted(np.cumsum(rates), threshold - 1e-12)) + 1)


def falling(scores: Doubles) -> Indices:
    return np.argsort(-scores, kind="stable")


def shares(amounts: Doubles | Floats | Indices) -> Doubles:
    total = amounts.sum(dtype=float)
    return amounts.astype(float) / total if total > 0 else np.full(len(amounts), 1 / len(amounts))


def _spreads(encoder: Encoder, weights: Floats) -> Doubles:
    """`[features, nodes]`: each link's deviation over the training rows. Links are centred."""
    squares = encoder.spans.masses[:, None] * weights**2
    spreads: Doubles = np.sqrt(np.add.reduceat(squares, encoder.bounds[:-1]), dtype=float)
    return spreads
