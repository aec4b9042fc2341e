"""Turns columns of values into what the links read, and says which weight row is whose."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask, Slots
from keynodes.encoding.derivations import DerivedInput
from keynodes.encoding.features import Feature, LevelFeature, NumberFeature
from keynodes.errors import InputError
from keynodes.kernels.derive import READ
from keynodes.kernels.encode import CHUNK, encode_levels, encode_numbers
from keynodes.kernels.knots import Spans
from keynodes.kernels.layout import BLANK, Layout

MOST_PIECEWISE = 100  # with more numbers than this, derived inputs aside, links are plain
_Numbers = tuple[Slots, Doubles, Doubles]  # the sources, constants and cells of `encode_numbers`


class Inputs(NamedTuple):
    """Encoded rows. Numbers are either all in `plain` or all in `slots` and `shares`."""

    plain: Floats  # [rows, numbers]: standardised and clipped
    slots: Slots  # [rows, numbers + level features]: the weight row that each one reads
    shares: Floats  # [rows, numbers]: how far each lies towards the next knot
    unclipped: Floats  # [rows, numbers]: standardised; only direct links read these

    def take(self, rows: Indices) -> Inputs:
        return Inputs._make(array.take(rows, axis=0) for array in self)


class Encoder:
    """Its features are the numbers, those of two columns (`pairs`) last, then the levels.

    `layout` has each feature's weight rows.
    """

    def __init__(
        self, columns: Sequence[str], features: Sequence[Feature], *, segmented: bool, clip: bool
    ) -> None:
        self.columns, self.segmented, self.clip = tuple(columns), segmented, clip
        numbers = [feature for feature in features if isinstance(feature, NumberFeature)]
        self.numbers = sorted(numbers, key=lambda feature: len(feature.columns))
        self.pairs = slice(sum(len(feature.columns) == 1 for feature in numbers), len(numbers))
        self.levels = [feature for feature in features if isinstance(feature, LevelFeature)]
        self.features: list[Feature] = [*self.numbers, *self.levels]
        self.piecewise = segmented and sum(not f.derivation for f in numbers) <= MOST_PIECEWISE
        self.plain_count = 0 if self.piecewise else len(self.numbers)

        index = {name: i for i, name in enumerate(self.columns)}
        # [features, 2]: a feature of one column has it twice.
        ends = [(index[f.column], index[f.columns[-1]]) for f in self.features]
        self.feature_columns = np.array(ends, np.int32).reshape(-1, 2)
        self.feature_owners = self.feature_columns[:, 0].copy()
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

    @property
    def derived_inputs(self) -> list[DerivedInput]:
        return list(dict.fromkeys(f.derived_input for f in self.numbers if f.derived_input))

    @property
    def has_pairs(self) -> bool:
        return self.pairs.start < self.pairs.stop

    def features_within(self, columns: Collection[str]) -> Mask:
        """Which features need no other columns than these."""
        wanted = set(columns)
        is_wanted = np.array([name in wanted for name in self.columns], bool)
        return np.asarray(is_wanted[self.feature_columns].all(axis=1))

    def values_within(self, columns: Collection[str]) -> Mask:
        """Which rows of `encode_derived`'s values `select(columns)` takes."""
        wanted = set(columns)
        derived = self.features_within(wanted)[self._derived_places]
        return np.append(np.array([name in wanted for name in self.columns], bool), derived)

    def by_column(self, amounts: Doubles) -> Doubles:
        """Sum an amount for each feature. A pair gives half to each of its columns."""
        halves = np.repeat(amounts / 2, 2)
        return np.bincount(self.feature_columns.ravel(), halves, len(self.columns)).astype(float)

    def select(self, columns: Collection[str]) -> Encoder:
        wanted = set(columns)
        return Encoder(
            [name for name in self.columns if name in wanted],
            list(compress(self.features, self.features_within(wanted))),
            segmented=self.segmented,
            clip=self.clip,
        )

    def encode(self, values: Doubles) -> Inputs:
        """`values` is `[columns, rows]`, as `tables.Reader` gives it."""
        return self._encode(values, len(self.columns), self._computing)

    def encode_derived(self, values: Doubles) -> Inputs:
        """`values` has the columns, then each of `self.derived`."""
        return self._encode(values, len(self.columns) + len(self.derived), self._reading)

    def encode_pairs(self, first: Doubles, second: Doubles) -> Inputs:
        """The `pairs` alone, each from its own row of these two `[pairs, rows]` arrays."""
        sources, constants, cells = self._computing
        sources, count = sources[self.pairs].copy(), self.pairs.stop - self.pairs.start
        sources[:, 1], sources[:, 2] = range(count), range(count, 2 * count)
        numbers = sources, constants[self.pairs], cells
        return self._encode_numbers(np.vstack([first, second]), numbers, self.pairs.start, 0)

    def zero(self, inputs: Inputs, columns: Collection[str]) -> Inputs:
        """The same rows with these columns at the standardised zero, where they add nothing."""
        gone = ~self.features_within(set(self.columns) - set(columns))
        plain, slots, shares, unclipped = Inputs._make(array.copy() for array in inputs)
        plain[:, gone[: self.plain_count]] = 0
        slots[:, gone[self.plain_count :]] = BLANK
        shares[:, gone[self.plain_count : len(self.numbers)]] = 0
        unclipped[:, gone[: len(self.numbers)]] = 0
        return Inputs(plain, slots, shares, unclipped)

    @cached_property
    def derived(self) -> list[tuple[int, NumberFeature]]:
        """The numbers that are computed, each with the index of its first column."""
        return [(int(self.feature_owners[at]), self.numbers[at]) for at in self._derived_places]

    def _encode(self, values: Doubles, expected: int, numbers: _Numbers) -> Inputs:
        if len(values) != expected:  # the kernels check no bounds
            raise InputError("The model's inputs do not fit its network: its file is damaged.")
        values = np.ascontiguousarray(values)
        inputs = self._encode_numbers(values, numbers, 0, len(self.levels))
        if self.levels:
            encode_levels(values, *self._level_arguments, inputs.slots)
        return inputs

    def _encode_numbers(self, values: Doubles, numbers: _Numbers, first: int, spare: int) -> Inputs:
        """The numbers from the `first` on, with `spare` more slots in each row."""
        rows, count = values.shape[1], len(numbers[0])
        piecewise = count if self.piecewise else 0
        inputs = Inputs(
            np.empty((rows, count - piecewise), np.float32),
            np.empty((rows, piecewise + spare), np.int32),
            np.empty((rows, piecewise), np.float32),
            np.empty((rows, count), np.float32),
        )
        shape = self.clip, self.bounds[first:], self.spans.positions
        scratch = np.empty(CHUNK), np.zeros((3, CHUNK), np.float32)
        arguments = values, *numbers, *shape, *scratch, *inputs
        encode_numbers(*arguments)
        return inputs

    @cached_property
    def _derived_places(self) -> Indices:
        return np.flatnonzero([feature.is_derived for feature in self.numbers])

    @cached_property
    def _reading(self) -> _Numbers:
        """Every number is read from a row of the values."""
        sources = np.full((len(self.numbers), 5), READ, np.int32)
        sources[:, 1:3] = self.feature_columns[: len(self.numbers)]
        sources[self._derived_places, 1] = len(self.columns) + np.arange(len(self.derived))
        constants = np.array([(f.median, f.mean, f.deviation, 0, 0) for f in self.numbers])
        return sources, constants.reshape(-1, 5), np.empty((0, 3))

    @cached_property
    def _computing(self) -> _Numbers:
        """The derived numbers are computed from their columns."""
        sources, constants = self._reading[0].copy(), self._reading[1].copy()
        tables, start = [np.empty((0, 3))], 0
        for at in self._derived_places:
            code, low, high, cells = self.numbers[at].formula
            sources[at] = code, *self.feature_columns[at], start, start + len(cells)
            constants[at, 3:], start = (low, high), start + len(cells)
            tables.append(cells)
        return sources, constants, np.vstack(tables)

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
