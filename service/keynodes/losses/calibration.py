"""Makes class probabilities as sure as the held-out rows bear out, by scaling the logits."""

import numpy as np

from keynodes.arrays import Floats, Indices

_MOST_ROWS, _MOST_CELLS = 10_000, 500_000
_PRIOR = 3.0  # draws the scale to 1, or rows with no mistake among them would send it to infinity
_SMALLEST, _LARGEST = 0.02, 3.0


def fit_scale(
    raw: Floats, labels: Indices, sample_weight: Floats | None = None
) -> tuple[float, Floats]:
    """The scale with the least log loss, and the logits as each row's own absence would scale them.

    Metrics come from the second, so that no row is scored by a scale that it helped to choose.
    """
    chosen = slice(None, None, max(-(-len(raw) // _MOST_ROWS), -(-raw.size // _MOST_CELLS)))
    logits = np.array(raw[chosen].T, float, order="C")
    if len(logits) == 1:
        logits = np.vstack([np.zeros_like(logits), logits])
    logits -= logits.max(axis=0)
    right, scale = logits[labels[chosen], np.arange(logits.shape[1])], 1.0
    weights = 1 if sample_weight is None else sample_weight[chosen]
    for _ in range(12):  # Newton's method
        odds = np.exp(scale * logits)
        totals = odds.sum(axis=0)
        odds *= logits
        expected = odds.sum(axis=0) / totals
        slopes, bends = expected - right, (odds * logits).sum(axis=0) / totals - expected**2
        slopes, bends = slopes * weights, bends * weights
        bend = bends.sum() + _PRIOR
        step = float(slopes.sum() + _PRIOR * (scale - 1)) / bend
        before, scale = scale, min(max(scale - step, 0.6 * scale, _SMALLEST), _LARGEST)
        if abs(scale - before) < 0.03 * scale:
            break
    scales = np.full(len(raw), scale, np.float32)
    scales[chosen] = (scale + slopes / (bend - bends)).clip(_SMALLEST, _LARGEST)
    return float(scale), raw * scales[:, None]
