"""Typed columns, and their stored form."""

import struct
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import orjson
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.schema import Schema
from keynodes.tables.cells import IN_MEMORY, Cells, Places, as_text
from keynodes.tables.dates import DAY, DAY_COUNT_OF_1970
from keynodes.tables.description import LEVELS_SHOWN, ColumnDescription, TableDescription
from keynodes.tables.identifiers import named_like_id
from keynodes.tables.names import fold, listed, no_such_column, quote
from keynodes.tables.numbers import LARGEST, read_numbers
from keynodes.tables.options import Assumed, ReadOptions
from keynodes.tables.rule import ColumnType, Floats, Label, Rule


@dataclass(frozen=True, eq=False)
class Column:
    """`values` are numbers, Unix seconds, or indexes into `rule.levels`. NaN is missing."""

    name: str
    type: ColumnType
    rule: Rule
    values: Floats
    offsets: Floats | None = None  # Each time's seconds ahead of UTC, if the source gave them.

    @property
    def local_times(self) -> Floats:
        """What the clock on the wall read, as Unix seconds."""
        return self.values if self.offsets is None else self.values + self.offsets

    @property
    def may_be_quantity(self) -> bool:
        """An identifier only by running from 1 to N, as a dose may. The target can tell."""
        is_counter = self.type == "identifier" and self.rule.kind == "number"
        return is_counter and not named_like_id(self.name)

    def as_number(self) -> Column:
        """The same cells as quantities, whatever was inferred. Words among them are missing."""
        kind: ColumnType = self.type if self.type in ("constant", "empty") else "number"
        rule = self.rule
        if rule.kind == "number":
            return replace(self, type=kind)
        if rule.kind == "datetime" and rule.day_counts:
            counts = Rule(name=self.name, kind="number", missing=rule.missing)
            return Column(self.name, kind, counts, self.local_times / DAY + DAY_COUNT_OF_1970)
        if "datetime" in (rule.kind, rule.levels_of):
            raise InputError(f"Column {quote(self.name)} holds dates, not numbers.")
        cells = Cells({self.name: rule.levels}, len(rule.levels), ReadOptions(decimal=rule.decimal))
        read = read_numbers(cells, self.name, cells.series(self.name))
        numbers = np.append(np.where(np.abs(read.values) > LARGEST, np.nan, read.values), np.nan)
        if rule.levels and np.isnan(numbers).all():
            raise InputError(f"Column {quote(self.name)} holds no numbers: {listed(rule.levels)}.")
        update: dict[str, Any] = {"kind": "number", "levels": [], "levels_of": None}
        if not rule.levels_of:
            words = sorted({fold(as_text(rule.levels[level]) or "") for level in read.words})
            update |= {"decimal": read.decimal, "grouped": read.grouped, "unit": read.unit}
            update["stray_words"] = words
            update["unit_family"] = read.unit_family
            update["checks_percentages"] = read.unit == "%"
        values = numbers[np.nan_to_num(self.values, nan=-1).astype(np.intp)]
        return Column(self.name, kind, rule.model_copy(update=update), values)

    def as_category(self) -> Column:
        """The same cells with each distinct value a level: 1.0, 2.0 give the levels 1, 2."""
        kind: ColumnType = self.type if self.type in ("constant", "empty") else "category"
        if self.rule.kind == "category":
            return replace(self, type=kind)
        present = ~np.isnan(self.values)
        distinct, indexes = np.unique(self.values[present], return_inverse=True)
        values = np.full(len(present), np.nan)
        values[present] = indexes
        levels: list[Label]
        if self.rule.kind == "datetime":
            levels = [self.rule.write_time(seconds) for seconds in distinct]
        else:
            levels = [
                int(n) if n.is_integer() and abs(n) <= 2**53 else n for n in distinct.tolist()
            ]
        update = {"kind": "category", "levels": levels, "levels_of": self.rule.kind}
        return Column(self.name, kind, self.rule.model_copy(update=update), values)

    def take(self, rows: NDArray[np.integer[Any]]) -> Column:
        offsets = None if self.offsets is None else self.offsets[rows]
        return Column(self.name, self.type, self.rule, self.values[rows], offsets)

    def to_series(self) -> pl.Series:
        """The cells again, spelt so that any rule reads them as this column's rule did."""
        values = pl.Series(self.name, self.values, nan_to_null=True)
        if self.rule.kind == "number":
            return values
        if self.rule.kind == "category":
            levels = self.rule.levels
            kinds = set(map(type, levels))
            mixed = len(kinds) != 1 and kinds != {int, float}
            labels = [as_text(level) for level in levels] if mixed else levels
            series = pl.Series(self.name, labels, pl.String if mixed else None, strict=False)
            return series.gather(values.cast(pl.UInt32))
        if self.rule.day_counts:
            return self.as_number().to_series()
        zone = self.rule.time_zone
        seconds = values if zone else pl.Series(self.name, self.local_times, nan_to_null=True)
        times = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        if zone:
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        if self.offsets is None:
            return times
        minutes = pl.Series(np.nan_to_num(self.offsets) // 60).cast(pl.Int64)
        suffixes = {
            m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}"
            for m in minutes.unique()
        }
        return times.dt.to_string("%Y-%m-%dT%H:%M:%S%.f") + minutes.replace_strict(suffixes)

    def describe(self) -> ColumnDescription:
        missing = np.isnan(self.values)
        known = self.values[~missing] if missing.any() else self.values
        facts: dict[str, Any] = {}
        if self.rule.kind == "category":
            facts["level_count"] = len(self.rule.levels)
            if self.type in ("category", "constant"):
                facts["levels"] = self.rule.levels[:LEVELS_SHOWN]
        elif len(known) and self.rule.kind == "number":
            facts = {"mean": known.mean(), "std": known.std()}
            facts |= {"min": known.min(), "max": known.max()}
            facts["missing_codes"] = self.rule.missing_codes or None
        elif len(known):
            write = self.rule.write_time
            facts = {"earliest": write(known.min()), "latest": write(known.max())}
        return ColumnDescription(
            name=self.name, type=self.type, missing=len(missing) - len(known), **facts
        )


class _StoredColumn(Schema):
    type: ColumnType
    rule: Rule
    offsets: bool


class _Header(Schema):
    version: Literal[1]
    rows: int
    columns: list[_StoredColumn]
    warnings: list[str]
    assumed: Assumed
    places: bool = False


_MAGIC = b"KNTABLE\0"
_PREFIX = struct.Struct("<8sQ")


@dataclass(frozen=True, eq=False)
class Table:
    rows: int
    columns: tuple[Column, ...]
    warnings: list[str] = field(default_factory=list)
    assumed: Assumed = IN_MEMORY
    places: Places | None = None  # Of the rows below the file's header, if some were left out.

    def row_number(self, row: int) -> int:
        """As the user counts it: from 1 below the header, blank rows too."""
        return int(row if self.places is None else self.places[row]) + 1

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def _by_name(self) -> dict[str, Column | None]:
        """By exact name, and by folded name where that is only one column's."""
        folded: dict[str, Column | None] = {}
        for column in self.columns:
            key = fold(column.name)
            folded[key] = None if key in folded else column
        return folded | {column.name: column for column in self.columns}

    def _find(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(fold(name))

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def __getitem__(self, name: str) -> Column:
        if column := self._find(name):
            return column
        raise no_such_column(name, self.names)

    def take(self, rows: NDArray[np.integer[Any]]) -> Table:
        """Some of the rows, under the same types and rules."""
        columns = tuple(column.take(rows) for column in self.columns)
        places = (np.arange(self.rows) if self.places is None else self.places)[rows]
        return Table(len(places), columns, list(self.warnings), self.assumed, places)

    def describe(self) -> TableDescription:
        columns = [column.describe() for column in self.columns]
        return TableDescription(
            rows=self.rows, columns=columns, warnings=self.warnings, assumed=self.assumed
        )

    def to_bytes(self) -> bytes:
        return b"".join(self.to_buffers())

    def to_buffers(self) -> list[memoryview]:
        """A JSON header, then little-endian doubles: each column's, uncopied, and any places."""
        columns = [
            _StoredColumn(
                type=column.type,
                rule=column.rule.model_copy(update={"levels": []}),
                offsets=column.offsets is not None,
            )
            for column in self.columns
        ]
        header = _Header(
            version=1,
            rows=self.rows,
            columns=columns,
            warnings=self.warnings,
            assumed=self.assumed,
            places=self.places is not None,
        )
        # Levels stand apart from their rules: validating a million ids would be most of the work.
        levels = [column.rule.levels for column in self.columns]
        text = orjson.dumps([header.model_dump(exclude_defaults=True), levels])
        text += b" " * (-len(text) % 8)  # Keeps the doubles aligned.
        arrays = [
            np.ascontiguousarray(array, "<f8").view(np.uint8).data
            for array in (
                *chain.from_iterable((c.values, c.offsets) for c in self.columns),
                self.places,
            )
            if array is not None
        ]
        return [memoryview(_PREFIX.pack(_MAGIC, len(text)) + text), *arrays]

    @classmethod
    def from_bytes(cls, data: bytes) -> Table:
        """The columns are read-only views of `data`."""
        try:
            magic, length = _PREFIX.unpack_from(data)
            if magic != _MAGIC:
                raise ValueError("wrong signature")
            end = _PREFIX.size + length
            fields, levels = orjson.loads(data[_PREFIX.size : end])
            header = _Header.model_validate(fields)
            rules = [
                column.rule.model_copy(update={"levels": labels}) if labels else column.rule
                for column, labels in zip(header.columns, levels, strict=True)
            ]
            count = header.places + sum(1 + column.offsets for column in header.columns)
            arrays = iter(np.frombuffer(data, "<f8", offset=end).reshape(count, header.rows))
        except (ValueError, TypeError, OverflowError, struct.error) as error:
            raise InputError("The stored table is damaged, or of another version.") from error
        columns = tuple(
            Column(rule.name, c.type, rule, next(arrays), next(arrays) if c.offsets else None)
            for c, rule in zip(header.columns, rules, strict=True)
        )
        places = next(arrays).astype(np.intp) if header.places else None
        return cls(header.rows, columns, header.warnings, header.assumed, places)
