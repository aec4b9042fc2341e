"""Steps at which a series is always zero, as when a shop is closed.

A covariate may mark them, or they may come with the season, as Sundays and nights do.
"""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.panel import Panel

_CHANCE = 0.002  # that so many zeros would fall together by accident
_NEARLY_ALL = 0.95
_FEWEST_CYCLES, _MOST_CYCLES = 3, 8


def closing_values(covariate: Covariate, x: Doubles, y: Doubles) -> list[float]:
    """The covariate's values at which the target was zero, over all the series."""
    is_closed = _always_zero(covariate, x, y, np.zeros(len(x), np.intp), [])
    return list(np.unique(x[is_closed]).tolist())


def closed_cells(panel: Panel, covariates: list[Covariate]) -> Mask:
    """Past and future, by each series' own history where that says more than training did."""
    is_closed = np.zeros(len(panel.target), bool)
    for one, x in zip(covariates, panel.covariates, strict=True):
        if one.closing_values is not None:
            is_closed |= _always_zero(one, x, panel.target, panel.owners, one.closing_values)
    return is_closed


def _always_zero(
    covariate: Covariate, x: Doubles, y: Doubles, owners: Indices, expected: list[float]
) -> Mask:
    is_zero, is_known = y == 0, ~np.isnan(y)
    if not expected and not is_zero.any():
        return np.zeros(len(y), bool)
    # Of a quantity, such as the hours open, only none of it can mean closed.
    is_candidate = (x == 0) if covariate.bend else ~np.isnan(x)
    codes = np.unique(np.where(is_candidate, x, np.inf), return_inverse=True)[1]
    groups = np.unique(owners * (codes.max() + 1) + codes, return_inverse=True)[1]
    zeros, counts = (np.bincount(groups, marks)[groups] for marks in (is_zero, is_known))
    all_zeros, total = (np.bincount(owners, marks)[owners] for marks in (is_zero, is_known))
    elsewhere = (all_zeros - zeros + 1) / (total - counts + 2)
    is_clear = (zeros >= 2) & (elsewhere**zeros < _CHANCE) & (counts < total)
    is_expected = np.isin(x, expected)
    return np.asarray(is_candidate & (zeros >= _NEARLY_ALL * counts) & (is_clear | is_expected))


def as_if_open(values: Doubles, is_closed: Mask, panel: Panel, period: int) -> Doubles:
    """Closed cells take the last open value at their place in the season, or else the last one."""
    if not is_closed.any():
        return values
    cells, starts = np.arange(len(values)), panel.starts[panel.owners]
    is_open = ~is_closed & (cells <= panel.lasts[panel.owners])
    marked = np.append(np.where(is_open, cells, -1), np.full(-len(cells) % period, -1))
    in_season = np.maximum.accumulate(marked.reshape(-1, period)).ravel()[: len(cells)]
    before = np.maximum.accumulate(marked)[: len(cells)]
    after = np.minimum.accumulate(np.where(is_open, cells, len(cells))[::-1])[::-1]
    choices = [in_season >= starts, before >= starts, after <= panel.lasts[panel.owners]]
    return np.asarray(values[np.select(choices, [in_season, before, after], cells)])


def closed_in_season(window: Doubles, seen: Mask, period: int) -> Mask:
    """`[windows, period]`: the places that were zero in each of the latest cycles."""
    shape = len(window), -1, period
    latest = slice(-_MOST_CYCLES * period, None)
    counts = seen[:, latest].reshape(shape).sum(axis=1)
    zeros = ((window[:, latest] == 0) & seen[:, latest]).reshape(shape).sum(axis=1)
    is_open = zeros < counts
    open_zeros, open_counts = (
        (one * is_open).sum(axis=1, keepdims=True) for one in (zeros, counts)
    )
    elsewhere = (open_zeros + 1) / (open_counts + 2)
    return np.asarray(~is_open & (counts >= _FEWEST_CYCLES) & (elsewhere**counts < _CHANCE))
