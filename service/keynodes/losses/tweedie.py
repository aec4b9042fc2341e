"""Losses for counts and amounts, which predict the mean through a log link.

An exposure needs no place in the network. A row's `y` is its rate, and its weight is its exposure
to the power 2 − p, which together give the deviance of its total.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Floats
from keynodes.kernels import losses as kernels
from keynodes.losses.base import Calibrated, Calibration, Loss, Weights
from keynodes.losses.regression import RegressionLoss
from keynodes.weighted import weighted_mean

FARTHEST_LOG = 30.0  # as in the kernels' `exp`


class TweedieDeviance(RegressionLoss):
    """Power 1 is Poisson. Between 1 and 2 it suits amounts that are often exactly zero."""

    kernel, link, error_power, regression_steps = kernels.TWEEDIE, "log", 1.0, 6
    name: Literal["tweedie"] = Field("tweedie", alias="loss")
    power: Annotated[float, Field(ge=1, lt=2)] = 1.0
    unit_exposure: Annotated[float, Field(gt=1e-100, lt=1e100)] = (
        1.0  # the one that `decode` answers for
    )

    @classmethod
    def for_means(cls, means: Doubles, **fields: Any) -> Self:
        size = len(means)
        return cls(functions=["identity"] * size, offsets=[0.0] * size, scales=[*means], **fields)

    @property
    def parameter(self) -> float:
        return self.power

    @property
    def metric(self) -> str:
        return "deviance" if self.size == 1 else super().metric

    def saturated(self, y: Floats) -> Floats:
        return np.asarray(self._least(y).sum(axis=1), np.float32)

    def distances(self, predictions: Floats, y: Floats) -> Floats:
        halves = self._half_deviance(predictions, y) - self._least(y)
        return np.asarray(2 * halves.sum(axis=-1).clip(0), predictions.dtype)

    def best_constant(self, y: Floats, sample_weight: Weights) -> Doubles:
        return np.log(np.maximum(weighted_mean(y, sample_weight), 1e-3))

    def residuals(self, raw: Floats, y: Floats) -> Doubles:
        return np.asarray(y / self._unbounded(raw) - 1, float)

    def residual_weights(self, raw: Floats, y: Floats) -> Doubles:
        return np.asarray((self._unbounded(raw) ** (2 - self.power)).mean(axis=1), float)

    def residual_scale(self, mean_row_error: float) -> float:
        return 0.5

    def curvature(self, predictions: Floats) -> Floats:
        return np.asarray((predictions ** (2 - self.power)).sum(axis=1) + np.float32(0.01))

    def calibrate(self, raw: Floats, y: Floats, sample_weight: Weights) -> Calibrated:
        """Shifted to the least deviance, which under Poisson makes the totals agree."""
        means = self._unbounded(raw).astype(float)
        pulls = means ** (1 - self.power)
        ratio = weighted_mean(y * pulls, sample_weight) / weighted_mean(
            means * pulls, sample_weight
        )
        calibration = Calibration(shift=np.log(ratio.clip(0.5, 2)))
        return Calibrated(calibration, calibration.apply(raw))

    def conversion_from(self, old: Loss) -> tuple[Doubles, Doubles]:
        assert isinstance(old, TweedieDeviance)
        ratios = np.divide(old.scales, self.scales) * self.unit_exposure / old.unit_exposure
        return np.ones(self.size), np.log(ratios)

    def noise_scale(self, predicted: Doubles) -> Doubles:
        scales = super().noise_scale(predicted)
        return np.asarray(scales * (predicted / scales) ** (self._variance_power / 2))

    def _unbounded(self, raw: Floats) -> Floats:
        return np.exp(np.maximum(np.minimum(raw, FARTHEST_LOG), -FARTHEST_LOG))

    def _half_deviance(self, means: Floats, y: Floats) -> Doubles:
        """Less a term in `y` alone."""
        mu, power = np.maximum(means, 1e-30, dtype=float), self.power
        if power == 1:
            return np.asarray(mu - y * np.log(mu))
        return np.asarray(mu ** (1 - power) * (mu / (2 - power) + y / (power - 1)))

    def _least(self, y: Floats) -> Doubles:
        """`_half_deviance` where the mean is `y`."""
        if self.power == 1:
            return self._half_deviance(y, y)
        return np.asarray(y.astype(float) ** (2 - self.power) / (2 - self.power) / (self.power - 1))

    @property
    def _variance_power(self) -> float:
        return self.power

    @property
    def _error_unit(self) -> float:
        return float(self.scales[0] ** (2 - self.power))


class LogLinkMean(TweedieDeviance):
    """What `auto` may choose: it learns as Poisson does, and is scored by the squared error."""

    kernel, error_power = kernels.LOG_LINK, 0.5
    name: Literal["log_link"] = Field("log_link", alias="loss")  # type: ignore[assignment]
    power: Literal[1] = 1

    @property
    def parameter(self) -> float:
        return 1.0

    @property
    def metric(self) -> str:
        return "rmse"

    def distances(self, predictions: Floats, y: Floats) -> Floats:
        return Loss.distances(self, predictions, y)

    def constant_loss(self, constant_error: float) -> float:
        return constant_error

    def curvature(self, predictions: Floats) -> Floats:
        return np.asarray((predictions**2).sum(axis=1) + np.float32(0.01))

    @property
    def _variance_power(self) -> float:
        return 1.5  # between a count's and an amount's

    @property
    def _error_unit(self) -> float:
        return self.scales[0]
