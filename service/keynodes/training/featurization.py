"""Measures each input column's features on the training rows."""

from collections.abc import Iterator

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.encoding import features
from keynodes.encoding.encoder import MOST_PIECEWISE, Encoder
from keynodes.encoding.target_encoding import level_counts, level_effects
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.tables import Column

_FEWEST_SEGMENTS, USUAL_SEGMENTS, _MOST_SEGMENTS = 6, 32, 128
_ROWS_A_KNOT, _MOST_KNOTS = 10, 2_000  # of all the inputs, beyond the usual segments


def fit_encoder(
    plan: Plan, algorithm: Algorithm, y: Floats, parts: Indices
) -> tuple[Encoder, Doubles]:
    """The encoder, and the values that training reads: the columns, then the derived numbers."""
    shape = segment_count(plan, algorithm), algorithm.soft_clip
    found = [pair for column in plan.inputs for pair in _features(column, shape, y, parts, plan)]
    encoder = Encoder(
        [column.name for column in plan.inputs],
        [feature for feature, _ in found],
        segmented=algorithm.segments != 0,
        clip=algorithm.soft_clip,
    )
    derived = [row for _, row in found if row is not None]
    return encoder, np.array([*(column.values for column in plan.inputs), *derived])


def segment_count(plan: Plan, algorithm: Algorithm) -> int:
    """Few rows cannot place many knots on each of many inputs, and each knot costs time."""
    inputs = max(len(plan.inputs), 1)
    supported = max(_FEWEST_SEGMENTS, plan.rows // (2 * min(inputs, MOST_PIECEWISE)))
    if algorithm.segments is not None:
        return min(algorithm.segments, supported)
    finer = min(plan.rows // _ROWS_A_KNOT, _MOST_KNOTS) // inputs
    return min(max(USUAL_SEGMENTS, finer), _MOST_SEGMENTS, supported)


def coarse(segments: int) -> int:
    """For what is too noisy to gain from more, such as a level's effect."""
    return min(segments, USUAL_SEGMENTS)


def _features(
    column: Column, shape: tuple[int, bool], y: Floats, parts: Indices, plan: Plan
) -> Iterator[tuple[features.Feature, Doubles | None]]:
    """Each of a column's features, with the values that training reads if they are derived."""
    name, values = column.name, column.values
    if column.rule.kind == "category":
        levels = len(column.rule.levels)
        yield features.level_feature(name, values, levels), None
        if levels > features.MOST_LEVELS:
            counts, shape = level_counts(values, levels, parts), (coarse(shape[0]), shape[1])
            for effects, held_out in (*level_effects(values, levels, y, parts), counts):
                for feature in features.number_features(name, held_out, *shape, effects=effects):
                    yield feature, held_out
        return
    wandering = plan.levels if name == plan.validation.time else []
    for level in wandering:
        for feature in features.number_features(name, level.left_out, *shape):
            yield feature.model_copy(update={"time_level": level.served}), level.left_out
    if not wandering or any(level.has_trend for level in wandering):
        yield from ((number, None) for number in features.number_features(name, values, *shape))
    yield from ((flag, None) for flag in features.missing_flag(name, values))
    if column.rule.kind == "datetime":
        for cycle in features.cycle_features(name, values, *shape):
            yield cycle, cycle.formula.apply(values, values)
