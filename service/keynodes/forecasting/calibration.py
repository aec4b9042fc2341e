"""From a network's outputs to forecasts with bands, as its rolling-origin errors advise."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.forecasting.windows import FEWEST_VALUES, Reading
from keynodes.schema import Schema

_SHARES = np.linspace(0, 1, 41)
_DEPTHS = np.linspace(0, 8, 81)  # −log of the share of outcomes that a band leaves out
_MOST_EVIDENCE = 60  # independent outcomes that count towards the network's share
_PLENTY = 100  # of them, for a band
# Validation scores single members, on less history than the served committee has. Where errors
# are plentiful that shows, as bands a few points too sure to hold.
_SERVED_GAIN = 0.92
_USUAL_EXPONENTS = (1, 0.7, 0, 0)  # of the spread, the outgrowth, the step and the history

Exponent = Annotated[float, Field(ge=-3, le=3)]


class Blend(Schema):
    """A forecast lies between smoothing's and the network's."""

    network_share: float = Field(ge=0, le=1)
    leash: float = Field(ge=0, description="How far the network may stray from smoothing.")

    def apply(
        self, reading: Reading, columns: tuple[str, ...], outputs: Floats | Doubles
    ) -> Doubles:
        """The forecasts, in the target's units, given the outputs of a network on `columns`."""
        smoothed = reading.smoothed_with(columns)
        is_read = (reading.history >= FEWEST_VALUES) & (reading.spread > 0)
        change = np.where(is_read, outputs - smoothed, 0).clip(-self.leash, self.leash)
        return np.asarray(reading.level + reading.scale * (smoothed + self.network_share * change))


class Bands(Schema):
    """A band's width is a power of each driver, times a reach for the share that it holds."""

    exponents: tuple[Exponent, Exponent, Exponent, Exponent]
    reaches: list[Annotated[float, Field(ge=0, le=1e100)]] = Field(
        min_length=len(_DEPTHS), max_length=len(_DEPTHS)
    )

    def half_widths(self, reading: Reading, interval: float) -> Doubles:
        depth = -math.log1p(-interval)
        reach = np.interp(depth, _DEPTHS, self.reaches) * max(1, depth / _DEPTHS[-1])
        widths = reach * np.exp(np.array(self.exponents) @ _drivers(reading))
        return np.asarray((widths + 1e-5) * reading.scale * (reading.spread > 0))  # and rounding


class Calibration(Schema):
    """One variant's."""

    blend: Blend
    bands: Bands


def calibrate(
    reading: Reading,
    outcomes: Indices,
    actual: Doubles,
    leash: float,
    columns: tuple[str, ...],
    rows: Indices,
    outputs: Doubles,
) -> Calibration:
    """`outputs` are for the held-out `rows`. Every row's outcome has a cell and a value."""
    held_out = reading.take(rows)

    def independent(chosen: Indices) -> float:
        """Neighbouring windows miss together, so their rows count for less."""
        return len(np.unique(outcomes[chosen])) / math.sqrt(reading.steps[chosen].max(initial=1))

    left = (actual - reading.level) / reading.scale - reading.smoothed_with(columns)
    alone = Blend(network_share=1, leash=leash).apply(held_out, columns, outputs)
    change = (alone - held_out.level) / held_out.scale - held_out.smoothed_with(columns)
    share = _network_share(left[rows].clip(-leash, leash), change, independent(rows))

    misses = np.abs(left[rows] - share * change)
    if independent(rows) >= _PLENTY:
        misses *= _SERVED_GAIN
    else:  # smoothing never saw a row's outcome, so every other row shows how far it misses
        others = np.setdiff1d(np.arange(len(actual)), rows)
        gain = min(1, misses.mean() / (np.abs(left[rows]).mean() or 1))
        rows, misses = np.append(rows, others), np.append(misses, gain * np.abs(left[others]))
    is_moving = reading.spread[rows] > 0
    rows, misses = rows[is_moving], misses[is_moving]
    bands = _fit_bands(_drivers(reading)[:, rows], misses, independent(rows))
    return Calibration(blend=Blend(network_share=share, leash=leash), bands=bands)


def _network_share(left: Doubles, change: Doubles, independent: float) -> float:
    """Averaging helps more often than a sample shows, so it takes evidence to move from half."""
    errors = np.abs(left - _SHARES[:, None] * change).mean(axis=1) + 1e-12
    odds = (_SHARES + 0.01) * (1.01 - _SHARES)
    odds *= (errors / errors.min()) ** -min(independent, _MOST_EVIDENCE)
    return float(odds @ _SHARES / odds.sum())


def _drivers(reading: Reading) -> Doubles:
    history = reading.history.clip(FEWEST_VALUES)
    return np.log([reading.spread + 1e-9, reading.outgrowth, reading.steps, history])


def _fit_bands(drivers: Doubles, misses: Doubles, independent: float) -> Bands:
    """Regress the log of each miss on the drivers, then take quantiles of what is left."""
    if not misses.any():
        return Bands(exponents=_USUAL_EXPONENTS, reaches=_DEPTHS.tolist())
    centred = drivers - drivers.mean(axis=1, keepdims=True)
    logs = np.log(misses + 0.05 * misses.mean()) - np.array(_USUAL_EXPONENTS) @ drivers
    # With few outcomes, the exponents stay near the usual ones.
    penalties = np.diag([4, 4, 2, 20]) * len(misses) / independent
    change = np.linalg.solve(centred @ centred.T + penalties, centred @ (logs - logs.mean()))
    exponents = np.add(_USUAL_EXPONENTS, change.clip(-1, 1))
    # Past the deepest quantile that the sample can show, the tail is taken to be exponential.
    shown = np.minimum(_DEPTHS, math.log(independent / 2 + 2))
    levels = np.minimum(-np.expm1(-shown) * (1 + 0.5 / (independent + 1)), 1)
    reaches = np.quantile(misses / np.exp(exponents @ drivers), levels) * _DEPTHS / shown.clip(1e-9)
    return Bands(exponents=tuple(exponents.tolist()), reaches=reaches.tolist())
