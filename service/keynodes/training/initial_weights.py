"""New hidden nodes, with weights that suit the data's range or plainly random ones."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.encoding.encoder import Encoder
from keynodes.kernels.layout import BIAS, BLANK
from keynodes.network.network import Network
from keynodes.training.examples import Examples
from keynodes.training.recipe import Recipe
from keynodes.transfer import TRANSFER_FUNCTIONS, function_codes

# The deviation of the sum arriving at a node that takes each function through its curved part.
_REACH = {
    "threshold": 2,
    "sigmoid": 2,
    "piecewise_linear": 1,
    "identity": 1,
    "bell": 0.7,
    "sine": 1,
}
_AT_ONCE = 256  # nodes, each of which is run on the rows of all the others


def new_nodes(
    count: int, examples: Examples, rows: Indices, recipe: Recipe, random: np.random.Generator
) -> Network:
    encoder, outputs = examples.encoder, examples.targets.size
    functions = function_codes(recipe.hidden_functions, count)
    nodes = replace(Network.empty(encoder, outputs), functions=functions)
    if recipe.algorithm.initial_weights == "random":
        drawn = random.uniform(-0.5, 0.5, (encoder.height + outputs, count)).astype(np.float32)
        links = _straight_links(encoder, drawn[: encoder.height])
        return replace(nodes, links=links, outgoing=drawn[encoder.height :])

    reach = np.array([_REACH[name] for name in TRANSFER_FUNCTIONS], np.float32)[functions]
    drawn = random.standard_normal((encoder.height, count), np.float32)
    deviations = reach * np.float32(recipe.initial_scale * len(encoder.features) ** -0.5)
    links = _straight_links(encoder, drawn * deviations, in_ranks=recipe.ranks)
    if recipe.roughness:
        _add_random_walks(encoder, links, recipe.roughness * deviations, random)
    links[BIAS] = 0
    # With no outgoing weights yet, adding the nodes changes no answer.
    nodes = replace(nodes, links=links, outgoing=np.zeros((outputs, count), np.float32))
    # Each node's threshold passes through a training row of its own.
    identity = replace(nodes, functions=function_codes(["identity"], count))
    own_rows = random.choice(rows, count)
    for part in np.array_split(np.arange(count), -(-count // _AT_ONCE)):
        arriving = identity.take_nodes(part).node_values(examples.inputs.take(own_rows[part]))
        links[BIAS, part] = -arriving.diagonal()
    return nodes


def _straight_links(encoder: Encoder, drawn: Floats, *, in_ranks: bool = False) -> Floats:
    """A piecewise link starts as the straight line of one drawn weight."""
    bounds, piecewise, positions, masses = encoder.spans
    if in_ranks:
        positions = positions.copy()
        for link in _curved_links(encoder):
            ranks = np.cumsum(masses[link]) - masses[link] / 2
            ranks -= masses[link] @ ranks
            positions[link] = ranks / np.sqrt(masses[link] @ ranks**2 + 1e-6)
    knots = slice(bounds[0], bounds[piecewise])
    slopes = np.repeat(drawn[bounds[:piecewise]], np.diff(bounds[: piecewise + 1]), axis=0)
    drawn[knots] = positions[knots, None] * slopes
    drawn[BLANK] = 0
    return drawn


def _add_random_walks(
    encoder: Encoder, links: Floats, deviations: Floats, random: np.random.Generator
) -> None:
    """Each node then tells apart rows that lie close together, as a tree's leaves do."""
    for link in _curved_links(encoder):
        masses = encoder.spans.masses[link]
        # A walk over a length of 6 has, once centred, a variance of 1.
        steps = random.standard_normal(links[link].shape, np.float32) * np.sqrt(6 * masses)[:, None]
        walks = np.cumsum(steps, axis=0)
        links[link] += deviations * (walks - masses @ walks)


def _curved_links(encoder: Encoder) -> list[slice]:
    """The weight rows of each link that has more than one segment."""
    bounds = encoder.spans.bounds[: encoder.spans.piecewise + 1].tolist()
    return [slice(first, stop) for first, stop in pairwise(bounds) if stop - first > 2]
