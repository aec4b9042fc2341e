"""Under the `auto` loss, gives a count or a skewed amount a log link if validation prefers it."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats
from keynodes.losses import LogLinkMean, Targets
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.targets import log_link_targets

_SKEWED = 0.7
_FEWEST_ROWS, _MOST_ROWS, _ENOUGH_SCORED = 50, 4_000, 1_000
_ROWS_SEEN = 40_000
_LINK_TRIAL = 95  # names the streams of random numbers


def choose_link(problem: Problem, plan: Plan, algorithm: Algorithm, run: Run) -> Problem:
    if not _may_suit(plan, algorithm) or run.is_out_of_time:
        return problem
    rivals = [problem.targets, log_link_targets(plan, LogLinkMean)]
    folds = problem.folds[: -(-_ENOUGH_SCORED // len(problem.folds[0].held_out))]
    folds = [Fold(fold.training[:_MOST_ROWS], fold.held_out[:_MOST_ROWS]) for fold in folds]
    examples = problem.examples(problem.encoder.columns)

    def errors(trial: tuple[Targets, int]) -> Floats:
        targets, fold = trial[0], folds[trial[1]]
        recipe, random = _recipe(algorithm, len(fold.training)), run.random(_LINK_TRIAL, trial[1])
        network = grow(replace(examples, targets=targets), fold, recipe, random, Log(run))
        raw = network.forward(examples.inputs.take(fold.held_out))
        in_common_units = (targets.loss.scales[0] / problem.targets.loss.scales[0]) ** 2
        return targets.row_errors(raw, fold.held_out) * np.float32(in_common_units)

    trials = [(targets, index) for targets in rivals for index in range(len(folds))]
    plain, logged = np.concatenate(run.map(errors, trials)).reshape(2, -1)
    return problem.with_targets(rivals[1]) if logged.mean() < plain.mean() else problem


def _may_suit(plan: Plan, algorithm: Algorithm) -> bool:
    is_open = plan.objective.options.loss == "auto" and algorithm.portfolio and not plan.levels
    is_plain = set(algorithm.output_functions) == {"identity"}
    if not (is_open and is_plain and plan.objective.bounds == [(0, None)]):
        return False
    values = plan.targets[0].values / plan.targets[0].values.max()
    skewness = np.mean(((values - values.mean()) / values.std()) ** 3)
    return plan.rows >= _FEWEST_ROWS and bool(skewness > _SKEWED)


def _recipe(algorithm: Algorithm, rows: int) -> Recipe:
    """One small, quick network."""
    return Recipe(
        Algorithm(segments=algorithm.segments),
        hidden_functions=("piecewise_linear",),
        node_batches=(32,),
        batch_size=min(rows, 128),
        epochs=max(1, _ROWS_SEEN // max(rows, 1_000)),
        learning_rate=0.03,
        segment_rate=0.3,
        weight_decay=0.02,
        group_shrinkage=0.03,
        direct_links=algorithm.direct_links is not False,
        outgoing_rate=0.5,
    )
