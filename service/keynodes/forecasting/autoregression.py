"""A linear correction to smoothing, from the window's own lags, with slopes for each step ahead.

A few hundred values settle its slopes, where the network needs thousands. So on one series it
often does most of the work: how fast a level returns, or how yesterday bears on tomorrow.
"""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.forecasting.inputs import cycle_back
from keynodes.forecasting.repairs import median
from keynodes.forecasting.seasons import Seasons
from keynodes.schema import Schema

_LAGS = 12  # of a series with no season
_PENALTY = 4
_REWEIGHTINGS = 4

Slope = Annotated[float, Field(ge=-1e9, le=1e9)]


class Autoregression(Schema):
    """Slopes at some steps ahead. Those between are interpolated."""

    steps: list[Annotated[int, Field(ge=1, le=10_000)]] = Field(min_length=1)
    slopes: list[list[Slope]]  # [steps, regressors]

    @model_validator(mode="after")
    def _has_slopes_for_each_step(self) -> Self:
        if len(self.slopes) != len(self.steps) or len({len(own) for own in self.slopes}) != 1:
            raise ValueError("the autoregression's slopes do not match its steps")
        return self

    @classmethod
    def fit(cls, x: Doubles, y: Doubles, steps: Doubles, origins: Indices, horizon: int) -> Self:
        """Ridge regression under absolute error. `x` is `[regressors, rows]`."""
        knots = np.unique(np.round(np.geomspace(1, horizon, 2 + int(2.5 * np.log(horizon)))))
        places, windows = np.interp(steps, knots, np.arange(len(knots))), len(np.unique(origins))
        by_row, slopes = np.ascontiguousarray(x.T), []
        for at, knot in enumerate(knots):
            rows = np.flatnonzero(np.abs(places - at) < 1)
            weights = 1 - np.abs(places[rows] - at)
            # The further ahead, the more neighbouring windows share their errors.
            penalty = _PENALTY * np.sqrt(knot) * max(weights.sum() / max(windows, 1), 0.1)
            slopes.append(_median_regression(by_row[rows], y[rows], weights, penalty).tolist())
        return cls(steps=knots.astype(int).tolist(), slopes=slopes)

    def predict(self, x: Doubles, steps: Doubles) -> Doubles:
        if len(x) != len(self.slopes[0]):
            raise InputError("The model is damaged: its autoregression has other lags.")
        distinct, which = np.unique(steps, return_inverse=True)
        slopes = np.array([np.interp(distinct, self.steps, own) for own in np.array(self.slopes).T])
        return np.asarray(np.einsum("xr,xr->r", x, slopes[:, which]))


def _median_regression(x: Doubles, y: Doubles, weights: Doubles, penalty: float) -> Doubles:
    """By iteratively reweighted least squares."""
    slopes, ridge = np.zeros(x.shape[1]), penalty * np.eye(x.shape[1])
    for _ in range(_REWEIGHTINGS if len(y) else 0):
        misses = np.abs(y - x @ slopes)
        usual = max(np.median(misses), 0.1 * misses.mean(), 1e-12)
        weighted = x.T * (weights * usual / np.maximum(misses, usual / 2))
        slopes[:] = np.linalg.solve(weighted @ x + ridge, weighted @ y)
    return slopes


def regressors(
    window: Doubles,
    history: Indices,
    steps: Indices,
    seasons: Seasons,
    trend: Doubles,
    seasonal: Doubles,
) -> list[Doubles]:
    """Each is `[windows, steps ahead]` or `[windows, 1]`. `window` is centred and scaled."""
    period, width = seasons.period, window.shape[1]
    # Before its series began, a window repeats the first cycle.
    ages = np.arange(width) - (width - history)
    window = np.take_along_axis(
        window, (np.where(ages < 0, ages % period, ages) - history).clip(max=-1), axis=1
    )
    blocks = [period * 2**power for power in range(1, 8) if period * 2**power < width]
    found = [trend, seasonal, *(_latest_mean(window, size) for size in (*blocks, width))]
    if period == 1:
        return found + [window[:, -lag, None] for lag in range(1, min(_LAGS, width) + 1)]

    def ahead(cycle: Doubles) -> Doubles:
        return np.take_along_axis(cycle, cycle_back(steps, cycle.shape[1]), axis=1)

    shorter = [cycle for cycle in seasons.others if cycle < period and period % cycle == 0][:1]
    for cycle, depths in [(period, (1, 3, 8)), *((one, (1, 2, 7)) for one in shorter)]:
        cycles = window.reshape(len(window), -1, cycle)
        profiles = [median(cycles[:, -depth:]) for depth in depths]
        for profile in *profiles, cycles[:, -12:].mean(axis=1):
            found += [ahead(profile) - trend - seasonal, window[:, -1:] - profile[:, -1:]]

    # How the last two cycles differed from the usual one.
    cycles = window.reshape(len(window), -1, period)
    unusual = (cycles[:, -2:] - median(cycles[:, -7:-1])[:, None]).reshape(len(window), -1)
    day = shorter[0] if shorter else period
    sizes = sorted({1, 2, 3, 6, day // 2, day, 2 * day, period, 2 * period})
    found += [_latest_mean(unusual, size) for size in sizes]
    found += [median(unusual[:, -size:, None]) for size in (period, 2 * period)]
    for cycle in shorter:
        days = unusual.reshape(len(window), -1, cycle)
        found += [ahead(days[:, -1]), ahead(days[:, -3:].mean(axis=1)), days[:, -2, -1:]]
    return found


def _latest_mean(values: Doubles, count: int) -> Doubles:
    return np.asarray(values[:, -count:].mean(axis=1, keepdims=True))
