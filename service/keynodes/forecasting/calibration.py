"""From a network's outputs to forecasts with bands, as its rolling-origin errors advise."""

import math

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.windows import FEWEST_VALUES, Reading
from keynodes.schema import Schema

P = dict(a=2, b=2, cap=60)
_SHARES = np.linspace(0, 1, 41)
_DEPTHS = np.linspace(0, 8, 81)  # −log of the share of outcomes outside a band
_PLENTY = 100  # independent outcomes, for a band


class Calibration(Schema):
    """One variant's."""

    network_share: float = Field(ge=0, le=1, description="The rest of a forecast is smoothing's.")
    leash: float = Field(ge=0, description="How far the network may stray from smoothing.")
    exponents: tuple[float, float, float] = Field(description="Of what a band's width grows with.")
    reaches: list[float] = Field(min_length=len(_DEPTHS), max_length=len(_DEPTHS))

    def blend(
        self, reading: Reading, rows: Indices, smoothed: Doubles, outputs: Doubles
    ) -> Doubles:
        is_read = (reading.history[rows] >= FEWEST_VALUES) & (reading.spread[rows] > 0)
        return smoothed + is_read * self.network_share * (outputs - smoothed).clip(
            -self.leash, self.leash
        )

    def half_widths(self, reading: Reading, steps: Indices, interval: float) -> Doubles:
        depth = -math.log1p(-interval)
        reach = np.interp(depth, _DEPTHS, self.reaches) * max(1, depth / _DEPTHS[-1])
        widths = np.exp(self.exponents @ _drivers(reading, steps))
        return np.asarray((reach * widths + 1e-5) * reading.scale * (reading.spread > 0))


def calibrate(
    reading: Reading,
    steps: Indices,
    outcomes: Indices,
    actual: Doubles,
    smoothed: Doubles,
    rows: Indices,
    outputs: Doubles,
    leash: float,
) -> Calibration:
    """`outputs` are for the held-out `rows`; the other arrays have all rows, in the same units."""
    horizon = int(steps.max())

    def independent(chosen: Indices) -> float:
        """Neighbouring windows miss together, so their rows count for less."""
        return len(np.unique(outcomes[chosen])) / math.sqrt(horizon)

    unit = Calibration(
        network_share=1, leash=leash, exponents=(1, 0, 0), reaches=[0] * len(_DEPTHS)
    )
    own = smoothed[rows]
    change, left = unit.blend(reading, rows, own, outputs) - own, actual[rows] - own
    errors = np.abs(left.clip(-leash, leash) - _SHARES[:, None] * change).mean(axis=1) + 1e-12
    # Averaging helps more often than a sample shows, so the evidence must be strong to end it.
    odds = (_SHARES + 0.01) ** (P["a"] - 1) * (1.01 - _SHARES) ** (P["b"] - 1)
    odds *= (errors / errors.min()) ** -min(independent(rows), P["cap"])
    share = float(odds @ _SHARES / odds.sum())

    misses = np.abs(left - share * change)
    if independent(rows) < _PLENTY:
        # Smoothing never saw a row's outcome, so every row shows how far it misses.
        others = np.setdiff1d(np.arange(len(actual)), rows)
        gain = min(1, misses.mean() / (np.abs(left).mean() or 1))
        misses = np.append(misses, gain * np.abs(actual - smoothed)[others])
        rows = np.append(rows, others)
    is_moving = reading.spread[rows] > 0
    rows, misses = rows[is_moving], misses[is_moving]
    exponents, reaches = _fit_bands(_drivers(reading, steps)[:, rows], misses, independent(rows))
    return Calibration(network_share=share, leash=leash, exponents=exponents, reaches=reaches)


def _drivers(reading: Reading, steps: Indices) -> Doubles:
    return np.log([reading.spread + 1e-9, steps, reading.history.clip(FEWEST_VALUES)])


def _fit_bands(
    drivers: Doubles, misses: Doubles, independent: float
) -> tuple[tuple[float, float, float], list[float]]:
    """Regress the log of each miss on the drivers, then take quantiles of what is left."""
    exponents = np.array([1.0, 0, 0])
    if not misses.any():
        return (1, 0, 0), (1.3 * _DEPTHS).tolist()
    centred = drivers - drivers.mean(axis=1, keepdims=True)
    logs = np.log(misses + 0.05 * misses.mean()) - drivers[0]
    doubt = np.diag([4, 2, 20]) / independent * len(misses)
    exponents += np.linalg.solve(centred @ centred.T + doubt, centred @ (logs - logs.mean()))
    # Past the deepest quantile that the sample can show, the tail is taken to be exponential.
    shown = np.minimum(_DEPTHS, math.log(independent / 2 + 2))
    levels = np.minimum(-np.expm1(-shown) * (1 + 0.5 / (independent + 1)), 1)
    reaches = np.quantile(misses / np.exp(exponents @ drivers), levels)
    return tuple(exponents.tolist()), (reaches * _DEPTHS / shown.clip(1e-9)).tolist()
