"""Numbers as people write them: 1,234.5 and 1.234,5 and (12) and $5 and 81% and 10:30."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.cells import Cells, index_distinct
from keynodes.tables.identifiers import words_of
from keynodes.tables.names import MISSING_MARKERS, listed, quote
from keynodes.tables.options import Mark
from keynodes.tables.rule import Floats, Rule, UnitFamily
from keynodes.tables.units import SIZES, convert, family_of

LARGEST = 1e100  # Sums of squares stay finite.
CLOCK = "h:mm:ss"  # The unit of times of day and durations, which are read as seconds.
MINUTES = "m:ss"  # The same, where 24:59 is minutes and seconds.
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
_MINUTES = r"^[0-9]{1,3}(?::[0-5][0-9]){1,2}(?:[.,][0-9]+)?$"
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
    unit_family: UnitFamily | None = None
    converted: bool = False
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
        if plain is not None and not (rule and rule.unit in (CLOCK, MINUTES)):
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


class _Meaning(NamedTuple):
    """What surrounds a cell's digits, as in `-$0`, `(0)`, `0 kg` or `$0M`."""

    sign: float = np.nan  # That of a word is NaN.
    unit: str = ""
    scale: float = 1


def _read_spelt(cells: Cells, name: str, text: pl.Series, rule: Rule | None) -> Numbers:
    text, cell_of = _distinct(text)
    text = text.str.replace_many(_LOOKALIKES).str.strip_chars()
    digits = text.str.extract(_DIGITS, 0).fill_null("x")
    shapes, shape_of = index_distinct(text.str.replace(_DIGITS, "0"))
    shape_of = shape_of[cell_of]
    uses = np.bincount(shape_of, minlength=len(shapes)).tolist()
    family = rule.unit_family if rule else _family(shapes, uses)
    meanings = [_meaning(shape, family) for shape in shapes]
    signs = np.array([meaning.sign for meaning in meanings])[shape_of]

    bare = digits.str.replace_all("[ ']", "")
    with_point = _read_as(digits, bare.str.replace_all(",", "", literal=True), _WITH_POINT)
    with_comma = _read_as(digits, bare.str.replace_many([".", ","], ["", "."]), _WITH_COMMA)
    with_point, with_comma = with_point[cell_of] * signs, with_comma[cell_of] * signs
    numbers = Numbers(with_point, _NO_ROWS, unit_family=family)
    numbers.decimal = _choose_mark(
        cells, name, digits.gather(cell_of), with_point, with_comma, rule, numbers.warnings
    )
    first, second = (with_comma, with_point) if numbers.decimal == "," else (with_point, with_comma)
    group = digits.str.contains("." if numbers.decimal == "," else ",", literal=True).to_numpy()
    numbers.grouped = bool((group[cell_of] & ~np.isnan(first)).any())
    values = numbers.values = np.where(np.isnan(first), second, first)

    spelling = _MINUTES if not rule or rule.unit == MINUTES else _CLOCK
    clocks = digits.str.contains(spelling).to_numpy()[cell_of] & (signs == 1)
    counts = Counter[str]()
    for meaning, count in sorted(zip(meanings, uses, strict=True), key=lambda pair: pair[0].unit):
        counts[meaning.unit] += count
    counts[CLOCK] = int(clocks.sum())
    counts[""] -= counts[CLOCK] + int(np.isnan(signs).sum())
    numbers.unit = rule.unit if rule else _usual_unit(counts)
    if numbers.unit in (CLOCK, MINUTES) and clocks.any():
        fields = digits.gather(cell_of[clocks]).str.replace(",", ".").str.split_exact(":", 2)
        parts = fields.struct.unnest().cast(pl.Float64).to_numpy()
        if not rule and _are_minutes(name, parts):
            numbers.unit = MINUTES
        is_short = np.isnan(parts[:, 2]) & (numbers.unit == MINUTES)
        values[clocks] = np.nan_to_num(parts) @ [3600, 60, 1]
        values[np.flatnonzero(clocks)[is_short]] = parts[is_short, :2] @ [60, 1]
    _apply_units(name, numbers, meanings, shape_of, rule)
    missing = np.array([shape.lower() in MISSING_MARKERS for shape in shapes])[shape_of]
    numbers.words = np.flatnonzero(np.isnan(values) & ~missing)
    return numbers


def _distinct(text: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """Where cells repeat, each needs reading only once."""
    if len(text) < 1000 or text.head(2000).n_unique() > 0.5 * min(len(text), 2000):
        return text, np.arange(len(text), dtype=np.uint32)
    spellings, spelling_of = index_distinct(text)
    return pl.Series(spellings, dtype=pl.String), spelling_of


def _read_as(digits: pl.Series, plain: pl.Series, spelling: str) -> Floats:
    values = plain.cast(pl.Float64, strict=False).to_numpy()
    return np.where(digits.str.contains(spelling).to_numpy(), values, np.nan)


def _are_minutes(name: str, parts: Floats) -> bool:
    """Whether the times of two fields, such as 24:59, are minutes and seconds."""
    short, long = parts[np.isnan(parts[:, 2])], parts[~np.isnan(parts[:, 2])]
    if not len(short):
        return False
    if (short[:, 1] % 1).any():
        return True
    if len(long):  # 58:10 beside 1:02:03.
        hours = long[:, 0].max()
        return bool(
            np.median(short[:, 0]) > hours >= 1 and hours < (10 if short[:, 0].max() > 23 else 3)
        )
    is_past_midnight = (short[:, :2] @ [60, 1] > 24 * 60).any() and short[:, 0].max() < 60
    return bool(is_past_midnight) and not re.search(r"\b(h|hrs?|hours?)\b", words_of(name))


def _meaning(shape: str, family: UnitFamily | None) -> _Meaning:
    parts = _SHAPE.fullmatch(shape) if len(shape) < 30 else None
    if not parts or bool(parts["open"]) != bool(parts["close"]):
        return _Meaning()
    signs, after = parts["open"] + parts["sign"] + parts["inner"] + parts["last"], parts["after"]
    scale = SIZES[family].get(after.lower()) if family == "magnitude" else None
    after = "" if scale else after
    if len(signs) > 1 or (parts["before"] and after):
        return _Meaning()
    return _Meaning(-1 if signs in ("-", "(") else 1, parts["before"] or after, scale or 1)


def _family(shapes: list[str], uses: list[int]) -> UnitFamily | None:
    """The units of a column that convert into one another, judged by what follows its digits."""
    after, is_money = Counter[str](), False
    for shape, count in zip(shapes, uses, strict=True):
        if len(shape) < 30 and (parts := _SHAPE.fullmatch(shape)):
            after[parts["after"].lower()] += count
            is_money |= bool(parts["before"])
    letters = after.keys() - {""}
    if letters and letters <= SIZES["magnitude"].keys():
        # On every cell, K may be kelvin and M molar. Beside bare numbers, m and t are units.
        is_word = all(len(letter) > 1 for letter in letters)
        is_mixed = len(letters) > 1 or ("k" in letters and after[""] > 0)
        return "magnitude" if is_money or is_word or is_mixed else None
    family = family_of(after)
    return family if family == "magnitude" or after[""] < after.total() / 2 else None


def _apply_units(
    name: str,
    numbers: Numbers,
    meanings: list[_Meaning],
    shape_of: NDArray[np.uint32],
    rule: Rule | None,
) -> None:
    """Brings the values to the column's unit. One in a unit that does not convert becomes NaN."""
    values, into, family = numbers.values, numbers.unit or "", numbers.unit_family
    if any(meaning.scale != 1 for meaning in meanings):
        values[:] = _tidy(values * np.array([meaning.scale for meaning in meanings])[shape_of])
        numbers.converted = True
        if not rule:
            numbers.warnings.append(
                f"Column {quote(name)} was read with 1K as 1,000 and 1M as 1,000,000."
            )
    units = np.array([meaning.unit for meaning in meanings], object)
    fits = np.array([_fits(unit, numbers.unit, rule) for unit in units])
    if family and into.lower() in SIZES[family]:
        others = sorted({unit for unit in units if unit != into and unit.lower() in SIZES[family]})
        for unit in others:
            rows = (units == unit)[shape_of]
            values[rows] = _tidy(convert(values[rows], unit, into, family))
            fits[units == unit] = True
        if others:
            numbers.converted = True
            numbers.warnings.append(
                f"In column {quote(name)}, {listed(others)} was converted to {quote(into)}."
            )
        if not rule and len({SIZES[family][unit.lower()] for unit in [into, *others]}) > 1:
            fits[units == ""] = False  # It could be in either unit.
    values[~fits[shape_of] & (values != 0)] = np.nan
    percent = (units == "%")[shape_of]
    values[percent] /= 100
    if rule and rule.unit != "%" and percent.any():
        numbers.warnings.append(
            f"Column {quote(name)} had no percent signs in training; 50% was read as 0.5."
        )


def _tidy(values: Floats) -> Floats:
    """1.1M is 1100000, where a product gives 1100000.0000000002."""
    return pl.Series(values).round_sig_figs(14).to_numpy()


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
