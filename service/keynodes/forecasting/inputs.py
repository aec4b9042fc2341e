"""The network's inputs. Each is one line of the key-node report, and may be several numbers.

Lags are named as they stand to the first step ahead: `lag 1` is the last known value.
"""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.dates import months_of, weekdays
from keynodes.forecasting.layout import CALENDAR, Layout
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.seasons import Seasons
from keynodes.forecasting.smoothing import Smoothed

_SINGLE_LAGS = 6


class Input(NamedTuple):
    name: str
    numbers: list[Doubles]  # each `[windows, steps ahead]`, or `[windows, 1]`
    levels: int = 0  # if the first of them is a category's code


def cycle_back(steps: Indices, cycle: int) -> Indices:
    """The latest known step that is whole cycles before each of these; -1 is the origin."""
    return (steps - 1) % cycle - cycle


def lags(adjusted: Doubles, seasonal: Doubles, steps: Indices, seasons: Seasons) -> list[Input]:
    """The latest values singly, older ones in growing blocks, and those whole seasons back.

    `adjusted` is the window less its level and season, and `seasonal` is the season's effect ahead.
    """
    singles, cycles = [], []
    first, width = 1, adjusted.shape[1]
    while first <= width:
        last = min(width, first if first <= _SINGLE_LAGS else 2 * (first - 1))
        block = adjusted[:, width - last : width - first + 1].mean(axis=1, keepdims=True)
        singles.append(Input(f"lag {first}" if first == last else f"lags {first}-{last}", [block]))
        first = last + 1
    for cycle in seasons.period, *seasons.others:
        if 1 < cycle <= seasons.period:
            latest = np.take_along_axis(adjusted, cycle_back(steps, cycle), axis=1)
            unusual = latest - adjusted[:, -cycle:].mean(axis=1, keepdims=True)
            usual = [seasonal] if cycle == seasons.period else []
            cycles.append(Input(f"lag {cycle}", [*usual, unusual]))
    return singles + cycles


def merged(inputs: list[Input]) -> list[Input]:
    """A short cycle has a single lag's name, and becomes one input with it, in front."""
    by_name: dict[str, Input] = {}
    for one in inputs:
        earlier = by_name[one.name].numbers if one.name in by_name else []
        by_name[one.name] = one._replace(numbers=one.numbers + earlier)
    return list(by_name.values())


class LongLags:
    """How a series moved over the same stretch a week or a year before, beyond the window."""

    def __init__(self, panel: Panel, values: Doubles, layout: Layout) -> None:
        seasons, self._follows_wall_clock = layout.seasons, layout.follows_wall_clock
        self._panel, self._values, self._period = panel, values, seasons.period
        self._cycles = [cycle for cycle in seasons.others if cycle > seasons.period]
        if self._cycles:
            # One running sum serves all series, so each is brought to the same size first.
            self._sizes = np.maximum.reduceat(np.abs(values), panel.starts).clip(1e-300)
            self._sums = np.append(0, np.cumsum(values / self._sizes[panel.owners]))

    def read(self, origins: Indices, steps: Indices, scale: Doubles) -> list[Input]:
        inputs = []
        for cycle in self._cycles:
            then = origins + 1 + cycle_back(steps, cycle)
            if self._follows_wall_clock:
                then = np.minimum(then + self._panel.clock_shift(origins, then.clip(0)), origins)
            around = self._mean_until(np.minimum(then + self._period // 2, origins), origins)
            moved = around - self._mean_until(then - steps, origins)
            alone = self._values[then.clip(0)] - around
            inputs.append(Input(f"lag {cycle}", [moved / scale, alone / scale]))
        return inputs

    def _mean_until(self, cells: Indices, origins: Indices) -> Doubles:
        """Over one season; missing where the series had not begun."""
        owners, firsts = self._panel.owners[origins], cells + 1 - self._period
        means = (self._sums[(cells + 1).clip(0)] - self._sums[firsts.clip(0)]) / self._period
        return np.where(firsts >= self._panel.starts[owners], means * self._sizes[owners], np.nan)


def smoothing_state(smoothed: Smoothed, steps: Indices, level: Doubles) -> list[Input]:
    """What tells the network how far to trust the lags. `level` is over the scale."""
    return [
        Input("trend", [smoothed.trend, smoothed.line, smoothed.damped]),
        Input("steps ahead", [steps.astype(float)]),
        Input("level", [np.arcsinh(level)]),
        Input("noise", [smoothed.noise, smoothed.gain]),
    ]


def calendar(layout: Layout, panel: Panel, origins: Indices, steps: Indices) -> list[Input]:
    """At the step itself, and at the origin, whose level already shows its own place."""
    wall, before = (panel.times[at] + panel.offsets[at] for at in (origins + steps, origins))
    inputs = []
    for name in layout.calendar:
        if name == "day of week":
            inputs.append(Input(name, [weekdays(wall)], 7))
        elif panel.clock.unit == "month":
            inputs.append(Input(name, [months_of(wall) % 12], 12))
        else:
            inputs.append(Input(name, [wall % CALENDAR[name], before % CALENDAR[name]]))
    return inputs


def covariates(
    layout: Layout, panel: Panel, origins: Indices, steps: Indices, effects: Doubles
) -> list[Input]:
    """Each at the step itself, with its effect there; a number also before, and at the origin."""
    inputs = []
    for one, values, effect in zip(layout.covariates, panel.covariates, effects, strict=True):
        numbers = [values[origins + steps], effect]
        if one.rule.kind != "category":
            numbers += [values[origins + steps - 1], values[origins]]
        inputs.append(Input(one.rule.name, numbers, one.levels))
    return inputs
