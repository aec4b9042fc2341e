"""From a network's outputs to forecasts with bands, as its rolling-origin errors advise.

Outputs, corrections and errors are in units of each window's scale.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AliasChoices, Field

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.windows import FEWEST_VALUES, Reading
from keynodes.schema import Schema

_STEPS_OF_SHARE = 10
_DEPTHS = np.linspace(0, 8, 81)  # −log of the share of outcomes that a band leaves out
_MOST_EVIDENCE = 60  # independent outcomes that count towards the shares
_PLENTY = 100  # of them, for a band
# Validation scores single members, on less history than the served committee has. Where errors
# are plentiful that shows, as bands a few points too sure to hold.
_SERVED_GAIN = 0.92
# Of the spread, the relative level, the step, the history and the volatility.
_USUAL_EXPONENTS = (1, 0.7, 0, 0, 0)
_EXPONENT_PENALTIES = (4, 4, 2, 20, 2)

Exponent = Annotated[float, Field(ge=-3, le=3)]


class Blend(Schema):
    """A forecast is smoothing's, plus shares of the network's and the autoregression's changes."""

    network_share: float = Field(ge=0, le=1)
    autoregression_share: float = Field(0, ge=0, le=1)
    residual_clip: float = Field(
        ge=0,
        validation_alias=AliasChoices("residual_clip", "leash"),
        description="How far either may stray from smoothing.",
    )

    def correction(self, reading: Reading, corrections: Doubles) -> Doubles:
        """`corrections` is the network's and the autoregression's, `[2, rows]`."""
        shares = np.array([self.network_share, self.autoregression_share])
        return np.asarray(shares @ _clipped(reading, corrections, self.residual_clip))


class Bands(Schema):
    """A band's width is a power of each driver, times a quantile for the share that it holds."""

    exponents: list[Exponent] = Field(min_length=4, max_length=len(_USUAL_EXPONENTS))
    quantiles: list[Annotated[float, Field(ge=0, le=1e100)]] = Field(
        min_length=len(_DEPTHS),
        max_length=len(_DEPTHS),
        validation_alias=AliasChoices("quantiles", "reaches"),
    )

    def half_widths(self, reading: Reading, interval: float) -> Doubles:
        depth = -math.log1p(-interval)
        quantile = np.interp(depth, _DEPTHS, self.quantiles) * max(1, depth / _DEPTHS[-1])
        drivers = _drivers(reading)[: len(self.exponents)]
        widths = quantile * np.exp(np.array(self.exponents) @ drivers)
        return np.asarray((widths + 1e-5) * (reading.spread > 0))  # and rounding


class Skew(Schema):
    """How far the mean lies above the median."""

    of_width: float = Field(0, ge=-3, le=3, description="A share of the 90% band's half width.")
    of_average: float = Field(0, ge=0, le=1, description="Of the way to the recent average.")


class Calibration(Schema):
    """One variant's."""

    blend: Blend
    bands: Bands
    skew: Skew = Skew()

    def apply(
        self, reading: Reading, columns: tuple[str, ...], corrections: Doubles, interval: float
    ) -> Doubles:
        """The medians, the means and the bands' half widths, in the target's units."""
        correction = self.blend.correction(reading, corrections)
        median = reading.smoothed_with(columns) + correction
        skew = np.array([self.skew.of_width, self.skew.of_average])
        mean = median + skew @ _skew_terms(reading, self.bands, correction)
        half = self.bands.half_widths(reading, interval) + reading.beyond_with(columns)
        return np.array([median, mean, half]) * reading.scale + [[1], [1], [0]] * reading.level


class Errors(NamedTuple):
    """Of smoothing, on the sampled rows."""

    reading: Reading
    outcomes: Indices  # each row's cell
    residuals: Doubles

    def independent(self, rows: Indices) -> float:
        """Neighbouring windows miss together, so their rows count for less."""
        steps = self.reading.steps[rows].max(initial=1)
        return len(np.unique(self.outcomes[rows])) / math.sqrt(steps)


def calibrate(errors: Errors, rows: Indices, corrections: Doubles, clip: float) -> Calibration:
    """`corrections` are for the held-out `rows`."""
    reading, residuals = errors.reading, errors.residuals
    held_out, independent = reading.take(rows), errors.independent(rows)
    clipped = _clipped(held_out, corrections, clip)
    network, linear = _shares(residuals[rows].clip(-clip, clip), clipped, independent)
    blend = Blend(network_share=network, autoregression_share=linear, residual_clip=clip)
    correction = blend.correction(held_out, corrections)
    left = residuals[rows] - correction

    misses = np.abs(left)
    if independent >= _PLENTY:
        misses *= _SERVED_GAIN
    else:  # smoothing never saw a row's outcome, so every other row shows how far it misses
        others = np.setdiff1d(np.arange(len(residuals)), rows)
        gain = min(1, misses.mean() / (np.abs(residuals[rows]).mean() or 1))
        rows, misses = np.append(rows, others), np.append(misses, gain * np.abs(residuals[others]))
    is_moving = reading.spread[rows] > 0
    rows, misses = rows[is_moving], misses[is_moving]
    bands = _fit_bands(_drivers(reading)[:, rows], misses, errors.independent(rows))
    skew = _fit_skew(_skew_terms(held_out, bands, correction), left, independent)
    return Calibration(blend=blend, bands=bands, skew=skew)


def _clipped(reading: Reading, corrections: Doubles, clip: float) -> Doubles:
    is_read = (reading.history >= FEWEST_VALUES) & (reading.spread > 0)
    return np.where(is_read, corrections, 0).clip(-clip, clip)


def _shares(residuals: Doubles, corrections: Doubles, independent: float) -> list[float]:
    """Averaging helps more often than a sample shows, so it takes evidence to move from thirds."""
    steps = _STEPS_OF_SHARE
    grid = np.array([(i, j) for i in range(steps + 1) for j in range(steps + 1 - i)]) / steps
    errors = np.array([np.abs(residuals - one @ corrections).mean() for one in grid]) + 1e-12
    odds = (errors / errors.min()) ** -min(independent, _MOST_EVIDENCE)
    return list((odds @ grid / odds.sum()).tolist())


def _drivers(reading: Reading) -> Doubles:
    history, spread = reading.history.clip(FEWEST_VALUES), reading.spread + 1e-9
    return np.log([spread, reading.relative_level, reading.steps, history, reading.volatility])


def _fit_bands(drivers: Doubles, misses: Doubles, independent: float) -> Bands:
    """Regress the log of each miss on the drivers, then take quantiles of what is left."""
    if not misses.any():
        return Bands(exponents=list(_USUAL_EXPONENTS), quantiles=_DEPTHS.tolist())
    centred = drivers - drivers.mean(axis=1, keepdims=True)
    logs = np.log(misses + 0.05 * misses.mean()) - np.array(_USUAL_EXPONENTS) @ drivers
    # With few outcomes, the exponents stay near the usual ones.
    penalties = np.diag(_EXPONENT_PENALTIES) * len(misses) / independent
    change = np.linalg.solve(centred @ centred.T + penalties, centred @ (logs - logs.mean()))
    exponents = np.add(_USUAL_EXPONENTS, change.clip(-1, 1))
    # Past the deepest quantile that the sample can show, the tail is taken to be exponential.
    shown = np.minimum(_DEPTHS, math.log(independent / 2 + 2))
    levels = np.minimum(-np.expm1(-shown) * (1 + 0.5 / (independent + 1)), 1)
    scores = misses / np.exp(exponents @ drivers)
    quantiles = np.quantile(scores, levels) * _DEPTHS / shown.clip(1e-9)
    return Bands(exponents=exponents.tolist(), quantiles=quantiles.tolist())


def _skew_terms(reading: Reading, bands: Bands, correction: Doubles) -> Doubles:
    to_average = (reading.average - reading.smoothed - correction) * (reading.spread > 0)
    return np.array([bands.half_widths(reading, 0.9), to_average])


def _fit_skew(terms: Doubles, errors: Doubles, independent: float) -> Skew:
    return Skew()
