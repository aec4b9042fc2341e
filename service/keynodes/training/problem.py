"""What is to be learned: the values, their encoding, and how the rows are split."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from threading import Lock

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.encoding.encoder import Encoder
from keynodes.losses import Targets
from keynodes.options.algorithm import Algorithm
from keynodes.planning import Plan
from keynodes.training import folds
from keynodes.training.examples import Examples
from keynodes.training.featurization import fit_encoder
from keynodes.training.folds import Fold
from keynodes.training.targets import plan_targets

PARTS = 5


@dataclass(frozen=True)
class Problem:
    encoder: Encoder  # of all the inputs
    values: Doubles  # [columns, then the encoder's derived numbers; rows]
    targets: Targets
    folds: list[Fold]  # for cross-validation
    serving_folds: list[Fold]  # the same list, unless the rows that score must be the latest
    # Where rows were added that only `folds` may hold out: the plan's row that each row repeats.
    source_rows: Indices | None = None
    _encoded: dict[frozenset[str], Examples] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    @property
    def y(self) -> Floats:
        return self.targets.y

    def with_targets(self, targets: Targets) -> Problem:
        return replace(self, targets=targets, _encoded={})

    def examples(self, columns: Collection[str]) -> Examples:
        """The rows encoded on these columns. Members that ask in turn share one copy."""
        key = frozenset(columns)
        with self._lock:
            if key not in self._encoded:
                whole = self.encoder
                kept = whole.values_within(key)
                encoder = whole if kept.all() else whole.select(key)
                values = self.values if kept.all() else self.values[kept]
                inputs = encoder.encode_derived(values)
                self._encoded.clear()
                values = values if encoder.has_pairs else self.values[:0]
                self._encoded[key] = Examples(encoder, inputs, self.targets, values)
            return self._encoded[key]


def build_problem(
    plan: Plan, algorithm: Algorithm, members: int, random: np.random.Generator
) -> Problem:
    targets = plan_targets(plan, algorithm)

    parts = folds.split(plan, PARTS, random)
    serving = folds.rotating_folds(parts, members, random)
    scoring = serving if plan.times is None else folds.forward_folds(plan.times, members, random)

    encoder, matrix = fit_encoder(plan, algorithm, targets.y, parts)
    return Problem(encoder, matrix, targets, scoring, serving)
