"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $5 and 81% and 10:30."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.cells import Cells, index_distinct
from keynodes.tables.names import MISSING_MARKERS, quote
from keynodes.tables.options import Mark
from keynodes.tables.rule import Floats, Rule

LARGEST = 1e100  # Sums of squares stay finite.
CLOCK = "h:mm:ss"  # The unit of times of day and durations, which are read as seconds.
CURRENCY = re.compile(r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿]|USD|EUR|GBP|CHF|JPY|CNY|kr\.?|zł|Kč")


def _spelling(point: str, group: str) -> str:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{2,3}})*{group}[0-9]{{3}}|(?:[ '][0-9]{{3}})+)"
    return rf"^(?:[0-9]*|{grouped})(?:{point}[0-9]*)?(?:[eE][+-]?[0-9]+)?$"


def _surely(point: str, group: str) -> str:
    """A number that only this decimal mark explains."""
    fraction = rf"[0-9]+{point}(?:[0-9]{{1,2}}|[0-9]{{4,}})|(?:0|[0-9]{{4,}}){point}[0-9]+"
    grouped = rf"[0-9]{{1,3}}(?:(?:{group}[0-9]{{3}})+{point}[0-9]+|(?:{group}[0-9]{{3}}){{2,}})"
    return rf"^[ $€£+-]*(?:{fraction}|{grouped})(?:[eE][+-]?[0-9]+)?[ %$€£]*$"


SURELY: dict[Mark, str] = {".": _surely(r"\.", ","), ",": _surely(",", r"\.")}
_WITH_POINT, _WITH_COMMA = _spelling(r"\.", ","), _spelling(",", r"\.")
_DIGITS = r"[.,]?[0-9](?:[0-9.,:' ]*[0-9])?(?:[eE][+-]?[0-9]+)?"
_CLOCK = r"^[0-9]{1,3}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?$"
# What surrounds the digits, which stand as a 0.
_SHAPE = re.compile(
    rf"(?P<open>\(?)(?P<sign>[-+]?) ?(?P<before>{CURRENCY.pattern})? ?(?P<inner>[-+]?)0\.? ?"
    rf"(?P<after>{CURRENCY.pattern}|%|°?(?:[^\W\d_]|/){{0,12}})(?P<last>-?)(?P<close>\)?)"
)
_LOOKALIKES = dict(
    zip("\u00a0\u202f\u2009’−–％．，－０１２３４５６７８９", "   '--%.,-0123456789", strict=True)
)


@dataclass
class Numbers:
    values: Floats  # NaN where a cell is missing or is a word.
    words: NDArray[np.intp]  # The rows that hold something other than a number.
    decimal: Mark | None = None
    grouped: bool = False
    unit: str | None = None
    warnings: list[str] = field(default_factory=list)


_NO_ROWS = np.empty(0, np.intp)


def read_numbers(cells: Cells, name: str, series: pl.Series, rule: Rule | None = None) -> Numbers:
    """Reads a column under its training rule, or finds how it is spelt if there is none yet."""
    if series.dtype.is_numeric():
        usual = cells.assumed.decimal == "." and cells.assumed.separator != ";"
        mark = None if usual else cells.assumed.decimal
        if cells.assumed.format == "csv" and file_marks(cells) == {","}:
            mark = ","  # Whole numbers were parsed at once, and only the other columns show it.
        return Numbers(series.cast(pl.Float64).to_numpy(), _NO_ROWS, mark)
    if series.dtype != pl.String:
        return Numbers(np.full(len(series), np.nan), np.flatnonzero(series.is_not_null()))
    given = cells.columns[name]
    if isinstance(given, pl.Series) or not any(isinstance(cell, float) for cell in given):
        return _read_text(cells, name, series, rule)
    # True numbers among text, as in a workbook, have no spelling to be unsure of.
    rows = [row for row, cell in enumerate(given) if isinstance(cell, float)]
    numbers = _read_text(cells, name, series.clone().scatter(rows, None), rule)
    numbers.values = numbers.values.copy()
    numbers.values[rows] = [given[row] for row in rows]
    return numbers


def file_marks(cells: Cells) -> set[Mark]:
    """The decimal marks that some cell of the file can only be read with."""
    if "marks" not in cells.format_cache:
        text = cells.sample_text()
        cells.format_cache["marks"] = {
            mark
            for mark, pattern in SURELY.items()
            if mark == cells.assumed.decimal or text.str.contains(pattern).any()
        }
    marks: set[Mark] = cells.format_cache["marks"]
    return marks


def _read_text(cells: Cells, name: str, text: pl.Series, rule: Rule | None) -> Numbers:
    marks, option = file_marks(cells), cells.options.decimal
    questioned = bool(option or "," in marks or cells.assumed.separator == ";")
    trained = rule.decimal if rule else None
    if (option or marks == {"."} or not questioned) and "," not in (option, trained):
        plain = _cast(text)
        if plain is not None and not (rule and rule.unit == CLOCK):
            return Numbers(plain, _NO_ROWS, "." if questioned else None)
    elif (option == "," or marks == {","}) and not text.str.contains(".", literal=True).any():
        plain = _cast(text.str.replace(",", ".", literal=True))
        if plain is not None:
            return Numbers(plain, _NO_ROWS, ",")
    numbers = _read_spelt(cells, name, text, rule)
    if numbers.decimal == "." and not (questioned or numbers.grouped):
        numbers.decimal = None
    return numbers


def _cast(text: pl.Series) -> Floats | None:
    """The quick way, for a column of bare numbers and missing cells."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        others = text.filter(numbers.is_null()).drop_nulls().unique()
        if len(others) > 20 or any(one.strip().lower() not in MISSING_MARKERS for one in others):
            return None
    return numbers.to_numpy()


def _read_spelt(cells: Cells, name: str, text: pl.Series, rule: Rule | None) -> Numbers:
    text = text.str.replace_many(_LOOKALIKES).str.strip_chars()
    digits = text.str.extract(_DIGITS, 0).fill_null("x")
    shapes, shape_of = index_distinct(text.str.replace(_DIGITS, "0"))
    meanings = [_meaning(shape) for shape in shapes]
    signs = np.array([sign for sign, _ in meanings])[shape_of]
    counts = Counter[str]()
    for (_, unit), count in zip(meanings, np.bincount(shape_of), strict=False):
        counts[unit] += int(count)

    bare = digits.str.replace_all("[ ']", "")
    with_point = _read_as(digits, bare.str.replace_all(",", "", literal=True), _WITH_POINT) * signs
    with_comma = _read_as(digits, bare.str.replace_many([".", ","], ["", "."]), _WITH_COMMA) * signs
    numbers = Numbers(with_point, _NO_ROWS)
    numbers.decimal = _choose_mark(
        cells, name, digits, with_point, with_comma, rule, numbers.warnings
    )
    first, second = (with_comma, with_point) if numbers.decimal == "," else (with_point, with_comma)
    group = digits.str.contains("." if numbers.decimal == "," else ",", literal=True).to_numpy()
    numbers.grouped = bool((group & ~np.isnan(first)).any())
    values = numbers.values = np.where(np.isnan(first), second, first)

    clocks = digits.str.contains(_CLOCK).to_numpy() & (signs == 1)
    counts[CLOCK] = int(clocks.sum())
    counts[""] -= counts[CLOCK] + int(np.isnan(signs).sum())
    numbers.unit = rule.unit if rule else _usual_unit(counts)
    if numbers.unit == CLOCK and clocks.any():
        parts = digits.filter(clocks).str.split_exact(":", 2).struct.unnest().cast(pl.Float64)
        values[clocks] = parts.fill_null(0).to_numpy() @ [3600, 60, 1]
    units = np.array([unit for _, unit in meanings], object)
    fits = np.array([_fits(unit, numbers.unit, rule) for unit in units])[shape_of]
    values[~fits & (values != 0)] = np.nan
    percent = (units == "%")[shape_of]
    values[percent] /= 100
    if rule and rule.unit != "%" and percent.any():
        numbers.warnings.append(
            f"Column {quote(name)} had no percent signs in training; 50% was read as 0.5."
        )
    missing = np.array([shape.lower() in MISSING_MARKERS for shape in shapes])[shape_of]
    numbers.words = np.flatnonzero(np.isnan(values) & ~missing)
    return numbers


def _read_as(digits: pl.Series, plain: pl.Series, spelling: str) -> Floats:
    values = plain.cast(pl.Float64, strict=False).to_numpy()
    return np.where(digits.str.contains(spelling).to_numpy(), values, np.nan)


def _meaning(shape: str) -> tuple[float, str]:
    """The sign and the unit of `-$0` or `(0)` or `0 kg`. The sign of a word is NaN."""
    parts = _SHAPE.fullmatch(shape) if len(shape) < 30 else None
    if not parts or bool(parts["open"]) != bool(parts["close"]):
        return np.nan, ""
    signs = parts["open"] + parts["sign"] + parts["inner"] + parts["last"]
    if len(signs) > 1 or (parts["before"] and parts["after"]):
        return np.nan, ""
    return -1 if signs in ("-", "(") else 1, parts["before"] or parts["after"]


def _usual_unit(counts: Counter[str]) -> str | None:
    """A currency sign on a few cells is decoration; any other unit must be on most."""
    commonest = counts.most_common(1)[0][0]
    currencies = (unit for unit, _ in counts.most_common() if CURRENCY.fullmatch(unit))
    return commonest or next(currencies, None)


def _fits(unit: str, expected: str | None, rule: Rule | None) -> bool:
    if unit == (expected or ""):
        return True
    if not unit:  # In training, a bare 81 among percentages could mean 81% or 8100%.
        return rule is not None or expected != "%"
    return rule is not None and not expected and (unit == "%" or bool(CURRENCY.fullmatch(unit)))


def _choose_mark(
    cells: Cells,
    name: str,
    digits: pl.Series,
    with_point: Floats,
    with_comma: Floats,
    rule: Rule | None,
    warnings: list[str],
) -> Mark | None:
    """The decimal mark, which matters only for cells like 1,234 that read well under both."""
    if cells.options.decimal:
        return cells.options.decimal
    no_point, no_comma = np.isnan(with_point), np.isnan(with_comma)
    points, commas = int((no_comma & ~no_point).sum()), int((no_point & ~no_comma).sum())
    if points > 9 * commas or commas > 9 * points:
        return "." if points > commas else ","
    both = ~no_point & ~no_comma
    unsure = np.flatnonzero(both & (with_point != with_comma))
    if not len(unsure):
        return None
    row = int(unsure[0])
    seen: Mark = "," if "," in digits[row] else "."
    mark, sure = None, False
    if not points and not commas:
        mark, sure = _settle(cells, seen, rule)
    cell = f"{cells.where(row, name)}: {quote(cells.value(row, name))}"
    if mark is None:
        raise InputError(
            f"{cell} could be {with_point[row]:g} or {with_comma[row]:g}. "
            "Set `decimal` to '.' or ',' to say which is the decimal mark."
        )
    if not sure:
        value = (with_point if mark == "." else with_comma)[row]
        warnings.append(f"{cell} was read as {value:g}. If that is wrong, set `decimal`.")
    return mark


def _comes_with_thousands(cells: Cells, mark: Mark) -> bool:
    """Whether some column has 776 beside 1,158 and 12,426, but never 1,15 or 1158."""

    def shows(top: list[str]) -> bool:
        figures = [figure for cell in top for figure in re.findall(r"\d[\d.,]*", cell[:40])]
        small = sum(bool(re.fullmatch(r"[1-9]\d{0,2}", figure)) for figure in figures)
        large = sum(bool(re.fullmatch(rf"[1-9]\d{{0,2}}\{mark}\d{{3}}", one)) for one in figures)
        return small > 1 and large > 2 and small + large + figures.count("0") == len(top)

    if ("thousands", mark) not in cells.format_cache:
        tops = ([one for one in top if one.lower() not in MISSING_MARKERS] for top in cells.tops())
        cells.format_cache["thousands", mark] = any(map(shows, tops))
    return bool(cells.format_cache["thousands", mark])


def _settle(cells: Cells, seen: Mark, rule: Rule | None) -> tuple[Mark | None, bool]:
    """The decimal mark of a column whose own cells allow either, and whether it is beyond doubt."""
    other: Mark = "." if seen == "," else ","
    marks, separator = file_marks(cells), cells.assumed.separator
    trained = rule.decimal if rule else None
    if marks == {seen}:
        return seen, True
    in_thousands = _comes_with_thousands(cells, seen)
    if marks == {other}:
        return None if trained == seen and not in_thousands else other, seen == ","
    if in_thousands and (seen == "," or separator == ";"):
        return other, True
    if trained == seen:
        return seen, True
    if trained and rule and rule.grouped:
        return other, seen == ","
    if seen == ".":
        return None if separator == ";" else ".", not marks and not trained
    return "." if separator == "," and not marks else None, False
