"""Means and quantiles of weighted rows. With no weights, the rows count alike."""

import numpy as np

from keynodes.arrays import Doubles, Floats

Values = Floats | Doubles


def weighted_mean(values: Values, weights: Values | None) -> Doubles:
    """Along the first axis."""
    if weights is None:
        return np.asarray(values.mean(axis=0, dtype=float))
    shares = weights / (weights.sum(dtype=float) or 1)
    return np.asarray(shares.astype(float) @ values)


def weighted_quantiles(values: Values, levels: Values | float, weights: Values | None) -> Doubles:
    """Of one column: for each level, the least value with that share of the weight up to it."""
    return np.asarray(np.quantile(values, levels, method="inverted_cdf", weights=weights), float)


def effective_rows(weights: Values) -> float:
    """How many rows that count alike would give as sure a mean."""
    return float(weights.sum(dtype=float) ** 2 / ((weights.astype(float) ** 2).sum() or 1))
