"""The yearly pattern and the holidays of series with steps of a week or less.

A year is no whole number of weeks, so these follow the calendar and not a lag. They are learned
from all the years before an origin, and taken out before its window is read.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.covariates import Covariate, regress
from keynodes.forecasting.dates import DAY, WEEK, YEAR, weekdays
from keynodes.forecasting.holidays import candidate_rules, holiday_effects
from keynodes.forecasting.panel import Panel

FEWEST_YEARS = 1.5
_FEWEST_YEARS_OF_WEEKS = 4  # with fewer, a season of 52 steps has not yet drifted
_MOST_YEARS, _MOST_STEPS = 12, 250_000
_HARMONICS, _BROAD_HARMONICS = 20, 6
_MEMORY = 0.85  # a year's weight beside the next one's
_SHRINKAGE = 1.5  # a harmonic with less than this many times the noise's power is dropped
_FLOOR = 0.05  # of the mean, added before taking logarithms, since a holiday may be a zero


class Annual(NamedTuple):
    """For each cell, the target is `gain` times the adjusted target, plus `shift`."""

    gain: Doubles
    shift: Doubles


def resolves_weeks(clock: Clock) -> bool:
    return (clock.seconds or np.inf) < 1.1 * WEEK and clock.unit != "month"


def annual_steps(panel: Panel) -> int:
    """How many steps back the yearly pattern is learned from; 0 if these series cannot show it."""
    step = panel.clock.seconds
    if step is None or not resolves_weeks(panel.clock):
        return 0
    a_year = YEAR / WEEK * (len(panel.clock.slots) or WEEK / step)
    steps = min(round(_MOST_YEARS * a_year), _MOST_STEPS)
    needed = _FEWEST_YEARS_OF_WEEKS if step > 0.9 * WEEK else FEWEST_YEARS
    return steps if min(steps, panel.longest) >= needed * a_year else 0


def has_years(panel: Panel) -> Mask:
    """Which series are long enough to show a yearly pattern."""
    return np.asarray(panel.times[panel.lasts] - panel.times[panel.starts] >= FEWEST_YEARS * YEAR)


def fit_annual(
    panel: Panel,
    values: Doubles,
    origins: Indices,
    steps: int,
    covariates: list[Covariate],
    lag: int,
) -> Annual:
    """Each series' own, from at most `steps` of its `values`, up to the first of its `origins`."""
    gain, shift = np.ones(len(values)), np.zeros(len(values))
    origins = np.sort(origins)
    series, firsts = np.unique(panel.owners[origins], return_index=True)
    ends = np.append(panel.starts[1:], len(values))
    days = max(1, round((panel.clock.seconds or 0) / DAY))
    calendar: _Calendar | None = None
    for one, origin in zip(series.tolist(), origins[firsts].tolist(), strict=True):
        start = max(panel.starts[one], origin + 1 - steps)
        if panel.times[origin] - panel.times[start] < FEWEST_YEARS * YEAR:
            continue
        past, cells = slice(start, origin + 1), slice(start, ends[one])
        y = values[None, past]
        if covariates:
            x = panel.covariates[:, None, past]
            y = y - regress(covariates, x, x[:, :, :1], y, np.ones(y.shape, bool), lag).past
        wall = panel.times[cells] + panel.offsets[cells]
        if not (calendar and calendar.is_for(wall, y.size)):  # series mostly share their times
            calendar = _Calendar(wall, y.size, days)
        is_known, is_positive = ~np.isnan(panel.target[past]), bool(values[past].min() >= 0)
        gain[cells], shift[cells] = _fit_series(y[0], is_known, is_positive, calendar)
    return Annual(gain, shift)


class _Calendar:
    """The days that steps of so many `days` fall on. The first `count` steps are past."""

    def __init__(self, wall: Doubles, count: int, days: int) -> None:
        self._wall, self._count, self.days = wall, count, days
        dates, self.day_of = np.unique(wall // DAY * DAY, return_inverse=True)
        counts = np.bincount(self.day_of[:count])
        self.whole_day = 0.9 * np.median(counts)  # in steps
        self.counts = counts if counts[-1] >= self.whole_day else counts[:-1]
        self.week = len(np.unique(weekdays(dates))) if days == 1 else 1
        self.year = _Harmonics(dates / YEAR, len(self.counts))
        self.rules = candidate_rules(dates, days)

    def is_for(self, wall: Doubles, count: int) -> bool:
        return count == self._count and np.array_equal(wall, self._wall)

    def daily_sums(self, values: Doubles | Mask) -> Doubles:
        """Without a last day that has only begun."""
        return np.asarray(
            np.bincount(self.day_of[: self._count], values)[: len(self.counts)], float
        )


def _fit_series(y: Doubles, is_known: Mask, is_positive: bool, calendar: _Calendar) -> Annual:
    """Steps shorter than a day are averaged over each day."""
    daily, year = calendar.daily_sums(y) / calendar.counts, calendar.year
    size = float(np.abs(daily).mean()) or 1.0
    is_relative = is_positive and np.mean(daily > 0) > 0.7
    z = np.log(daily.clip(0) / size + _FLOOR) if is_relative else daily / size
    z = z - _weekly_pattern(z, calendar.week)

    narrow, wide = (15, 29) if calendar.days == 1 else (5, 7)
    # A first fit keeps the broad peaks of the yearly pattern from passing as holidays.
    rest = z - year.fit(_without_outliers(z, narrow), _BROAD_HARMONICS)[: len(z)]
    is_whole = calendar.daily_sums(is_known) >= calendar.whole_day
    residuals = np.where(is_whole, rest - _running_median(rest, wide), np.nan)
    holidays = holiday_effects(residuals, calendar.rules)
    effects = holidays + year.fit(_without_outliers(z - holidays[: len(z)], narrow))
    effects = effects[calendar.day_of]
    if is_relative:
        return Annual(np.exp(effects), _FLOOR * size * np.expm1(effects))
    return Annual(np.ones(len(effects)), size * effects)


def _running_median(values: Doubles, width: int) -> Doubles:
    """Along the first axis; `width` is odd."""
    ends = [(width // 2, width // 2)] + [(0, 0)] * (values.ndim - 1)
    windows = sliding_window_view(np.pad(values, ends, mode="reflect"), width, axis=0)
    return np.sort(windows)[..., width // 2]


def _weekly_pattern(z: Doubles, week: int) -> Doubles:
    """Each weekday's usual distance from its week's mean, over half a year around it."""
    missing = -len(z) % week
    weeks = np.append(z[week - missing : week], z).reshape(-1, week)
    return _running_median(weeks - weeks.mean(axis=1, keepdims=True), 25).ravel()[missing:]


def _without_outliers(z: Doubles, width: int) -> Doubles:
    residuals = z - _running_median(z, width)
    sizes, rank = np.abs(residuals), int(0.6 * len(z))
    # Among rare events every value but zero stands out, so the mean sets a floor.
    limit = 6 * max(np.partition(sizes, rank)[rank], sizes.mean())
    return np.asarray(z - residuals + residuals.clip(-limit, limit))


class _Harmonics:
    """Of the year, beside a trend that bends once a year. The first `count` of `years` are past."""

    def __init__(self, years: Doubles, count: int) -> None:
        past = years[:count]
        span = past[-1] - past[0]
        harmonics = min(_HARMONICS, int(count / span / 2.2))
        waves = np.exp(2j * np.pi * years)[:, None].repeat(harmonics, axis=1).cumprod(axis=1)
        self._fourier = waves.view(float)  # a cosine and a sine for each harmonic
        knots, spacing = np.linspace(past[0], past[-1], int(span) + 1, retstep=True)
        trend = (1 - np.abs(past[:, None] - knots) / spacing).clip(0)
        self._design = np.hstack([self._fourier[:count], trend])
        self._weights = weights = _MEMORY ** (past[-1] - past)
        self._gram = (self._design.T * weights) @ self._design
        self._gram += 1e-9 * np.eye(len(self._gram))
        # The noise is red, so each harmonic is compared with the residuals' power around it.
        around = np.arange(1, harmonics + 1)[:, None] + np.linspace(-0.6, 0.8, 15)
        self._around = np.round(around * span * 4).astype(np.intp)
        self._a_year = round((count - 1) / span)
        self._to_power = 4 / weights.sum() ** 2 * span / max(span - 1, 0.5)

    def fit(self, z: Doubles, most: int = _HARMONICS) -> Doubles:
        """The pattern at all the years. Each harmonic is shrunk by its share of noise."""
        slopes = np.linalg.solve(self._gram, (self._weights * z) @ self._design)
        spectrum = np.abs(np.fft.rfft((z - self._design @ slopes) * self._weights, 4 * len(z))) ** 2
        noise = spectrum[self._around].mean(axis=1) * self._to_power
        pairs = slopes[: 2 * len(noise)].reshape(-1, 2)
        kept = (1 - _SHRINKAGE * noise / ((pairs**2).sum(axis=1) + 1e-300)).clip(0)
        kept[most:] = 0
        kept *= self._recurrence(z - self._design[:, pairs.size :] @ slopes[pairs.size :])
        return np.asarray(self._fourier @ (pairs * kept[:, None]).ravel())

    def _recurrence(self, z: Doubles) -> float:
        """From 0 to 1: how surely monthly changes repeat each year. One jump does not."""
        month, year = max(1, self._a_year // 12), self._a_year
        sums = np.cumsum(z)
        changes = sums[2 * month :] - 2 * sums[month:-month] + sums[: -2 * month]
        now, before = changes[year:], changes[:-year]
        correlation = now @ before / (np.sqrt((now @ now) * (before @ before)) + 1e-300)
        return float(np.interp(correlation * np.sqrt(len(now) / month), [0.3, 1.5], [0, 1]))
