"""Goes on from a network that already exists, on fewer inputs or on other rows."""

from dataclasses import replace

import numpy as np

from keynodes.encoding.encoder import MOST_PIECEWISE
from keynodes.network.network import Network
from keynodes.training.committee import Member
from keynodes.training.direct_links import add_direct_links
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.recipe import Recipe, narrowed
from keynodes.training.run import Log
from keynodes.training.screening import FEWEST_SCREENED
from keynodes.training.trainer import train_nodes

__all__ = ["BRIEF", "WARM", "narrowed", "retrain", "shortened", "successor"]

WARM, BRIEF = 0.25, 0.1  # shares of the epochs of a fit from nothing
_FEW_HELD_OUT = 250  # rows


def successor(
    member: Member,
    examples: Examples,
    width: float,
    random: np.random.Generator,
    log: Log,
    *,
    is_brief: bool = False,
) -> Member:
    """The member of the same spec on these inputs, which are `width` of all that there were.

    It starts afresh without `warm_start`; where weights fitted to a great many useless inputs
    are a bad start; and where stopping again and again by the same few rows would fit those rows.
    """
    spec = member.spec
    recipe, fold = spec.recipe, spec.fold
    is_fresh = (
        not recipe.algorithm.warm_start
        or recipe.is_linear
        or recipe.stop_epoch is not None
        or len(member.columns) > MOST_PIECEWISE
        or (len(fold.held_out) < _FEW_HELD_OUT and not is_brief)
    )
    if recipe.algorithm.warm_start:
        recipe = narrowed(recipe, width)
    if len(examples.encoder.columns) < FEWEST_SCREENED:
        recipe = replace(recipe, screening=False)
    if is_fresh:
        return Member.scored(grow(examples, fold, recipe, random, log), spec, examples)
    start = member.network.take_columns(examples.encoder.columns)
    network = retrain(
        start, examples, fold, shortened(recipe, BRIEF if is_brief else WARM), random, log
    )
    return Member.scored(network, spec, examples)


def shortened(recipe: Recipe, share: float) -> Recipe:
    return replace(recipe, epochs=max(1, round(recipe.epochs * share)))


def retrain(
    network: Network,
    examples: Examples,
    fold: Fold,
    recipe: Recipe,
    random: np.random.Generator,
    log: Log,
) -> Network:
    """Train all of a network's nodes together, after regressing what it now gets wrong."""
    if recipe.direct_links and examples.targets.loss.step_lengths is None:
        network = add_direct_links(network, examples, fold)
    offset = network.direct_outputs(examples.inputs)
    return train_nodes(network, offset, examples, fold, recipe, random, log).network
