"""Turns columns of values into what the links read, and says which weight row is whose."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Slots
from keynodes.encoding.features import Feature, LevelFeature, NumberFeature
from keynodes.errors import InputError
from keynodes.kernels.encode import CHUNK, encode_levels, encode_numbers
from keynodes.kernels.knots import Spans
from keynodes.kernels.layout import BLANK, Layout

MOST_PIECEWISE = 100  # with more numbers than this, links are plain


class Inputs(NamedTuple):
    """Encoded rows. Numbers are either all in `plain` or all in `slots` and `shares`."""

    plain: Floats  # [rows, numbers]: standardised and clipped
    slots: Slots  # [rows, numbers + level features]: the weight row that each one reads
    shares: Floats  # [rows, numbers]: how far each lies towards the next knot
    unclipped: Floats  # [rows, numbers]: standardised; only direct links read these

    def take(self, rows: Indices) -> "Inputs":
        return Inputs._make(array.take(rows, axis=0) for array in self)


class Encoder:
    """Its features are the numbers, then the levels. `layout` has each one's weight rows."""

    def __init__(
        self, columns: Sequence[str], features: Sequence[Feature], *, segmented: bool, clip: bool
    ) -> None:
        self.columns, self.segmented, self.clip = tuple(columns), segmented, clip
        self.numbers = [feature for feature in features if isinstance(feature, NumberFeature)]
        self.levels = [feature for feature in features if isinstance(feature, LevelFeature)]
        self.features: list[Feature] = [*self.numbers, *self.levels]
        self.piecewise = segmented and len(self.numbers) <= MOST_PIECEWISE
        self.plain_count = 0 if self.piecewise else len(self.numbers)

        index = {name: i for i, name in enumerate(self.columns)}
        self.feature_owners = np.array([index[f.column] for f in self.features], np.int32)
        sizes = [1] * self.plain_count + [len(f.masses) for f in self.features[self.plain_count :]]
        self.layout = Layout(sizes[: len(self.numbers)], sizes[len(self.numbers) :])
        self.bounds, self.height = self.layout.bounds, self.layout.height
        self.owners: Slots = self.layout.by_row(self.feature_owners, -1)

        positions, masses = np.zeros(self.height, np.float32), np.ones(self.height, np.float32)
        for i in range(self.plain_count, len(self.features)):
            feature, rows = self.features[i], self.layout.rows(i)
            masses[rows] = feature.masses
            positions[rows] = feature.knots if isinstance(feature, NumberFeature) else 0
        piecewise_count = len(self.numbers) - self.plain_count
        self.spans = Spans(self.bounds[self.plain_count :], piecewise_count, positions, masses)

    def select(self, columns: Collection[str]) -> "Encoder":
        wanted = set(columns)
        return Encoder(
            [name for name in self.columns if name in wanted],
            [feature for feature in self.features if feature.column in wanted],
            segmented=self.segmented,
            clip=self.clip,
        )

    def encode(self, values: Doubles) -> Inputs:
        """`values` is `[columns, rows]`, as `tables.Reader` gives it."""
        derived = [feature.derive(values[source]) for source, feature in self.derived]
        return self.encode_derived(np.vstack([values, *derived]) if derived else values)

    def encode_derived(self, values: Doubles) -> Inputs:
        """`values` has the columns, then each of `self.derived`."""
        if len(values) != len(self.columns) + len(self.derived):  # the kernels check no bounds
            raise InputError("The model's inputs do not fit its network: its file is damaged.")
        rows, piecewise = values.shape[1], self.spans.piecewise
        inputs = Inputs(
            np.empty((rows, self.plain_count), np.float32),
            np.empty((rows, piecewise + len(self.levels)), np.int32),
            np.empty((rows, piecewise), np.float32),
            np.empty((rows, len(self.numbers)), np.float32),
        )
        encode_numbers(values, *self._number_arguments, np.zeros((3, CHUNK), np.float32), *inputs)
        if self.levels:
            encode_levels(values, *self._level_arguments, inputs.slots)
        return inputs

    def zero(self, inputs: Inputs, columns: Collection[str]) -> Inputs:
        """The same rows with these columns at the standardised zero, where they add nothing."""
        wanted = set(columns)
        gone = np.array([feature.column in wanted for feature in self.features], bool)
        plain, slots, shares, unclipped = Inputs._make(array.copy() for array in inputs)
        plain[:, gone[: self.plain_count]] = 0
        slots[:, gone[self.plain_count :]] = BLANK
        shares[:, gone[self.plain_count : len(self.numbers)]] = 0
        unclipped[:, gone[: len(self.numbers)]] = 0
        return Inputs(plain, slots, shares, unclipped)

    @cached_property
    def derived(self) -> list[tuple[int, NumberFeature]]:
        """The numbers that are computed from a column, each with that column's index."""
        pairs = zip(self.feature_owners.tolist(), self.numbers, strict=False)
        return [(source, feature) for source, feature in pairs if feature.is_derived]

    @cached_property
    def _number_arguments(self) -> tuple[Slots, Doubles, bool, Slots, Floats]:
        sources = self.feature_owners[: len(self.numbers)].copy()
        is_derived = np.array([feature.is_derived for feature in self.numbers], bool)
        sources[is_derived] = len(self.columns) + np.arange(len(self.derived))
        scalings = np.array([(f.median, f.mean, f.deviation) for f in self.numbers]).reshape(-1, 3)
        return sources, scalings, self.clip, self.bounds, self.spans.positions

    @cached_property
    def _level_arguments(self) -> tuple[Slots, Slots, Slots]:
        firsts = self.bounds[len(self.numbers) :].tolist()
        rows_of = [
            first + indicator if indicator >= 0 else BLANK
            for first, feature in zip(firsts, self.levels, strict=False)
            for indicator in feature.indicators
        ]
        starts = np.cumsum([0, *(len(f.indicators) for f in self.levels)], dtype=np.int32)
        return self.feature_owners[len(self.numbers) :], starts, np.array(rows_of, np.int32)
