"""Tells a list of sales, whose absent rows are zeros, from readings of which some were lost."""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.options.forecast import Gaps

_FEWEST_ABSENT = 5
_SMOOTH_COUNTS, _SMOOTH_AMOUNTS = 0.7, 0.3  # correlations of neighbours, above which it is a sensor
_SPARSE = 0.25  # the share of steps with no row
_UNEVEN = 0.3  # the values' deviation over their mean
_OUTAGE = 2.5  # how many times longer than by chance the runs of absent rows are


def infer_gaps(series: Indices, values: Doubles, absent: Doubles) -> Gaps:
    """The rows are in order, and `absent` steps come before each within its series."""
    total = absent.sum()
    if total < _FEWEST_ABSENT or values.min() <= 0:
        return "missing"  # a table that lists zeros would have listed these
    _, firsts, owners, sizes = np.unique(
        series, return_index=True, return_inverse=True, return_counts=True
    )
    deviations = values / (np.bincount(owners, values) / sizes)[owners] - 1
    is_next = (absent[1:] == 0) & (np.diff(owners) == 0)
    variance = float(np.mean(deviations**2))
    products = (deviations[1:] * deviations[:-1])[is_next]
    correlation = products.sum() / (len(products) * variance + 1e-12)

    # Ones and twos show how many zeros to expect (Chao's estimator). A one may be an item's price.
    units = np.round(values / np.minimum.reduceat(values, firsts)[owners], 2)
    ones, twos = np.count_nonzero(units == 1) - len(sizes), np.count_nonzero(units == 2)
    are_counts = np.mean(units % 1 == 0) > 0.9 and (twos > 0 or (values == 1).all())
    if are_counts and total <= 4 * ones**2 / (2 * twos + 2) and correlation < _SMOOTH_COUNTS:
        return "zero"

    # Otherwise it takes erratic amounts, and many absences that are scattered, not outages.
    shares = 1 - sizes / (sizes + np.bincount(owners, absent))
    is_scattered = (sizes * shares).sum() < _OUTAGE * np.count_nonzero(absent)
    is_erratic = variance > _UNEVEN**2 and correlation < _SMOOTH_AMOUNTS
    is_sparse = total > _SPARSE * (total + len(values))
    return "zero" if is_sparse and is_scattered and is_erratic else "missing"
