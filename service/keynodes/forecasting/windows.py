"""What the network reads: a window of history, and one step ahead of it, make one row.

Everything is less the window's level and over its scale, so that all series look alike, and
comes from before its origin, so that a row knows nothing of its future.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting import inputs
from keynodes.forecasting.covariates import regress
from keynodes.forecasting.decomposition import decompose
from keynodes.forecasting.layout import Layout
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.repairs import bridged, spikes
from keynodes.forecasting.smoothing import Smoothed, smooth
from keynodes.tables.names import fold

FEWEST_VALUES = 4  # in a window that the network reads
_VALUES_AT_ONCE = 60_000  # windows × steps: they stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Reading:
    """Arrays run over rows. A forecast is `level` plus `scale` times the network's output."""

    names: list[str]  # of the inputs; the covariates come last
    levels: list[int]  # how many each has, if it is a category
    owners: list[int]  # of each of `numbers`: the index of its input
    numbers: Doubles  # [numbers, rows]
    steps: Doubles
    level: Doubles
    scale: Doubles
    smoothed: Doubles  # the output that smoothing alone would give, but for `effects`
    effects: Doubles  # [covariates, rows]
    spread: Doubles  # how far that should miss; 0 if the series never moves
    outgrowth: Doubles  # the forecast over the window's mean, or 1 unless all is positive
    history: Doubles  # how many steps of it the window has
    naive: Doubles  # the seasonal naive forecast, in the target's units
    naive_error: Doubles  # its mean error within the window

    def smoothed_with(self, columns: Collection[str]) -> Doubles:
        """Smoothing's output, with the effects of the covariates among these inputs."""
        is_used = [name in columns for name in self.names[len(self.names) - len(self.effects) :]]
        return np.asarray(self.smoothed + self.effects[is_used].sum(axis=0))

    def take(self, rows: Indices) -> "Reading":
        return replace(self, **{name: getattr(self, name).take(rows, -1) for name in self._arrays})

    @staticmethod
    def join(parts: Sequence["Reading"]) -> "Reading":
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts], axis=-1)
            for name in parts[0]._arrays
        }
        return replace(parts[0], **arrays)

    @property
    def _arrays(self) -> list[str]:
        return [name for name, value in vars(self).items() if isinstance(value, np.ndarray)]


def read(layout: Layout, panel: Panel, origins: Indices, steps: Indices) -> Iterator[Reading]:
    """Some windows at a time. `origins` are their last cells, `steps` is `[windows, steps]`."""
    values = bridged(panel, layout.seasons.period)
    long_lags = inputs.LongLags(panel, values, layout.seasons)
    size = max(32, _VALUES_AT_ONCE // layout.width)
    for at in range(0, len(origins), size):
        part = slice(at, at + size)
        yield _read(layout, panel, values, long_lags, origins[part, None], steps[part])


def _read(
    layout: Layout,
    panel: Panel,
    values: Doubles,
    long_lags: inputs.LongLags,
    origins: Indices,
    steps: Indices,
) -> Reading:
    period, naive = layout.seasons.period, layout.seasons.naive
    starts, cells = panel.starts[panel.owners[origins]], origins + np.arange(1 - layout.width, 1)
    seen, cells = cells >= starts, np.maximum(cells, starts)
    window, history = values[cells], seen.sum(axis=1, keepdims=True)

    naive_error = _naive_error(window, seen, naive)
    repeated = np.where(history >= naive, inputs.cycle_back(steps, naive), -1)
    naive_forecast = np.take_along_axis(window, repeated, axis=1)

    past, ahead = panel.covariates[:, cells], panel.covariates[:, origins + steps]
    effects = regress(layout.covariates, past, ahead, window, seen, period)
    window -= spikes(window - effects.past, seen, period)
    scale = _naive_error(window, seen, naive) + 0.05 * _naive_error(window, seen, 1)
    size = np.abs(window[:, -1:])
    scale = np.where(scale > 1e-12 * size, scale, np.where(size > 0, size, 1))
    season = decompose(window - effects.past, seen, period)
    first, last = np.take_along_axis(season.adjusted, -history, axis=1), season.adjusted[:, -1:]
    adjusted = (np.where(seen, season.adjusted, first) - last) / scale
    smoothed = smooth(adjusted, seen, steps)
    level = last + scale * smoothed.level
    swing = season.effect(level + scale * smoothed.trend, steps) / scale

    computed = [
        *inputs.lags(adjusted - smoothed.level, swing, steps, layout.seasons),
        *long_lags.read(origins, steps, scale),
        *inputs.course(smoothed, steps, level / scale),
        *inputs.calendar(layout, panel, origins, steps),
    ]
    computed = inputs.merged(computed)
    given = inputs.covariates(layout, panel, origins, steps, effects.ahead / scale)
    taken, found = {fold(one.name) for one in given}, computed + given
    names = [one.name + " (computed)" * (one.name in taken) for one in computed]

    # A series too short to show its noise is taken to be as restless as the others.
    doubt = (1 - history / 6).clip(0) * layout.usual_change * size / scale
    forecast = level + scale * (smoothed.trend + swing)

    def by_row(*arrays: Doubles | Indices) -> Doubles:
        table = np.empty((len(arrays), *steps.shape))
        for row, array in zip(table, arrays, strict=True):
            row[:] = array
        return table.reshape(len(arrays), steps.size)

    return Reading(
        names=names + [one.name for one in given],
        levels=[one.levels for one in found],
        owners=[index for index, one in enumerate(found) for _ in one.numbers],
        numbers=by_row(*(numbers for one in found for numbers in one.numbers)),
        steps=by_row(steps)[0],
        level=by_row(level)[0],
        scale=by_row(scale)[0],
        smoothed=by_row(smoothed.trend + swing)[0],
        effects=by_row(*effects.ahead / scale),
        spread=by_row(_spread(smoothed, doubt, steps, history))[0],
        outgrowth=by_row(_outgrowth(forecast, window, seen))[0],
        history=by_row(history)[0],
        naive=by_row(naive_forecast)[0],
        naive_error=by_row(naive_error)[0],
    )


def _spread(smoothed: Smoothed, doubt: Doubles, steps: Indices, history: Indices) -> Doubles:
    """One step's noise, the surprises that pile up in the level, and the error of the slope."""
    variance = 1 + (steps - 1) * smoothed.gain**2 + (steps / history) ** 2
    return np.asarray(np.hypot(smoothed.noise, doubt) * np.sqrt(variance))


def _outgrowth(forecast: Doubles, window: Doubles, seen: Mask) -> Doubles:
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
