"""Among hundreds of useless columns, a network learns better and sooner from the others alone."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from keynodes.arrays import Indices, Mask
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.layout import FIRST_LINK
from keynodes.network.network import Network
from keynodes.training.examples import Examples

FEWEST_SCREENED = 40  # columns: among fewer, group shrinkage alone copes


def narrow(examples: Examples, columns: list[str]) -> Examples:
    """The rows on these columns, with links of the same kind, so that `widen` is exact."""
    whole, inputs = examples.encoder, examples.inputs
    part = whole.select(columns)
    if part.piecewise != whole.piecewise:
        part = Encoder(part.columns, part.features, segmented=False, clip=part.clip)
    features, rows = _places(columns, whole)
    renumbered = np.zeros(whole.height, np.int32)
    renumbered[rows] = np.arange(len(rows))
    plain, numbers = whole.plain_count, len(whole.numbers)
    masks = features[:plain], features[plain:], features[plain:numbers], features[:numbers]
    kept = Inputs._make(a.compress(mask, axis=1) for a, mask in zip(inputs, masks, strict=True))
    return Examples(part, kept._replace(slots=renumbered[kept.slots]), examples.targets)


def widen(network: Network, whole: Encoder) -> Network:
    """The same answers from all the columns: the links from the others are zero."""
    features, rows = _places(network.encoder.columns, whole)
    empty = Network.empty(whole, len(network.outgoing))
    links = np.zeros((whole.height, network.hidden_nodes), np.float32)
    links[rows] = network.links
    empty.direct_links[:, rows] = network.direct_links
    empty.trend[:, features[: len(whole.numbers)]] = network.trend
    return replace(empty, links=links, functions=network.functions, outgoing=network.outgoing)


def _places(columns: Collection[str], whole: Encoder) -> tuple[Mask, Indices]:
    """Which of the whole's features, and which of its weight rows, these columns have."""
    features = whole.features_within(columns)
    rows = np.append([True] * FIRST_LINK, np.repeat(features, np.diff(whole.bounds)))
    return features, np.flatnonzero(rows)
