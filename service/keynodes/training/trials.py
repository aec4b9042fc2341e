"""Small, quick networks of each style compete for the places on the committee."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run

_NODES = 64
_ENOUGH_SCORED = 1_000  # held-out rows: a smaller table is tried on several folds
_MOST_ROWS = 20_000  # to train on
_NO_TREND_PRICE = 1.03  # times the squared error: without direct links nothing extrapolates
_MOST_TIME = 0.25  # of a time limit
_TRIAL = 99  # names the streams of random numbers


def pick_styles(rivals: Sequence[Recipe], places: int, problem: Problem, run: Run) -> list[int]:
    """The best rival, then each time the one that most improves the average of those before."""
    examples = problem.examples(problem.encoder.columns)
    folds = problem.folds[: -(-_ENOUGH_SCORED // len(problem.folds[0].held_out))]
    trials = [(style, part) for part in range(len(folds)) for style in range(len(rivals))]

    def run_trial(trial: tuple[int, int]) -> Floats | None:
        if run.time_used > _MOST_TIME:
            return None
        recipe, fold = rivals[trial[0]], folds[trial[1]]
        small = replace(recipe, node_batches=(min(_NODES, recipe.node_batches[0]),))
        fold = Fold(fold.training[:_MOST_ROWS], fold.stopping)
        network = grow(examples, fold, small, run.random(_TRIAL, *trial), Log(run))
        return network.forward(examples.inputs.take(fold.held_out))

    answers = [sums for sums in run.map(run_trial, trials) if sums is not None]
    if len(answers) < len(trials):
        return [0] * places
    sums = np.array([np.vstack(answers[style :: len(rivals)]) for style in range(len(rivals))])
    wanted = examples.wanted[np.concatenate([fold.stopping for fold in folds])]
    has_trend = [bool(problem.targets.classes) or recipe.direct_links for recipe in rivals]
    picks: list[int] = []
    for place in range(places):
        averages = (sums[picks].sum(axis=0) + sums) / np.float32(place + 1)
        errors = examples.targets.row_errors(averages, wanted).mean(axis=1)
        picks.append(int(np.where(has_trend, errors, _NO_TREND_PRICE * errors).argmin()))
    return picks
