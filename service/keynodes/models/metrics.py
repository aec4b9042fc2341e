"""How good a set of answers is."""

import numpy as np

from keynodes.arrays import Doubles
from keynodes.models.description import Metrics


def regression_metrics(predicted: Doubles, actual: Doubles) -> Metrics:
    """Both are `[rows, targets]`. R² is averaged over the targets; the others are pooled."""
    size = np.abs(actual).max(axis=0).clip(1e-300)  # dividing by it keeps squares from overflowing
    misses = (predicted - actual) / size
    squares, spread = (misses**2).mean(axis=0), (actual / size).var(axis=0)
    return {
        "rmse": float(np.hypot.reduce(np.sqrt(squares / len(size)) * size)),
        "mae": float((np.abs(misses).mean(axis=0) * size).mean()),
        "r2": float(np.mean(np.where(spread > 0, 1 - squares / spread.clip(1e-300), 0))),
    }


def classification_metrics(probabilities: Doubles, actual: Doubles) -> Metrics:
    """`actual` holds class indices."""
    labels = actual.astype(np.intp).ravel()
    right = probabilities[np.arange(len(labels)), labels]
    metrics = {
        "accuracy": float((probabilities.argmax(axis=1) == labels).mean()),
        "log_loss": float(-np.log(right.clip(1e-15)).mean()),
        "brier": float(((probabilities**2).sum(axis=1) - 2 * right + 1).mean()),
    }
    if probabilities.shape[1] == 2 and 0 < labels.sum() < len(labels):
        negatives, positives = np.sort(probabilities[labels == 0, 1]), probabilities[labels == 1, 1]
        beaten = np.searchsorted(negatives, positives) + np.searchsorted(
            negatives, positives, "right"
        )
        metrics["auc"] = float(beaten.mean() / (2 * len(negatives)))
    return metrics
