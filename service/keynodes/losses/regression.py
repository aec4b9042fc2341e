"""Losses for numbers."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Floats
from keynodes.kernels import losses as kernels
from keynodes.losses.base import Loss
from keynodes.options.algorithm import TransferFunction
from keynodes.transfer import RANGES


class RegressionLoss(Loss):
    classes: Literal[0] = 0

    @classmethod
    def fit(cls, values: Doubles, functions: Sequence[TransferFunction] = ("identity",)) -> Self:
        """`values` is `[rows, targets]`. Each is standardised, or fitted into its node's range."""
        nodes = [functions[i % len(functions)] for i in range(values.shape[1])]
        offsets, scales = zip(*map(_scaling, values.T, nodes), strict=True)
        return cls.model_validate({"functions": nodes, "offsets": offsets, "scales": scales})

    def encode(self, values: Doubles) -> Floats:
        return np.ascontiguousarray((values - self.offsets) / self.scales, np.float32)

    def decode(self, raw: Floats) -> Doubles:
        scales, offsets = self._scaling
        values: Doubles = self.inverse_link(raw).astype(float)
        return values * scales + offsets

    def error(self, mean_row_error: float) -> float:
        """RMSE in the targets' units."""
        return math.sqrt(mean_row_error) * math.hypot(*self.scales) / self.size

    @cached_property
    def _scaling(self) -> tuple[Doubles, Doubles]:
        return np.array(self.scales), np.array(self.offsets)


class SquaredError(RegressionLoss):
    """Predicts the mean."""

    kernel = kernels.SQUARED
    name: Literal["squared"] = Field("squared", alias="loss")


class AbsoluteError(RegressionLoss):
    """Predicts the median."""

    kernel = kernels.ABSOLUTE
    name: Literal["absolute"] = Field("absolute", alias="loss")

    def constant_loss(self, y: Floats) -> float:
        return math.sqrt(self.constant_error(y) * self.size)


def _scaling(column: Doubles, function: TransferFunction) -> tuple[float, float]:
    """The offset and the scale."""
    if function == "identity":
        size = np.abs(column).max() or 1.0  # dividing by it keeps squares from overflowing
        return size * (column / size).mean(), size * (column / size).std() or 1.0
    low, high = RANGES[function]
    scale = np.ptp(column) / (high - low) or 1.0
    return column.min() - low * scale, scale
