"""The rhythm of a time column: which moments are steps, and how they are written."""

from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.dates import DAY, HOUR, MONDAY, WEEK, YEAR, month_starts, months_of
from keynodes.forecasting.periods import PeriodCode, from_digits
from keynodes.forecasting.results import Time
from keynodes.schema import Schema
from keynodes.tables import Column, Rule

_MOST_DAYS_MOVED = 4  # by a weekend and a holiday, from a fixed day of the month
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60.0, "second": 1.0}


class Clock(Schema):
    """Counts steps in plain numbers, in elapsed seconds, by the wall clock or in months."""

    rule: Rule
    unit: Literal["number", "elapsed", "wall", "month"]
    step: float = Field(gt=0)
    slots: list[int] = Field([], description="The steps of a week that are in use, if not all.")
    slot_shift: float = Field(0, description="How long after its slot's start a row comes.")
    weekdays_only: bool = Field(False, description="Whether months' rows avoid weekends.")
    weekday: int | None = Field(None, ge=0, le=6, description="Of months' rows, if always one.")
    rolls_back: bool = Field(False, description="Whether a weekend's row comes on the Friday.")
    month_days: list[Annotated[int, Field(ge=1, le=31)]] = Field(
        [], max_length=3, description="The days of rows that come several times a month."
    )
    digits: Literal[6, 8, 10] | None = Field(None, description="Dates are numbers: 20240325.")
    code: PeriodCode | None = Field(None, description="Periods are numbers: 202452, 20234.")

    def moments(self, column: Column) -> tuple[Doubles, Doubles]:
        """Each row's time, and its seconds ahead of UTC."""
        times = from_digits(column.values, self.digits) if self.digits else column.values
        times = self.code.seconds(times) if self.code else times
        return times, np.zeros(len(times)) if column.offsets is None else column.offsets

    def count(self, times: Doubles, offsets: Doubles) -> Doubles:
        """Where these moments lie, in steps. NaN is a part of a week or month not in use."""
        if self.unit in ("number", "elapsed"):
            return times / self.step
        if self.month_days:
            return self._count_in_months(times + offsets)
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
        if self.month_days:
            months, ranks = np.divmod(np.round(counts).astype(np.int64), len(self.month_days))
            moments = self._in_months(
                months, (np.take(self.month_days, ranks) - 1) * DAY + into % DAY
            )
        elif self.unit == "month":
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

    def write_dates(self, times: Doubles) -> list[str | None]:
        """In ISO 8601, where `write` gives numbers that stand for calendar times."""
        if not (self.digits or self.code):
            return [None] * len(times)
        unit: Literal["s", "D"] = "s" if self.digits == 10 else "D"
        return list(np.datetime_as_string(times.astype(np.int64).astype("M8[s]"), unit).tolist())

    @property
    def seconds(self) -> float | None:
        """About how long a step lasts."""
        if self.unit == "number":
            return None
        if self.unit == "month":
            return self.step * YEAR / 12 / (len(self.month_days) or 1)
        return self.step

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
        if self.month_days:
            return f"1/{len(self.month_days)} month"
        if self.code and self.code.is_off_calendar:
            size, name = float(round(self.step / WEEK)), "week"
        elif self.unit == "month":
            size, name = (self.step, "month") if self.step % 12 else (self.step / 12, "year")
        else:
            name = next((name for name, size in _UNITS.items() if self.step % size == 0), "second")
            size = self.step / _UNITS[name]
        part = f", {len(self.slots)} steps a week" if self.slots else ""
        return f"{size:g} {name}{'' if size == 1 else 's'}{part}"

    def _count_in_months(self, wall: Doubles) -> Doubles:
        """Each moment belongs to the nearest of `month_days`, in its own month or a neighbour."""
        each = len(self.month_days)
        counts = months_of(wall)[:, None] * each + np.arange(-1, each + 1)
        months, ranks = np.divmod(counts, each)
        days = month_starts(months) + (np.take(self.month_days, ranks.astype(np.intp)) - 1) * DAY
        misses = np.abs(
            np.minimum(days, month_starts(months + 1) - DAY) // DAY - wall[:, None] // DAY
        )
        nearest = counts[np.arange(len(wall)), misses.argmin(axis=1)]
        return np.where(misses.min(axis=1) <= _MOST_DAYS_MOVED, nearest, np.nan)

    def _in_months(self, months: Indices, into: Doubles) -> Doubles:
        firsts, nexts = ((months + i).astype("M8[M]").astype("M8[D]") for i in (0, 1))
        days = np.minimum(firsts + (into // DAY).astype("m8[D]"), nexts - np.timedelta64(1, "D"))
        if self.weekday is not None:
            mask = [day == self.weekday for day in range(7)]
            days = np.busday_offset(days, 0, "modifiedfollowing", weekmask=mask)
        elif self.weekdays_only:
            days = np.busday_offset(
                days, 0, "preceding" if self.rolls_back else "modifiedfollowing"
            )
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
        if self.code:
            return self.code.number(time)
        moment = _EPOCH + timedelta(seconds=time)
        if self.digits:
            return int(f"{moment:%Y%m%d%H}"[: self.digits])
        if self.rule.zone is None:
            return self.rule.write_time(time)
        return moment.astimezone(timezone(timedelta(seconds=offset))).isoformat()
