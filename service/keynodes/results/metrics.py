"""Measures of a set of predictions. With no weights, the rows count alike."""

import math

import numpy as np

from keynodes.arrays import Doubles, Floats, Mask
from keynodes.results.description import Metrics
from keynodes.weighted import weighted_mean


def regression_metrics(
    predicted: Doubles, actual: Doubles, weights: Doubles | None = None
) -> Metrics:
    """Both are `[rows, targets]`. R² is averaged over the targets; the others are pooled."""
    rmse, mae, r2 = [], 0.0, 0.0
    for answers, truth in zip(predicted.T, actual.T, strict=True):
        misses = np.abs(answers - truth)
        rmse.append(_root_mean_square(misses, weights))
        mae += float(weighted_mean(misses, weights))
        if deviation := _root_mean_square(np.abs(truth - weighted_mean(truth, weights)), weights):
            r2 += 1 - min(rmse[-1] / deviation, 1e100) ** 2 if np.ptp(truth) else 0
    count = len(rmse)
    return {"rmse": math.hypot(*rmse) / math.sqrt(count), "mae": mae / count, "r2": r2 / count}


class RocCurve:
    """The weight of the positive and of the negative rows at or above each distinct score."""

    def __init__(
        self, scores: Doubles | Floats, is_positive: Mask, weights: Doubles | Floats | None = None
    ) -> None:
        order = np.argsort(scores)[::-1]
        ordered = scores[order]
        ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))
        each = np.ones(len(order)) if weights is None else weights[order].astype(float)
        self.scores = ordered[ends].astype(float)  # falling
        self.hits = np.cumsum(each * is_positive[order])[ends]
        self.false_alarms = np.cumsum(each * ~is_positive[order])[ends]
        self.positives, self.negatives = float(self.hits[-1]), float(self.false_alarms[-1])

    @property
    def has_both(self) -> bool:
        return self.positives > 0 and self.negatives > 0

    @property
    def precisions(self) -> Doubles:
        return np.asarray(self.hits / np.maximum(self.hits + self.false_alarms, 1e-300))

    def auc(self) -> float:
        """How often a positive row ranks above a negative one."""
        area = np.trapezoid(np.append(0, self.hits), np.append(0, self.false_alarms))
        return float(area) / (self.positives * self.negatives)

    def average_precision(self) -> float:
        return float(np.diff(self.hits, prepend=0) @ self.precisions) / self.positives

    def counts_at(self, threshold: float) -> tuple[float, float]:
        """The hits and the false alarms, if every row from this score up is called positive."""
        if not (taken := int(np.searchsorted(-self.scores, -threshold, "right"))):
            return 0.0, 0.0
        return float(self.hits[taken - 1]), float(self.false_alarms[taken - 1])


def _root_mean_square(sizes: Doubles, weights: Doubles | None) -> float:
    largest = float(sizes.max()) or 1.0  # dividing by it keeps squares from overflowing
    return largest * math.sqrt(weighted_mean((sizes / largest) ** 2, weights))
