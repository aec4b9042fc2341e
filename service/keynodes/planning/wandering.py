"""Finds a level that wanders with time, as opposed to a trend or a season, which will go on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.encoding.features import CALENDAR_PERIODS, DAY
from keynodes.encoding.time_level import TimeLevel
from keynodes.planning.local_level import FOREVER, Bins, LocalLevel
from keynodes.planning.residuals import residuals, standardised, target_matrix
from keynodes.tables import Column, Rule
from keynodes.tables.identifiers import words_of

_CLOCK = re.compile(r"(day|week|month|period|date|timestamp|year)( (no|nr|number|index))?")
_BIRTH = re.compile(r"\b(birth\w*|born|dob)\b")
_FEWEST_TIMES, _FEWEST_COUNTED = 12, 60  # months and weeks of the year are fewer than the second
_MOST_MISSING, _MOST_ROWS = 0.2, 30_000
_COARSE, _FINE = 100, 512  # bins: to judge by, where brief spells are noise; and to follow
_MEMORIES = (FOREVER, 1.0, 2.0, 4.0, 8.0, 16.0)  # in coarse bins
_LEAST_SHARE = 0.02  # of the variance that the inputs leave
_TREND = 3.5  # standard errors
_FEWEST_RETURNS = 8
_PERSISTENT = 2  # times the variance of a random walk
_SEASON_KNOTS, _CONTROL_KNOTS = 24, 30


class _Evidence(NamedTuple):
    """A few years of a random walk look like a season, so one beside it needs more."""

    alone: float
    beside_wandering: float


# Falls in deviance that it takes to believe in each.
_WANDERS, _FALLS_BACK = 9, 14
_SMOOTH_SEASON, _SHARP_SEASON = _Evidence(10, 22), _Evidence(32, 68)


@dataclass(frozen=True, eq=False)
class Level:
    """One output's wandering level."""

    served: TimeLevel
    has_trend: bool  # besides
    left_out: Doubles  # each row's, from the other rows
    steps: Indices  # that have rows
    filtered: Doubles  # at each of those, from the rows up to it

    def forecast(self, times: Doubles) -> Doubles:
        """At these times, from the rows before them all."""
        served = self.served
        places = (times - served.start) / served.step
        latest = max(int(np.searchsorted(self.steps, np.floor(places.min() + 0.5))) - 1, 0)
        kept = np.exp((self.steps[latest] - places) * served.step / served.memory)
        forecasts: Doubles = self.filtered[latest] * kept.clip(max=1)
        return forecasts


def could_be_clock(column: Column) -> bool:
    """A date, or a count of days or the like that the rows are in the order of."""
    values, words = column.values, words_of(column.name)
    if column.rule.kind == "datetime":
        return not _BIRTH.search(words) and float(np.isnan(values).mean()) <= _MOST_MISSING
    if column.rule.kind != "number" or not _CLOCK.fullmatch(words):
        return False
    steps = np.diff(values)
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= _FEWEST_COUNTED)


def find_levels(
    clock: Column, inputs: Sequence[Column], targets: Sequence[Column], originals: Indices
) -> list[Level]:
    """One for each output that wanders. `originals` has the row that each row is a copy of."""
    rows = np.flatnonzero((originals == np.arange(len(originals))) & ~np.isnan(clock.values))
    if len(rows) > _MOST_ROWS:
        ends = rows[[clock.values[rows].argmin(), clock.values[rows].argmax()]]
        rows = np.union1d(np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False), ends)
    times = clock.values[rows]
    if len(np.unique(times)) < _FEWEST_TIMES:
        return []
    place = (times - times.min()) / np.ptp(times)
    others = [column.take(rows) for column in inputs if column.name != clock.name]
    others = [column for column in others if not _tells_time(column, place)]
    y, is_date = target_matrix(targets)[rows], clock.rule.kind == "datetime"
    others += _cycles(times) if is_date else []
    calendar = _Calendar(times, is_date)
    wandering = [
        output
        for output, values in enumerate(residuals(others, y, calendar.basis).T)
        if calendar.wanders(values)
    ]
    if not wandering:
        return []
    # Fitted beside a free curve, an input that drifts too is not given the level's credit.
    knots = min(_CONTROL_KNOTS, len(rows) // 10 + 2)
    left, levels = residuals(others, y, _hats(place * (knots - 1), knots)), []
    for output in wandering:
        level = _measure(output, calendar, calendar.without_season(left[:, output]))
        left_out = level.served.at(clock.values)
        left_out[rows] = level.left_out
        levels.append(replace(level, left_out=left_out[originals]))
    return levels


class _Calendar:
    """What time may explain with no wandering: a straight line, and a season of the year."""

    def __init__(self, times: Doubles, is_date: bool) -> None:
        self.times, self.span, year = times, float(np.ptp(times)), CALENDAR_PERIODS[0]
        self.step, self.steps = _grid(times, _COARSE)
        self.line = ((times - times.mean()) / self.span)[:, None] ** np.arange(2)
        self.basis, self._seasons = self.line, list[tuple[Doubles, _Evidence]]()
        if is_date and self.span > 1.5 * year:
            phase = times % year / year
            angles = 2 * np.pi * phase[:, None] * [1, 2]
            waves = np.hstack([np.sin(angles), np.cos(angles)])
            bends = _hats(phase * _SEASON_KNOTS, _SEASON_KNOTS)
            doubt = self.span / (self.span - year)  # a season shows only where it is repeated
            self._seasons = [
                (basis, _Evidence(*(doubt * one for one in needed)))
                for basis, needed in ((waves, _SMOOTH_SEASON), (bends, _SHARP_SEASON))
            ]
            self.basis = np.hstack([self.line, bends])

    def wanders(self, values: Doubles) -> bool:
        bins, still, moving = self._fit(values)
        if still.deviance - moving.deviance < _WANDERS:
            return False
        stills, movings = [still.deviance], [moving.deviance]
        for season, needed in self._seasons:
            _, seasonal, both = self._fit(self._less(season, values))
            stills.append(seasonal.deviance + needed.alone)
            movings.append(both.deviance + needed.beside_wandering)
        variance = np.average(moving.filter(bins)[1:] ** 2, weights=bins.counts[1:])
        return bool(min(stills) - min(movings) > _WANDERS and variance > _LEAST_SHARE * still.noise)

    def without_season(self, values: Doubles) -> Doubles:
        versions = [(values, 0.0)]
        versions += [(self._less(one, values), e.beside_wandering) for one, e in self._seasons]
        return min(versions, key=lambda one: self._fit(one[0])[2].deviance + one[1])[0]

    def _less(self, season: Doubles, values: Doubles) -> Doubles:
        slopes = _regress(np.hstack([season, self.line]), values)
        return np.asarray(values - season @ slopes[:-2])

    def _fit(self, values: Doubles) -> tuple[Bins, LocalLevel, LocalLevel]:
        left = values - self.line @ _regress(self.line, values)
        left = left.clip(*np.quantile(left, [0.005, 0.995]))  # a few wild rows are no level
        bins = Bins.of(self.steps, left)
        still, moving = LocalLevel.fit(bins)
        return bins, still, moving


def _measure(output: int, calendar: _Calendar, values: Doubles) -> Level:
    """How fast it wanders, whether it falls back, and whether it has a trend besides."""
    times, span = calendar.times, calendar.span
    _, rise = slopes = _regress(calendar.line, values)
    rate, memory = _dynamics(calendar, detrended := values - calendar.line @ slopes)
    by_chance = rate * min(1.2 * span, 12 * memory**2 / span)  # the variance of a line's rise
    is_recent = times >= np.quantile(times, 2 / 3, method="lower")
    recent_rise = _regress(calendar.line[is_recent], values[is_recent])[1]
    if rise**2 > _TREND**2 * by_chance and recent_rise / rise > 0.5:
        return _follow(output, times, detrended, rate, memory, has_trend=True)
    values = values - values.mean()
    return _follow(output, times, values, *_dynamics(calendar, values), has_trend=False)


def _dynamics(calendar: _Calendar, values: Doubles) -> tuple[float, float]:
    """The level's rate and its memory, in the units of time."""
    bins, step = Bins.of(calendar.steps, values), calendar.step
    _, walk, *others = LocalLevel.fit(bins, _MEMORIES)
    falling = min(others, key=lambda one: one.deviance)
    returns = np.count_nonzero(np.diff(np.sign(falling.filter(bins))))  # to the mean
    falls_back = walk.deviance - falling.deviance > _FALLS_BACK and returns >= _FEWEST_RETURNS
    model = falling if falls_back else walk
    # A bin's mean moves less than the level does: two thirds as much, if it spans many times.
    damping = (2 + (len(bins.steps) / len(np.unique(calendar.times))) ** 2) / 3
    rate = model.rate * model.noise / damping
    # A level that keeps its course for a while goes further than its single steps suggest.
    if model is walk and (seen := _long_run_rate(bins, walk)) > _PERSISTENT * rate:
        rate = seen
    return rate / step, model.memory * step


def _long_run_rate(bins: Bins, model: LocalLevel) -> float:
    """The variance that the level gained a step, over each tenth of the later half of the time."""
    half, lag = len(bins.steps) // 2, max(len(bins.steps) // 10, 1)
    levels, steps = model.filter(bins)[half:], bins.steps[half:]
    return float(np.mean((levels[lag:] - levels[:-lag]) ** 2 / (steps[lag:] - steps[:-lag])))


def _follow(
    output: int, times: Doubles, values: Doubles, rate: float, memory: float, has_trend: bool
) -> Level:
    step, steps = _grid(times, _FINE)
    bins = Bins.of(steps, values)
    model = LocalLevel.fit(bins, [memory / step])[1]
    smoothed, left_out = model.smooth(bins, steps, values)
    levels = np.interp(np.arange(steps.max() + 1), bins.steps, smoothed)
    if memory < np.ptp(times):
        ahead = np.arange(1, 5 * model.memory)
        levels = np.append(levels, levels[-1] * np.exp(-ahead / model.memory))
    served = TimeLevel(
        output=output,
        start=times.min(),
        step=step,
        levels=levels.tolist(),
        last=times.max(),
        rate=rate,
        memory=memory,
    )
    return Level(served, has_trend, left_out, bins.steps, model.filter(bins))


def _grid(times: Doubles, most: int) -> tuple[float, Indices]:
    """A step that is a whole number of the times' usual gaps, and each time's nearest step."""
    usual = float(np.median(np.diff(np.unique(times))))
    step = usual * float(np.ceil(np.ptp(times) / usual / most))
    return step, ((times - times.min()) / step + 0.5).astype(np.intp)


def _regress(design: Doubles, values: Doubles) -> Doubles:
    return np.linalg.lstsq(design.T @ design, design.T @ values)[0].astype(float)


def _hats(places: Doubles, knots: int) -> Doubles:
    """`[rows, knots]`: the basis of a line that bends at each whole place, and wraps around."""
    below, rows = places.astype(np.intp), np.arange(len(places))
    hats = np.zeros((len(places), knots))
    hats[rows, below % knots], hats[rows, (below + 1) % knots] = 1 - places % 1, places % 1
    return hats


def _cycles(times: Doubles) -> list[Column]:
    """The day of the week and the hour of the day, where the rows go round them."""
    rule = Rule(name="", kind="category")
    return [
        Column("", "category", rule, times // unit % count)
        for unit, count in ((DAY, 7), (DAY / 24, 24))
        if np.ptp(times) > 1.5 * unit * count
    ]


def _tells_time(column: Column, place: Doubles) -> bool:
    if column.rule.kind == "category":
        return False
    return bool(abs(standardised(column.values) @ standardised(place)) > 0.98 * len(place))
