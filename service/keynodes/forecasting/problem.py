"""Forecasting as an ordinary problem for the trainer: rows, one output and a recipe."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.features import Feature, NumberFeature, level_feature, number_features
from keynodes.errors import InputError
from keynodes.forecasting.layout import CALENDAR
from keynodes.forecasting.windows import WindowFeatures
from keynodes.losses import AbsoluteError, Targets
from keynodes.options.algorithm import Algorithm, Effort
from keynodes.training.featurization import USUAL_SEGMENTS
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe

_SEGMENTS = 8  # on a link from a lag; the calendar's have as many as a table's
_BATCH, _MOST_EPOCHS = 128, 60
_USUAL = Algorithm()


class Budget(NamedTuple):
    rows: int
    members: int
    nodes: int
    steps: int


_BUDGETS = {
    "fast": Budget(20_000, 2, 32, 400),
    "balanced": Budget(40_000, 5, 32, 600),
    "best": Budget(150_000, 10, 64, 2_000),
}


class _ClippedAbsoluteError(AbsoluteError):
    """Wild outcomes are already cut short, so one plain regression will do for the direct links."""

    regression_steps = 1

    def residual_weights(self, raw: Floats, y: Floats) -> Doubles:
        return np.ones(len(y))


def choose_budget(algorithm: Algorithm, effort: Effort) -> Budget:
    budget = _BUDGETS[effort]
    is_fixed = algorithm.committee or algorithm.hidden_nodes
    return budget._replace(members=algorithm.committee or 1) if is_fixed else budget


def build_problem(
    features: WindowFeatures,
    y: Doubles,
    algorithm: Algorithm,
    folds: list[Fold],
    serving: list[Fold],
) -> Problem:
    found: list[Feature] = []
    for place, (owner, numbers) in enumerate(zip(features.owners, features.numbers, strict=True)):
        name, is_first = features.names[owner], place == features.owners.index(owner)
        if is_first and features.levels[owner]:
            found.append(level_feature(name, numbers, features.levels[owner]))
        else:
            feature = _number_feature(name, numbers, algorithm)
            found.append(feature.model_copy(update={"is_supplied": not is_first}))
    shape = {"segmented": algorithm.segments != 0, "clip": algorithm.soft_clip}
    encoder = Encoder(features.names, found, **shape)
    loss = _ClippedAbsoluteError.fit(y[:, None])
    values = network_values(features, encoder)
    return Problem(encoder, values, Targets(loss, loss.encode(y[:, None])), folds, serving)


def network_values(features: WindowFeatures, encoder: Encoder) -> Doubles:
    """As `Encoder.encode_derived` takes them: each input's first number, then all the others."""
    owners = features.owners
    places = [at for at, owner in enumerate(owners) if features.names[owner] in encoder.columns]
    places.sort(key=lambda at: at > 0 and owners[at] == owners[at - 1])
    expected = [*encoder.columns, *(feature.column for _, feature in encoder.derived)]
    if [features.names[owners[at]] for at in places] != expected:  # the kernels check no bounds
        raise InputError("The model is damaged: its network has other inputs than its windows.")
    return features.numbers[places]


def _number_feature(name: str, numbers: Doubles, algorithm: Algorithm) -> NumberFeature:
    if (segments := algorithm.segments) is None:
        segments = USUAL_SEGMENTS if name in CALENDAR else _SEGMENTS
    # Rounding would otherwise be standardised into a signal.
    if np.fmax.reduce(numbers) - np.fmin.reduce(numbers) > 1e-9 * np.fmax.reduce(np.abs(numbers)):
        return next(number_features(name, numbers, segments, algorithm.soft_clip))
    # A number that never varied keeps its place, and reads as zero whatever it later is.
    return NumberFeature(
        column=name, median=0, mean=0, deviation=1e200, knots=[-1, 1], masses=[0.5, 0.5]
    )


def forecast_recipes(problem: Problem, algorithm: Algorithm, effort: Effort) -> list[Recipe]:
    """Series are mostly noise, so `auto` means fewer nodes and steps than it does for a table."""
    budget, rows = _BUDGETS[effort], len(problem.serving_folds[0].training)
    ours: dict[str, Any] = {
        "hidden_functions": ("piecewise_linear",),
        "node_batches": (budget.nodes,),
        "batch_size": _BATCH,
        "epochs": int(np.clip(round(budget.steps * _BATCH / rows), 1, _MOST_EPOCHS)),
        "learning_rate": 0.02,
        "segment_rate": 0.3,
        "weight_decay": 0.02,
        "group_shrinkage": 0.2,
        "direct_links": True,
        "outgoing_rate": 1.0,
    }
    # Judged by value, since stored options come back with every field set.
    for name in ours:
        if (given := getattr(algorithm, name)) != getattr(_USUAL, name):
            ours[name] = tuple(given) if isinstance(given, list) else given
    ours["batch_size"] = rows if ours["batch_size"] == "full" else min(rows, ours["batch_size"])
    recipe, members = Recipe(algorithm, **ours), len(problem.folds)
    if nodes := algorithm.hidden_nodes:
        return [replace(recipe, node_batches=((nodes + i) // members,)) for i in range(members)]
    return [recipe] * members
