"""Losses for classes. Two share one output. The error is the root of half the Brier score."""

import math
from typing import Literal

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Floats
from keynodes.kernels import losses as kernels
from keynodes.losses.base import Calibrated, Calibration, Loss, Weights
from keynodes.losses.calibration import fit_scale


class ClassificationLoss(Loss):
    def encode(self, values: Doubles) -> Floats:
        return np.asarray(values == np.arange(self.classes)[-self.size :], np.float32)

    def decode(self, raw: Floats) -> Doubles:
        values = self.inverse_link(raw).astype(float)
        values = np.clip(np.hstack([1 - values, values]) if self.size == 1 else values, 1e-9, 1)
        probabilities: Doubles = values / values.sum(axis=1, keepdims=True)
        return probabilities


class SquaredClassError(ClassificationLoss):
    """The papers' way: output nodes that learn 0 and 1."""

    kernel = kernels.SQUARED
    name: Literal["squared"] = Field("squared", alias="loss")

    def error(self, mean_row_error: float) -> float:
        return math.sqrt(mean_row_error / min(self.size, 2))


class CrossEntropy(ClassificationLoss):
    """The outputs are logits. A row's error is half its Brier score, which no one row can rule."""

    kernel = kernels.CROSS_ENTROPY
    link = "logit"
    step_lengths = np.append(0, np.geomspace(1, 64, 13)).astype(np.float32)
    name: Literal["cross_entropy"] = Field("cross_entropy", alias="loss")

    def inverse_link(self, raw: Floats) -> Floats:
        if self.size == 1:
            return np.asarray(1 / (1 + np.exp(-raw.clip(-30, 30))), np.float32)
        odds: Floats = np.exp(np.maximum(raw - raw.max(axis=-1, keepdims=True), -30))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    def distances(self, predictions: Floats, y: Floats) -> Floats:
        errors = super().distances(predictions, y)
        errors /= min(self.size, 2)
        return errors

    def error(self, mean_row_error: float) -> float:
        return math.sqrt(mean_row_error)

    def best_constant(self, y: Floats, sample_weight: Weights) -> Doubles:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight.astype(float)
        shares = (weights @ y + 0.5) / (weights.sum() + 1)
        return np.asarray(np.log(shares / (1 - shares) if self.size == 1 else shares))

    def constant_loss(self, constant_error: float) -> float:
        return math.log(self.classes)

    def residuals(self, raw: Floats, y: Floats) -> Doubles:
        return (y - self.inverse_link(raw)).astype(float)

    def residual_scale(self, mean_row_error: float) -> float:
        return 1.0

    def curvature(self, predictions: Floats) -> Floats:
        """A logit matters little where the class is certain."""
        return np.asarray((predictions * (1 - predictions)).sum(axis=1) + np.float32(0.01))

    def calibrate(self, raw: Floats, y: Floats, sample_weight: Weights) -> Calibrated:
        labels = y.argmax(axis=1) if self.size > 1 else y[:, 0].round().astype(np.intp)
        scale, left_out = fit_scale(raw, labels, sample_weight)
        return Calibrated(Calibration(scale), left_out)
