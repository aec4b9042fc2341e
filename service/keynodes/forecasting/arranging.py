"""Puts rows, in any order and with any gaps, on their series' steps."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.encoding.features import DAY
from keynodes.errors import InputError, LimitError
from keynodes.forecasting.clock import WEEK, Clock, month_starts, months_of
from keynodes.forecasting.frequency import MOST_OFF_STEP
from keynodes.forecasting.panel import MOST_FORECASTS, Panel, Rows, name_cell
from keynodes.tables.names import counted, listed

_MOST_STEPS_A_ROW, _SPARE_STEPS = 10, 10_000
_LAST_SECOND = 253_402_200_000  # the end of the year 9999


class _Sorted:
    """The rows that have a time, by series and then by time."""

    def __init__(self, rows: Rows, clock: Clock) -> None:
        self.rows, self.clock = rows, clock
        times, offsets = clock.moments(rows.time)
        rows.check_complete(~np.isnan(rows.target), times)
        order = np.lexsort((times, rows.series))
        self.order = order = order[(rows.series[order] >= 0) & ~np.isnan(times[order])]
        self.series, self.times, self.offsets = rows.series[order], times[order], offsets[order]
        self.follows = np.diff(self.series, prepend=-1) == 0  # another row of its series

    def where(self, at: int) -> str:
        time = self.clock.write(self.times[at : at + 1], self.offsets[at : at + 1])[0]
        return name_cell(self.rows.labels[self.series[at]], time)

    def check_repeats(self) -> None:
        repeats = np.flatnonzero(self.follows[1:] & (np.diff(self.times) == 0))
        if not len(repeats):
            return
        clock, hint = self.clock, ""
        if self.rows.labels[0] is None:
            hint = " If the table holds several series, name their column in `forecast.series`."
        if clock.rule.zone is None and (clock.seconds or np.inf) <= 3600:
            hint += " If the clocks went back then, write the times with their UTC offsets."
        first, second = self.order[repeats[0] : repeats[0] + 2] + 1
        raise InputError(
            f"Rows {first} and {second} are both for {self.where(repeats[0])}. A series has one "
            f"row for each time, with no duplicates.{hint}"
        )

    def spacings(self, warnings: list[str]) -> Doubles:
        """How many steps each row lies after the one before it."""
        counts, frequency = self.clock.count(self.times, self.offsets), self.clock.frequency
        spacings = np.where(self.follows, np.diff(counts, prepend=0), 1)
        whole: Doubles = spacings.round()
        misses = np.abs(spacings - whole)
        is_stray = np.isnan(counts) | (misses > MOST_OFF_STEP) | (whole < 1)
        if is_stray.any():
            stray = int(is_stray.argmax())
            raise InputError(
                f"Row {self.order[stray] + 1}, for {self.where(stray)}, is out of step: the times "
                f"should be evenly spaced, every {frequency}, though there may be gaps."
            )
        if self.follows.sum() >= 3 and (least := whole[self.follows].min()) > 1:
            raise InputError(
                f"These rows come every {least:g} steps or more, but the model learned from a "
                f"row every {frequency}."
            )
        if moved := int((misses > 0.02).sum()):
            warnings.append(
                f"{counted(moved, 'row')} came a little early or late for steps of {frequency}, "
                f"such as that for {self.where(int(misses.argmax()))}. Each was taken at the "
                "nearest step."
            )
        return whole


def arrange(rows: Rows, clock: Clock, horizon: int, warnings: list[str]) -> Panel:
    ordered = _Sorted(rows, clock)
    ordered.check_repeats()
    spacings, order, series = ordered.spacings(warnings), ordered.order, ordered.series
    ticks, known = np.cumsum(spacings), np.flatnonzero(~np.isnan(rows.target[order]))
    if not len(known):
        raise InputError("Too little data: no row has a value to forecast from.")
    present, firsts, sizes = np.unique(series[known], return_index=True, return_counts=True)
    if len(empty := np.setdiff1d(series, present)):
        names = listed([rows.labels[i] for i in empty])
        warnings.append(f"These series have no values, and were left out: {names}.")
    first_ticks = ticks[known[firsts]]
    spans = ticks[known[firsts + sizes - 1]] - first_ticks + 1
    if spans.sum() > _MOST_STEPS_A_ROW * len(known) + _SPARE_STEPS:
        raise InputError(
            f"Steps of {clock.frequency} would be nearly all gaps. The longest gap ends at the "
            f"row for {ordered.where(int(spacings.argmax()))}."
        )
    if len(present) * horizon > MOST_FORECASTS:
        raise LimitError(
            f"{len(present):,} series with a horizon of {horizon:,} are more than "
            f"{MOST_FORECASTS:,} forecasts, which is the limit."
        )
    if gaps := int(spans.sum()) - len(known):
        warnings.append(f"Gaps of {counted(gaps, 'step')} in all were bridged by interpolation.")

    sizes = spans.astype(np.intp) + horizon
    starts = np.cumsum(sizes) - sizes
    owners = np.minimum(np.searchsorted(present, series), len(present) - 1)
    steps = ticks - first_ticks[owners]
    kept = (present[owners] == series) & (steps >= 0) & (steps < sizes[owners])
    cells = (starts[owners] + steps)[kept].astype(np.intp)
    grid = np.full((3 + len(rows.covariates), sizes.sum()), np.nan)
    grid[:3, cells] = rows.target[order[kept]], ordered.times[kept], ordered.offsets[kept]
    grid[3:, cells] = rows.covariates[:, order[kept]]
    labels = [rows.labels[i] for i in present.tolist()]
    panel = Panel(clock, labels, starts, starts + sizes - horizon - 1, grid)
    _fill_times(panel)
    return panel


def _fill_times(panel: Panel) -> None:
    """Give a time to each cell that no row filled, counting on from the row before it."""
    clock, is_blank = panel.clock, np.isnan(panel.times)
    filled, blank = np.flatnonzero(~is_blank), np.flatnonzero(is_blank)
    before, owners = np.searchsorted(filled, blank) - 1, panel.owners[blank]
    firsts = np.searchsorted(filled, panel.starts)
    counts = clock.count(panel.times[filled], panel.offsets[filled]) - filled
    # The middle of the last three rows, so that one which came late does not shift the future.
    latest = np.maximum(before - np.arange(3)[:, None], firsts[owners])
    into = _into_month(panel, filled, firsts)[owners] if clock.unit == "month" else counts[:0]
    places = np.median(counts[latest], axis=0) + blank
    week = len(clock.slots)
    if places.max(initial=0) * (WEEK / week if week else clock.seconds or 0) > _LAST_SECOND:
        raise InputError("The forecasts would reach beyond the year 9999.")
    offsets = panel.offsets[filled[before]]
    panel.times[blank], panel.offsets[blank] = clock.place(places, offsets, into)


def _into_month(panel: Panel, filled: Indices, firsts: Indices) -> Doubles:
    """How long after the start of a month each series' rows come. Month ends count as the 31st."""
    wall = (panel.times + panel.offsets)[filled]
    months = months_of(wall)
    days = np.where(months_of(wall + DAY) > months, 30, (wall - month_starts(months)) // DAY)
    earliest, latest = np.minimum.reduceat(days, firsts), np.maximum.reduceat(days, firsts)
    is_last_weekday = panel.clock.weekdays_only & (earliest >= 24) & (latest == 30)
    last_rows = np.append(firsts[1:], len(days)) - 1
    return np.asarray(np.where(is_last_weekday, 30, earliest) * DAY + wall[last_rows] % DAY)
