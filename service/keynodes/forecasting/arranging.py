"""Puts rows, in any order and with any gaps, on their series' steps."""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.errors import InputError, LimitError
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.dates import DAY, HOUR, WEEK, days_of_month
from keynodes.forecasting.frequency import MOST_OFF_STEP
from keynodes.forecasting.gaps import infer_gaps
from keynodes.forecasting.panel import MOST_FORECASTS, Panel, Rows, clocks_may_change, name_cell
from keynodes.forecasting.repairs import wild_ends
from keynodes.options.forecast import Gaps
from keynodes.tables.names import counted, listed

_MOST_STEPS_A_ROW, _SPARE_STEPS = 10, 10_000
_MOST_ZEROS = 10_000_000  # beyond those steps
_LAST_SECOND = 253_402_200_000  # the end of the year 9999


class _Sorted:
    """The rows that have a time, by series and then by time."""

    def __init__(self, rows: Rows, clock: Clock) -> None:
        self.rows, self.clock = rows, clock
        times, offsets = clock.moments(rows.time)
        rows.check_complete(~np.isnan(rows.target), times)
        order = np.lexsort((times, rows.series))
        order = order[(rows.series[order] >= 0) & ~np.isnan(times[order])]
        self.order, self.series, self.target = order, rows.series[order], rows.target[order]
        self.times, self.offsets = times[order], offsets[order]

    @property
    def follows(self) -> Mask:
        """Whether each comes after another row of its series."""
        return np.asarray(np.diff(self.series, prepend=-1) == 0)

    @property
    def repeats(self) -> Indices:
        """The rows whose next is for the same series and time."""
        return np.flatnonzero(self.follows[1:] & (np.diff(self.times) == 0))

    def where(self, at: int) -> str:
        time = self.clock.write(self.times[at : at + 1], self.offsets[at : at + 1])[0]
        return name_cell(self.rows.labels[self.series[at]], time)

    def merge_repeated_hours(self, warnings: list[str]) -> None:
        """Local times hold one hour twice when the clocks go back. Its rows are averaged."""
        repeats = self.repeats
        times = self.times[repeats]
        if not len(repeats) or not clocks_may_change(self.clock, times).all():
            return
        is_same_year = (np.diff(self.series[repeats]) == 0) & (np.diff(times) < 300 * DAY)
        is_first = np.append(True, ~is_same_year)
        spans = times - times[is_first][np.cumsum(is_first) - 1]
        if (spans >= HOUR).any() or (np.diff(repeats) == 1).any():
            return
        warnings.append(
            f"An hour comes twice, from {self.where(repeats[0])}, as when the clocks go back. Its "
            "rows were averaged."
        )
        first, second = self.target[repeats], self.target[repeats + 1]
        self.target[repeats] = (np.fmin(first, second) + np.fmax(first, second)) / 2
        for name in "order", "series", "target", "times", "offsets":
            setattr(self, name, np.delete(getattr(self, name), repeats + 1))

    def blank_wild_ends(self, warnings: list[str]) -> None:
        """Windows set other wild values aside, but would take the last for a new level."""
        known = np.flatnonzero(~np.isnan(self.target))
        wild = known[wild_ends(self.series[known], self.target[known])] if len(known) else known
        if len(wild):
            more = f", like those of {len(wild) - 1} more series" if len(wild) > 1 else ""
            warnings.append(
                f"Row {self.order[wild[0]] + 1}, for {self.where(wild[0])}, has "
                f"{self.target[wild[0]]:g}, far beyond all before it. It counts as blank{more}."
            )
            self.target[wild] = np.nan

    def check_repeats(self) -> None:
        if not len(repeats := self.repeats):
            return
        clock, hint = self.clock, ""
        if self.rows.labels[0] is None:
            hint = " If the table holds several series, name their column in `forecast.series`."
        if clocks_may_change(clock, self.times[repeats[:1]])[0]:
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
        if moved := int((misses > 0.02).sum()):
            warnings.append(
                f"{counted(moved, 'row')} came a little early or late for steps of {frequency}, "
                f"such as that for {self.where(int(misses.argmax()))}. Each was taken at the "
                "nearest step."
            )
        return whole


def arrange(
    rows: Rows, clock: Clock, horizon: int, gaps: Gaps | None, warnings: list[str]
) -> Panel:
    """`gaps` is inferred if it is None."""
    ordered = _Sorted(rows, clock)
    ordered.merge_repeated_hours(warnings)
    ordered.check_repeats()
    ordered.blank_wild_ends(warnings)
    spacings, series, target = ordered.spacings(warnings), ordered.series, ordered.target
    ticks, known = np.cumsum(spacings), np.flatnonzero(~np.isnan(target))
    if not len(known):
        raise InputError("Too little data: no row has a value to forecast from.")
    present, firsts, sizes = np.unique(series[known], return_index=True, return_counts=True)
    if len(empty := np.setdiff1d(series, present)):
        names = listed([rows.labels[i] for i in empty.tolist()])
        warnings.append(f"These series have no values, and were left out: {names}.")
    is_inferred, last_rows = gaps is None, known[firsts + sizes - 1]
    gaps = gaps or infer_gaps(series[known], target[known], spacings[known] - 1)
    first_ticks = ticks[known[firsts]]
    spans = ticks[last_rows] - first_ticks + 1
    if gaps == "zero":  # a series has not ended because it sold nothing lately
        ends = clock.count(ordered.times[last_rows], ordered.offsets[last_rows])
        spans += np.round(ends.max() - ends)
    _check_steps(ordered, spacings, spans, horizon, gaps)

    sizes = spans.astype(np.intp) + horizon
    starts = np.cumsum(sizes) - sizes
    owners = np.minimum(np.searchsorted(present, series), len(present) - 1)
    steps = ticks - first_ticks[owners]
    kept = (present[owners] == series) & (steps >= 0) & (steps < sizes[owners])
    cells = (starts[owners] + steps)[kept].astype(np.intp)
    grid = np.full((3 + len(rows.covariates), sizes.sum()), np.nan)
    grid[:3, cells] = target[kept], ordered.times[kept], ordered.offsets[kept]
    grid[3:, cells] = rows.covariates[:, ordered.order[kept]]
    labels = [rows.labels[i] for i in present.tolist()]
    panel = Panel(clock, labels, starts, starts + sizes - horizon - 1, grid, gaps)
    if gaps == "zero" and (zeros := _fill_zeros(panel)) and is_inferred:
        warnings.append(
            f"The table seems to list only what is above zero, so {counted(zeros, 'step')} with no "
            'row counted as 0. If those values were lost, set `forecast.gaps` to "missing".'
        )
    if bridged := int(spans.sum() - panel.known.sum()):
        hint = ' If a step with no row is a zero, set `forecast.gaps` to "zero".'
        warnings.append(
            f"Gaps of {counted(bridged, 'step')} in all were bridged by interpolation."
            + hint * (is_inferred and gaps == "missing" and bool(spacings.max() > 1))
        )
    _fill_times(panel)
    return panel


def _check_steps(
    ordered: _Sorted, spacings: Doubles, spans: Doubles, horizon: int, gaps: Gaps
) -> None:
    frequency, follows = ordered.clock.frequency, ordered.follows
    if gaps == "missing" and follows.sum() >= 3 and (least := spacings[follows].min()) > 1:
        raise InputError(
            f"These rows come every {least:g} steps or more, but the model learned from a "
            f"row every {frequency}."
        )
    most = _MOST_STEPS_A_ROW * np.count_nonzero(~np.isnan(ordered.target)) + _SPARE_STEPS
    # Zeros may be nearly all of a series, but not in one stretch, as after a mistyped year.
    if spans.sum() > most + _MOST_ZEROS * (gaps == "zero") or spacings.max() > most:
        raise InputError(
            f"Steps of {frequency} would be nearly all gaps. The longest gap ends at the "
            f"row for {ordered.where(int(spacings.argmax()))}."
        )
    if len(spans) * horizon > MOST_FORECASTS:
        raise LimitError(
            f"{len(spans):,} series with a horizon of {horizon:,} are more than "
            f"{MOST_FORECASTS:,} forecasts, which is the limit."
        )


def _fill_zeros(panel: Panel) -> int:
    """Past steps with no row become zeros, and keep the covariates of the row before."""
    cells, has_row = np.arange(len(panel.target)), ~np.isnan(panel.times)
    absent = np.flatnonzero(~has_row & (cells <= panel.lasts[panel.owners]))
    panel.target[absent] = 0
    panel.target[panel.lasts] = np.nan_to_num(panel.target[panel.lasts])
    panel.covariates[:, absent] = panel.covariates[
        :, np.maximum.accumulate(cells * has_row)[absent]
    ]
    return len(absent)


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
    days = days_of_month(wall) - 1
    earliest, latest = np.minimum.reduceat(days, firsts), np.maximum.reduceat(days, firsts)
    is_last_weekday = panel.clock.weekdays_only & (earliest >= 24) & (latest == 30)
    if panel.clock.weekday is not None:  # the start of its week of the month, or the last such day
        is_last_weekday, earliest = latest >= 28, earliest // 7 * 7
    last_rows = np.append(firsts[1:], len(days)) - 1
    return np.asarray(np.where(is_last_weekday, 30, earliest) * DAY + wall[last_rows] % DAY)
