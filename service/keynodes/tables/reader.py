"""Applies a model's stored rules to a request. This is the hot path of serving.

Plain cells go straight into the array. A column with anything else in it goes to the same
functions that read it in training.
"""

import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.categories import UNKNOWN, Levels
from keynodes.tables.cells import Cells, Given, index_distinct
from keynodes.tables.dates import NAN, plain_seconds, read_times
from keynodes.tables.missing import without_words
from keynodes.tables.names import as_windows_1252, counted, fold, listed, quote
from keynodes.tables.numbers import LARGEST, read_numbers
from keynodes.tables.rule import Floats, Rule, with_float32
from keynodes.tables.table import Column

_PLAIN_NUMBERS = {float, int, type(None)}
_PLAIN_LABELS = {str, bool, *_PLAIN_NUMBERS}
_MOST_REMEMBERED_NAMES = 50_000
_FEW_ROWS = 64
_LEAST = -LARGEST


class Match(NamedTuple):
    present: frozenset[str]  # The rules that the cells supply.
    unknown: list[str]  # The cells' other names.


class _Pairing(NamedTuple):
    given: dict[str, str]  # From a rule's name to the cells' spelling of it.
    present: frozenset[str]
    unknown: tuple[str, ...]


class Reader:
    """Built once for a model, and safe to share between threads."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = {rule.name: rule for rule in rules}
        self._levels = {rule.name: Levels(rule) for rule in rules if rule.kind == "category"}
        # Each column of numbers with its codes for missing, which most columns share.
        shared: dict[tuple[float, ...], frozenset[float]] = {}
        self._codes = {
            rule.name: tuple(with_float32(rule.codes)) for rule in rules if rule.kind == "number"
        }
        self._numbers = {
            name: shared.setdefault(codes, frozenset(codes)) for name, codes in self._codes.items()
        }
        self._has_options = False
        self._alike = defaultdict(list)
        for name in self.rules:
            self._alike[fold(name)].append(name)
        self._pairings: dict[tuple[str, ...], _Pairing] = {}

    def match(self, cells: Cells) -> Match:
        """Pairs the cells' names with the rules', whatever their order, case and spaces."""
        pairing = self._pair(cells)
        return Match(pairing.present, list(pairing.unknown))

    def read(self, cells: Cells, names: Sequence[str]) -> tuple[Floats, list[str]]:
        """The named columns as [names, rows], and warnings. NaN is missing, -1 an unknown level."""
        if cells.options.missing is not None and not self._has_options:
            return self._under(cells.options.missing, names).read(cells, names)
        pairing = self._pair(cells)
        if not pairing.present.issuperset(names) or (cells.records and pairing.unknown):
            self._check_supplied(cells, names, pairing)
        warnings = list(cells.warnings)
        if cells.rows == 1 and (row := self._plain_row(cells, names, pairing.given)):
            return np.fromiter(row, float, len(row))[:, None], warnings
        out = np.empty((len(names), cells.rows))
        if not out.size:
            return out, warnings
        packed = []
        for index, name in enumerate(names):
            given = cells.columns[pairing.given[name]]
            if not self._fill_plainly(name, given, out[index]):
                out[index] = self._read(cells, pairing.given[name], name, warnings)[0]
            elif name in self._numbers and isinstance(given, list | tuple):
                packed.append(index)
        # Packing takes true for 1 and false for 0, so only those two values need a second look.
        doubtful = ((out == 0) | (out == 1)).any(axis=1) if packed else out
        for index in packed:
            given_name = pairing.given[names[index]]
            if doubtful[index] and not set(map(type, cells.columns[given_name])) <= _PLAIN_NUMBERS:
                out[index] = self._read(cells, given_name, names[index], warnings)[0]
        lows, highs = np.fmin.reduce(out, 1).tolist(), np.fmax.reduce(out, 1).tolist()
        for name, values, low, high in zip(names, out, lows, highs, strict=True):
            codes = self._codes.get(name, ())
            if (first := bisect_left(codes, low)) < len(codes) and codes[first] <= high:
                _drop_codes(cells, pairing.given[name], self.rules[name], values, warnings)
            if (low < -LARGEST or high > LARGEST) and (vast := np.abs(values) > LARGEST).any():
                raise _bad_cell(cells, int(vast.argmax()), pairing.given[name], "is too large")
        return out, warnings

    def _under(self, missing: Sequence[str], names: Sequence[str]) -> Reader:
        """The reader of a request that says itself what is missing, in place of inferred codes."""
        rules = dict(self.rules)
        for name in names:
            words = [*rules[name].missing, *map(fold, missing)]
            rules[name] = rules[name].model_copy(
                update={"missing": words, "missing_codes": [], "unseen_codes": []}
            )
        reader = Reader(list(rules.values()))
        reader._has_options = True
        return reader

    def read_column(self, cells: Cells, name: str) -> tuple[Column, list[str]]:
        """One column with its UTC offsets, for a caller that needs the local clock."""
        rule, pairing = self.rules[name], self._pair(cells)
        if rule.kind != "datetime" or rule.utc_offset is None:
            out, warnings = self.read(cells, [name])
            return Column(name, rule.kind, rule, out[0]), warnings
        self._check_supplied(cells, [name], pairing)
        warnings = list(cells.warnings)
        values, offsets = self._read(cells, pairing.given[name], name, warnings)
        return Column(name, rule.kind, rule, values, offsets), warnings

    def _pair(self, cells: Cells) -> _Pairing:
        key = tuple(cells.names)
        if pairing := self._pairings.get(key):
            return pairing
        given = {name: name for name in key if name in self.rules}
        unknown = []
        for name in key:
            if name in self.rules:
                continue
            alike = self._alike.get(fold(str(name))) or self._alike.get(
                fold(as_windows_1252(str(name))), []
            )
            if len(alike) != 1:
                unknown.append(name)
            elif given.setdefault(alike[0], name) != name:
                both = listed([given[alike[0]], name])
                raise InputError(f"The columns {both} both stand for {quote(alike[0])}.")
        pairing = _Pairing(given, frozenset(given), tuple(unknown))
        if len(self._pairings) * (len(self.rules) + 100) > _MOST_REMEMBERED_NAMES:
            self._pairings.clear()
        if sum(len(str(name)) for name in key) < 100 * (len(self.rules) + 10):
            self._pairings[key] = pairing
        return pairing

    def _check_supplied(self, cells: Cells, names: Sequence[str], pairing: _Pairing) -> None:
        """A row may leave a column out, unless it has an unknown name, which is a misspelling."""
        if absent := [name for name in names if name not in pairing.present]:
            others = f" It has the unknown {listed(pairing.unknown)}." if pairing.unknown else ""
            raise InputError(f"The table lacks {listed(absent, 20)}.{others}")
        needed, unknown = {pairing.given[name] for name in names}, set(pairing.unknown)
        for number, row in enumerate(cells.records, cells.start + 1):
            if not row.keys() >= needed and not unknown.isdisjoint(row):
                raise InputError(
                    f"Row {number} lacks {listed(sorted(needed - row.keys(), key=str))} and has "
                    f"the unknown {listed([name for name in row if name in unknown])}. "
                    "Correct the spelling, or send null for a missing value."
                )

    def _plain_row(
        self, cells: Cells, names: Sequence[str], given: dict[str, str]
    ) -> list[float] | None:
        """One row without NumPy, whose every call would cost more than the row."""
        columns, numbers, row = cells.columns, self._numbers, []
        for name in names:
            cell = columns[given[name]][0]
            kind = type(cell)
            if (codes := numbers.get(name)) is not None:
                if (
                    (kind is float or kind is int)
                    and _LEAST <= cell <= LARGEST
                    and cell not in codes
                ):
                    row.append(cell)
                    continue
                if cell is None:
                    row.append(NAN)
                    continue
            elif kind in _PLAIN_LABELS and (levels := self._levels.get(name)):
                if (index := levels.exact.get(cell)) is not None:
                    row.append(index)
                    continue
            elif kind is str and (seconds := plain_seconds(cell, self.rules[name])) == seconds:
                row.append(seconds)
                continue
            return None
        return row

    def _fill_plainly(self, name: str, given: Given, out: Floats) -> bool:
        """Fills `out` from a list or an array in which no cell needs a second thought."""
        if isinstance(given, pl.Series):
            return False
        if isinstance(given, np.ndarray):
            if name in self._numbers and given.dtype.kind in "fiu":
                out[:] = given
                return True
            if name in self._numbers or given.dtype.kind in "Mm":
                return False
            given = given.astype(object).tolist()
        cells: Sequence[Any] = given
        try:
            if levels := self._levels.get(name):
                cells = itemgetter(*cells, None)(levels.exact)[:-1]
            elif name not in self._numbers:
                if len(cells) > _FEW_ROWS:
                    return False
                cells = [plain_seconds(cell, self.rules[name]) for cell in cells]
                if any(seconds != seconds for seconds in cells):
                    return False
            struct.pack_into(f"{len(cells)}d", out.data, 0, *cells)
        except KeyError, TypeError, OverflowError:
            return False
        except struct.error:
            if not set(map(type, cells)) <= _PLAIN_NUMBERS:
                return False
            try:
                out[:] = cells
            except OverflowError:
                return False
        return True

    def _read(
        self, cells: Cells, given: str, name: str, warnings: list[str]
    ) -> tuple[Floats, Floats | None]:
        rule = self.rules[name]
        series = without_words(cells.series(given), rule.missing)
        if rule.kind == "category":
            values = self._read_levels(cells, given, rule, series, warnings)
            if len(unknown := np.flatnonzero(values == UNKNOWN)):
                more = f", like {counted(len(unknown) - 1, 'more row')}" if unknown[1:].size else ""
                warnings.append(
                    f"{cells.where(unknown[0], given)}: {quote(cells.value(unknown[0], given))} "
                    f"was not seen in training, and was taken as an unknown level{more}."
                )
            return values, None
        read = (read_numbers if rule.kind == "number" else read_times)(cells, given, series, rule)
        warnings += read.warnings
        if len(read.words):
            if len(others := _new_words(series, read.words, rule)):
                unit = f" in {rule.unit}" if rule.unit else ""
                wanted = f"a number{unit}" if rule.kind == "number" else "a date like 2024-01-31"
                raise _bad_cell(cells, others[0], given, f"is not {wanted}")
            row = read.words[0]
            warnings.append(
                f"{cells.where(row, given)}: {quote(cells.value(row, given))} was taken as "
                "missing, as it was in training."
            )
        return read.values, getattr(read, "offsets", None)

    def _read_levels(
        self, cells: Cells, given: str, rule: Rule, series: pl.Series, warnings: list[str]
    ) -> Floats:
        if not rule.levels_of or (rule.levels_of == "number" and series.dtype == pl.Boolean):
            spellings, spelling_of = index_distinct(series.cast(pl.String))
            found = [self._levels[rule.name].find(spelling) for spelling in spellings]
            return np.array(found, float)[spelling_of]
        if rule.levels_of == "number":
            levels = np.array(rule.levels, np.float32 if series.dtype == pl.Float32 else float)
        else:
            levels = np.array([plain_seconds(f"{level}", rule) for level in rule.levels])
        read = (read_numbers if rule.levels_of == "number" else read_times)(
            cells, given, series, rule
        )
        warnings += read.warnings
        if rule.levels_of == "number" and rule.codes:
            _drop_codes(cells, given, rule, values := read.values.copy(), warnings)
            read.values = values
        indexes = np.searchsorted(levels, read.values)
        values = np.where(np.append(levels, np.nan)[indexes] == read.values, indexes, UNKNOWN)
        values[np.isnan(read.values)] = np.nan
        values[_new_words(series, read.words, rule)] = UNKNOWN
        return values


def _drop_codes(cells: Cells, given: str, rule: Rule, values: Floats, warnings: list[str]) -> None:
    rows = np.flatnonzero(np.isnan(rule.without_codes(values)) & ~np.isnan(values))
    values[rows] = np.nan
    if len(rows) and (rule.missing_codes or rule.unseen_codes):
        more = f", like {counted(len(rows) - 1, 'more row')}" if len(rows) > 1 else ""
        warnings.append(
            f"{cells.where(rows[0], given)}: {quote(cells.value(rows[0], given))} was taken as a "
            f"code for missing{more}. If it is a value, set `missing`."
        )


def _new_words(series: pl.Series, rows: NDArray[np.intp], rule: Rule) -> NDArray[np.intp]:
    """Of the rows that hold words, those whose word training did not take as missing."""
    if not rule.stray_words or not len(rows):
        return rows
    words, word_of = index_distinct(series.gather(rows).cast(pl.String))
    strays = set(rule.stray_words)
    new: NDArray[np.bool_] = np.array([fold(word) not in strays for word in words])[word_of]
    return rows[new]


def _bad_cell(cells: Cells, row: int, name: str, fault: str) -> InputError:
    return InputError(f"{cells.where(row, name)}: {quote(cells.value(row, name))} {fault}.")
