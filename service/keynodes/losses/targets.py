"""The rows' targets and weights under a loss: the one score that every choice is made by."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.losses.base import Calibrated, Loss, Weights
from keynodes.weighted import weighted_mean


@dataclass(frozen=True, eq=False)
class Targets:
    """Each method takes the raw predictions of some `rows`, and the numbers of those rows."""

    loss: Loss
    y: Floats  # [rows, outputs]
    sample_weight: Weights = None  # with a mean of 1

    @property
    def classes(self) -> int:
        return self.loss.classes

    @property
    def size(self) -> int:
        return self.loss.size

    def take(self, rows: Indices) -> Targets:
        return replace(self, y=self.y[rows], sample_weight=self.weights(rows))

    @cached_property
    def saturated(self) -> Floats:
        return self.loss.saturated(self.y)

    def weights(self, rows: Indices) -> Weights:
        return None if self.sample_weight is None else self.sample_weight[rows]

    def row_errors(self, raw: Floats, rows: Indices) -> Floats:
        """Already weighted, so their plain mean and deviation compare two sets of predictions.

        `raw` is `[rows, outputs]`, or several such along a first axis.
        """
        errors = self.loss.row_errors(raw, self.y[rows])
        return errors if self.sample_weight is None else errors * self.sample_weight[rows]

    def error(self, raw: Floats, rows: Indices) -> float:
        """As users are told it."""
        errors = self.loss.row_errors(raw, self.y[rows])
        return self.loss.error(float(weighted_mean(errors, self.weights(rows))))

    def best_constant(self, rows: Indices) -> Doubles:
        return self.loss.best_constant(self.y[rows], self.weights(rows))

    def residuals(self, raw: Floats, rows: Indices) -> Doubles:
        """Each row's weighted pull on its raw predictions: about the negative gradient."""
        loss, y = self.loss, self.y[rows]
        residuals = loss.residuals(raw, y)
        for weights in loss.residual_weights(raw, y), self.weights(rows):
            residuals = residuals if weights is None else residuals * weights[:, None]
        return residuals

    def constant_error(self, rows: Indices) -> float:
        """The mean row error of the best constant."""
        raw = np.tile(self.best_constant(rows).astype(np.float32), (len(rows), 1))
        return float(self.row_errors(raw, rows).mean(dtype=float))

    def calibrate(self, raw: Floats, rows: Indices) -> Calibrated:
        return self.loss.calibrate(raw, self.y[rows], self.weights(rows))

    def smoothed(self, share: float) -> Targets:
        """Labels drawn towards the classes' frequencies, so that no logit need grow without end."""
        if not share:
            return self
        usual = weighted_mean(self.y, self.sample_weight).astype(np.float32)
        return replace(self, y=self.y + np.float32(share) * (usual - self.y))
