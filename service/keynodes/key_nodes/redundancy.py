"""How far inputs repeat one another, so that a kept one can stand in for a dropped one."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.key_nodes.additive import own_levels
from keynodes.key_nodes.sensitivity import MOST_CORRELATED
from keynodes.training.auto import all_rows
from keynodes.training.problem import Problem

_ROWS, _RANKED_CELLS = 5_000, 200_000
_JITTER = 1e-5  # so that exact copies can be inverted
_STANDS_IN = 0.7  # correlation: it explains half the other's variance
_NEAR_COPY, _LEAST_SHARED = 0.9, 0.5  # of what only the other input knows
_MOST_SUBSTITUTES = 10


class Redundancy:
    """Sums each column up as one standardised number a row, and correlates those."""

    def __init__(self, problem: Problem) -> None:
        encoder, inputs = problem.encoder, problem.examples(problem.encoder.columns).inputs
        self._index = {name: i for i, name in enumerate(encoder.columns)}
        self._sample = all_rows(problem).training[:_ROWS]
        summaries = np.zeros((len(encoder.columns), len(problem.y)), np.float32)
        # A category is summed up by its levels' mean targets, a number by itself.
        mixed = np.nan_to_num(problem.y) @ np.linspace(1, 2, problem.targets.size, dtype=np.float32)
        for owner, slots in own_levels(encoder, inputs):
            means = np.bincount(slots, mixed) / np.maximum(np.bincount(slots), 1)
            summaries[owner] = means[slots]
        for number in reversed(range(encoder.pairs.start)):
            summaries[encoder.feature_owners[number]] = inputs.unclipped[:, number].clip(-4, 4)
        sample = summaries[:, self._sample]
        summaries -= sample.mean(axis=1, keepdims=True)
        summaries /= sample.std(axis=1, keepdims=True) + 1e-6
        self._summaries = summaries

    def summaries(self, columns: Sequence[str]) -> Floats:
        return self._summaries[self._places(columns)]

    def among(self, columns: Sequence[str]) -> Doubles:
        """Their correlations with one another, as a matrix that has an inverse."""
        if len(self._index) > MOST_CORRELATED:
            return self._between(columns, columns) + _JITTER * np.eye(len(columns))
        places = self._places(columns)
        return self._among_all[np.ix_(places, places)]

    def stand_ins(self, kept: Sequence[str]) -> dict[str, str]:
        """For each dropped input that a kept one largely repeats, the closest."""
        if not (dropped := self._others(kept)):
            return {}
        closeness = np.abs(self._between(dropped, kept))
        return {
            name: kept[int(row.argmax())]
            for name, row in zip(dropped, closeness, strict=True)
            if row.max() >= _STANDS_IN
        }

    def substitutes(self, kept: Sequence[str], affordable: Doubles) -> dict[str, list[str]]:
        """For each kept input, the dropped ones that know nearly all that it alone knows.

        `affordable` is the share of that which each could lose without harm. Ranks are compared
        too, so that a logarithm counts as a copy.
        """
        dropped, rows = self._others(kept), len(self._sample)
        if not dropped or len(kept) > min(MOST_CORRELATED, rows // 3):
            return {}
        values = self._summaries[np.ix_(self._places([*kept, *dropped]), self._sample)]
        ranks = _ranks(values[:, : max(_RANKED_CELLS // len(values), 3 * len(kept), 200)])
        shared = np.maximum(_shared(values, len(kept)), _shared(ranks, len(kept)))
        chance = min(25 / (ranks.shape[1] - len(kept)), _NEAR_COPY)
        needed = np.clip(1 - affordable, max(_LEAST_SHARED, chance), _NEAR_COPY)
        best = np.argsort(-shared, axis=1, kind="stable")[:, :_MOST_SUBSTITUTES]
        return {
            name: [dropped[one] for one in best[place] if shared[place, one] >= needed[place]]
            for place, name in enumerate(kept)
        }

    @cached_property
    def _among_all(self) -> Doubles:
        columns = list(self._index)
        return self._between(columns, columns) + _JITTER * np.eye(len(columns))

    def _between(self, these: Sequence[str], those: Sequence[str]) -> Doubles:
        left, right = (
            self._summaries[np.ix_(self._places(names), self._sample)].astype(float)
            for names in (these, those)
        )
        return np.asarray(left @ right.T / len(self._sample))

    def _others(self, columns: Sequence[str]) -> list[str]:
        chosen = set(columns)
        return [name for name in self._index if name not in chosen]

    def _places(self, columns: Sequence[str]) -> Indices:
        return np.array([self._index[name] for name in columns], np.intp)


def _shared(values: Floats | Doubles, kept: int) -> Doubles:
    """`[kept, others]`: each pair's squared partial correlation, given the other kept inputs."""
    z = values - values.mean(axis=1, keepdims=True, dtype=float)
    z /= np.linalg.norm(z, axis=1, keepdims=True) + 1e-300
    precision = np.linalg.inv(z[:kept] @ z[:kept].T + _JITTER**2 * np.eye(kept))
    cross = z[:kept] @ z[kept:].T
    slopes = precision @ cross
    left = (1 - np.einsum("ko,ko->o", slopes, cross)).clip(0)
    own = slopes**2 / precision.diagonal()[:, None]
    return np.asarray(own / (own + left + 1e-7))


def _ranks(values: Floats) -> Doubles:
    """Equal values share their mean rank."""
    pairs = zip(np.sort(values, axis=1), values, strict=True)
    return np.array([o.searchsorted(v) + o.searchsorted(v, "right") for o, v in pairs], float)
