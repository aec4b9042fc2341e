"""The local level model: noise around a level that takes a random walk, or slowly falls back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices

FOREVER = 1e12  # the memory of a random walk
_RATES = np.append(0, np.geomspace(1e-4, 1e4, 33))  # over the noise of a typical bin's mean
_SHOCKS = np.append(0, np.geomspace(0.2, 40, 14))  # likewise
_UNKNOWN = 1e9  # the first level's variance


class Bins(NamedTuple):
    """Values, gathered by whole steps of time."""

    steps: Indices  # those that have rows
    counts: Indices
    means: Doubles
    scatter: float  # the sum of squares within them

    @classmethod
    def of(cls, steps: Indices, values: Doubles) -> Bins:
        counts, sums = np.bincount(steps), np.bincount(steps, values)
        means, taken = sums / np.maximum(counts, 1), np.flatnonzero(counts)
        return cls(taken, counts[taken], means[taken], float(((values - means[steps]) ** 2).sum()))

    def backwards(self) -> Bins:
        return Bins(-self.steps[::-1], self.counts[::-1], self.means[::-1], self.scatter)


@dataclass(frozen=True)
class LocalLevel:
    """Variances are in units of `noise`, which is that of one row."""

    noise: float
    rate: float  # what the level's variance gains a step
    shock: float  # what one bin's rows share, and the next bin's do not
    memory: float  # steps, in which the level falls back by a factor of e
    deviance: float  # -2 log likelihood, less a constant

    @classmethod
    def fit(cls, bins: Bins, memories: Sequence[float] = (FOREVER,)) -> list[LocalLevel]:
        """The likeliest with a level that stands still, then the likeliest of each memory."""
        rows, unit, shocks = bins.counts.sum(), 1 / bins.counts.mean(), _SHOCKS[:1]
        if rows > 1.2 * len(bins.counts) and bins.scatter:  # else a shock is one row's noise
            within, shocks = bins.scatter / (rows - len(bins.counts)), _SHOCKS
            unit = max(unit, np.diff(bins.means).var() / within / _SHOCKS[-1])
        grid = np.meshgrid(memories, _RATES * unit, shocks * unit, indexing="ij")
        memory, rate, shock = (one.ravel() for one in grid)
        means, variances = _predict(bins, rate, shock, memory)
        variances = (variances + shock + 1 / bins.counts[:, None])[1:]
        squares = ((bins.means[1:, None] - means[1:]) ** 2 / variances).sum(axis=0)
        noise = (squares + bins.scatter) / (rows - 1) + 1e-300
        deviance = (rows - 1) * np.log(noise) + np.log(variances).sum(axis=0)
        kinds = [rate == 0, *((memory == one) & (rate > 0) for one in memories)]
        best = [np.where(kind, deviance, np.inf).argmin() for kind in kinds]
        return [cls(*(float(x[i]) for x in (noise, rate, shock, memory, deviance))) for i in best]

    def filter(self, bins: Bins) -> Doubles:
        """Each bin's level, from the rows up to it."""
        return _weighted_mean(self._before(bins), self._own(bins.means, bins.counts))

    def smooth(self, bins: Bins, steps: Indices, values: Doubles) -> tuple[Doubles, Doubles]:
        """Each bin's level from all the rows, and each row's from all the others."""
        sides = [self._before(bins), self._before(bins.backwards())[:, ::-1]]
        at = np.searchsorted(bins.steps, steps)
        others = bins.counts[at] - 1
        means = (bins.means[at] * bins.counts[at] - values) / np.maximum(others, 1)
        return (
            _weighted_mean(*sides, self._own(bins.means, bins.counts)),
            _weighted_mean(*(side[:, at] for side in sides), self._own(means, others)),
        )

    def _before(self, bins: Bins) -> Doubles:
        """The mean and the precision of each bin's level, from the bins before it."""
        means, variances = _predict(bins, *np.array([[self.rate], [self.shock], [self.memory]]))
        return np.array([means[:, 0], 1 / variances[:, 0]])

    def _own(self, means: Doubles, counts: Indices) -> Doubles:
        return np.array([means, counts / (1 + self.shock * counts)])


def _predict(bins: Bins, rate: Doubles, shock: Doubles, memory: Doubles) -> tuple[Doubles, Doubles]:
    """Kalman's filter: `[bins, models]` of means and variances, each before its bin is seen."""
    gaps = np.diff(bins.steps)[:, None]
    kept, added = np.exp(-gaps / memory), -rate * memory / 2 * np.expm1(-2 * gaps / memory)
    noises = shock + 1 / bins.counts[:, None]
    means, variances = np.zeros(noises.shape), np.full(noises.shape, _UNKNOWN)
    for i, seen in enumerate(bins.means[:-1].tolist()):
        gain = variances[i] / (variances[i] + noises[i])
        means[i + 1] = kept[i] * (means[i] + gain * (seen - means[i]))
        variances[i + 1] = kept[i] ** 2 * gain * noises[i] + added[i]
    return means, variances


def _weighted_mean(*estimates: Doubles) -> Doubles:
    means, precisions = np.swapaxes(estimates, 0, 1)
    mean: Doubles = np.average(means, axis=0, weights=precisions)
    return mean
