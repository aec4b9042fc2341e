"""What is to be learned: the values, their encoding, and how the rows are split."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from threading import Lock

import numpy as np

from keynodes.algorithm import Algorithm
from keynodes.arrays import Doubles, Floats, Indices
from keynodes.encoding import features
from keynodes.encoding.effects import level_effects
from keynodes.encoding.encoder import MOST_PIECEWISE, Encoder
from keynodes.encoding.targets import Targets
from keynodes.planning import Plan
from keynodes.tables import Column
from keynodes.training import folds
from keynodes.training.folds import Fold
from keynodes.training.learner import Examples

PARTS = 5
_STOPPING_ROWS, _MOST_PARTS = 300, 25  # for the reserve folds
_FEWEST_SEGMENTS = 6


@dataclass(frozen=True)
class Problem:
    encoder: Encoder  # of all the inputs
    values: Doubles  # [columns, then the encoder's derived numbers; rows]
    targets: Targets
    wanted: Floats
    folds: list[Fold]  # one for each member of the committee
    serving_folds: list[Fold]  # the same list, unless the rows that score must be the latest
    reserve_folds: list[Fold] = field(default_factory=list)  # these hold out only enough to stop by
    _encoded: dict[frozenset[str], Examples] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def examples(self, columns: Collection[str]) -> Examples:
        """The rows encoded on these columns. Members that ask in turn share one copy."""
        key = frozenset(columns)
        with self._lock:
            if key not in self._encoded:
                whole = self.encoder
                owners = [*whole.columns, *(feature.column for _, feature in whole.derived)]
                kept = np.array([name in key for name in owners])
                encoder = whole if kept.all() else whole.select(key)
                inputs = encoder.encode_derived(self.values if kept.all() else self.values[kept])
                self._encoded.clear()
                self._encoded[key] = Examples(encoder, inputs, self.targets, self.wanted)
            return self._encoded[key]


def pose(
    plan: Plan, algorithm: Algorithm, members: int, random: np.random.Generator, reserves: int = 0
) -> Problem:
    values = np.column_stack([column.values for column in plan.targets])
    if plan.task == "classification":
        targets = Targets.for_classes(len(plan.targets[0].rule.levels), algorithm.output_functions)
    else:
        targets = Targets.for_numbers(values, algorithm.output_functions)
    wanted = targets.encode(values)

    parts = _split(plan, PARTS, random)
    serving = folds.rotating_folds(parts, members, random)
    scoring = serving if plan.times is None else folds.forward_folds(plan.times, members, random)

    # Few rows cannot place many knots on each of many inputs, and each knot costs time.
    supported = max(_FEWEST_SEGMENTS, plan.rows // (2 * min(len(plan.inputs), MOST_PIECEWISE)))
    shape = min(algorithm.segments, supported), algorithm.soft_clip
    found = [pair for column in plan.inputs for pair in _features(column, shape, wanted, parts)]
    encoder = Encoder(
        [column.name for column in plan.inputs],
        [feature for feature, _ in found],
        segmented=algorithm.segments > 0,
        clip=algorithm.soft_clip,
    )
    derived = [row for _, row in found if row is not None]
    matrix = np.array([*(column.values for column in plan.inputs), *derived])
    finer = min(max(PARTS, plan.rows // _STOPPING_ROWS), _MOST_PARTS)
    spare = folds.rotating_folds(_split(plan, finer, random), reserves, random) if reserves else []
    return Problem(encoder, matrix, targets, wanted, scoring, serving, spare)


def _split(plan: Plan, count: int, random: np.random.Generator) -> Indices:
    if plan.groups is not None:
        return folds.group_parts(plan.groups, count, random)
    if plan.times is not None:
        return folds.time_parts(plan.times, count)
    return folds.shuffled_parts(plan.targets[0].values, count, random)


def _features(
    column: Column, shape: tuple[int, bool], wanted: Floats, parts: Indices
) -> Iterator[tuple[features.Feature, Doubles | None]]:
    """Each of a column's features, with the values that training reads if they are derived."""
    name, values = column.name, column.values
    if column.rule.kind == "category":
        levels = len(column.rule.levels)
        yield features.level_feature(name, values, levels), None
        if levels > features.MOST_LEVELS:
            for effects, held_out in level_effects(values, levels, wanted, parts):
                for feature in features.number_features(name, held_out, *shape, effects=effects):
                    yield feature, held_out
        return
    yield from ((number, None) for number in features.number_features(name, values, *shape))
    yield from ((flag, None) for flag in features.missing_flag(name, values))
    if column.rule.kind == "datetime":
        for cycle in features.cycle_features(name, values, *shape):
            yield cycle, cycle.derive(values)
