"""New hidden nodes, with weights that suit the data's range or plainly random ones."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.encoding.encoder import Encoder
from keynodes.kernels.forward import BIAS, BLANK, FIRST_LINK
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
    links = _straight_links(encoder, drawn * (reach * np.float32(len(encoder.features) ** -0.5)))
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


def _straight_links(encoder: Encoder, drawn: Floats) -> Floats:
    """A piecewise link starts as the straight line of one drawn weight."""
    bounds, piecewise, positions, _ = encoder.spans
    knots = slice(FIRST_LINK, bounds[piecewise] if piecewise else FIRST_LINK)
    slopes = np.repeat(drawn[bounds[:piecewise]], np.diff(bounds[: piecewise + 1]), axis=0)
    drawn[knots] = positions[knots, None] * slopes
    drawn[BLANK] = 0
    return drawn
