"""The columns of a request or a file, not yet typed."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError, LimitError
from keynodes.tables.names import fold, no_such_column, quote
from keynodes.tables.options import Assumed, ReadOptions

Given = list[Any] | tuple[Any, ...] | NDArray[Any] | pl.Series
Places = NDArray[np.intp]
IN_MEMORY = Assumed()
_MOST_BLANK_CELLS = 2**24


class Cells:
    """Columns stay as they came, so that a small request never pays for a conversion."""

    __slots__ = (
        "assumed",
        "categories",
        "columns",
        "format_cache",
        "names",
        "options",
        "places",
        "records",
        "rows",
        "start",
        "warnings",
        "whole",
    )

    def __init__(
        self,
        columns: Mapping[str, Given],
        rows: int,
        options: ReadOptions,
        assumed: Assumed = IN_MEMORY,
        warnings: Sequence[str] = (),
    ) -> None:
        self.columns = columns
        self.names = list(columns)
        self.rows = rows
        self.options = options
        self.assumed = assumed
        self.warnings = warnings
        self.categories: Collection[str] = ()  # The columns that pandas' types call so.
        self.records: Sequence[Mapping[str, Any]] = ()  # The rows, if their keys differ.
        self.start = 0
        self.places: Places | None = None  # Of the rows below the header, if some were skipped.
        self.whole: Callable[[], Iterable[Cells]] | None = None  # What these rows were cut from.
        self.format_cache: dict[object, Any] = {}  # What the whole file shows of its spellings.

    def slice(self, start: int, stop: int) -> Cells:
        """Some of the rows. Messages keep the original row numbers."""
        start, stop, _ = slice(start, stop).indices(self.rows)
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        warnings = () if start else self.warnings
        part = Cells(columns, max(stop - start, 0), self.options, self.assumed, warnings)
        part.records = self.records[start:stop]
        part.start = self.start + start
        part.places = None if self.places is None else self.places[start:stop]
        part.whole = self.everything
        part.format_cache = self.format_cache
        return part

    def everything(self) -> Iterable[Cells]:
        """The table that these rows belong to, in parts. A large file's are read again."""
        return self.whole() if self.whole else [self]

    def raw(self, name: str) -> pl.Series:
        """A column as given, for passing a caller's id through."""
        if name not in self.columns:
            alike = [known for known in self.names if fold(known) == fold(name)]
            if len(alike) != 1:
                raise no_such_column(name, self.names)
            name = alike[0]
        given = self.columns[name]
        return (given if isinstance(given, pl.Series) else self.series(name)).alias(name)

    def series(self, name: str) -> pl.Series:
        """A column as numbers, booleans, dates or text. One that mixes them becomes text."""
        given = self.columns[name]
        if isinstance(given, np.ndarray):
            if given.dtype.kind in "fiub":
                native = given.astype(given.dtype.newbyteorder("="), copy=False)
                return self._plain(name, pl.Series(native))
            if given.dtype.kind == "M":
                return pl.Series(given.astype("datetime64[us]"))
            given = given.tolist()
        if isinstance(given, pl.Series):
            return self._plain(name, given)
        return self._from_values(name, given)

    def is_declared_category(self, name: str) -> bool:
        """Whether the source's own types call it a category, even if its labels are numbers."""
        given = self.columns[name]
        is_typed = isinstance(given, pl.Series) and given.dtype in (pl.Categorical, pl.Enum)
        return is_typed or name in self.categories

    def tops(self) -> list[list[str]]:
        """The text cells at the top of each column, which show how the file spells things."""
        if "tops" not in self.format_cache:
            rows = max(10, min(2_000, 50_000 // len(self.names)))
            first = next(iter(self.everything()))
            self.format_cache["tops"] = [
                _text_cells(column, rows) for column in first.columns.values()
            ]
        tops: list[list[str]] = self.format_cache["tops"]
        return tops

    def sample_text(self) -> pl.Series:
        """The distinct cells of `tops`."""
        return pl.Series(list(set().union(*self.tops())), dtype=pl.String)

    def row_number(self, row: int) -> int:
        """As the user counts it: from 1 below the header, blank rows too."""
        return int(self.start + row if self.places is None else self.places[row]) + 1

    def where(self, row: int, name: str) -> str:
        return f"Row {self.row_number(row)}, column {quote(name)}"

    def spread(self, answers: Mapping[str, Any], after: int = 0) -> Mapping[str, Any]:
        """Columns of answers to these rows, with a gap for each row skipped since row `after`."""
        if self.places is None or not self.rows:
            return answers
        length = self.row_number(self.rows - 1) - after
        if (length - self.rows) * len(answers) > _MOST_BLANK_CELLS:
            raise LimitError(f"The file has {length - self.rows:,} blank rows. Remove them.")
        rows = pl.repeat(None, length, dtype=pl.UInt32, eager=True)
        rows.scatter(self.places - after, np.arange(self.rows, dtype=np.uint32))
        columns = Cells(answers, self.rows, self.options)
        return {name: columns.raw(name).gather(rows) for name in answers}

    def value(self, row: int, name: str) -> object:
        value = self.columns[name][int(row)]
        return value.item() if isinstance(value, np.generic) else value

    def _plain(self, name: str, series: pl.Series) -> pl.Series:
        kind = series.dtype
        if kind == pl.String or kind.is_float() or kind.is_integer():
            return series
        if kind in (pl.Boolean, pl.Date, pl.Datetime):
            return series
        if kind in (pl.Categorical, pl.Enum, pl.Null):
            return series.cast(pl.String)
        if kind.is_decimal():
            return series.cast(pl.Float64)
        if kind.is_nested():
            raise InputError(f"Column {quote(name)} holds lists or objects, not single values.")
        return self._from_values(name, series.to_list())

    def _from_values(self, name: str, values: Sequence[Any]) -> pl.Series:
        kinds = set(map(type, values)) - {type(None)}
        try:
            if kinds <= {str}:
                return pl.Series(values, dtype=pl.String)
            if kinds == {bool}:
                return pl.Series(values, dtype=pl.Boolean)
            if kinds <= {int, float}:
                return pl.Series(values, dtype=pl.Float64 if float in kinds else pl.Int64)
        except TypeError, OverflowError, UnicodeError:
            pass  # The cell to blame is found below.
        plain = [self._single(row, name, value) for row, value in enumerate(values)]
        if kinds - {str, bool, int, float} and not any(isinstance(one, str) for one in plain):
            return self._from_values(name, plain)
        return pl.Series([as_text(value) for value in plain], dtype=pl.String)

    def _single(self, row: int, name: str, value: object) -> str | float | None:
        if isinstance(value, np.generic):
            value = value.item()
        try:
            if isinstance(value, bytes):
                return value.decode()
            if isinstance(value, str):
                return value.encode().decode()
        except UnicodeError:
            raise InputError(f"{self.where(row, name)}: the cell is not valid text.") from None
        if isinstance(value, int) and value.bit_length() > 1000:
            return float("inf")
        if value is None or isinstance(value, int):
            return value
        if isinstance(value, float | Decimal):
            return None if value != value else float(value)
        if isinstance(value, date | time):
            return None if value != value else value.isoformat()
        if isinstance(value, timedelta):
            return value.total_seconds()
        raise InputError(f"{self.where(row, name)}: {quote(value)} is not a single value.")


def _text_cells(column: Given, rows: int) -> list[str]:
    if isinstance(column, pl.Series):
        return list(filter(None, column[:rows].to_list())) if column.dtype == pl.String else []
    return [cell for cell in column[:rows] if isinstance(cell, str) and cell.isascii()]


def as_text(value: str | float | None) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value).lower()


def index_distinct(text: pl.Series) -> tuple[list[str], NDArray[np.uint32]]:
    """The distinct cells of a text column, and each row's place among them. Null is ""."""
    text = text.fill_null("") if text.has_nulls() else text
    distinct = text.unique()
    return distinct.to_list(), text.cast(pl.Enum(distinct)).to_physical().to_numpy()
