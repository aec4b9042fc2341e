"""Among hundreds of useless columns, a network learns better and sooner from the others alone."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Indices, Mask
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.forward import FIRST_LINK
from keynodes.network.network import Network
from keynodes.training.examples import Examples

FEWEST_SCREENED = 40  # columns: among fewer, group shrinkage alone copes


def narrow(examples: Examples, columns: list[str]) -> Examples:
    """The rows on these columns, with links of the same kind, so that `widen` is exact."""
    whole, inputs = examples.encoder, examples.inputs
    part = whole.select(columns)
    if part.piecewise != whole.piecewise:
        part = Encoder(part.columns, part.features, segmented=False, clip=part.clip)
    features, rows = _places(part, whole)
    renumbered = np.zeros(whole.height, np.int32)
    renumbered[rows] = np.arange(len(rows))
    plain, numbers = whole.plain_count, len(whole.numbers)
    masks = features[:plain], features[plain:], features[plain:numbers], features[:numbers]
    kept = Inputs._make(a.compress(mask, axis=1) for a, mask in zip(inputs, masks, strict=True))
    return replace(examples, encoder=part, inputs=kept._replace(slots=renumbered[kept.slots]))


def widen(network: Network, whole: Encoder) -> Network:
    """The same answers from all the columns: the links from the others are zero."""
    features, rows = _places(network.encoder, whole)
    empty = Network.empty(whole, len(network.outgoing))
    links = np.zeros((whole.height, network.hidden_nodes), np.float32)
    links[rows] = network.links
    empty.direct_links[:, rows] = network.direct_links
    empty.trend[:, features[: len(whole.numbers)]] = network.trend
    return replace(empty, links=links, functions=network.functions, outgoing=network.outgoing)


def _places(part: Encoder, whole: Encoder) -> tuple[Mask, Indices]:
    """Which of the whole's features, and which of its weight rows, the part has."""
    kept = set(map(id, part.features))
    features = np.array([id(feature) in kept for feature in whole.features])
    rows = np.append([True] * FIRST_LINK, np.repeat(features, np.diff(whole.bounds)))
    return features, np.flatnonzero(rows)
