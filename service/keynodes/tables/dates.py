"""Dates and times as people write them, read as Unix seconds."""

import re
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.cells import Cells, index_distinct
from keynodes.tables.identifiers import named_like_date
from keynodes.tables.names import MISSING_MARKERS, fold, quote
from keynodes.tables.options import DateOrder
from keynodes.tables.rule import Floats, Rule

NAN = float("nan")
DAY = 86_400
DAY_COUNT_OF_1970 = 25_569  # Spreadsheets count from the end of 1899.
_DAY_COUNTS = 3_654, 73_051  # The years 1910 to 2099.
_EPOCH = datetime(1970, 1, 1)
# A day short of the calendar's ends, so that any offset can be applied.
_EARLIEST, _LATEST = -62_135_510_400, 253_402_214_400
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR, _SHORT, _NAME = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<name>[a-z]{3,9})\.?"
_DAY, _MONTH, _GAP = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>\d\d?)", r"(?:[-/.,] ?| )"
# `a` and `b` are the day and the month, in an order that the cell may not tell.
_SPELLINGS = [
    re.compile(spelling, re.ASCII)
    for spelling in (
        rf"{_YEAR}[-/.年] ?{_MONTH}[-/.月] ?{_DAY}日?",
        rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/]{_SHORT}",
        rf"(?P<a>\d\d?)(?P<dot>\.) ?(?P<b>\d\d?)\. ?{_YEAR}",
        rf"(?P<a>\d\d)(?P<dot>\.)(?P<b>\d\d)\.{_SHORT}",
        rf"{_YEAR}(?:[-/](?=\d\d)|-?m|年){_MONTH}月?",
        rf"{_MONTH}[-/]{_YEAR}",
        rf"{_DAY}{_GAP}?{_NAME}{_GAP}?{_SHORT}",
        rf"{_NAME}{_GAP}{_DAY}{_GAP}{_SHORT}",
        rf"{_NAME}{_GAP}?{_YEAR}",
        rf"{_NAME}(?:-| ?')(?P<y>\d\d)",
        rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        rf"{_YEAR}{_GAP}?q(?P<q>[1-4])",
        rf"q(?P<q>[1-4]){_GAP}?{_YEAR}",
        rf"{_YEAR}[- ]?w(?P<w>\d\d?)",
    )
]
_TIME = (
    r"(?i)[t ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?:\s?[ap]\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt))?(?: ?[+-][0-9]{2}(?::?[0-9]{2})?)?"
)
_TIME_PARTS = re.compile(
    r".(\d+):(\d+)(?::([\d.]+))?\s?(?:([ap])\.?m\.?)? ?(z|utc|gmt)? ?(?:([+-])(\d\d):?(\d\d)?)?"
)
_FIND_TIME = re.compile(_TIME).search
_EITHER_ORDER = r"^\s*[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}"
_is_plainly_no_date = re.compile(r"-?[0-9]*[.,]?[0-9]*|[^0-9]*").fullmatch
_FEW_ROWS = 64


class Day(NamedTuple):
    """A date's midnight under each order; NaN where that reading is no date."""

    day_first: float
    month_first: float
    dotted: bool = False  # Nobody puts the month first in 01.02.2024.


@dataclass
class Times:
    values: Floats
    words: NDArray[np.intp]  # The rows that hold something other than a date.
    offsets: Floats | None = None
    date_order: DateOrder | None = None
    time_zone: str | None = None
    day_counts: bool = False
    warnings: list[str] = field(default_factory=list)


@lru_cache(4096)
def _read_day(text: str) -> Day:
    text = _WEEKDAY.sub("", " ".join(text.lower().split()).rstrip(","))
    found = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if not found:
        return Day(NAN, NAN)
    parts = found.groupdict()
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year > 68 else 2000  # As POSIX has it.
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        return Day(_midnight(year, b, a), _midnight(year, a, b), "dot" in parts)
    if "w" in parts:
        try:
            seconds = _midnight(*date.fromisocalendar(year, int(parts["w"]), 1).timetuple()[:3])
        except ValueError:
            seconds = NAN
    elif "q" in parts:
        seconds = _midnight(year, 3 * int(parts["q"]) - 2, 1)
    else:
        month = _MONTHS.get(parts["name"], 0) if "name" in parts else int(parts["m"])
        seconds = _midnight(year, month, int(parts.get("d") or 1))
    return Day(seconds, seconds)


def _day(text: str) -> Day:
    return _read_day(text) if len(text) < 60 else Day(NAN, NAN)


def _midnight(year: int, month: int, day: int) -> float:
    try:
        return (datetime(year, month, day) - _EPOCH).total_seconds()
    except ValueError:
        return NAN


def _time(text: str, rule: Rule | None) -> tuple[float, float]:
    """Seconds since midnight, and the UTC offset or NaN."""
    parts = _TIME_PARTS.fullmatch(text.lower().replace(",", "."))
    if not parts:
        return NAN if text else 0, NAN
    hour, minute, second = int(parts[1]), int(parts[2]), float(parts[3] or 0)
    offset = 0 if parts[5] else NAN
    if parts[6]:
        offset = int(parts[6] + "1") * (3600 * int(parts[7]) + 60 * int(parts[8] or 0))
    if minute > 59 or second >= 61 or hour > (12 if parts[4] else 24) or abs(offset) > 18 * 3600:
        return NAN, NAN
    # 24:00 ends a day, but some programs write 24:59 for its first hour and some for the next's.
    if hour == 24 and (minute or second) and not (rule and rule.late_hours):
        return NAN, NAN
    if parts[4]:
        hour = hour % 12 + 12 * (parts[4] == "p")
    return 3600 * hour + 60 * minute + second, offset


def _split(cell: str) -> tuple[str, str]:
    found = _FIND_TIME(cell)
    return (cell[: found.start()] + cell[found.end() :], found[0]) if found else (cell, "")


def is_date(cell: str) -> bool:
    if _is_plainly_no_date(cell):
        return False
    day = _day(_split(cell[:100])[0])
    return day.day_first == day.day_first or day.month_first == day.month_first


def plain_seconds(cell: str, rule: Rule) -> float:
    """A date that needs neither its column nor a conversion of zones to be read; else NaN."""
    if rule.missing and fold(cell) in rule.missing:
        return NAN
    date_part, time_part = _split(cell)
    day, (seconds, offset) = _day(date_part), _time(time_part, rule)
    if day.day_first != day.month_first or (offset != offset) != (rule.utc_offset is None):
        return NAN
    seconds += day.day_first - (offset if offset == offset else 0)
    return seconds if _EARLIEST < seconds < _LATEST else NAN


def read_times(cells: Cells, name: str, series: pl.Series, rule: Rule | None = None) -> Times:
    """Reads a column under its training rule, or finds how it is spelt if there is none yet."""
    if series.dtype.is_temporal():
        times = _read_native(series)
    elif rule.day_counts if rule else named_like_date(name):
        seconds = read_day_counts(series)
        counted = ~np.isnan(seconds)
        times = _read_text(cells, name, series.clone().scatter(np.flatnonzero(counted), None), rule)
        times.values = np.where(counted, seconds, times.values)
        times.day_counts = bool(counted.any())
    else:
        times = _read_text(cells, name, series, rule)
    outside = np.flatnonzero((times.values <= _EARLIEST) | (times.values >= _LATEST))
    if len(outside):
        times.values[outside] = np.nan
        times.words = np.union1d(times.words, outside)
    _place(times, name, rule)
    return times


def read_day_counts(series: pl.Series) -> Floats:
    """The cells that could be a spreadsheet's day counts, to the second; NaN for the others."""
    if series.dtype == pl.String:
        series = series.str.strip_chars().str.replace(r"^([0-9]{5}),", "${1}.")
    days = series.cast(pl.Float64, strict=False).to_numpy()
    days = np.where((days >= _DAY_COUNTS[0]) & (days < _DAY_COUNTS[1]), days, np.nan)
    seconds: Floats = np.round((days - DAY_COUNT_OF_1970) * DAY)
    return seconds


def _seconds(series: pl.Series) -> Floats:
    seconds: Floats = series.dt.epoch("us").to_numpy() / 1e6
    return seconds


def _read_native(series: pl.Series) -> Times:
    times = Times(_seconds(series), np.empty(0, np.intp))
    if zone := getattr(series.dtype, "time_zone", None):
        local = _seconds(series.dt.replace_time_zone(None))
        times.values, times.offsets, times.time_zone = local, np.round(local - times.values), zone
    return times


def _read_text(cells: Cells, name: str, series: pl.Series, rule: Rule | None) -> Times:
    """Wall-clock times. Days and times of day repeat, so each distinct one is read only once."""
    text = series.fill_nan(None) if series.dtype.is_float() else series
    text = text.cast(pl.String)
    if (quick := _read_iso(text)) is not None:
        return Times(quick, np.empty(0, np.intp))
    dates, date_of = index_distinct(text.str.replace(_TIME, ""))
    clocks, clock_of = index_distinct(text.str.extract(_TIME, 0))
    days = np.array([_day(one) for one in dates]).reshape(-1, 3)
    seconds, offsets = np.array([_time(one, rule) for one in clocks]).reshape(-1, 2)[clock_of].T
    order = _choose_order(cells, name, days, date_of, rule)
    values = days[:, int(order == "month_first")][date_of] + seconds
    missing = np.array([one.strip().lower() in MISSING_MARKERS for one in dates], bool)[date_of]
    words = np.flatnonzero(np.isnan(values) & ~(missing & (seconds == 0)))
    aware = not np.isnan(offsets[~np.isnan(values)]).all()
    return Times(values, words, offsets.copy() if aware else None, order)


def _read_iso(text: pl.Series) -> Floats | None:
    """The quick way, for a long column of naive ISO 8601 timestamps."""
    first = text[0] if len(text) > _FEW_ROWS else None
    found = re.fullmatch(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?", first or "")
    if not found:
        return None
    spelling = f"%Y-%m-%d{found[1]}%H:%M:%S{'%.f' if found[2] else ''}"
    times = text.str.to_datetime(spelling, time_unit="us", strict=False, cache=False)
    whole = times.null_count() == text.null_count() and (text.str.len_bytes() >= 19).all()
    return _seconds(times) if whole else None


def _orders(days: Floats) -> set[DateOrder]:
    """The orders that some date can only be read in."""
    day_first, month_first = ~np.isnan(days[:, :2].T)
    proofs: dict[DateOrder, NDArray[np.bool_]] = {
        "day_first": day_first & ~month_first,
        "month_first": month_first & ~day_first,
    }
    return {order for order, proof in proofs.items() if proof.any()}


def _file_orders(cells: Cells, name: str) -> set[DateOrder]:
    """What the rest of a sliced column shows, or else the top of the other columns."""

    def shown(text: pl.Series) -> set[DateOrder]:
        dates = text.str.extract(_EITHER_ORDER + "[0-9]*", 0).drop_nulls().unique()
        return _orders(np.array([_day(one) for one in dates]).reshape(-1, 3))

    if ("orders", name) not in cells.format_cache:
        parts = cells.everything() if cells.whole else ()
        orders = {order for part in parts for order in shown(part.series(name).cast(pl.String))}
        cells.format_cache["orders", name] = orders or shown(cells.sample_text())
    known: set[DateOrder] = cells.format_cache["orders", name]
    return known


def _choose_order(
    cells: Cells, name: str, days: Floats, date_of: NDArray[np.uint32], rule: Rule | None
) -> DateOrder | None:
    if cells.options.date_order:
        return cells.options.date_order
    orders = _orders(days)
    unsure = np.abs(days[:, 0] - days[:, 1]) > 0
    if len(orders) > 1:
        raise InputError(
            f"Column {quote(name)} has dates with the day first and dates with the month first. "
            "Set `date_order` to day_first or month_first."
        )
    if orders or not unsure.any():
        return next(iter(orders), None)
    if len(orders := _file_orders(cells, name)) == 1:
        return next(iter(orders))
    if days[unsure, 2].all():
        return "day_first"
    if rule and rule.date_order:
        return rule.date_order
    row = int(unsure[date_of].argmax())
    first, second = (_EPOCH + timedelta(seconds=s) for s in days[date_of[row], :2])
    raise InputError(
        f"{cells.where(row, name)}: {quote(cells.value(row, name))} could be "
        f"{first.day} {first:%B} or {second.day} {second:%B}. "
        "Set `date_order` to day_first or month_first."
    )


def _place(times: Times, name: str, rule: Rule | None) -> None:
    """Turns wall-clock times into instants. Times with no offset are in the rule's zone."""
    if rule and rule.utc_offset is None:
        if times.offsets is not None and np.nan_to_num(times.offsets).any():
            times.warnings.append(
                f"Column {quote(name)} had no UTC offsets in training, so these were set aside "
                "and the times read as on the local clock."
            )
        times.offsets = None
        return
    if times.offsets is None:
        if not rule:
            return
        times.offsets = np.full(len(times.values), np.nan)
    known = ~np.isnan(times.values)
    naive = known & np.isnan(times.offsets)
    if naive.any():
        if rule and rule.time_zone:
            moments = (_EPOCH + timedelta(seconds=s) for s in times.values[naive])
            zone = rule.zone
            times.offsets[naive] = [
                (m.replace(tzinfo=zone).utcoffset() or timedelta()).total_seconds() for m in moments
            ]
        elif rule:
            times.offsets[naive] = rule.utc_offset
        else:
            times.offsets[naive] = times.offsets[np.nanargmax(times.values - times.offsets)]
        where = rule.time_zone if rule and rule.time_zone else "the latest offset seen in training"
        times.warnings.append(
            f"Column {quote(name)} has times with no UTC offset; they were read in {where}."
        )
    times.values = times.values - times.offsets
