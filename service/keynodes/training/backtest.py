"""Scores a wandering level as it will be served: known only up to the last row learned from.

Training reads each row's level from its neighbours in time. So each scored row is added once more,
with the level that was known before its stretch began. No member learns from these rows.
"""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats, Indices
from keynodes.network.network import Network
from keynodes.planning import Plan
from keynodes.training.folds import WatchedFold
from keynodes.training.problem import Problem


def with_backtest_rows(problem: Problem, plan: Plan) -> Problem:
    if not plan.levels or plan.times is None:
        return problem
    stretches = {int(fold.held_out[0]): fold.held_out for fold in problem.folds}
    starts = np.cumsum([plan.rows, *map(len, stretches.values())])
    added = dict(zip(stretches, map(np.arange, starts[:-1], starts[1:], strict=True), strict=True))
    sources = np.concatenate([np.arange(plan.rows), *stretches.values()])

    values, encoder = problem.values.take(sources, axis=1), problem.encoder
    levels = {level.served.output: level for level in plan.levels}
    for place, (_, feature) in enumerate(encoder.derived, len(encoder.columns)):
        if feature.time_level:
            level = levels[feature.time_level.output]
            for first, rows in stretches.items():
                values[place, added[first]] = level.forecast(plan.times[rows])
    folds = [
        WatchedFold.of(fold.training, added[int(fold.held_out[0])], fold.stopping)
        for fold in problem.folds
    ]
    targets = problem.targets.take(sources)
    return replace(problem, values=values, targets=targets, folds=folds, source_rows=sources)


def at_known_level(
    problem: Problem, network: Network, rows: Indices, raw: Floats
) -> tuple[Indices, Floats]:
    """Held-out predictions without the level's drift, which a band adds by each row's distance."""
    if problem.source_rows is None:
        return rows, raw
    inputs, sources = problem.examples(network.encoder.columns).inputs, problem.source_rows[rows]
    return sources, raw + network.forward(inputs.take(sources)) - network.forward(inputs.take(rows))
