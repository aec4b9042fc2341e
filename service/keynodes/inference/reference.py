"""Synthetic rows that resemble the training rows, so that a model file need hold none of those."""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.network.network import Network

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 256, 32, 320_000
_DONORS = 4
_POOL = 768  # rows among which neighbours are sought
_COMPARED = 32  # columns that decide who is a neighbour
_GOLDEN_ANGLE = 2.39996


def make_reference_rows(
    sample: Doubles,
    ordered: Doubles,
    is_category: Mask,
    importance: Doubles,
    random: np.random.Generator,
) -> Doubles:
    """`sample` is `[columns, rows]` of shuffled training rows; `ordered` sorts each column of it.

    Four near neighbours make a row. Its numbers are (a + b + c - d) / 2, which keeps covariances,
    moved by rank onto each column's quantiles. Each level, or gap, comes from one of a, b and c.
    """
    columns, rows = sample.shape
    count = max(_FEWEST_ROWS, min(_MOST_ROWS, rows, _MOST_CELLS // columns))
    pool, each = sample[:, : min(rows, _POOL) // _DONORS * _DONORS], np.arange(columns)[:, None]
    z = standardise(pool, *centres_and_scales(ordered[:, :: -(-rows // _MOST_ROWS)]))
    z = z.clip(-4, 4, out=z).astype(np.float32)
    z[np.isnan(z)] = 0
    donors = _neighbours(pool, z, is_category, importance, count)

    cells = pool[each, donors[random.integers(_DONORS - 1, size=(columns, count)), range(count)]]
    a, b, c, d = z.take(donors, axis=1).swapaxes(0, 1)
    is_missing = np.isnan(cells)
    ranks = np.empty((columns, count))
    ranks[each, np.where(is_missing, np.inf, a + b + c - d).argsort(axis=1)] = np.arange(count)
    shares = (ranks + 0.5) / np.maximum(count - is_missing.sum(axis=1, keepdims=True), 1)
    last = (~np.isnan(ordered)).sum(axis=1, keepdims=True) - 1
    places = (np.minimum(shares, 1) * last).astype(np.intp)
    below, above = ordered[each, places], ordered[each, np.minimum(places + 1, last)]
    # Between two rows' values, unless the column counts whole things.
    is_whole = (below == np.rint(below)) & (above == np.rint(above))
    numbers = np.where(is_whole, below, (below + above) / 2)
    return np.where(is_missing | is_category[:, None], cells, numbers)


def centres_and_scales(values: Doubles) -> tuple[Doubles, Doubles]:
    """Each column's mean and deviation, past any gaps. A scale is never zero."""
    is_known = ~np.isnan(values)
    counts, known = np.maximum(is_known.sum(axis=1), 1), np.where(is_known, values, 0)
    means = known.sum(axis=1) / counts
    distances = (known - means[:, None]) * is_known
    deviations = np.sqrt(np.einsum("cr,cr->c", distances, distances) / counts)
    return means, np.where(deviations > 1e-13 * np.abs(means), deviations, 1)


def standardise(values: Doubles, centres: Doubles, scales: Doubles) -> Doubles:
    return (values - centres[:, None]) / scales[:, None]


def _neighbours(
    pool: Doubles, z: Doubles, is_category: Mask, importance: Doubles, count: int
) -> Indices:
    """`[donors, count]`: for each of the first rows, the nearest in each quarter of the pool."""
    compared = np.argsort(-importance, kind="stable")[:_COMPARED]
    points, weights = z[compared], np.sqrt(importance[compared] + 0.2 / len(compared))[:, None]
    if (levels := is_category[compared]).any():  # levels have no order: set them round a circle
        angles = np.nan_to_num(pool[compared[levels]], nan=-1) * _GOLDEN_ANGLE
        points[levels] = np.cos(angles)
        points, weights = np.vstack([points, np.sin(angles)]), np.vstack([weights, weights[levels]])
    points = (points * weights).astype(np.float32)
    anchors, quarter = np.arange(count), pool.shape[1] // _DONORS
    closeness = points[:, anchors % pool.shape[1]].T @ points
    closeness -= np.einsum("cr,cr->r", points, points) / 2
    nearest = closeness.reshape(count, _DONORS, quarter).argmax(axis=2)
    turns = (anchors + np.arange(_DONORS)[:, None]) % _DONORS  # each quarter is `d` in its turn
    donors: Indices = nearest[anchors, turns] + turns * quarter
    return donors


def typical_first(network: Network, rows: Doubles, answers: Doubles) -> Indices:
    """An order in which the first few rows, as the network sees them, stand for them all."""
    inputs = network.encoder.encode(rows)
    links = np.hstack([network.direct_links.T, network.links[:, :2]])[inputs.slots]
    groups = (
        (inputs.unclipped, 1),
        (np.abs(inputs.unclipped), 1),
        (np.abs(answers - answers.mean(axis=0)), 1),
        (links.reshape(len(links), -1), 0.3),
        (network.node_values(inputs), 0.3),
        (answers, 6),
    )
    products = np.zeros((rows.shape[1],) * 2)
    for group, weight in groups:
        traits = group.T.astype(float)
        z = standardise(traits, *centres_and_scales(traits))
        products += z.T @ z * (weight / max(len(z), 1))
    costs, order = products.diagonal() / 2, []
    for _ in range(len(costs)):
        order.append(row := int(costs.argmin()))
        costs += products[row]
        costs[row] = np.inf
    return np.array(order)
