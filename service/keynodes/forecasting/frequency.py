"""Finds the clock that a time column keeps."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.dates import DAY, MONDAY, WEEK, YEAR, days_of_month, months_of, weekdays
from keynodes.forecasting.periods import find_period_code, from_digits
from keynodes.tables import Column
from keynodes.tables.names import listed, quote

MOST_OFF_STEP = 0.35  # of a step: a row nearer than this to one is taken to lie on it
_SHORTEST_MONTH = 24 * DAY  # between rows that holidays have moved
_LEAST_FILLED = 0.8  # of the week's slots in use, for the others to count as closed, not as gaps


def find_clock(column: Column, series: Indices) -> Clock:
    """`series` says whose each row is. Rows without a time are for the caller to refuse."""
    if column.rule.kind == "category":
        raise InputError(
            f"`forecast.time` needs dates with a year, or numbers, but {quote(column.name)} holds "
            f"words, such as {listed(column.rule.levels[:2])}."
        )
    clock = _number_clock(column)
    times, offsets = clock.moments(column)
    order = np.lexsort((times, series))
    order = order[~np.isnan(times[order])]
    times, wall = times[order], (times + offsets)[order]
    follows = (np.diff(series[order]) == 0) & (np.diff(times) > 0)
    if not follows.any():
        raise InputError(
            f"Too little data: no series has rows at two different times in {quote(column.name)}."
        )
    elapsed, on_wall = np.diff(times)[follows], np.diff(wall)[follows]

    def found(**fields: object) -> Clock:
        return clock.model_copy(update=fields)

    if column.rule.kind == "number" and not (clock.digits or clock.code):
        return found(step=_step(elapsed))
    if clock.code and clock.code.is_off_calendar:
        period = YEAR / clock.code.parts
        return found(unit="elapsed", step=period * _step(np.round(elapsed / period)))
    months, dates = np.diff(months_of(wall))[follows], np.unique(wall // DAY) * DAY
    weekdays_only = len(dates) >= 12 and bool((weekdays(dates) < 5).all())
    if _are_months(on_wall, months):
        step, weekday = _step(months[months > 0]), _weekday_of_month(dates)
        return found(unit="month", step=step, weekdays_only=weekdays_only, weekday=weekday)
    if days := _month_days(dates, on_wall):
        clock = found(unit="month", month_days=days, weekdays_only=weekdays_only)
        return _with_best_roll(clock, dates)
    # Daylight saving leaves hours even in elapsed time, but days even on the wall.
    step = _step(elapsed)
    is_wall = step >= 0.9 * DAY or np.sum(on_wall % step != 0) < np.sum(elapsed % step != 0)
    step = _step(on_wall[on_wall > 0]) if is_wall else step
    if slots := _slots(wall, step, float(on_wall.sum()), len(on_wall)):
        return found(unit="wall", step=step, slots=slots, slot_shift=(wall[-1] - MONDAY) % step)
    return found(unit="wall" if is_wall else "elapsed", step=step)


def _number_clock(column: Column) -> Clock:
    """It knows whether the numbers are periods or dates, such as 202452 or 20240325."""
    clock = Clock(rule=column.rule, unit="number", step=1)
    known = np.unique(column.values[~np.isnan(column.values)])
    if column.rule.kind != "number" or not len(known):
        return clock
    if code := find_period_code(known):
        return clock.model_copy(update={"code": code})
    digits = next((n for n in (6, 8, 10) if not np.isnan(from_digits(known, n)).any()), None)
    return clock.model_copy(update={"digits": digits})


def _weekday_of_month(dates: Doubles) -> int | None:
    """The weekday of rows on, say, the third Friday of each month."""
    found = np.unique(weekdays(dates))
    return int(found[0]) if len(found) == 1 and len(dates) >= 6 else None


def _month_days(dates: Doubles, spacings: Doubles) -> list[int]:
    """The days of rows that come two or three times a month, such as the 1st and the 15th."""
    each = round(YEAR / 12 / max(float(np.median(spacings)), DAY))
    if each not in (2, 3) or spacings.min() < 4 * DAY or not (spacings % spacings.min()).any():
        return []
    counts = np.bincount(days_of_month(dates).astype(np.intp), minlength=32)
    days = np.sort(np.argsort(-counts, kind="stable")[:each])
    is_apart = np.diff(days, append=days[0] + 31).min() >= 7
    # Weekends move two rows in seven.
    return days.tolist() if is_apart and counts[days].sum() >= 0.55 * len(dates) else []


def _with_best_roll(clock: Clock, dates: Doubles) -> Clock:
    """Pay days move back from a weekend, and due dates move on."""
    zeros = np.zeros(len(dates))
    counts = np.nan_to_num(clock.count(dates, zeros))
    clocks = [clock.model_copy(update={"rolls_back": back}) for back in (False, True)]
    return max(clocks, key=lambda one: np.sum(one.place(counts, zeros, zeros)[0] == dates))


def _are_months(seconds: Doubles, months: Doubles) -> bool:
    """Rows every four weeks or thirty days keep to days; months are of uneven length."""
    is_even = np.all(seconds % seconds.min() == 0) if seconds.min() > 0 else False
    is_by_days = is_even and (len(seconds) > 3 or months.min() == 0) and seconds.min() != 365 * DAY
    return bool(np.quantile(seconds, 0.1) >= _SHORTEST_MONTH and not is_by_days)


def _step(spacings: Doubles) -> float:
    """The commonest spacing, unless only a finer one suits every row."""
    digits = 6 - int(np.floor(np.log10(spacings.min())))
    distinct, counts = np.unique(np.round(spacings, digits), return_counts=True)
    common = distinct[counts.argmax()]
    if counts.max() < 0.3 * len(spacings):  # a sensor's jitter: no spacing repeats exactly
        common = float(f"{np.median(spacings):.2g}")
    # A lone short spacing is a stray row, to be named, rather than a finer step full of gaps.
    finest = distinct[0] if counts[0] > 0.02 * len(spacings) and counts[0] > 1 else common
    for step in common, finest:
        steps = np.round(spacings / step)
        if steps.min() >= 1 and np.abs(spacings / step - steps).max() <= MOST_OFF_STEP:
            # Decimal years, such as 1949.083, are rounded; their whole span is not.
            return float(step if step % 1 == 0 else f"{spacings.sum() / steps.sum():.9g}")
    return float(common)


def _slots(wall: Doubles, step: float, span: float, spacings: int) -> list[int]:
    """The steps of the week that have rows, if the others never do: working days or hours."""
    if step > DAY or WEEK % step or np.ptp(wall) < 2 * WEEK or spacings > 0.95 * span / step:
        return []
    steps = np.round((wall - MONDAY - (wall[-1] - MONDAY) % step) / step)
    used = np.unique(steps % (WEEK / step)).astype(np.intp)
    is_filled = spacings >= _LEAST_FILLED * len(used) * span / WEEK
    return used.tolist() if is_filled and len(used) < WEEK / step else []
