"""What the network reads: a window of history, and one step ahead of it, make one row.

Everything is less the window's level and over its scale, so that all series look alike, and
comes from before its origin, so that a row knows nothing of its future.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting import inputs
from keynodes.forecasting.adjustment import AdjustedSeries
from keynodes.forecasting.autoregression import regressors
from keynodes.forecasting.covariates import regress
from keynodes.forecasting.decomposition import decompose
from keynodes.forecasting.layout import Layout
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.smoothing import Smoothed, running_mean, smooth
from keynodes.tables.names import fold

FEWEST_VALUES = 4  # in a window that the network reads
_VALUES_AT_ONCE = 60_000  # windows × steps: they stay in the processor's cache
_MOST_REFITS, _FEWEST_REFITS, _REFITS_IN_ALL = 12, 4, 400  # of the yearly pattern, along a series


@dataclass(frozen=True, eq=False)
class WindowFeatures:
    """Arrays run over rows. A forecast is `level` plus `scale` times the network's output."""

    names: list[str]  # of the inputs; the covariates come last
    levels: list[int]  # how many each has, if it is a category
    owners: list[int]  # of each of `numbers`: the index of its input
    numbers: Doubles  # [numbers, rows]
    regressors: Doubles  # [regressors, rows], for the autoregression
    steps: Doubles
    level: Doubles
    scale: Doubles
    smoothed: Doubles  # the output that smoothing alone would give, but for `effects`
    effects: Doubles  # [covariates, rows]
    beyond: Doubles  # [covariates, rows]: what bands widen by, outside a known range
    to_average: Doubles  # from smoothing to a running mean, if there is `intermittence`
    intermittence: Doubles  # from 0 to 1, as zeros that no closure explains grow common
    spread: Doubles  # how far that should miss; 0 if the series never moves, or is closed
    volatility: Doubles  # the latest changes beside the window's
    relative_level: Doubles  # the forecast over the window's mean, or 1 unless all is positive
    history: Doubles  # how many steps of it the window has
    naive: Doubles  # the seasonal naive forecast, in the target's units
    naive_error: Doubles  # its mean error within the window

    def smoothed_with(self, columns: Collection[str]) -> Doubles:
        """Smoothing's output, with the effects of the covariates among these inputs."""
        return np.asarray(self.smoothed + self.effects[self._is_used(columns)].sum(axis=0))

    def beyond_with(self, columns: Collection[str]) -> Doubles:
        return np.asarray(self.beyond[self._is_used(columns)].sum(axis=0))

    def _is_used(self, columns: Collection[str]) -> list[bool]:
        return [name in columns for name in self.names[len(self.names) - len(self.effects) :]]

    def take(self, rows: Indices) -> WindowFeatures:
        return replace(self, **{name: getattr(self, name).take(rows, -1) for name in self._arrays})

    @staticmethod
    def join(parts: Sequence[WindowFeatures]) -> WindowFeatures:
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in parts[0]._arrays
        }
        return replace(parts[0], **arrays)

    @property
    def _arrays(self) -> list[str]:
        return [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]


def read(
    layout: Layout, panel: Panel, origins: Indices, steps: Indices
) -> Iterator[WindowFeatures]:
    """Some windows at a time. `origins` are their last cells, `steps` is `[windows, steps]`."""
    series = AdjustedSeries(layout, panel, origins)
    size = max(32, _VALUES_AT_ONCE // layout.width)
    for at in range(0, len(origins), size):
        part = slice(at, at + size)
        yield _read(layout, panel, series, origins[part, None], steps[part])


def read_rolling(
    layout: Layout,
    panel: Panel,
    origins: Indices,
    steps: Indices,
    check: Callable[[], None] = lambda: None,
) -> WindowFeatures:
    """Many origins along each series. Its yearly pattern is learned anew every so often."""
    _, firsts, owners, counts = np.unique(
        panel.owners[origins], return_index=True, return_inverse=True, return_counts=True
    )
    refits = np.clip(_REFITS_IN_ALL // len(counts), _FEWEST_REFITS, _MOST_REFITS)
    blocks = (np.arange(len(origins)) - firsts[owners]) * refits // counts[owners]
    blocks *= layout.annual_steps > 0
    parts = []
    for block in np.unique(blocks):
        for part in read(layout, panel, origins[blocks == block], steps[blocks == block]):
            check()
            parts.append(part)
    if not layout.annual_steps:
        return WindowFeatures.join(parts)
    return WindowFeatures.join(parts).take(
        np.argsort(np.argsort(blocks.repeat(steps.shape[1]), kind="stable"))
    )


def _read(
    layout: Layout, panel: Panel, series: AdjustedSeries, origins: Indices, steps: Indices
) -> WindowFeatures:
    period, naive = layout.seasons.period, layout.seasons.naive
    starts, cells = panel.starts[panel.owners[origins]], origins + np.arange(1 - layout.width, 1)
    seen, cells, phases = cells >= starts, np.maximum(cells, starts), steps
    if layout.follows_wall_clock:
        cells = (cells + panel.clock_shift(origins, cells)).clip(starts, origins)
        phases = steps + panel.clock_shift(origins + steps, origins)
    window, history = series.values[cells], seen.sum(axis=1, keepdims=True)

    observed = series.observed[cells]
    naive_error = _naive_error(observed, seen, naive)
    repeated = np.where(history >= naive, inputs.cycle_back(phases, naive), -1)
    naive_forecast = np.take_along_axis(observed, repeated, axis=1)
    is_closed, intermittence = series.zeros(cells, seen, origins + steps, phases)

    past, ahead = panel.covariates[:, cells], panel.covariates[:, origins + steps]
    effects = regress(layout.covariates, past, ahead, window, seen, period)
    outliers = series.outliers(window - effects.past, seen, intermittence)
    window -= outliers
    scale = _naive_error(window, seen, naive) + 0.05 * _naive_error(window, seen, 1)
    size = np.abs(window[:, -1:])
    scale = np.where(scale > 1e-12 * size, scale, np.where(size > 0, size, 1))
    rest = window - effects.past
    season = decompose(rest, seen, period)
    first, last = np.take_along_axis(season.adjusted, -history, axis=1), season.adjusted[:, -1:]
    adjusted = (np.where(seen, season.adjusted, first) - last) / scale
    smoothed = smooth(adjusted, seen, steps)
    level = last + scale * smoothed.level
    seasonal = season.effect(level + scale * smoothed.trend, phases) / scale

    computed = [
        *inputs.lags(adjusted - smoothed.level, seasonal, phases, layout.seasons),
        *series.long_lags.read(origins, phases, scale),
        *inputs.smoothing_state(smoothed, steps, level / scale),
        *inputs.calendar(layout, panel, origins, steps),
    ]
    computed = inputs.merged(computed)
    given = inputs.covariates(layout, panel, origins, steps, effects.ahead / scale)
    taken, found = {fold(one.name) for one in given}, computed + given
    names = [one.name + " (computed)" * (one.name in taken) for one in computed]

    # A series too short to show its noise is taken to be as restless as the others.
    prior_noise = (1 - history / 6).clip(0) * layout.usual_change * size / scale
    forecast = level + scale * (smoothed.trend + seasonal)
    lagged = regressors(
        (rest - level) / scale, history, phases, layout.seasons, smoothed.trend, seasonal
    )
    to_average = np.zeros(steps.shape)
    if (some := intermittence[:, 0] > 0).any():
        average = running_mean((adjusted + outliers / scale)[some], seen[some])
        to_average[some] = average - (smoothed.level + smoothed.trend)[some]
    latest = slice(-max(2 * period, 2 * layout.horizon, 12), None)
    cycle = min(naive, period)
    volatility = (_naive_error(rest[:, latest], seen[:, latest], cycle) + 0.2 * scale) / scale
    gain, shift = (one[origins + steps] for one in series.annual) if series.annual else (1, 0)
    is_open, spread = ~is_closed, _spread(smoothed, prior_noise, steps, history)
    # Far from all that training saw, even a covariate that had no effect there may have one.
    beyond = [
        np.maximum(effect / scale, 2 * spread * one.excess(x))
        for one, effect, x in zip(layout.covariates, effects.beyond, ahead, strict=True)
    ]

    def by_row(*arrays: Doubles | Indices) -> Doubles:
        table = np.empty((len(arrays), *steps.shape))
        for row, array in zip(table, arrays, strict=True):
            row[:] = array
        return table.reshape(len(arrays), steps.size)

    return WindowFeatures(
        names=names + [one.name for one in given],
        levels=[one.levels for one in found],
        owners=[index for index, one in enumerate(found) for _ in one.numbers],
        numbers=by_row(*(numbers for one in found for numbers in one.numbers)),
        regressors=by_row(*lagged),
        steps=by_row(steps)[0],
        level=by_row((level * gain + shift) * is_open)[0],
        scale=by_row(scale * gain)[0],
        smoothed=by_row((smoothed.trend + seasonal) * is_open)[0],
        effects=by_row(*effects.ahead / scale * is_open),
        beyond=by_row(*beyond),
        to_average=by_row(to_average * is_open)[0],
        intermittence=by_row(intermittence)[0],
        spread=by_row(spread * is_open)[0],
        volatility=by_row(volatility)[0],
        relative_level=by_row(_relative_level(forecast, window, seen))[0],
        history=by_row(history)[0],
        naive=by_row(naive_forecast)[0],
        naive_error=by_row(naive_error)[0],
    )


def _spread(smoothed: Smoothed, prior_noise: Doubles, steps: Indices, history: Indices) -> Doubles:
    """One step's noise, the errors that pile up in the level, and the error of the slope."""
    variance = 1 + (steps - 1) * smoothed.gain**2 + (steps / history) ** 2
    return np.asarray(np.hypot(smoothed.noise, prior_noise) * np.sqrt(variance))


def _relative_level(forecast: Doubles, window: Doubles, seen: Mask) -> Doubles:
    """A positive series misses by more at a season's peak, and as it outgrows its window."""
    is_positive = window.min(axis=1, keepdims=True) > 0
    usual = (window * seen).sum(axis=1, keepdims=True) / seen.sum(axis=1, keepdims=True)
    ratios = forecast / np.where(is_positive, usual, 1)
    return np.where(is_positive, ratios.clip(0.2, 20), 1)


def _naive_error(window: Doubles, seen: Mask, lag: int) -> Doubles:
    """The mean change over `lag` steps, or over one where a series is too short for that."""
    changes, counts = np.abs(window[:, lag:] - window[:, :-lag]), seen[:, :-lag].sum(axis=1)
    means: Doubles = (np.einsum("ws,ws->w", changes, seen[:, :-lag]) / counts.clip(1))[:, None]
    if lag > 1 and not counts.all():
        means[counts == 0] = _naive_error(window[counts == 0], seen[counts == 0], 1)
    return means
