"""Poses forecasting as an ordinary problem for the trainer: rows, one output and a recipe."""

from dataclasses import replace

import numpy as np

from keynodes.algorithm import Algorithm, Effort
from keynodes.arrays import Doubles
from keynodes.encoding import features
from keynodes.encoding.encoder import Encoder
from keynodes.encoding.targets import Targets
from keynodes.forecasting.windows import CALENDAR, Reading
from keynodes.training.auto import choose_recipes
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe

P = dict(
    seg=8,
    nodes=32,
    steps=600,
    lr=0.02,
    wd=0.02,
    gs=0.2,
    sr=0.3,
    rows=40000,
    members=5,
    leash=3,
    batch=128,
)
TARGETS = Targets(loss="absolute", classes=0, functions=["identity"], offsets=[0], scales=[1])


def sample_size(effort: Effort) -> int:
    return {"fast": 20_000, "balanced": P["rows"], "best": 150_000}[effort]


def committee_size(algorithm: Algorithm, effort: Effort) -> int:
    if algorithm.committee or algorithm.hidden_nodes:
        return algorithm.committee or 1
    return {"fast": 2, "balanced": P["members"], "best": 6}[effort]


def pose(
    reading: Reading, wanted: Doubles, algorithm: Algorithm, folds: list[Fold], serving: list[Fold]
) -> Problem:
    found: list[features.Feature] = []
    values = list(reading.numbers[np.searchsorted(reading.owners, range(len(reading.names)))])
    for place, (owner, numbers) in enumerate(zip(reading.owners, reading.numbers, strict=True)):
        name, is_first = reading.names[owner], place == reading.owners.index(owner)
        if is_first and reading.levels[owner]:
            found.append(features.level_feature(name, numbers, reading.levels[owner]))
            continue
        segments = min(algorithm.segments, 4 * P["seg"] if name in CALENDAR else P["seg"])
        segments = algorithm.segments if "segments" in algorithm.model_fields_set else segments
        # Every number keeps its place, even one that never varied and so can learn nothing.
        feature = next(features.number_features(name, numbers, segments, algorithm.soft_clip), None)
        feature = feature or _idle(name, numbers)
        found.append(feature if is_first else feature.model_copy(update={"period": 1.0}))
    encoder = Encoder(
        reading.names, found, segmented=algorithm.segments > 0, clip=algorithm.soft_clip
    )
    values = network_values(reading, encoder)
    return Problem(encoder, values, TARGETS, TARGETS.encode(wanted[:, None]), folds, serving)


def network_values(reading: Reading, encoder: Encoder) -> Doubles:
    """As `Encoder.encode_derived` takes them: each input's first number, then all the others."""
    places = [
        at for at, owner in enumerate(reading.owners) if reading.names[owner] in encoder.columns
    ]
    places.sort(key=lambda at: at != reading.owners.index(reading.owners[at]))
    return reading.numbers[places]


def _idle(name: str, numbers: Doubles) -> features.NumberFeature:
    value = float(np.nan_to_num(np.fmax.reduce(numbers)))
    return features.NumberFeature(
        column=name, median=value, mean=value, deviation=1e200, knots=[-1, 1], masses=[0.5, 0.5]
    )


def forecast_recipes(problem: Problem, algorithm: Algorithm, effort: Effort) -> list[Recipe]:
    """Series are mostly noise, so `auto` means fewer nodes and gentler steps than for a table."""
    recipes = choose_recipes(problem, algorithm, effort)
    if algorithm.preset != "auto":
        return recipes
    rows = len(problem.serving_folds[0].training)
    batch = min(rows, P["batch"])
    steps = P["steps"] * {"fast": 0.7, "balanced": 1, "best": 3}[effort]
    ours = {
        "node_batches": (P["nodes"],),
        "epochs": max(1, min(60, round(steps * batch / rows))),
        "learning_rate": P["lr"],
        "weight_decay": P["wd"],
        "group_shrinkage": P["gs"],
        "segment_rate": P["sr"],
        "batch_size": batch,
    }
    given = algorithm.model_fields_set | ({"node_batches"} if algorithm.hidden_nodes else set())
    return [replace(one, **{k: v for k, v in ours.items() if k not in given}) for one in recipes]
