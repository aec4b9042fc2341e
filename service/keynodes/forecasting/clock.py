"""The rhythm of a time column: which moments are steps, and how they are written."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Literal

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.encoding.features import DAY
from keynodes.forecasting.results import Time
from keynodes.schema import Schema
from keynodes.tables import Column, Rule

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
MONDAY = 4 * DAY  # the first one in Unix time
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"week": WEEK, "day": DAY, "hour": 3600.0, "minute": 60.0, "second": 1.0}


class Clock(Schema):
    """Counts steps in plain numbers, in elapsed seconds, by the wall clock or in months."""

    rule: Rule
    unit: Literal["number", "elapsed", "wall", "month"]
    step: float = Field(gt=0)
    slots: list[int] = Field([], description="The steps of a week that are in use, if not all.")
    slot_shift: float = Field(0, description="How long after its slot's start a row comes.")
    weekdays_only: bool = Field(False, description="Whether months' rows avoid weekends.")
    digits: Literal[6, 8] | None = Field(None, description="Dates are numbers: 202403, 20240325.")

    def moments(self, column: Column) -> tuple[Doubles, Doubles]:
        """Each row's time, and its seconds ahead of UTC."""
        times = from_digits(column.values, self.digits) if self.digits else column.values
        return times, np.zeros(len(times)) if column.offsets is None else column.offsets

    def count(self, times: Doubles, offsets: Doubles) -> Doubles:
        """Where these moments lie, in steps. NaN is a part of the week that is not in use."""
        if self.unit in ("number", "elapsed"):
            return times / self.step
        if self.unit == "month":
            return months_of(times + offsets) / self.step
        if not self.slots:
            return (times + offsets) / self.step
        steps = np.round((times + offsets - MONDAY - self.slot_shift) / self.step)
        weeks, slots = np.divmod(steps, round(WEEK / self.step))
        ranks = np.searchsorted(self.slots, slots)
        is_used = np.append(self.slots, -1)[ranks] == slots
        return np.where(is_used, weeks * len(self.slots) + ranks, np.nan)

    def place(self, counts: Doubles, offsets: Doubles, into: Doubles) -> tuple[Doubles, Doubles]:
        """The reverse of `count`, given the last known offsets and the seconds `into` a month."""
        moments = counts * self.step
        if self.unit == "month":
            moments = self._in_months(np.round(moments).astype(np.int64), into)
        elif self.slots:
            weeks, ranks = np.divmod(np.round(counts).astype(np.intp), len(self.slots))
            moments = weeks * WEEK + np.take(self.slots, ranks) * self.step
            moments += MONDAY + self.slot_shift
        if self.unit == "number":
            return moments, offsets
        moments = np.round(moments, 3 if self.step >= 1 else 6)
        if self.rule.time_zone:
            offsets = self._zone_offsets(moments)
        return moments if self.unit == "elapsed" else moments - offsets, offsets

    def write(self, times: Doubles, offsets: Doubles) -> list[Time]:
        """As the time column had them. Series mostly share their times, so each is written once."""
        distinct, which = np.unique(times + 1j * offsets, return_inverse=True)
        written = [self._write(one.real, one.imag) for one in distinct.tolist()]
        return [written[i] for i in which.tolist()]

    @property
    def seconds(self) -> float | None:
        """About how long a step lasts."""
        if self.unit == "number":
            return None
        return self.step * YEAR / 12 if self.unit == "month" else self.step

    @property
    def cycles(self) -> list[int]:
        """The steps in a day, a week and a year, the shortest first, where the rows resolve it."""
        if self.seconds is None:
            return []
        slots = np.array(self.slots)
        week = len(slots) or WEEK / self.seconds
        day = week / (len(np.unique(slots * self.step // DAY)) or 7)
        whole = [round(steps) for steps in (day, week) if abs(steps - round(steps)) < 1e-6]
        year = 52 * round(week) if week >= 1 and whole else round(YEAR / self.seconds)
        return sorted({steps for steps in (*whole, year) if steps > 1})

    @property
    def frequency(self) -> str:
        if self.unit == "number":
            return f"{self.step:g}"
        if self.unit == "month":
            size, name = (self.step, "month") if self.step % 12 else (self.step / 12, "year")
        else:
            name = next((name for name, size in _UNITS.items() if self.step % size == 0), "second")
            size = self.step / _UNITS[name]
        part = f", {len(self.slots)} steps a week" if self.slots else ""
        return f"{size:g} {name}{'' if size == 1 else 's'}{part}"

    def _in_months(self, months: Indices, into: Doubles) -> Doubles:
        firsts, nexts = ((months + i).astype("M8[M]").astype("M8[D]") for i in (0, 1))
        days = np.minimum(firsts + (into // DAY).astype(np.int64), nexts - 1)
        if self.weekdays_only:
            days = np.busday_offset(days, 0, "modifiedfollowing")
        return np.asarray(days.astype(float) * DAY + into % DAY)

    def _zone_offsets(self, moments: Doubles) -> Doubles:
        zone, (distinct, which) = self.rule.zone, np.unique(moments, return_inverse=True)
        plain = (_EPOCH + timedelta(seconds=moment) for moment in distinct.tolist())
        is_utc = self.unit == "elapsed"
        local = (one.astimezone(zone) if is_utc else one.replace(tzinfo=zone) for one in plain)
        return np.array([(one.utcoffset() or timedelta()).total_seconds() for one in local])[which]

    def _write(self, time: float, offset: float) -> Time:
        if self.unit == "number":
            number = round(time, 6 - int(np.log10(self.step)))
            return int(number) if number.is_integer() else number
        moment = _EPOCH + timedelta(seconds=time)
        if self.digits:
            return int(f"{moment:%Y%m%d}"[: self.digits])
        if self.rule.zone is None:
            return self.rule.write_time(time)
        return moment.astimezone(timezone(timedelta(seconds=offset))).isoformat()


def months_of(seconds: Doubles) -> Doubles:
    days = np.nan_to_num(seconds // DAY).astype(np.int64).astype("M8[D]")
    return np.where(np.isnan(seconds), np.nan, days.astype("M8[M]").astype(float))


def month_starts(months: Doubles) -> Doubles:
    return np.asarray(months.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float))


def from_digits(numbers: Doubles, digits: int) -> Doubles:
    """Unix seconds of numbers such as 202403 or 20240325; NaN where one is no date."""
    year_and_month, day = np.divmod(numbers, 100) if digits == 8 else (numbers, numbers * 0 + 1)
    year, month = np.divmod(year_and_month, 100)
    is_date: Mask = (year >= 1700) & (year < 2300) & (month >= 1) & (month <= 12)
    months = np.where(is_date, (year - 1970) * 12 + month - 1, 0)
    seconds = month_starts(months) + (day - 1) * DAY
    return np.where(is_date & (numbers % 1 == 0) & (months_of(seconds) == months), seconds, np.nan)
