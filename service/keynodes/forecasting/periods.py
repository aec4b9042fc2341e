"""Times written as a year and a period of it: the week 202452, the quarter 20234 or 2023.4."""

from typing import Literal

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles
from keynodes.forecasting.dates import DAY, MONDAY, WEEK, YEAR, month_starts, months_of, year_starts
from keynodes.schema import Schema

_PARTS = (2, 3, 4, 6, 12, 13)  # that people divide a year into, weeks and days aside
_YEARS = 1700, 2300
_YEARS_OF_WEEKS = 1900, 2100  # narrower, since a short run of serial numbers looks the same


class PeriodCode(Schema):
    """The number is `year * base + period`, and is divided by `base` if it is a decimal."""

    kind: Literal["iso week", "sunday week", "day", "part"]
    base: Literal[10, 100, 1000]
    parts: int = Field(1, ge=1, le=53, description="Equal ones, of a year, for the kind `part`.")
    is_decimal: bool = False

    @property
    def is_off_calendar(self) -> bool:
        """Whether a period is a share of the mean year, rather than whole days or months."""
        return self.kind == "part" and 12 % self.parts != 0

    def seconds(self, numbers: Doubles) -> Doubles:
        """When each period starts; NaN where a number names none."""
        codes = np.round(numbers * (self.base if self.is_decimal else 1), 6)
        years, periods = np.divmod(codes, self.base)
        is_valid = (codes % 1 == 0) & (periods >= 1) & (years >= _YEARS[0]) & (years < _YEARS[1])
        years, periods = np.where(is_valid, years, 1970), np.where(is_valid, periods, 1)
        starts = self._start(years, periods)
        is_valid &= starts < self._start(years + 1, np.ones_like(years)) - 1
        return np.where(is_valid, starts, np.nan)

    def number(self, seconds: float) -> int | float:
        years = 1970 + seconds // YEAR + np.array([[-1], [0], [1]])
        periods = np.arange(1.0, min(self.base, 367))
        misses = np.abs(self._start(years, periods) - seconds)
        # A period past its year's end is the next year's first, so the latest match is the one.
        year, period = np.argwhere(misses <= misses.min() + 1)[-1]
        code = int(years[year, 0] * self.base + periods[period])
        return code / self.base if self.is_decimal else code

    def _start(self, years: Doubles, periods: Doubles) -> Doubles:
        if self.is_off_calendar:
            return (years - 1970 + (periods - 1) / self.parts) * YEAR
        if self.kind == "part":
            return month_starts((years - 1970) * 12 + (periods - 1) * (12 // self.parts))
        if self.kind == "day":
            return year_starts(years) + (periods - 1) * DAY
        # The first week is the one that holds 4 January.
        fourth, first_day = year_starts(years) + 3 * DAY, MONDAY - DAY * (self.kind != "iso week")
        return fourth - (fourth - first_day) % WEEK + (periods - 1) * WEEK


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
        kinds: list[dict[str, object]] = []
        if parts in _PARTS and periods.max() == parts and len(codes) >= 1.5 * parts:
            kinds = [{"kind": "part", "parts": parts}]
        elif base == 100 and periods.max() > 12 and is_recent and is_dense:
            kinds = [{"kind": "iso week"}, {"kind": "sunday week"}]
            kinds += [{"kind": "part", "parts": weeks} for weeks in (52, 53)]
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
