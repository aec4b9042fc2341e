"""Tells a quantity that runs from 1 to N, such as a dose, from the rows' numbers."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Doubles
from keynodes.planning.residuals import residuals, standardised, target_matrix
from keynodes.tables import Column

_CLEAR = 17  # a chi-squared with three degrees of freedom passes this once in 1,400 times
_LEAST_SHARE_IN_ORDER = 0.3  # of the variance: files drift, and are joined from parts


def is_quantity(counter: Column, inputs: Sequence[Column], targets: Sequence[Column]) -> bool:
    """Whether a target follows it, beyond the other inputs, without the rows being sorted."""
    known = np.flatnonzero(~np.isnan(counter.values))
    order = known[np.argsort(counter.values[known])]
    is_in_order = bool((np.diff(order) > 0).all() or (np.diff(order) < 0).all())
    if len(order) < 10 or any(_is_sorted(one, one.values[order], is_in_order) for one in targets):
        return False
    curve = standardised(counter.values)[:, None] ** np.arange(4)
    left = residuals(inputs, target_matrix(targets))
    unexplained = left - curve @ np.linalg.lstsq(curve, left)[0]
    share = 1 - ((unexplained.var(axis=0) + 1e-300) / (left.var(axis=0) + 1e-300)).min()
    is_clear = -(len(order) - 5) * np.log(1 - share + 1e-12) > _CLEAR
    return bool(is_clear and (not is_in_order or share > _LEAST_SHARE_IN_ORDER))


def _is_sorted(target: Column, values: Doubles, is_in_order: bool) -> bool:
    """A response may rise at every step too, but by steadier steps than a sorted sample's."""
    gaps = np.diff(values)
    if target.rule.kind == "category":
        return is_in_order and int(np.count_nonzero(gaps)) < len(target.rule.levels)
    if not is_in_order or gaps.min() < 0 < gaps.max():
        return False
    pairs = np.abs(gaps[1:] + gaps[:-1])
    # In a sorted sample this is uniform, from 0 to 1.
    unevenness = np.divide(np.abs(np.diff(gaps)), pairs, np.ones(len(pairs)), where=pairs > 0)
    return bool(unevenness.mean() > 0.5 - 2.5 / np.sqrt(12 * len(pairs)))
