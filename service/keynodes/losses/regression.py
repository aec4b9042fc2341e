"""Losses for numbers on a plain scale: the mean, the median, and any other quantile."""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Floats
from keynodes.kernels import losses as kernels
from keynodes.losses.base import Calibrated, Calibration, Loss, Weights
from keynodes.options.algorithm import TransferFunction
from keynodes.options.objective import Bounds
from keynodes.transfer import RANGES
from keynodes.weighted import weighted_mean, weighted_quantiles


class RegressionLoss(Loss):
    classes: Literal[0] = 0
    bounds: list[Bounds] | None = None  # of each target, in its units

    @classmethod
    def fit(
        cls, values: Doubles, functions: Sequence[TransferFunction] = ("identity",), **fields: Any
    ) -> Self:
        """`values` is `[rows, targets]`. Each is standardised, or fitted into its node's range."""
        nodes = [functions[i % len(functions)] for i in range(values.shape[1])]
        offsets, scales = zip(*map(_scaling, values.T, nodes, strict=True), strict=True)
        return cls(functions=nodes, offsets=list(offsets), scales=list(scales), **fields)

    @property
    def metric(self) -> str:
        """The name of `error` among the metrics."""
        return "rmse" if self.size == 1 else "relative_error"

    @cached_property
    def limits(self) -> Doubles:
        """`[2, targets]`: the bounds, with infinity for none."""
        ends = np.array(self.bounds or [(None, None)] * self.size, float).T
        return np.where(np.isnan(ends), [[-np.inf], [np.inf]], ends)

    @cached_property
    def y_bounds(self) -> Floats:
        return self.encode(self.limits)

    def encode(self, values: Doubles) -> Floats:
        return np.ascontiguousarray((values - self.offsets) / self.scales, np.float32)

    def inverse_link(self, raw: Floats) -> Floats:
        values = self._unbounded(raw)
        return values.clip(*self.y_bounds) if self.bounds else values

    def decode(self, raw: Floats) -> Doubles:
        scales, offsets = self._scaling
        return self.bounded(self._unbounded(raw) * scales + offsets)

    def bounded(self, values: Doubles) -> Doubles:
        if not self.bounds:
            return values
        limits = self.limits
        held: Doubles = np.minimum(np.maximum(values, limits[0]), limits[1])  # quicker than `clip`
        return held

    def error(self, mean_row_error: float) -> float:
        """In the target's units. Several have none in common, so each counts by its own scale."""
        error = float((mean_row_error / self.size) ** self.error_power)
        return error * self._error_unit if self.size == 1 else error

    def score(self, predicted: Doubles, actual: Doubles, weights: Doubles | None) -> float:
        """The `error` of predictions in the targets' units."""
        return self.error(float(weighted_mean(self.row_scores(predicted, actual), weights)))

    def row_scores(self, predicted: Doubles, actual: Doubles) -> Doubles:
        """As `row_errors`, for predictions in the targets' units."""
        scales, offsets = self._scaling
        # Doubles, which hold any miss that a request can cause.
        pair: Any = [
            ((values - offsets) / scales).clip(-1e100, 1e100) for values in (predicted, actual)
        ]
        return np.asarray(self.distances(*pair), float)

    def conversion_from(self, old: Loss) -> tuple[Doubles, Doubles]:
        """The factors and shifts from its raw predictions to these. The link must be the same."""
        scales, offsets = self._scaling
        return old.scales / scales, (old.offsets - offsets) / scales

    def noise_scale(self, predicted: Doubles) -> Doubles:
        """What the size of a miss is expected to go with, in the targets' units."""
        return self._scaling[0]

    def _unbounded(self, raw: Floats) -> Floats:
        return super().inverse_link(raw)

    @property
    def _error_unit(self) -> float:
        return self.scales[0]

    @cached_property
    def _scaling(self) -> tuple[Doubles, Doubles]:
        return np.array(self.scales), np.array(self.offsets)


class SquaredError(RegressionLoss):
    """Predicts the mean."""

    kernel = kernels.SQUARED
    name: Literal["squared"] = Field("squared", alias="loss")


class _Pinball(RegressionLoss):
    """A row's error is twice its pinball loss, which for the median is the absolute error."""

    kernel, error_power, regression_steps = kernels.PINBALL, 1.0, 4

    def distances(self, predictions: Floats, y: Floats) -> Floats:
        misses = np.nan_to_num(predictions - y)
        errors: Floats = (np.abs(misses) + (1 - 2 * self.parameter) * misses).sum(axis=-1)
        return errors

    def excess_errors(self, raw: Floats, predictions: Floats, mean_row_error: float) -> Floats:
        """Under normal noise, the kink rounds off to a parabola."""
        squares = super().distances(self.inverse_link(raw), predictions)
        density = NormalDist().pdf(NormalDist().inv_cdf(self.parameter))
        return squares * np.float32(2 * density**2 / (mean_row_error / self.size + 1e-9))

    def best_constant(self, y: Floats, sample_weight: Weights) -> Doubles:
        return self._quantiles(self._linearised(y), sample_weight)

    def constant_loss(self, constant_error: float) -> float:
        return constant_error

    def residual_weights(self, raw: Floats, y: Floats) -> Doubles:
        """The loss's slope over the miss. The floor keeps a near hit from ruling the fit."""
        misses = self.residuals(raw, y)
        slopes, sizes = np.where(misses > 0, self.parameter, 1 - self.parameter), np.abs(misses)
        return np.asarray((slopes / np.maximum(sizes, 0.3 * np.median(sizes) + 1e-6)).mean(axis=1))

    def residual_scale(self, mean_row_error: float) -> float:
        return max(1.25 * float(mean_row_error) / self.size, 1e-6)  # a normal's deviation

    def calibrate(self, raw: Floats, y: Floats, sample_weight: Weights) -> Calibrated:
        """Shifted until the right share of the held-out rows lies below."""
        if not self._is_linear:
            return super().calibrate(raw, y, sample_weight)
        calibration = Calibration(shift=self._quantiles(y - raw, sample_weight))
        # Rows at a bound are met by any prediction past it, so there the share says little.
        before, after = (
            weighted_mean(self.row_errors(one, y), sample_weight)
            for one in (raw, calibration.apply(raw))
        )
        calibration = calibration if after <= before else Calibration()
        return Calibrated(calibration, calibration.apply(raw))

    def _quantiles(self, values: Doubles | Floats, weights: Weights) -> Doubles:
        return np.array([weighted_quantiles(one, self.parameter, weights) for one in values.T])


class AbsoluteError(_Pinball):
    """Predicts the median."""

    name: Literal["absolute"] = Field("absolute", alias="loss")

    @property
    def parameter(self) -> float:
        return 0.5

    @property
    def metric(self) -> str:
        return "mae" if self.size == 1 else super().metric


class QuantileLoss(_Pinball):
    name: Literal["quantile"] = Field("quantile", alias="loss")
    quantile: Annotated[float, Field(gt=0, lt=1)]

    @property
    def parameter(self) -> float:
        return self.quantile

    @property
    def metric(self) -> str:
        return "pinball_loss" if self.size == 1 else super().metric

    def error(self, mean_row_error: float) -> float:
        return super().error(mean_row_error / 2)


def _scaling(column: Doubles, function: TransferFunction) -> tuple[float, float]:
    """The offset and the scale."""
    if function == "identity":
        size = np.abs(column).max() or 1.0  # dividing by it keeps squares from overflowing
        return size * (column / size).mean(), size * (column / size).std() or 1.0
    low, high = RANGES[function]
    scale = np.ptp(column) / (high - low) or 1.0
    return column.min() - low * scale, scale
