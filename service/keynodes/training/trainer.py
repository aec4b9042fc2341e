"""The one trainer: it moves a set of hidden nodes, and keeps their best weights by validation."""

import math
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Floats
from keynodes.errors import TrainingError
from keynodes.network.network import Network
from keynodes.training.folds import Fold
from keynodes.training.learner import Examples, Learner
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log
from keynodes.training.step_rules.descent import Descent

_CHECKS = 16  # of the validation error, in one fit
_WORK_BETWEEN_LOOKS = 5e9  # rows × weights: a fraction of a second, so a cancel is soon seen


class Trained(NamedTuple):
    network: Network
    errors_before: Floats  # of each stopping row
    errors: Floats


def train_nodes(
    nodes: Network,
    given: Floats,
    examples: Examples,
    fold: Fold,
    recipe: Recipe,
    random: np.random.Generator,
    log: Log,
    *,
    frozen_nodes: int = 0,
) -> Trained:
    """Train `nodes` to add to `given` what it lacks of the wanted outputs."""
    learner, targets, rows = Learner(nodes, examples, given), examples.targets, fold.training
    rule = Descent(learner, recipe, len(rows), _unexplained(examples, given, fold))
    learner.measure(fold.stopping)
    before = learner.errors[fold.stopping]
    best, best_errors, best_error = learner.learned.copy(), before, before.mean()

    steps_an_epoch = max(1, round(len(rows) / recipe.batch_size))
    stride = -(-recipe.epochs // _CHECKS)
    for first in range(0, recipe.epochs, stride):
        epochs = min(stride, recipe.epochs - first)
        order = random.permuted(np.tile(rows, (epochs, 1)), axis=1).ravel()
        steps = epochs * steps_an_epoch
        parts = min(steps, math.ceil(len(order) * learner.learned.size / _WORK_BETWEEN_LOOKS))
        for part in range(parts):
            done = [(first + epochs * (part + end) / parts) / recipe.epochs for end in (0, 1)]
            stretch = order[len(order) * part // parts : len(order) * (part + 1) // parts]
            rule.advance(stretch, steps // parts, *done)
            log.advance(epochs / parts, done[1])
            if log.run.is_out_of_time:
                break

        learner.measure(fold.stopping, rule.candidate)
        errors = learner.errors[fold.stopping]
        error = float(errors.mean())
        if not math.isfinite(error):
            raise TrainingError("Training diverged: lower `algorithm.learning_rate`.")
        if error < best_error:
            best[:], best_errors, best_error = rule.candidate, errors, error
        if log.stage:
            log.point(
                training_error=targets.error(learner.errors[rows].mean(dtype=float)),
                validation_error=targets.error(error),
                learning_rate=rule.learning_rate,
                momentum=rule.momentum,
                hidden_nodes=frozen_nodes + learner.hidden_nodes,
                skipped=0.0,
            )
        if log.run.is_out_of_time:
            break
    return Trained(learner.network(best), before, best_errors)


def _unexplained(examples: Examples, given: Floats, fold: Fold) -> float:
    if examples.targets.loss == "cross_entropy":
        return 1.0
    rows = fold.training[:2_000]
    errors = examples.targets.row_errors(given[rows], examples.wanted[rows])
    return max(math.sqrt(errors.mean() / examples.targets.size), 1e-6)
