"""From a network's outputs to forecasts with bands, as its rolling-origin errors advise.

Outputs, corrections and errors are in units of each window's scale.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AliasChoices, Field

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.windows import FEWEST_VALUES, WindowFeatures
from keynodes.schema import Schema

_STEPS_OF_SHARE = 12
# Of the network, the autoregression and smoothing, before validation says otherwise. One set of
# slopes suits one series better than it suits many.
_SHARES_FOR_ONE, _SHARES_FOR_MANY = (0.15, 0.75, 0.1), (0.48, 0.04, 0.48)
_MANY_SERIES, _PRIOR_WEIGHT = 100, 9
_DEPTHS = np.linspace(0, 8, 81)  # −log of the share of outcomes that a band leaves out
_MOST_EVIDENCE = 150  # independent outcomes that count towards the shares
_WILDEST = 20  # half widths, that an outcome counts for in the mean
_PLENTY = 100  # of them, for a band
# Validation scores single members, on less history than the served committee has, so over many
# series its errors are a little too large. One series' come from a few stretches, which the future
# differs from.
_MARGIN_FOR_ONE, _MARGIN_FOR_MANY = 1.08, 0.93
_LATEST_EVIDENCE = 30  # independent outcomes, with which the latest errors count for half
_PERSISTENCE = 1.3  # a change in the errors has usually not run its course
# Of the spread, the relative level, the step, the history and the volatility.
_USUAL_EXPONENTS = (0.5, 0.6, 0.1, 0, 0.8)
_EXPONENT_PENALTIES = (10, 10, 4, 200, 60)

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

    def correction(self, features: WindowFeatures, corrections: Doubles) -> Doubles:
        """`corrections` is the network's and the autoregression's, `[2, rows]`."""
        shares = np.array([self.network_share, self.autoregression_share])
        return np.asarray(shares @ _clipped(features, corrections, self.residual_clip))


class Bands(Schema):
    """A band's width is a power of each driver, times a quantile for the share that it holds."""

    exponents: list[Exponent] = Field(min_length=4, max_length=len(_USUAL_EXPONENTS))
    quantiles: list[Annotated[float, Field(ge=0, le=1e100)]] = Field(
        min_length=len(_DEPTHS),
        max_length=len(_DEPTHS),
        validation_alias=AliasChoices("quantiles", "reaches"),
    )

    def half_widths(self, features: WindowFeatures, interval: float) -> Doubles:
        depth = -math.log1p(-interval)
        quantile = np.interp(depth, _DEPTHS, self.quantiles) * max(1, depth / _DEPTHS[-1])
        drivers = _drivers(features)[: len(self.exponents)]
        widths = quantile * np.exp(np.array(self.exponents) @ drivers)
        return np.asarray((widths + 1e-5) * (features.spread > 0))  # and rounding


class Calibration(Schema):
    """One variant's."""

    blend: Blend
    bands: Bands
    skew: float = Field(
        0, ge=-3, le=3, description="The mean less the median, over the 90% band's half width."
    )

    def apply(
        self,
        features: WindowFeatures,
        columns: tuple[str, ...],
        corrections: Doubles,
        interval: float,
    ) -> Doubles:
        """The medians, the means and the bands' half widths, in the target's units."""
        smoothed = features.smoothed_with(columns)
        median = smoothed + self.blend.correction(features, corrections)
        mean = median + self.skew * self.bands.half_widths(features, 0.9)
        # Among many zeros the median says little of the mean.
        mean += features.intermittence * (smoothed + features.to_average - mean)
        half = self.bands.half_widths(features, interval) + features.beyond_with(columns)
        level, scale = features.level, features.scale
        return np.array([level + scale * median, level + scale * mean, scale * half])


class Errors(NamedTuple):
    """Of smoothing, on the sampled rows."""

    features: WindowFeatures
    outcomes: Indices  # each row's cell
    residuals: Doubles
    ages: Indices  # of each outcome: the steps from it to its series' end
    series: int

    @property
    def breadth(self) -> float:
        """From 0 for one series to 1 for many."""
        return min(math.log(self.series, _MANY_SERIES), 1)

    def independent(self, rows: Indices) -> float:
        """Neighbouring windows miss together, so their rows count for less."""
        steps = self.features.steps[rows].max(initial=1)
        return len(np.unique(self.outcomes[rows])) / math.sqrt(steps)


def calibrate(errors: Errors, rows: Indices, corrections: Doubles, clip: float) -> Calibration:
    """`corrections` are for the held-out `rows`."""
    features, residuals = errors.features, errors.residuals
    held_out, independent = features.take(rows), errors.independent(rows)
    clipped = _clipped(held_out, corrections, clip)
    network, linear = _shares(
        residuals[rows].clip(-clip, clip), clipped, independent, errors.breadth
    )
    blend = Blend(network_share=network, autoregression_share=linear, residual_clip=clip)
    correction = blend.correction(held_out, corrections)
    left = residuals[rows] - correction

    misses, scored = np.abs(left), rows
    if independent >= _PLENTY:
        misses *= np.interp(errors.breadth, [0, 1], [_MARGIN_FOR_ONE, _MARGIN_FOR_MANY])
    else:  # smoothing never saw a row's outcome, so every other row shows how far it misses
        others = np.setdiff1d(np.arange(len(residuals)), rows)
        gain = min(1, misses.mean() / (np.abs(residuals[rows]).mean() or 1))
        rows, misses = np.append(rows, others), np.append(misses, gain * np.abs(residuals[others]))
    is_moving = features.spread[rows] > 0
    rows, misses = rows[is_moving], misses[is_moving]
    bands = _fit_bands(_drivers(features)[:, rows], misses, errors.independent(rows))
    bands = _follow_latest(bands, errors, scored)
    is_steady = (held_out.spread > 0) & (held_out.intermittence < 1)
    widths = bands.half_widths(held_out, 0.9)[is_steady]
    skew = _skew(left[is_steady], widths, len(np.unique(errors.outcomes[scored[is_steady]])))
    return Calibration(blend=blend, bands=bands, skew=skew)


def _clipped(features: WindowFeatures, corrections: Doubles, clip: float) -> Doubles:
    is_read = (features.history >= FEWEST_VALUES) & (features.spread > 0)
    return np.where(is_read, corrections, 0).clip(-clip, clip)


def _shares(
    residuals: Doubles, corrections: Doubles, independent: float, breadth: float
) -> list[float]:
    """Their posterior mean. Averaging helps more often than a sample shows."""
    steps = _STEPS_OF_SHARE
    counts = [(i, j, steps - i - j) for i in range(steps + 1) for j in range(steps + 1 - i)]
    grid = np.array(counts) / steps
    prior = np.average([_SHARES_FOR_ONE, _SHARES_FOR_MANY], axis=0, weights=[1 - breadth, breadth])
    errors = np.array([np.abs(residuals - one[:2] @ corrections).mean() for one in grid]) + 1e-12
    odds = np.prod((grid + 0.5 / steps) ** (_PRIOR_WEIGHT * prior - 1), axis=1)
    odds *= (errors / errors.min()) ** -min(independent, _MOST_EVIDENCE)
    return list((odds @ grid[:, :2] / odds.sum()).tolist())


def _drivers(features: WindowFeatures) -> Doubles:
    history, spread = features.history.clip(FEWEST_VALUES), features.spread + 1e-9
    return np.log([spread, features.relative_level, features.steps, history, features.volatility])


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


def _follow_latest(bands: Bands, errors: Errors, scored: Indices) -> Bands:
    """A shock that has just hit many series lies after most of the origins that were scored."""
    features = errors.features
    is_moving = features.spread > 0
    latest = np.flatnonzero(is_moving & (errors.ages < features.steps.max() / 2))
    scored = scored[is_moving[scored]]
    if not len(latest) or not len(scored):
        return bands
    scores = np.abs(errors.residuals) / (bands.half_widths(features, 0.9) + 1e-300)
    now, before = (np.quantile(scores[rows], 0.9) + 0.1 for rows in (latest, scored))
    evidence = errors.independent(latest)
    factor = np.clip(now / before, 0.5, 2) ** (
        _PERSISTENCE * evidence / (evidence + _LATEST_EVIDENCE)
    )
    return bands.model_copy(update={"quantiles": (factor * np.array(bands.quantiles)).tolist()})


def _skew(errors: Doubles, widths: Doubles, outcomes: int) -> float:
    """Their mean less their median, shrunk by its error. A bias that both share will not last."""
    if outcomes < 2:
        return 0
    scores = (errors / widths).clip(-_WILDEST, _WILDEST)
    centred = (scores - np.median(scores)) * widths / widths.mean()
    skew, variance = centred.mean(), 0.57 * centred.var() / outcomes
    skew *= skew**2 / (skew**2 + variance + 1e-300)
    # Smoothing averages, so a forecast may be part of the way to the mean already.
    return float(np.median([0, skew, np.average(scores, weights=widths)]).clip(-3, 3))
