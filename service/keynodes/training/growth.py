"""One member's network: direct links first, then batches of nodes until one no longer helps."""

import numpy as np

from keynodes.network.network import Network, join
from keynodes.training.direct_links import add_direct_links, constant_network
from keynodes.training.folds import Fold
from keynodes.training.initial_weights import new_nodes
from keynodes.training.learner import Examples
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.trainer import train_nodes

_LEAST_GAIN = 0.01  # of the squared validation error, for another batch to be tried


def grow(
    examples: Examples, fold: Fold, recipe: Recipe, random: np.random.Generator, log: Log
) -> Network:
    network = constant_network(examples, fold.training)
    if recipe.direct_links:
        network = add_direct_links(network, examples, fold)
    given = network.direct_sums(examples.inputs)
    for batch, size in enumerate(recipe.node_batches):
        nodes = new_nodes(size, examples, fold.training, recipe, random)
        if batch:
            log.event("grow", f"Trying {size} more hidden nodes beside {network.hidden_nodes}.")
        trained = train_nodes(
            nodes, given, examples, fold, recipe, random, log, frozen_nodes=network.hidden_nodes
        )
        before, after = trained.errors_before.mean(), trained.errors.mean()
        if batch == 0 or after < before:
            network = join([network, trained.network])
        is_last = batch + 1 == len(recipe.node_batches)
        if is_last or after > (1 - _LEAST_GAIN) * before or log.run.is_out_of_time:
            break
        given = given + trained.network.forward(examples.inputs)
    return network
