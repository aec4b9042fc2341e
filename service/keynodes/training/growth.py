"""One member's network: direct links first, then batches of nodes until one no longer helps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keynodes.network.network import Network, join
from keynodes.training.association import screen_columns
from keynodes.training.curve import Curve
from keynodes.training.direct_links import add_direct_links, constant_network
from keynodes.training.examples import Examples
from keynodes.training.folds import Fold
from keynodes.training.initial_weights import new_nodes
from keynodes.training.merging import prune
from keynodes.training.recipe import Recipe, narrowed
from keynodes.training.run import Log
from keynodes.training.screening import narrow, widen
from keynodes.training.trainer import train_nodes

_LEAST_GAIN = 0.01  # of the squared validation error, for another batch to be tried
_ROWS_AT_ONCE = 20_000
_MEASURED_ROWS = 32


class Grown(NamedTuple):
    network: Network
    epoch: int  # at which its last batch of nodes did best


def grow(
    examples: Examples, fold: Fold, recipe: Recipe, random: np.random.Generator, log: Log
) -> Network:
    return grow_from(None, examples, fold, recipe, random, log).network


def linear_network(examples: Examples, fold: Fold) -> Network:
    return add_direct_links(constant_network(examples, fold.training), examples, fold)


def grow_from(
    linear: Network | None,
    examples: Examples,
    fold: Fold,
    recipe: Recipe,
    random: np.random.Generator,
    log: Log,
) -> Grown:
    """`linear` is the fold's `linear_network`, if that is at hand."""
    if recipe.screening:
        kept = narrow(examples, screen_columns(examples, fold.training))
        width = len(kept.encoder.columns) / len(examples.encoder.columns)
        own = replace(narrowed(recipe, width), screening=False)
        network, epoch = grow_from(None, kept, fold, own, random, log)
        return Grown(widen(network, examples.encoder), epoch)
    if not len(fold.held_out):  # the trainer still wants rows to measure
        fold = Fold(fold.training, fold.training[:_MEASURED_ROWS])
    if recipe.direct_links:
        network = linear or linear_network(examples, fold)
    else:
        network = constant_network(examples, fold.training)
    offset, targets, curve = network.direct_outputs(examples.inputs), examples.targets, Curve(log)
    batches, functions = recipe.node_batches, recipe.hidden_functions

    for batch, size in enumerate(batches):
        turn, frozen = sum(batches[:batch]) % len(functions), network.hidden_nodes
        own = replace(recipe, hidden_functions=functions[turn:] + functions[:turn])
        nodes = new_nodes(size, examples, fold.training, own, random)
        own_log = _part_of(log, batch, len(batches))
        trained = train_nodes(
            nodes, offset, examples, fold, own, random, own_log, frozen_nodes=frozen, curve=curve
        )
        before, after = float(trained.errors_before.mean()), float(trained.errors.mean())
        if nodes.outgoing.any():  # random weights: the error before is the one without them
            stopping = fold.stopping
            before = float(targets.row_errors(offset[stopping], stopping).mean())
        if batch and after >= (1 - recipe.algorithm.growth_gain) * before:
            log.event("rollback", f"Dropped {size} new nodes, which did not help; {frozen} remain.")
            break
        added = trained.network
        if after > before and not recipe.stop_epoch:  # a first batch stays, with no outgoing weight
            silent = np.zeros_like(added.outgoing)
            added, after = replace(added, outgoing=silent, direct_links=nodes.direct_links), before
        network = join([network, added])
        if len(batches) > 1:
            log.event(
                "grow",
                f"Grew from {frozen} hidden nodes to {network.hidden_nodes}: the validation error "
                f"went from {targets.loss.error(before):.4g} to {targets.loss.error(after):.4g}.",
            )
        is_last = batch + 1 == len(batches)
        if is_last or after > (1 - _LEAST_GAIN) * before or log.run.is_out_of_time:
            break
        for rows in np.array_split(np.arange(len(offset)), -(-len(offset) // _ROWS_AT_ONCE)):
            log.run.check()
            offset[rows] += added.forward(examples.inputs.take(rows))
    if recipe.algorithm.prunes and batch:  # the trainer compared nodes only within a batch
        raw = network.forward(examples.inputs.take(fold.stopping))
        network = prune(network, raw, examples, fold, recipe.algorithm, log)
    return Grown(network, trained.epoch)


def _part_of(log: Log, batch: int, batches: int) -> Log:
    """Each batch has its own stretch of the fit's progress, which so never runs backwards."""
    if log.progress is None:
        return log
    start, end = log.progress
    step = (end - start) / batches
    return replace(log, progress=(start + step * batch, start + step * (batch + 1)))
