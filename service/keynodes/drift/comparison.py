"""Whether new rows fill a histogram's bins as training did.

Training is a sample too, so each test has two samples, and a million new rows raise no more false
alarms than a thousand. A difference must also be large enough to matter.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles
from keynodes.drift.counter import Observed
from keynodes.drift.histograms import Histogram
from keynodes.results.drift import DriftKind

FALSE_ALARMS = 0.03  # at most, of the reports on rows like the training rows
FEWEST_ROWS = 30
_LEAST_DISTANCE = 0.05
_ONE_BIN = 0.95  # of the rows: a stuck value


class Comparison(NamedTuple):
    distance: float  # the largest difference in a share of the rows
    kind: DriftKind | None  # None without drift


def compare(
    training: Histogram,
    new: Observed,
    *,
    risk: float,
    independent_share: float = 1.0,
    tolerance: float = 0.0,
    only_gaps: bool = False,
) -> Comparison:
    """`risk` is the chance of a false alarm. A distance of up to `tolerance` is no drift."""
    before, after = np.array(training.counts, float), new.counts.astype(float)
    rows = before.sum() + training.missing, float(new.rows)
    test = _Test(risk / 2, independent_share, tolerance)
    gaps = test.shares(np.array([training.missing]), np.array([new.missing]), rows)

    if only_gaps or not (before.any() and after.any()):
        return Comparison(gaps.distance, "missing" if gaps.is_drift else None)
    rows = before.sum(), after.sum()
    if training.levels is None:
        found = test.ordered(before, after)
    else:
        levels = training.levels
        found = test.shares(_by_level(before, levels), _by_level(after, levels), rows)
    if found.is_drift and not (gaps.is_drift and gaps.distance > found.distance):
        return Comparison(found.distance, _kind(training, before / rows[0], after / rows[1]))
    return Comparison(max(gaps.distance, found.distance), "missing" if gaps.is_drift else None)


class _Result(NamedTuple):
    distance: float
    is_drift: bool


class _Test(NamedTuple):
    risk: float
    independent_share: float
    tolerance: float

    def shares(self, before: Doubles, after: Doubles, rows: tuple[float, float]) -> _Result:
        """Of each pair of counts, by the likelihood ratio, which holds for empty bins too."""
        (n, m), pooled = rows, (before + after) / sum(rows)
        deviance = _deviance(before, n, pooled) + _deviance(after, m, pooled)
        gaps = np.abs(before / max(n, 1) - after / max(m, 1))
        is_sure = deviance * self.independent_share > _critical(self.risk / len(gaps)) ** 2
        is_large = gaps > _LEAST_DISTANCE + self.tolerance
        return _Result(float(gaps.max()), m >= FEWEST_ROWS and bool((is_sure & is_large).any()))

    def ordered(self, before: Doubles, after: Doubles) -> _Result:
        """The share below each edge, and the Mann-Whitney test, which sees a shift sooner."""
        n, m, half = before.sum(), after.sum(), self._replace(risk=self.risk / 2)
        found = half.shares(before.cumsum(), after.cumsum(), (n, m))
        pooled = (before + after) / (n + m)
        ranks = pooled.cumsum() - pooled / 2
        variance = pooled @ (ranks - 0.5) ** 2 * (1 / n + 1 / m) / self.independent_share
        shift = abs(after @ ranks / m - before @ ranks / n)
        is_shifted = shift > _critical(half.risk) * np.sqrt(variance) + self.tolerance
        is_large = found.distance > _LEAST_DISTANCE + self.tolerance and m >= FEWEST_ROWS
        return _Result(found.distance, found.is_drift or bool(is_shifted and is_large))


def _by_level(counts: Doubles, levels: list[int]) -> Doubles:
    """Unknown levels, each common one, and the rest together."""
    own = counts[[0, *levels]]
    return np.append(own, counts.sum() - own.sum())


def _kind(training: Histogram, before: Doubles, after: Doubles) -> DriftKind:
    if training.levels is not None and (after - before).argmax() == 0:
        return "unknown_levels"
    if training.levels is None and after[before == 0].sum() > 0.5:
        return "out_of_range"
    if after.max() >= _ONE_BIN:
        return "stuck"
    below = (before - after).cumsum()
    if training.levels is not None or min(below.max(), -below.min()) > np.abs(below).max() / 2:
        return "values"
    return "higher" if below.max() > -below.min() else "lower"


def _deviance(counts: Doubles, rows: float, expected: Doubles) -> Doubles:
    pairs = (counts, expected), (rows - counts, 1 - expected)
    terms = (k * np.log(np.maximum(k, 1e-300) / np.maximum(rows * p, 1e-300)) for k, p in pairs)
    return np.asarray(2 * sum(terms))


def _critical(risk: float) -> float:
    return -NormalDist().inv_cdf(risk / 2)
