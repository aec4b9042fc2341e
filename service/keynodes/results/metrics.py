"""How good a set of answers is."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.results.description import Metrics

_UNLIKELIEST = 1e-9  # the least probability that a model gives


class Scores(TypedDict):
    error: float
    metrics: Metrics
    target_metrics: dict[str, Metrics] | None


class Tally:
    """Takes answers a slice at a time, and keeps a few figures a row, however many classes."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._targets, self._classes = targets, 0
        self._slices: list[tuple[Doubles, ...]] = []

    def add_numbers(self, predicted: Doubles, actual: Doubles) -> None:
        self._slices.append((predicted, actual))

    def add_classes(self, probabilities: Doubles, actual: Doubles) -> None:
        """`actual` holds class indices. A class that the model lacks is -1, and has no chance."""
        labels, self._classes = actual.ravel().astype(np.intp), probabilities.shape[1]
        right = probabilities[np.arange(len(labels)), labels] * (labels >= 0)
        brier = np.einsum("rc,rc->r", probabilities, probabilities) - 2 * right + 1
        guesses, second = probabilities.argmax(axis=1), probabilities[:, 1].copy()
        self._slices.append((labels, guesses, right, brier, second))  # type: ignore[arg-type]

    def columns(self) -> tuple[Doubles, ...]:
        """For numbers, predicted and actual; for classes, actual and predicted come first."""
        if len(self._slices) > 1:
            self._slices = [tuple(map(np.concatenate, zip(*self._slices, strict=True)))]
        return self._slices[0]

    def scores(self) -> Scores:
        if self._classes:
            metrics = self._class_metrics()
            return Scores(
                error=math.sqrt(metrics["brier"] / 2), metrics=metrics, target_metrics=None
            )
        predicted, actual = self.columns()
        each = {
            name: regression_metrics(predicted[:, i : i + 1], actual[:, i : i + 1])
            for i, name in enumerate(self._targets if len(self._targets) > 1 else [])
        }
        metrics = regression_metrics(predicted, actual)
        return Scores(error=metrics["rmse"], metrics=metrics, target_metrics=each or None)

    def _class_metrics(self) -> Metrics:
        labels, guesses, right, brier, second = self.columns()
        rows = len(labels)
        metrics = {
            "accuracy": np.count_nonzero(guesses == labels) / rows,
            "log_loss": float(-np.log(np.maximum(right, _UNLIKELIEST)).sum()) / rows,
            "brier": max(float(brier.sum()), 0) / rows,
        }
        return metrics | (auc(second, labels) if self._classes == 2 else {})


def auc(ranking: Doubles | Floats, labels: Doubles) -> Metrics:
    """How often a row of class 1 ranks above one of class 0. Empty unless there are both."""
    negatives, positives = np.sort(ranking[labels == 0]), np.sort(ranking[labels == 1])
    beaten = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    pairs = len(negatives) * len(positives)
    return {"auc": int(beaten.sum()) / (2 * pairs)} if pairs else {}


def regression_metrics(predicted: Doubles, actual: Doubles) -> Metrics:
    """Both are `[rows, targets]`. R² is averaged over the targets; the others are pooled."""
    rmse, mae, r2 = [], 0.0, 0.0
    for answers, truth in zip(predicted.T, actual.T, strict=True):
        misses = np.abs(answers - truth)
        rmse.append(_root_mean_square(misses))
        mae += float(misses.sum()) / len(misses)
        if deviation := _root_mean_square(np.abs(truth - truth.sum() / len(truth))):
            r2 += 1 - min(rmse[-1] / deviation, 1e100) ** 2 if np.ptp(truth) else 0
    count = len(rmse)
    return {"rmse": math.hypot(*rmse) / math.sqrt(count), "mae": mae / count, "r2": r2 / count}


def _root_mean_square(sizes: Doubles) -> float:
    largest = float(sizes.max()) or 1.0  # dividing by it keeps squares from overflowing
    scaled = sizes / largest
    return largest * math.sqrt(float((scaled * scaled).sum()) / len(sizes))
