"""Every series on its own evenly spaced steps, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.errors import InputError
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.dates import DAY, HOUR, months_of, weekdays
from keynodes.forecasting.frequency import MOST_OFF_STEP
from keynodes.options.forecast import Gaps
from keynodes.tables import Column, Label
from keynodes.tables.names import listed, quote

MOST_FORECASTS = 1_000_000  # series × horizon


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows as they came."""

    labels: Sequence[Label | None]  # of the series; a lone None if there is no such column
    series: Indices  # each row's index into `labels`, or -1
    time: Column
    target: Doubles
    covariates: Doubles  # [covariates, rows]

    def check_complete(self, is_needed: Mask, times: Doubles) -> None:
        lacks = {f"a time in {quote(self.time.name)}": np.isnan(times), "a series": self.series < 0}
        for what, is_lacking in lacks.items():
            if len(lacking := np.flatnonzero(is_lacking & is_needed)):
                raise InputError(f"Row {lacking[0] + 1} lacks {what}.")


@dataclass(frozen=True, eq=False)
class Panel:
    """A series' cells run from its first known value to a horizon beyond its last."""

    clock: Clock
    labels: list[Label | None]
    starts: Indices  # each series' first cell
    lasts: Indices  # and that of its last known value
    grid: Doubles  # [the target, times, offsets, then each covariate; cells]
    gaps: Gaps = "missing"  # what the steps that had no row were taken for

    @property
    def target(self) -> Doubles:
        """NaN in a gap and in the future."""
        return self.grid[0, :]

    @property
    def times(self) -> Doubles:
        return self.grid[1, :]

    @property
    def offsets(self) -> Doubles:
        """Seconds ahead of UTC."""
        return self.grid[2, :]

    @property
    def covariates(self) -> Doubles:
        return self.grid[3:]

    @cached_property
    def owners(self) -> Indices:
        """Each cell's series."""
        sizes = np.diff(self.starts, append=len(self.target))
        return np.repeat(np.arange(len(self.starts)), sizes)

    @cached_property
    def known(self) -> Indices:
        """How many values each series has."""
        return np.add.reduceat(~np.isnan(self.target), self.starts, dtype=np.intp)

    @property
    def longest(self) -> int:
        """In steps, from a series' first value to its last."""
        return int((self.lasts - self.starts).max()) + 1

    @property
    def cells_ahead(self) -> Indices:
        """`[series, horizon]`."""
        return self.lasts[:, None] + np.arange(1, len(self.target) - self.lasts[-1])

    def clock_shift(self, cells: Indices, since: Indices) -> Indices:
        """By how many steps the wall clock was put forward between two cells."""
        return np.round((self.offsets[cells] - self.offsets[since]) / self.clock.step).astype(
            np.intp
        )

    def select(self, series: Indices) -> Panel:
        """`series` is sorted."""
        sizes = np.diff(self.starts, append=len(self.target))[series]
        starts, labels = np.cumsum(sizes) - sizes, [self.labels[i] for i in series.tolist()]
        lasts, grid = (
            starts + (self.lasts - self.starts)[series],
            self.grid[:, np.isin(self.owners, series)],
        )
        return replace(self, labels=labels, starts=starts, lasts=lasts, grid=grid)

    def where(self, cell: int) -> str:
        at = slice(cell, cell + 1)
        time = self.clock.write(self.times[at], self.offsets[at])[0]
        return name_cell(self.labels[self.owners[cell]], time)

    def with_future(self, rows: Rows, warnings: list[str]) -> Panel:
        """These rows' covariates, filled into the steps ahead. `rows.labels` extends `labels`."""
        times, offsets = self.clock.moments(rows.time)
        rows.check_complete(np.ones(len(times), bool), times)
        if len(strangers := np.unique(rows.series[rows.series >= len(self.labels)])):
            unknown = listed([rows.labels[i] for i in strangers])
            warnings.append(f"`future` has rows of {unknown}, but there is no history of that.")
        kept = np.flatnonzero(rows.series < len(self.labels))
        lasts = self.lasts[rows.series[kept]]
        count, horizon = self.clock.count, len(self.target) - 1 - self.lasts[-1]
        ahead = count(times[kept], offsets[kept]) - count(*self.grid[1:3, lasts + 1]) + 1
        is_wanted = (np.round(ahead) >= 1) & (np.round(ahead) <= horizon)
        is_wanted &= np.abs(ahead - np.round(ahead)) <= MOST_OFF_STEP
        kept, cells = kept[is_wanted], (lasts + np.round(ahead))[is_wanted].astype(np.intp)
        distinct, counts = np.unique(cells, return_counts=True)
        allowed = 1 + clocks_may_change(self.clock, self.times[distinct])
        if len(repeated := distinct[counts > allowed]):
            raise InputError(f"`future` has more than one row for {self.where(repeated[0])}.")
        grid, given = self.grid.copy(), rows.covariates[:, kept]
        grid[1:3, cells] = times[kept], offsets[kept]
        grid[3:, cells] = np.where(np.isnan(given), grid[3:, cells], given)
        # Local times skip an hour in spring, so that rows for it cannot be expected.
        spacings, before = np.diff(distinct), distinct[:-1]
        is_hour = (spacings > 1) & (spacings - 1 == HOUR / self.clock.step)
        is_hour &= clocks_may_change(self.clock, self.times[before + 1]) & (spacings < horizon)
        for cell, spacing in zip(before[is_hour].tolist(), spacings[is_hour].tolist(), strict=True):
            grid[3:, cell + 1 : cell + spacing] = grid[3:, cell, None]
        return replace(self, grid=grid)


def clocks_may_change(clock: Clock, times: Doubles) -> Mask:
    """At such local times: on a Saturday night, in spring or autumn."""
    if clock.rule.zone is not None or (clock.seconds or np.inf) > HOUR:
        return np.zeros(len(times), bool)
    is_night = (weekdays(times + HOUR) == 6) & ((times + HOUR) % DAY < 5 * HOUR)
    return np.asarray(is_night & np.isin(months_of(times) % 12 + 1, (2, 3, 4, 9, 10, 11)))


def name_cell(label: Label | None, time: object) -> str:
    return f"the time {time}" if label is None else f"series {quote(label)} at {time}"
