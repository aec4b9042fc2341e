"""Goes on training a network that already exists."""

import numpy as np

from keynodes.network.network import Network
from keynodes.training.direct_links import add_direct_links
from keynodes.training.folds import Fold
from keynodes.training.learner import Examples
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.trainer import train_nodes


def retrain(
    network: Network,
    examples: Examples,
    fold: Fold,
    recipe: Recipe,
    random: np.random.Generator,
    log: Log,
) -> Network:
    """A warm start: go on training all of a network's nodes, on other inputs or other rows."""
    if recipe.direct_links and examples.targets.loss != "cross_entropy":
        network = add_direct_links(network, examples, fold)
    given = network.direct_sums(examples.inputs)
    return train_nodes(network, given, examples, fold, recipe, random, log).network
