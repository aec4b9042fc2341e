"""Takes predictions a slice at a time, and keeps a few figures a row, however many classes."""

import math
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from keynodes.arrays import Doubles, Indices
from keynodes.inference.decisions import DecisionRule, Outcomes
from keynodes.losses import RegressionLoss
from keynodes.results.description import Intervals, Metrics
from keynodes.results.metrics import regression_metrics
from keynodes.weighted import weighted_mean

_UNLIKELIEST = 1e-9  # the least probability that a model gives


class Scores(TypedDict):
    error: float
    metrics: Metrics
    metric_intervals: Intervals | None
    target_metrics: dict[str, Metrics] | None


class _Tally:
    def __init__(self, weights: Doubles | None) -> None:
        """`weights` are those of all the rows that will be added, in order."""
        self.weights = weights
        self._slices: list[tuple[NDArray[Any], ...]] = []

    def _columns(self) -> tuple[NDArray[Any], ...]:
        if len(self._slices) > 1:
            self._slices = [tuple(map(np.concatenate, zip(*self._slices, strict=True)))]
        return self._slices[0]


class NumberTally(_Tally):
    def add(self, predicted: Doubles, actual: Doubles) -> None:
        self._slices.append((predicted, actual))

    def scores(self, loss: RegressionLoss, targets: Sequence[str], metric: str) -> Scores:
        predicted, actual = self._columns()
        metrics = regression_metrics(predicted, actual, self.weights)
        if metric not in metrics:
            metrics[metric] = loss.score(predicted, actual, self.weights)
        each = {
            name: regression_metrics(predicted[:, [i]], actual[:, [i]], self.weights)
            for i, name in enumerate(targets if len(targets) > 1 else [])
        }
        return Scores(
            error=metrics[metric],
            metrics=metrics,
            metric_intervals=None,
            target_metrics=each or None,
        )


class ClassTally(_Tally):
    def add(self, probabilities: Doubles, actual: Doubles, ranking: Doubles | None = None) -> None:
        """`actual` holds class indices. A class that the model lacks is -1, and has no chance.

        `ranking` is the probabilities that decide each row's class, where those are others.
        """
        labels, ranking = (
            actual.ravel().astype(np.intp),
            probabilities if ranking is None else ranking,
        )
        right, brier = brier_scores(probabilities, labels)
        pair = ranking if ranking.shape[1] == 2 else np.empty((len(labels), 0))
        self._slices.append((labels, ranking.argmax(axis=1), right, brier, pair))

    def outcomes(self, positive: int) -> Outcomes | None:
        """For two classes, if the rows hold both."""
        labels, *_, pair = self._columns()
        if not (known := labels >= 0).any():
            return None
        weights = None if self.weights is None else self.weights[known]
        outcomes = Outcomes(pair[known, positive], labels[known] == positive, weights)
        return outcomes if outcomes.roc.has_both else None

    def labels(self, rule: DecisionRule | None) -> tuple[Indices, Indices]:
        """The actual classes, and the predicted ones."""
        labels, guesses, *_, pair = self._columns()
        return labels, rule.apply(pair[:, rule.positive]) if rule else guesses

    def scores(self, rule: DecisionRule | None, outcomes: Outcomes | None) -> Scores:
        _, _, right, brier, _ = self._columns()
        figures = {
            "accuracy": np.equal(*self.labels(rule)).astype(float),
            "log_loss": -np.log(np.maximum(right, _UNLIKELIEST)),
            "brier": brier.clip(0),
        }
        metrics = {name: float(weighted_mean(one, self.weights)) for name, one in figures.items()}
        intervals = None
        if rule and outcomes:
            measured, intervals = outcomes.measure(rule.threshold)
            metrics |= {"auc": outcomes.roc.auc(), **measured}
        error = math.sqrt(metrics["brier"] / 2)
        return Scores(error=error, metrics=metrics, metric_intervals=intervals, target_metrics=None)


def brier_scores(probabilities: Doubles, labels: Indices) -> tuple[Doubles, Doubles]:
    """For each row, the probability of its actual class, and its Brier score."""
    right = probabilities[np.arange(len(labels)), labels] * (labels >= 0)
    return right, np.einsum("rc,rc->r", probabilities, probabilities) - 2 * right + 1
