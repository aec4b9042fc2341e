"""How far inputs repeat one another, so that a kept one can stand in for a dropped one."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.training.problem import Problem

_ROWS = 5_000
_STANDS_IN = 0.7  # correlation: it explains half the other's variance


class Redundancy:
    """Sums each column up as one standardised number a row, and correlates those."""

    def __init__(self, problem: Problem) -> None:
        encoder, inputs = problem.encoder, problem.examples(problem.encoder.columns).inputs
        self._index = {name: i for i, name in enumerate(encoder.columns)}
        self._sample = problem.folds[0].training[:_ROWS]
        summaries = np.zeros((len(encoder.columns), len(problem.y)), np.float32)
        # A category is summed up by its levels' mean targets, a number by itself.
        mixed = np.nan_to_num(problem.y) @ np.linspace(1, 2, problem.targets.size, dtype=np.float32)
        level_owners = encoder.feature_owners[len(encoder.numbers) :]
        for owner, slots in zip(
            level_owners, inputs.slots.T[encoder.spans.piecewise :], strict=True
        ):
            summaries[owner] = (np.bincount(slots, mixed) / np.maximum(np.bincount(slots), 1))[
                slots
            ]
        for number in reversed(range(len(encoder.numbers))):
            summaries[encoder.feature_owners[number]] = inputs.unclipped[:, number].clip(-4, 4)
        sample = summaries[:, self._sample]
        summaries -= sample.mean(axis=1, keepdims=True)
        summaries /= sample.std(axis=1, keepdims=True) + 1e-6
        self._summaries = summaries

    def summaries(self, columns: Sequence[str]) -> Floats:
        return self._summaries[[self._index[name] for name in columns]]

    def correlations(self, these: Sequence[str], those: Sequence[str]) -> Doubles:
        sample = self._summaries[:, self._sample].astype(float)
        left, right = (sample[[self._index[name] for name in names]] for names in (these, those))
        return np.asarray(left @ right.T / len(self._sample))

    def stand_ins(self, dropped: Sequence[str], kept: Sequence[str]) -> dict[str, str]:
        """For each dropped input that a kept one largely repeats, the closest."""
        if not dropped:
            return {}
        closeness = np.abs(self.correlations(dropped, kept))
        return {
            name: kept[int(row.argmax())]
            for name, row in zip(dropped, closeness, strict=True)
            if row.max() >= _STANDS_IN
        }
