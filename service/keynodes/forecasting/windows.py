"""What the network reads: a window of history, and one step ahead of it, make one row.

Everything is less the window's level and over its scale, so that all series look alike, and
comes from the window alone, so that a row knows nothing of its future.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.encoding.features import DAY
from keynodes.forecasting.clock import MONDAY, WEEK, YEAR, months_of
from keynodes.forecasting.covariates import Covariate, regress
from keynodes.forecasting.decomposition import decompose
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.seasons import Seasons
from keynodes.forecasting.smoothing import Smoothed, smooth
from keynodes.schema import Schema

P = dict(single=3, drop=(), recent=0.0, width=96, cyc=12)
CALENDAR = {"time of day": DAY, "day of week": WEEK, "time of year": YEAR}
FEWEST_VALUES = 4  # in a window that the network reads
_VALUES_AT_ONCE = 60_000  # windows × steps: they stay in the processor's cache


class Layout(Schema):
    """What is read from a panel, as settled in training."""

    horizon: int = Field(ge=1, le=10_000)
    seasons: Seasons
    width: int = Field(ge=2, le=100_000, description="Of a window: a whole number of seasons.")
    calendar: list[str]
    covariates: list[Covariate]
    usual_change: float = Field(
        description="A step's, over the level. For series too short to tell."
    )

    @property
    def reach(self) -> int:
        """How many steps back a row reads."""
        return max(
            [self.width, *(cycle + 2 * self.seasons.period for cycle in self.seasons.others)]
        )


class Input(NamedTuple):
    """One column of the network, and one line of the key-node report."""

    name: str
    numbers: list[Doubles]  # each `[windows, steps]`, or `[windows, 1]`
    levels: int = 0  # if the first of them is a category's code


@dataclass(frozen=True, eq=False)
class Reading:
    """Arrays run over rows. A forecast is `level` plus `scale` times the network's output."""

    names: list[str]
    levels: list[int]
    owners: list[int]  # of each of `numbers`: the index of its input
    numbers: Doubles  # [numbers, rows]
    level: Doubles
    scale: Doubles
    smoothed: Doubles  # the forecast of smoothing alone, in the network's units, but for `effects`
    effects: Doubles  # [covariates, rows]
    spread: Doubles  # how far that should miss, in the same units; 0 if the series never moves
    history: Doubles  # how many steps of it the window has
    naive: Doubles  # the seasonal naive forecast
    naive_error: Doubles  # its mean error within the window

    def smoothed_with(self, columns: Collection[str]) -> Doubles:
        """Smoothing's forecast, with the effects of the covariates among these inputs."""
        is_used = [name in columns for name in self.names[len(self.names) - len(self.effects) :]]
        return np.asarray(self.smoothed + self.effects[is_used].sum(axis=0))


def lay_out(panel: Panel, seasons: Seasons, horizon: int, covariates: list[Covariate]) -> Layout:
    longest, period = int((panel.lasts - panel.starts).max()) + 1, seasons.period
    cycles = P["cyc"] if period < 400 else 4
    width = min(longest, max(200 if covariates else P["width"], cycles * period, 4 * horizon))
    step = panel.clock.seconds or np.inf
    span = np.ptp(panel.times[~np.isnan(panel.target)])
    values, sizes = panel.target, np.abs(panel.target[1:]) + np.abs(panel.target[:-1])
    changes = 2 * np.abs(np.diff(values))[sizes > 0] / sizes[sizes > 0]
    return Layout(
        horizon=horizon,
        seasons=seasons,
        width=max(2, -(-width // period)) * period,
        calendar=[name for name, cycle in CALENDAR.items() if step <= cycle / 1.9 < span / 3.8],
        covariates=covariates,
        usual_change=changes.mean() if len(changes) else 0,
    )


def read(layout: Layout, panel: Panel, origins: Indices, steps: Indices) -> Reading:
    """`origins` are the windows' last cells, and `steps` is `[windows, steps ahead]`."""
    reader = _Reader(layout, panel)
    size = max(64, _VALUES_AT_ONCE // layout.width)
    parts = [
        reader.read(origins[at : at + size], steps[at : at + size])
        for at in range(0, len(origins), size)
    ]
    inputs = parts[0][0]
    owners = [index for index, one in enumerate(inputs) for _ in one.numbers]
    count, table = len(owners), np.concatenate([part for _, part in parts], axis=1)
    level, scale, smoothed, spread, history, naive, naive_error = table[count : count + 7]
    return Reading(
        *([one.name for one in inputs], [one.levels for one in inputs], owners, table[:count]),
        *(level, scale, smoothed, table[count + 7 :], spread, history, naive, naive_error),
    )


class _Reader:
    def __init__(self, layout: Layout, panel: Panel) -> None:
        self.layout, self.panel = layout, panel
        self.values = _bridged(panel, layout.seasons.period)
        # Running sums give means over long stretches. Each series is brought to one size first.
        self.sizes = np.fmax.reduceat(np.abs(panel.target), panel.starts).clip(1e-300)
        self.sums = np.append(0, np.cumsum(self.values / self.sizes[panel.owners]))

    def read(self, origins: Indices, steps: Indices) -> tuple[list[Input], Doubles]:
        layout, panel, width = self.layout, self.panel, self.layout.width
        period, naive = layout.seasons.period, layout.seasons.naive
        starts = panel.starts[panel.owners[origins], None]
        cells = origins[:, None] + np.arange(1 - width, 1)
        seen, cells = cells >= starts, np.maximum(cells, starts)
        values, history, ahead = self.values[cells], seen.sum(axis=1), origins[:, None] + steps

        naive_error = _mean_change(values, seen, naive)
        scale = naive_error + 0.05 * _mean_change(values, seen, 1)
        naive_error = np.where(history > naive, naive_error, 0)
        size = np.abs(values[:, -1])
        is_still = scale <= 1e-12 * size
        scale = np.where(is_still, np.where(size > 0, size, 1), scale)[:, None]

        past = panel.covariates[:, cells]
        effects = regress(layout.covariates, past, panel.covariates[:, ahead], values, seen, period)
        season = decompose(values - effects.past, seen, period)
        last = season.adjusted[:, -1:]
        opening = np.take_along_axis(season.adjusted, width - history[:, None], axis=1)
        held = (np.where(seen, season.adjusted, opening) - last) / scale
        smoothed = smooth(held, seen, steps)
        level = last + scale * smoothed.level
        adjusted, trend = held - smoothed.level, smoothed.trend
        swing = season.effect(level + scale * trend, steps) / scale

        inputs = [
            *self._lags(adjusted, seen, steps, swing),
            *self._long_lags(origins, steps, scale),
            *_shape(smoothed, steps, trend, level / scale, history),
            *self._calendar(origins, ahead),
            *self._covariates(past, ahead, effects.ahead / scale),
        ]
        inputs = [one for one in inputs if one.name not in P["drop"]]
        doubt = (1 - history[:, None] / 6).clip(0) * layout.usual_change * size[:, None] / scale
        spread = np.hypot(smoothed.noise, doubt) * np.sqrt(
            1 + (steps - 1) * smoothed.gain ** 2 + steps**2 / history[:, None] ** 2
        )
        repeated = np.where(history[:, None] >= naive, _cycle_back(steps, naive), -1)
        numbers = [
            *(number for one in inputs for number in one.numbers),
            *(level, scale, trend + swing, spread, history[:, None]),
            *(np.take_along_axis(values, repeated, axis=1), naive_error[:, None]),
            *(effects.ahead / scale),
        ]
        table = np.empty((len(numbers), *steps.shape))
        for row, number in zip(table, numbers, strict=True):
            row[:] = number
        return inputs, table.reshape(len(numbers), -1)

    def _lags(self, adjusted: Doubles, seen: Mask, steps: Indices, swing: Doubles) -> list[Input]:
        """The latest values singly, older ones in growing blocks, and those whole seasons back."""
        seasons, width = self.layout.seasons, self.layout.width
        lags: dict[str, list[Doubles]] = {}
        first = 1
        while first <= width:
            last = min(width, first if first <= P["single"] else 2 * (first - 1))
            block = slice(width - last, width - first + 1)
            name = f"lag {first}" if first == last else f"lags {first}-{last}"
            lags[name] = [adjusted[:, block].mean(axis=1, keepdims=True)]
            first = last + 1
        for cycle in seasons.period, *seasons.others:
            if 1 < cycle <= seasons.period:
                back = width + _cycle_back(steps, cycle)
                latest = np.take_along_axis(adjusted, back, axis=1)
                around = adjusted[:, -cycle:].mean(axis=1, keepdims=True)
                own = [swing] if cycle == seasons.period else []
                lags[f"lag {cycle}"] = [*own, latest - around, *lags.get(f"lag {cycle}", [])]
        return [Input(name, numbers) for name, numbers in lags.items()]

    def _long_lags(self, origins: Indices, steps: Indices, scale: Doubles) -> list[Input]:
        """How the series moved over this same stretch, a week or a year before."""
        period, origins, inputs = self.layout.seasons.period, origins[:, None], []
        owners = self.panel.owners[origins]
        starts, size = self.panel.starts[owners], self.sizes[owners] / scale

        def mean_until(cells: Indices) -> Doubles:
            means = (
                self.sums[(cells + 1).clip(0)] - self.sums[(cells + 1 - period).clip(0)]
            ) / period
            return np.where(cells + 1 - period >= starts, means * size, np.nan)

        for cycle in self.layout.seasons.others:
            if cycle > period:
                then = origins + 1 + _cycle_back(steps, cycle)
                around = mean_until(np.minimum(then + period // 2, origins))
                alone = self.values[then.clip(0)] / scale
                inputs.append(
                    Input(f"lag {cycle}", [around - mean_until(then - steps), alone - around])
                )
        return inputs

    def _calendar(self, origins: Indices, ahead: Indices) -> list[Input]:
        """At the step itself, and at the origin, whose level already shows its own place."""
        panel, inputs = self.panel, []
        wall, before = (panel.times[at] + panel.offsets[at] for at in (ahead, origins[:, None]))
        for name in self.layout.calendar:
            if name == "day of week":
                inputs.append(Input(name, [(wall - MONDAY) % WEEK // DAY], 7))
            elif panel.clock.unit == "month":
                inputs.append(Input(name, [months_of(wall) % 12], 12))
            else:
                inputs.append(Input(name, [wall % CALENDAR[name], before % CALENDAR[name]]))
        return inputs

    def _covariates(self, past: Doubles, ahead: Indices, effects: Doubles) -> list[Input]:
        inputs = []
        for index, one in enumerate(self.layout.covariates):
            values = self.panel.covariates[index]
            numbers = [values[ahead], effects[index]]
            if one.rule.kind != "category":
                numbers += [values[ahead - 1], past[index, :, -1:]]
            inputs.append(Input(one.rule.name, numbers, len(one.rule.levels)))
        return inputs


def _shape(
    smoothed: Smoothed, steps: Indices, trend: Doubles, level: Doubles, history: Indices
) -> list[Input]:
    return [
        Input("trend", [trend, smoothed.line, smoothed.damped]),
        Input("steps ahead", [steps.astype(float)]),
        Input("level", [np.arcsinh(level)]),
        Input("noise", [smoothed.noise, smoothed.gain]),
    ]


def _cycle_back(steps: Indices, cycle: int) -> Indices:
    """The latest known step that is whole cycles before each of these; -1 is the origin."""
    return (steps - 1) % cycle - cycle


def _mean_change(values: Doubles, seen: Mask, lag: int) -> Doubles:
    """Over `lag` steps, or over one where a window is too short for that."""
    changes = np.abs(values[:, lag:] - values[:, :-lag]) * seen[:, :-lag]
    counts = seen[:, :-lag].sum(axis=1)
    means: Doubles = changes.sum(axis=1) / counts.clip(1)
    return (
        means
        if lag == 1 or counts.all()
        else np.where(counts, means, _mean_change(values, seen, 1))
    )


def _bridged(panel: Panel, period: int) -> Doubles:
    """The target with a line across each gap, bent as the series was whole seasons before."""
    is_gap = np.isnan(panel.target)
    known, values = np.flatnonzero(~is_gap), np.nan_to_num(panel.target)
    gaps = np.flatnonzero(is_gap & (np.arange(len(values)) < panel.lasts[panel.owners]))
    after = np.searchsorted(known, gaps)
    before, after = known[after - 1], known[after]
    share = (gaps - before) / (after - before)

    def line(back: Indices | int) -> Doubles:
        return values[before - back] * (1 - share) + values[after - back] * share

    values[gaps] = line(0)
    if period > 1:
        back = -((before - after) // period) * period
        back *= before - back >= panel.starts[panel.owners[gaps]]
        values[gaps] += values[gaps - back] - line(back)
    return values
