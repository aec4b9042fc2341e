"""Every series on its own evenly spaced steps, laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.encoding.features import DAY
from keynodes.errors import InputError, LimitError
from keynodes.forecasting.clock import Clock, month_starts, months_of
from keynodes.forecasting.frequency import MOST_OFF_STEP
from keynodes.tables import Column, Label
from keynodes.tables.names import counted, listed, quote

MOST_FORECASTS = 2_000_000  # series × horizon
_MOST_STEPS_A_ROW, _SPARE_STEPS = 10, 10_000
_LAST_SECOND = 253_402_200_000  # the end of the year 9999


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows as they came."""

    labels: Sequence[Label | None]  # of the series; a lone None if there is no such column
    series: Indices  # each row's index into `labels`, or -1
    time: Column
    target: Doubles
    covariates: Doubles  # [covariates, rows]


@dataclass(frozen=True, eq=False)
class Panel:
    """A series' cells run from its first known value to a horizon beyond its last."""

    clock: Clock
    labels: list[Label | None]
    starts: Indices  # each series' first cell
    lasts: Indices  # and that of its last known value
    target: Doubles  # by cell: NaN in a gap and in the future
    times: Doubles
    offsets: Doubles
    covariates: Doubles  # [covariates, cells]

    @cached_property
    def owners(self) -> Indices:
        """Each cell's series."""
        sizes = np.diff(self.starts, append=len(self.target))
        return np.repeat(np.arange(len(self.starts)), sizes)

    @cached_property
    def known(self) -> Indices:
        """How many values each series has."""
        return np.add.reduceat(~np.isnan(self.target), self.starts, dtype=np.intp)

    def where(self, cell: int) -> str:
        at = slice(cell, cell + 1)
        time = self.clock.write(self.times[at], self.offsets[at])[0]
        return _where(self.labels[self.owners[cell]], time)

    def with_future(self, rows: Rows, warnings: list[str]) -> "Panel":
        """These rows' covariates, filled into the steps ahead. `rows.labels` extends `labels`."""
        times, offsets = self.clock.moments(rows.time)
        _check_complete(rows, times, np.ones(len(times), bool))
        if len(strangers := np.unique(rows.series[rows.series >= len(self.labels)])):
            unknown = listed([rows.labels[i] for i in strangers])
            warnings.append(f"`future` has rows of {unknown}, but there is no history of that.")
        kept = np.flatnonzero(rows.series < len(self.labels))
        lasts = self.lasts[rows.series[kept]]
        count, horizon = self.clock.count, len(self.target) - 1 - self.lasts[-1]
        ahead = count(times[kept], offsets[kept]) - count(self.times, self.offsets)[lasts + 1] + 1
        is_wanted = (np.round(ahead) >= 1) & (np.round(ahead) <= horizon)
        is_wanted &= np.abs(ahead - np.round(ahead)) <= MOST_OFF_STEP
        kept, cells = kept[is_wanted], (lasts + np.round(ahead))[is_wanted].astype(np.intp)
        distinct, counts = np.unique(cells, return_counts=True)
        if len(repeated := distinct[counts > 1]):
            raise InputError(f"`future` has more than one row for {self.where(repeated[0])}.")
        covariates, given = self.covariates.copy(), rows.covariates[:, kept]
        covariates[:, cells] = np.where(np.isnan(given), covariates[:, cells], given)
        placed, ahead_of_utc = self.times.copy(), self.offsets.copy()
        placed[cells], ahead_of_utc[cells] = times[kept], offsets[kept]
        return replace(self, covariates=covariates, times=placed, offsets=ahead_of_utc)


def arrange(rows: Rows, clock: Clock, horizon: int, warnings: list[str]) -> Panel:
    times, offsets = clock.moments(rows.time)
    _check_complete(rows, times, ~np.isnan(rows.target))
    order = np.lexsort((times, rows.series))
    order = order[(rows.series[order] >= 0) & ~np.isnan(times[order])]
    series, times, offsets = rows.series[order], times[order], offsets[order]

    def where(at: int) -> str:
        time = clock.write(times[at : at + 1], offsets[at : at + 1])[0]
        return _where(rows.labels[series[at]], time)

    counts, follows = clock.count(times, offsets), np.append(False, np.diff(series) == 0)
    if len(repeats := np.flatnonzero(follows[1:] & (np.diff(times) == 0))):
        first, second = order[repeats[0] : repeats[0] + 2] + 1
        raise InputError(
            f"Rows {first} and {second} are both for {where(repeats[0])}. A series has one row "
            f"for each time.{_hint(rows, clock)}"
        )
    spacings = np.where(follows, np.diff(counts, prepend=0), 1)
    misses = np.abs(spacings - np.round(spacings))
    if len(
        strays := np.flatnonzero(~(misses <= MOST_OFF_STEP) | (spacings < 0.5) | np.isnan(counts))
    ):
        raise InputError(
            f"Row {order[strays[0]] + 1}, for {where(strays[0])}, is out of step: the times "
            f"should be evenly spaced, every {clock.frequency}, though there may be gaps."
        )
    if moved := np.count_nonzero(misses > 0.02):
        warnings.append(
            f"{counted(moved, 'row')} came a little early or late for steps of {clock.frequency}, "
            f"such as that for {where(int(misses.argmax()))}. Each was taken at the nearest step."
        )

    ticks, known = np.cumsum(np.round(spacings)), np.flatnonzero(~np.isnan(rows.target[order]))
    if not len(known):
        raise InputError("Too little data: no row has a value to forecast from.")
    present, firsts, sizes = np.unique(series[known], return_index=True, return_counts=True)
    if len(empty := np.setdiff1d(series, present)):
        names = listed([rows.labels[i] for i in empty])
        warnings.append(f"These series have no values, and were left out: {names}.")
    first_rows, last_rows = known[firsts], known[firsts + sizes - 1]
    lengths = ticks[last_rows] - ticks[first_rows] + 1
    if lengths.sum() > _MOST_STEPS_A_ROW * len(known) + _SPARE_STEPS:
        raise InputError(
            f"Steps of {clock.frequency} would be nearly all gaps. The longest gap ends at the "
            f"row for {where(int(spacings.argmax()))}."
        )
    if len(present) * horizon > MOST_FORECASTS:
        raise LimitError(
            f"{len(present):,} series with a horizon of {horizon:,} are more than "
            f"{MOST_FORECASTS:,} forecasts, which is the limit."
        )
    if gaps := int(lengths.sum()) - len(known):
        warnings.append(f"Gaps of {counted(gaps, 'step')} in all were bridged by interpolation.")

    lengths = lengths.astype(np.intp)
    starts = np.cumsum(lengths + horizon) - lengths - horizon
    owner = np.minimum(np.searchsorted(present, series), len(present) - 1)
    steps = ticks - ticks[first_rows[owner]]
    kept = (present[owner] == series) & (steps >= 0) & (steps < lengths[owner] + horizon)
    cells = (starts[owner] + steps)[kept].astype(np.intp)
    blank = np.full((3 + len(rows.covariates), starts[-1] + lengths[-1] + horizon), np.nan)
    blank[:3, cells] = rows.target[order[kept]], times[kept], offsets[kept]
    blank[3:, cells] = rows.covariates[:, order[kept]]
    labels = [rows.labels[i] for i in present.tolist()]
    panel = Panel(clock, labels, starts, starts + lengths - 1, *blank[:3], blank[3:])
    _fill_times(panel)
    return panel


def _fill_times(panel: Panel) -> None:
    """Give a time to each cell that no row filled, counting on from the row before it."""
    clock, is_blank = panel.clock, np.isnan(panel.times)
    filled, blank = np.flatnonzero(~is_blank), np.flatnonzero(is_blank)
    before = np.searchsorted(filled, blank) - 1
    counts = clock.count(panel.times[filled], panel.offsets[filled]) - filled
    # The middle of the last three rows, so that one which came late does not shift the future.
    own_first = np.searchsorted(filled, panel.starts)[panel.owners[blank]]
    latest = np.maximum(before - np.arange(3)[:, None], own_first)
    into = _into_month(panel, filled)[panel.owners[blank]] if clock.unit == "month" else counts[:0]
    panel.times[blank], panel.offsets[blank] = clock.place(
        np.median(counts[latest], axis=0) + blank, panel.offsets[filled[before]], into
    )
    if clock.unit != "number" and panel.times.max() > _LAST_SECOND:
        raise InputError("The forecasts would reach beyond the year 9999.")


def _into_month(panel: Panel, filled: Indices) -> Doubles:
    """How long after the start of a month each series' rows come. Month ends count as the 31st."""
    wall, firsts = (panel.times + panel.offsets)[filled], np.searchsorted(filled, panel.starts)
    months = months_of(wall)
    days = np.where(months_of(wall + DAY) > months, 30, (wall - month_starts(months)) // DAY)
    earliest, latest = np.minimum.reduceat(days, firsts), np.maximum.reduceat(days, firsts)
    is_end = (latest == 30) & (
        np.add.reduceat(days == 30, firsts, dtype=np.intp) > 0.5 * np.diff(firsts, append=len(days))
    )
    last_rows = np.append(firsts[1:], len(days)) - 1
    return np.asarray(np.where(is_end, 30, earliest) * DAY + wall[last_rows] % DAY)


def _check_complete(rows: Rows, times: Doubles, is_needed: Mask) -> None:
    lacks = {f"a time in {quote(rows.time.name)}": np.isnan(times), "a series": rows.series < 0}
    for what, is_lacking in lacks.items():
        if len(lacking := np.flatnonzero(is_lacking & is_needed)):
            raise InputError(f"Row {lacking[0] + 1} lacks {what}.")


def _where(label: Label | None, time: object) -> str:
    return f"the time {time}" if label is None else f"series {quote(label)} at {time}"


def _hint(rows: Rows, clock: Clock) -> str:
    if clock.unit != "number" and clock.rule.zone is None and (clock.seconds or 0) <= 3600:
        return " If the clocks went back then, write the times with their UTC offsets."
    if rows.labels[0] is None:
        return " If the table holds several series, name their column in `forecast.series`."
    return ""
