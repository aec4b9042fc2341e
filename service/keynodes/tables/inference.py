"""Decides what each column of a training table means, and makes its rule."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.categories import check_text, find_levels, list_levels
from keynodes.tables.cells import Cells
from keynodes.tables.dates import DAY, DAY_COUNT_OF_1970, is_date, read_day_counts, read_times
from keynodes.tables.identifiers import (
    are_recurring_codes,
    is_counter,
    kind_of_words,
    named_like_date,
    named_like_id,
    named_like_time,
)
from keynodes.tables.missing import find_codes, unseen_codes, without_words
from keynodes.tables.names import MISSING_MARKERS, counted, fold, listed, quote, unique_names
from keynodes.tables.numbers import (
    CLOCK,
    CURRENCY,
    LARGEST,
    MINUTES,
    Numbers,
    file_marks,
    read_numbers,
)
from keynodes.tables.options import NO_OPTIONS, Assumed, ReadOptions
from keynodes.tables.rule import ColumnType, Floats, Label, Rule
from keynodes.tables.sources import Source, read_cells
from keynodes.tables.table import Column, Table

_SAMPLE = 64
_DAY_10000 = (10_000 - DAY_COUNT_OF_1970) * DAY
_FEW_LEVELS, _FEWEST_CODES = 10, 4
_MOST_STRAY_WORDS = 1_000
_MOST_WARNINGS = 50
_READINGS: dict[str | None, str] = {
    "%": "50% as 0.5",
    CLOCK: "times like 1:30 as 5400 seconds",
    MINUTES: "times like 1:30 as 90 seconds",
}
# Surely meant as a quantity, a time or a date, and not as a code.
_MEASUREMENT = re.compile(
    r"""[<>≤≥~$€£]\ ?\d
    | [-+]?\d+[.,]\d+(?![.,]?\d)
    | [-+]?\d[\d,]*\ ?[%°$€£'"±]
    | [-+]?\d+\ [^\W\d]+$
    | \d+:\d\d(?!\w)
    | (\d\d?[-/.\ ]+(\d\d?|[^\W\d]{3,9})[-/.\ ]+(\d\d|\d{4}) | \d{4}[-/]\d\d?[-/]\d\d?)(?![-/.\d])
    """,
    re.VERBOSE,
).match
_FIGURE = re.compile(r"\W*(?:[A-Z]{1,3}\W+)?\d[\d\W]*(?:[eE][+-]?\d+)?\D{0,14}").fullmatch


def read_table(
    source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Table:
    """A table for training, with the type of each column inferred from all its cells."""
    if isinstance(source, Table):
        return source
    given = read_cells(source, options, limits, for_training=True)
    if not given.rows or not given.names:
        below = f" below its header, {listed(given.names)}" if given.names else ""
        raise InputError(f"The table has no rows{below}.")
    warnings = list(given.warnings)
    named = dict(zip(unique_names(given.names, warnings), given.columns.values(), strict=True))
    declared = {
        new for new, old in zip(named, given.names, strict=True) if given.is_declared_category(old)
    }
    if given.assumed.encoding and not (
        options.encoding or given.assumed.encoding.startswith("utf")
    ):
        warnings.append(
            f"The file was read as {given.assumed.encoding}. If letters look wrong, set `encoding`."
        )
    cells = Cells(named, given.rows, given.options, given.assumed)
    cells.places = given.places
    del given
    cells.tops()  # While every column is still there.
    columns = []
    for name in cells.names:
        columns.append(_infer(cells, name, warnings))
        del named[name]  # A large file's text goes as its numbers come.
    if cells.options.missing is None:
        _infer_codes(columns, declared, warnings)
    for index, column in enumerate(columns):
        if column.name in declared and column.rule.kind != "datetime":
            columns[index] = column.as_category()
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"And {len(warnings) - _MOST_WARNINGS:,} more warnings."]
    return Table(cells.rows, tuple(columns), warnings, _assumed(cells, columns), cells.places)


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
    missing = [fold(word) for word in cells.options.missing or ()]
    series = without_words(cells.series(name), missing)
    column = None
    if named_like_date(name) and _are_day_counts(cells, name, series):
        column = _as_times(cells, name, series, warnings)
    elif series.dtype.is_numeric():
        column = _as_numbers(cells, name, series, warnings)
    elif series.dtype.is_temporal():
        column = _as_times(cells, name, series, warnings)
    elif series.dtype == pl.String:
        check_text(cells, name, series)
        # A sample only spares columns of words the attempt; all the cells then decide.
        sample = _sample(series)
        uses = Counter(sample).items()
        if sample and sum(count for cell, count in uses if is_date(cell)) >= len(sample) / 2:
            column = _as_times(cells, name, series, warnings)
        elif sum(count for cell, count in uses if _FIGURE(cell[:60])) >= len(sample) / 10:
            column = _as_numbers(cells, name, series, warnings)
    column = column or _as_words(cells, name, series, warnings)
    if missing:
        column = replace(column, rule=column.rule.model_copy(update={"missing": missing}))
    return replace(column.as_category(), type="category") if _is_tick_box(column) else column


def _are_day_counts(cells: Cells, name: str, series: pl.Series) -> bool:
    """Not years, and not what the source's own types call a category."""
    if not (series.dtype.is_numeric() or series.dtype == pl.String) or cells.is_declared_category(
        name
    ):
        return False
    sample = _sample(series.cast(pl.String))
    seconds = _known(read_day_counts(pl.Series(sample, dtype=pl.String)))
    dates = sum(map(is_date, sample))
    # Small numbers are more likely something else than days before 1928.
    return bool(
        len(seconds)
        and len(seconds) + dates >= 0.9 * len(sample)
        and np.median(seconds) > _DAY_10000
    )


def _infer_codes(columns: list[Column], declared: set[str], warnings: list[str]) -> None:
    """Takes codes such as -999 as missing in the columns of measurements."""
    measured = [
        index
        for index, column in enumerate(columns)
        if column.type == "number"
        and column.name not in declared
        and not named_like_id(column.name)
    ]
    ranges = {
        i: (float(np.fmin.reduce(v := columns[i].values)), float(np.fmax.reduce(v)))
        for i in measured
    }
    shared = {code for i in measured for code in find_codes(_known(columns[i].values), *ranges[i])}
    found: defaultdict[float, list[str]] = defaultdict(list)
    counts = Counter[float]()
    for index, (low, high) in ranges.items():
        column = columns[index]
        values, codes = column.values, []
        for code in find_codes(_known(values), low, high, shared) if shared else ():
            found[code].append(column.name)
            counts[code] += int((values == code).sum())
            values = np.where(values == code, np.nan, values)
            low, high = float(np.nanmin(values)), float(np.nanmax(values))
            codes.append(code if code.is_integer() else round(code, 2))  # Not a float32's digits.
        update = {"missing_codes": codes, "unseen_codes": unseen_codes(low, high)}
        columns[index] = Column(
            column.name, column.type, column.rule.model_copy(update=update), values
        )
    warnings += [
        f"{code:.7g} was taken as a code for missing in {counted(counts[code], 'cell')} of "
        f"{listed(names)}. If it is a value, set `missing`."
        for code, names in sorted(found.items())
    ]


def _is_tick_box(column: Column) -> bool:
    """One mark or a blank is an answer of yes or no, not a constant."""
    if column.type != "constant" or np.isnan(column.values).sum() < max(2, len(column.values) / 50):
        return False
    return column.rule.kind == "category" or bool(np.nanmax(column.values) == 1)


def _sample(text: pl.Series) -> list[str]:
    """Some filled cells from all over a column."""

    def filled(cells: list[str | None]) -> list[str]:
        stripped = map(str.strip, filter(None, cells))
        return [cell for cell in stripped if cell.lower() not in MISSING_MARKERS]

    step = max(len(text) // 16, 4)
    sample = filled(
        [cell for row in range(0, len(text), step) for cell in text.slice(row, 4).to_list()]
    )
    if len(sample) < _SAMPLE / 4 and step > 4:
        return filled(text.unique(maintain_order=True).head(_SAMPLE).to_list())
    return sample


def _as_numbers(cells: Cells, name: str, series: pl.Series, warnings: list[str]) -> Column | None:
    numbers = read_numbers(cells, name, series)
    values = numbers.values
    if cells.options.missing:
        values = Rule(name=name, kind="number", missing=list(cells.options.missing)).without_codes(
            values
        )
    known = _known(values)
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
    if reading := _READINGS.get(numbers.unit):
        warnings.append(f"Column {quote(name)} was read as numbers, {reading}.")
    rule = Rule(
        name=name,
        kind="number",
        decimal=numbers.decimal,
        grouped=numbers.grouped,
        unit=numbers.unit,
        unit_family=numbers.unit_family,
        checks_percentages=numbers.unit == "%",
        stray_words=_strays(cells, name, series, numbers.words, "numbers", warnings),
    )
    kind: ColumnType = "identifier" if is_counter(name, known, low, high) else "number"
    column = Column(name, _unless_flat(kind, len(known), low == high), rule, values)
    if column.type == "number" and not numbers.unit and are_recurring_codes(name, known, low, high):
        warnings.append(
            f"Column {quote(name)} was read as codes. A job's `numeric` makes it a quantity."
        )
        return column.as_category()
    return column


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
    worded = bool(unit) and unit not in _READINGS and not CURRENCY.fullmatch(unit or "")
    worded |= numbers.converted and not unit
    if not strays and not worded:
        return True
    distinct = np.unique(known)
    measured = len(distinct) > _FEW_LEVELS or bool((distinct != np.floor(distinct)).any())
    if numbers.converted:  # A few that recur, such as 2h and 1d, are levels.
        measured = len(distinct) > min(_FEW_LEVELS, len(known) / 2)
    if worded and not (measured and strays):
        return measured
    words, filled = series.gather(numbers.words).n_unique(), len(known) + strays
    if not measured:
        return len(distinct) > 2 and words == strays <= max(1, filled / 100)
    if words > _MOST_STRAY_WORDS or len(known) < 3 or _have_lettered_codes(series, numbers):
        return False
    return strays <= max(1, filled / 10) or (words <= 5 < len(distinct) and strays <= 0.8 * filled)


def _have_lettered_codes(series: pl.Series, numbers: Numbers) -> bool:
    """Such as V45 and E909 beside 428. Slips of the finger do not recur."""
    words = series.gather(numbers.words).cast(pl.String)
    codes = words.filter(words.str.contains(r"^\s*[A-Za-z]{1,2}[0-9]+(\.[0-9]+)?\s*$"))
    return _FEWEST_CODES <= codes.n_unique() <= len(codes) / 2


def _examples(cells: Cells, name: str, rows: NDArray[np.intp]) -> str:
    shown = ", ".join(
        f"{quote(cells.value(row, name))} in row {cells.row_number(row)}" for row in rows[:3]
    )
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
    if times.day_counts:
        warnings.append(
            f"Column {quote(name)} was read as a spreadsheet's day counts, 45352 as 2024-03-01. "
            "A job's `numeric` changes that."
        )
    offsets = times.offsets if len(known) else None
    rule = Rule(
        name=name,
        kind="datetime",
        date_order=times.date_order,
        day_counts=times.day_counts,
        late_hours=False,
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
    short_forms: dict[str, str] = {}
    if kind == "category":
        levels, values, short_forms = find_levels(cells, name, text, warnings)
    else:
        levels, values = list_levels(text)
    if (kind != "category" or len(levels) > 3 * _FEW_LEVELS) and (
        fault := _failure(cells, name, text, kind)
    ):
        kind, fate = (
            (kind, "was read as a category") if kind == "category" else ("text", "is left out")
        )
        warnings.append(f"Column {quote(name)} {fault}. It {fate}.")
    if series.dtype.is_integer():
        levels = [int(level) if abs(int(level)) < 2**63 else str(level) for level in levels]
    # Validating a million levels again would only take time.
    rule = Rule(name=name, kind="category", short_forms=short_forms).model_copy(
        update={"levels": levels}
    )
    return Column(name, _unless_flat(kind, len(levels), len(levels) == 1), rule, values)


def _failure(cells: Cells, name: str, text: pl.Series, kind: ColumnType) -> str | None:
    """Why a column of words that look like numbers or dates could not be read as those."""
    sample = _sample(text)
    is_meant = sum(bool(_MEASUREMENT(cell[:60])) or is_date(cell) for cell in sample)
    is_meant += sum(cell.isdigit() and len(cell) < 5 for cell in sample) * (kind != "category")
    if is_meant <= len(sample) / 2 or named_like_id(name) or all(map(str.isdigit, sample)):
        return None
    if np.median([len(cell) for cell in sample]) > 35:
        return None
    are_dates = named_like_date(name) or any(map(is_date, sample))
    try:
        read = (read_times if are_dates else read_numbers)(cells, name, text)
    except InputError as error:
        return f"could not be read: {str(error).rstrip('.')}"
    if not len(read.words):
        return None
    unit = getattr(read, "unit", None)
    wanted = "dates" if are_dates else f"numbers in {unit}" if unit else "numbers"
    return f"could not be read as {wanted}, because of {_examples(cells, name, read.words)}"
