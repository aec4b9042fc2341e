"""Times written as a year and a period of it: the week 202452, the quarter 20234 or 2023.4."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Mask
from keynodes.forecasting.dates import (
    DAY,
    WEEK,
    YEAR,
    month_starts,
    months_of,
    weekdays,
    year_starts,
)
from keynodes.schema import Schema

_PARTS = (2, 3, 4, 6, 12, 13)  # that people divide a year into, weeks and days aside
_YEARS = 1700, 2300
_YEARS_OF_WEEKS = 1900, 2100  # narrower, since a short run of serial numbers looks the same
# Ways to number weeks, the commonest first.
_WEEKS: list[dict[str, Any]] = [
    {"kind": "week"},  # ISO's
    {"kind": "part", "parts": 52},
    {"kind": "week", "counted": 2, "weekday": 2},  # from Sunday, as health agencies count them
    {"kind": "part", "parts": 53},
    # strftime's %W and %U, for rows on each weekday.
    *[{"kind": "week", "counted": first, "weekday": day} for first in (0, 6) for day in range(7)],
]


class PeriodCode(Schema):
    """The number is `year * base + period`, and is divided by `base` if it is a decimal."""

    kind: Literal["week", "day", "part"]
    base: Literal[10, 100, 1000]
    parts: int = Field(1, ge=1, le=53, description="Equal ones, of a year, for the kind `part`.")
    counted: int = Field(3, ge=0, le=6, description="Week n holds the year's nth such weekday.")
    weekday: int = Field(3, ge=0, le=6, description="The day that says which year a week is in.")
    is_decimal: bool = False

    @property
    def is_off_calendar(self) -> bool:
        """Whether a period is a share of the mean year, rather than whole days or months."""
        return self.kind == "part" and 12 % self.parts != 0

    def seconds(self, numbers: Doubles) -> Doubles:
        """When each period starts; NaN where a number names none."""
        codes = np.round(numbers * (self.base if self.is_decimal else 1), 6)
        years, periods = np.divmod(codes, self.base)
        is_valid = (codes % 1 == 0) & (years >= _YEARS[0]) & (years < _YEARS[1])
        years, periods = np.where(is_valid, years, 1970), np.where(is_valid, periods, 1)
        starts = self._start(years, periods)
        is_valid &= self._is_in(years, periods, starts)
        return np.where(is_valid, starts, np.nan)

    def number(self, seconds: float) -> int | float:
        years = 1970 + seconds // YEAR + np.array([[-1], [0], [1]])
        periods = np.arange(0.0, min(self.base, 367))
        starts = self._start(years, periods)
        misses = np.where(self._is_in(years, periods, starts), np.abs(starts - seconds), np.inf)
        year, period = np.unravel_index(misses.argmin(), misses.shape)
        code = int(years[year, 0] * self.base + periods[period])
        return code / self.base if self.is_decimal else code

    def _start(self, years: Doubles, periods: Doubles) -> Doubles:
        if self.is_off_calendar:
            return (years - 1970 + (periods - 1) / self.parts) * YEAR
        if self.kind == "part":
            return month_starts((years - 1970) * 12 + (periods - 1) * (12 // self.parts))
        if self.kind == "day":
            return year_starts(years) + (periods - 1) * DAY
        first = year_starts(years)
        days = (self.counted - weekdays(first)) % 7 + (self.weekday - self.counted) % 7
        return first + (days - self._days_in) * DAY + (periods - 1) * WEEK

    @property
    def _days_in(self) -> int:
        """From a week's start to `weekday`, which may be its middle day."""
        return 3 if self.kind == "week" and self.counted in (2, 3) else 0

    def _is_in(self, years: Doubles, periods: Doubles, starts: Doubles) -> Mask:
        if self.kind == "part":
            return (periods >= 1) & (periods <= self.parts)
        return np.asarray(months_of(starts + self._days_in * DAY) // 12 + 1970 == years)


def find_period_code(numbers: Doubles) -> PeriodCode | None:
    """The code that these distinct, sorted numbers follow with the fewest gaps, if any."""
    is_decimal = bool((numbers % 1).any())
    found: list[PeriodCode] = []
    for base in 10, 100, 1000:
        codes = np.round(numbers * (base if is_decimal else 1), 6)
        years, periods = np.divmod(codes, base)
        shared = {"base": base, "is_decimal": is_decimal}
        parts = len(np.unique(periods))
        is_recent = _YEARS_OF_WEEKS[0] <= years[0] and years[-1] < _YEARS_OF_WEEKS[1]
        is_dense = len(codes) > 1 and np.median(np.diff(codes)) <= 4
        kinds: list[dict[str, Any]] = []
        if parts in _PARTS and periods.max() == parts and len(codes) >= 1.5 * parts:
            kinds = [{"kind": "part", "parts": parts}]
        elif base == 100 and periods.max() > 12 and is_recent and is_dense:
            kinds = _WEEKS
        elif base == 1000 and is_recent and is_dense and not is_decimal:
            kinds = [{"kind": "day"}]
        found += [PeriodCode.model_validate(kind | shared) for kind in kinds]
    valid = [code for code in found if not np.isnan(code.seconds(numbers)).any()]

    def steps(code: PeriodCode) -> int:
        spacings = np.diff(code.seconds(numbers))
        return int(np.round(spacings / spacings.min()).sum())

    return min(valid, key=steps, default=None)


def from_digits(numbers: Doubles, digits: int) -> Doubles:
    """Unix seconds of numbers such as 202403, 20240325 or 2024032517; NaN where one is no date."""
    dates, hour = np.divmod(numbers, 100 if digits == 10 else 1)
    year_and_month, day = np.divmod(dates, 100) if digits >= 8 else (dates, dates * 0 + 1)
    year, month = np.divmod(year_and_month, 100)
    is_date = (year >= _YEARS[0]) & (year < _YEARS[1]) & (month >= 1) & (month <= 12) & (hour < 24)
    months = np.where(is_date, (year - 1970) * 12 + month - 1, 0)
    seconds = np.where(is_date, month_starts(months) + (day - 1) * DAY + hour * 3600, 0)
    return np.where(is_date & (numbers % 1 == 0) & (months_of(seconds) == months), seconds, np.nan)
