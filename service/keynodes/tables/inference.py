"""Decides what each column of a training table means, and makes its rule."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.categories import check_text, find_levels, list_levels
from keynodes.tables.cells import Cells
from keynodes.tables.dates import is_date, read_times
from keynodes.tables.identifiers import is_counter, kind_of_words, named_like_time
from keynodes.tables.names import MISSING_MARKERS, counted, fold, listed, quote, unique_names
from keynodes.tables.numbers import CLOCK, CURRENCY, LARGEST, Numbers, file_marks, read_numbers
from keynodes.tables.options import NO_OPTIONS, Assumed, ReadOptions
from keynodes.tables.rule import ColumnType, Floats, Label, Rule
from keynodes.tables.sources import Source, read_cells
from keynodes.tables.table import Column, Table

_SAMPLE = 64
_FEW_LEVELS = 10
_MOST_STRAY_WORDS = 1_000
_MOST_WARNINGS = 50
_FIGURE = re.compile(r"\W*(?:[A-Z]{1,3}\W+)?\d[\d\W]*(?:[eE][+-]?\d+)?\D{0,14}").fullmatch


def read_table(
    source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Table:
    """A table for training, with the type of each column inferred from all its cells."""
    if isinstance(source, Table):
        return source
    given = read_cells(source, options, limits, keep_text=False)
    if not given.rows or not given.names:
        below = f" below its header, {listed(given.names)}" if given.names else ""
        raise InputError(f"The table has no rows{below}.")
    warnings = list(given.warnings)
    named = dict(zip(unique_names(given.names, warnings), given.columns.values(), strict=True))
    declared = {
        new for new, old in zip(named, given.names, strict=True) if given.is_declared_category(old)
    }
    cells = Cells(named, given.rows, given.options, given.assumed)
    del given
    cells.tops()  # While every column is still there.
    columns = []
    for name in cells.names:
        column = _infer(cells, name, warnings)
        is_category = name in declared and column.rule.kind != "datetime"
        columns.append(column.as_category() if is_category else column)
        del named[name]  # A large file's text goes as its numbers come.
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"And {len(warnings) - _MOST_WARNINGS:,} more warnings."]
    return Table(cells.rows, tuple(columns), warnings, _assumed(cells, columns))


def _assumed(cells: Cells, columns: list[Column]) -> Assumed:
    marks = Counter(column.rule.decimal for column in columns if column.rule.decimal)
    if not marks and cells.assumed.format == "csv":
        marks["," if file_marks(cells) == {","} else "."] = 1
    orders = {column.rule.date_order for column in columns} - {None}
    found = {
        "decimal": marks.most_common(1)[0][0] if marks else None,
        "date_order": orders.pop() if len(orders) == 1 else None,
    }
    return cells.assumed.model_copy(update=found)


def _infer(cells: Cells, name: str, warnings: list[str]) -> Column:
    series = cells.series(name)
    column = None
    if series.dtype.is_numeric():
        column = _as_numbers(cells, name, series, warnings)
    elif series.dtype.is_temporal():
        column = _as_times(cells, name, series, warnings)
    elif series.dtype == pl.String:
        check_text(cells, name, series)
        # A sample only spares columns of words the attempt; all the cells then decide.
        sample = _sample(series)
        if sample and sum(map(is_date, sample)) >= len(sample) / 2:
            column = _as_times(cells, name, series, warnings)
        elif sum(bool(_FIGURE(cell[:60])) for cell in sample) >= len(sample) / 10:
            column = _as_numbers(cells, name, series, warnings)
    column = column or _as_words(cells, name, series, warnings)
    return replace(column.as_category(), type="category") if _is_tick_box(column) else column


def _is_tick_box(column: Column) -> bool:
    """One mark or a blank is an answer of yes or no, not a constant."""
    if column.type != "constant" or np.isnan(column.values).sum() < max(2, len(column.values) / 50):
        return False
    return column.rule.kind == "category" or bool(np.nanmax(column.values) == 1)


def _sample(text: pl.Series) -> list[str]:
    text = text.drop_nulls() if text.has_nulls() else text
    if len(text) > 16 * _SAMPLE:
        text = text.gather(np.linspace(0, len(text) - 1, 4 * _SAMPLE, dtype=np.uint32))
    cells = (cell.strip() for cell in text.to_list())
    sample = [cell for cell in cells if cell.lower() not in MISSING_MARKERS]
    return sample[:: 1 + len(sample) // _SAMPLE]


def _as_numbers(cells: Cells, name: str, series: pl.Series, warnings: list[str]) -> Column | None:
    numbers = read_numbers(cells, name, series)
    values, known = numbers.values, _known(numbers.values)
    low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if _are_codes(name, series, known, high) or not _mostly_numbers(series, numbers, known):
        if not numbers.unit and 0 < len(numbers.words) < len(known) / 4:
            warnings.append(
                f"Column {quote(name)} is mostly numbers, but was read as words because of "
                f"{_examples(cells, name, numbers.words)}."
            )
        return None
    warnings += numbers.warnings
    if max(-low, high) > LARGEST:
        vast = np.flatnonzero(np.abs(values) > LARGEST)
        warnings.append(
            f"Column {quote(name)} has {counted(len(vast), 'value')} too large to use, taken as "
            f"missing: {_examples(cells, name, vast)}."
        )
        values = np.where(np.abs(values) > LARGEST, np.nan, values)
        known = _known(values)
        low, high = (known.min(), known.max()) if len(known) else (0, 0)
    if numbers.unit in ("%", CLOCK):
        reading = "50% as 0.5" if numbers.unit == "%" else "times like 1:30 as 5400 seconds"
        warnings.append(f"Column {quote(name)} was read as numbers, {reading}.")
    rule = Rule(
        name=name,
        kind="number",
        decimal=numbers.decimal,
        grouped=numbers.grouped,
        unit=numbers.unit,
        stray_words=_strays(cells, name, series, numbers.words, "numbers", warnings),
    )
    kind: ColumnType = "identifier" if is_counter(name, known, low, high) else "number"
    return Column(name, _unless_flat(kind, len(known), low == high), rule, values)


def _known(values: Floats) -> Floats:
    missing = np.isnan(values)
    return values[~missing] if missing.any() else values


def _unless_flat(kind: ColumnType, known: int, flat: bool) -> ColumnType:
    return "empty" if not known else "constant" if flat else kind


def _are_codes(name: str, series: pl.Series, known: Floats, high: float) -> bool:
    """Digits that a number would lose: the zeros of 00501, or those past a double's 15."""
    if series.dtype.is_float() or (series.dtype != pl.String and high < 2**53):
        return False
    if not np.array_equal(known[:100], np.floor(known[:100])) or named_like_time(name):
        return False
    text = series.cast(pl.String)
    if not (2**53 <= high < np.inf or text.str.contains(r"^\s*0[0-9]+\s*$").any()):
        return False
    return bool(text.str.contains(r"^\s*[0-9]+\s*$").sum() >= len(known))


def _mostly_numbers(series: pl.Series, numbers: Numbers, known: Floats) -> bool:
    """Whether a column is numbers with stray words, or levels that look like numbers: 1, 2, 3+."""
    unit, strays = numbers.unit, len(numbers.words)
    worded = unit not in (None, "%", CLOCK) and not CURRENCY.fullmatch(unit or "")
    if not strays and not worded:
        return True
    distinct = np.unique(known)
    measured = len(distinct) > _FEW_LEVELS or bool((distinct != np.floor(distinct)).any())
    if worded and not (measured and strays):
        return measured
    words, filled = series.gather(numbers.words).n_unique(), len(known) + strays
    if not measured:
        return len(distinct) > 2 and words == strays <= max(1, filled / 100)
    if words > _MOST_STRAY_WORDS or len(known) < 3:
        return False
    return strays <= max(1, filled / 10) or (words <= 5 < len(distinct) and strays <= 0.8 * filled)


def _examples(cells: Cells, name: str, rows: NDArray[np.intp]) -> str:
    shown = ", ".join(f"{quote(cells.value(row, name))} in row {row + 1}" for row in rows[:3])
    return shown + (f" and {len(rows) - 3:,} more" if len(rows) > 3 else "")


def _strays(
    cells: Cells, name: str, text: pl.Series, rows: NDArray[np.intp], kind: str, warnings: list[str]
) -> list[str]:
    if not len(rows):
        return []
    warnings.append(
        f"Column {quote(name)} holds {kind}, so its other cells were taken as missing: "
        f"{_examples(cells, name, rows)}."
    )
    words = text.gather(rows).cast(pl.String).unique().sort().head(_MOST_STRAY_WORDS)
    return sorted({fold(word) for word in words})


def _as_times(cells: Cells, name: str, series: pl.Series, warnings: list[str]) -> Column | None:
    times = read_times(cells, name, series)
    known, strays = _known(times.values), len(times.words)
    if strays > max(1, len(known) / 4) and series.dtype == pl.String:
        words = series.gather(times.words)
        if words.n_unique() > 5 or words.str.contains("[0-9]").any() or not len(known):
            return None
    warnings += times.warnings
    offsets = times.offsets if len(known) else None
    rule = Rule(
        name=name,
        kind="datetime",
        date_order=times.date_order,
        date_only=offsets is None
        and not (known[:100] % 86_400).any()
        and not (known % 86_400).any(),
        time_zone=None if offsets is None else times.time_zone,
        utc_offset=None if offsets is None else int(offsets[np.nanargmax(times.values)]),
        stray_words=_strays(cells, name, series, times.words, "dates", warnings),
    )
    kind = _unless_flat("datetime", len(known), bool((known == known[:1]).all()))
    return Column(name, kind, rule, times.values, offsets)


def _as_words(cells: Cells, name: str, series: pl.Series, warnings: list[str]) -> Column:
    text = series.cast(pl.String)
    kind: ColumnType = kind_of_words(name, text)
    levels: list[Label]
    if kind == "category":
        levels, values = find_levels(cells, name, text, warnings)
    else:
        levels, values = list_levels(text)
    if series.dtype.is_integer():
        levels = [int(level) if abs(int(level)) < 2**63 else str(level) for level in levels]
    # Validating a million levels again would only take time.
    rule = Rule(name=name, kind="category").model_copy(update={"levels": levels})
    return Column(name, _unless_flat(kind, len(levels), len(levels) == 1), rule, values)
