"""Whether an input, taken alone, goes with the target beyond chance."""

from statistics import NormalDist

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.training.examples import Examples

ASSOCIATED = 4  # standard errors
_ROWS = 4_000
_MOST_OUTPUTS = 4
_EDGES = np.array([-1.0, -0.4, 0.1, 0.8], np.float32)  # cut a standardised number into five bands
_FALSE_COLUMNS = 0.3  # that a round of screening lets through by chance
_ROUNDS, _MOST_REMOVED = 4, 20


def association_scores(examples: Examples, rows: Indices) -> Doubles:
    """By column, in standard errors: how far the target differs between its bands or levels."""
    bands = _Bands(examples, rows)
    return np.asarray((bands.chi_squared() - bands.freedom) / np.sqrt(2 * bands.freedom))


def screen_columns(examples: Examples, rows: Indices) -> list[str]:
    """Those that go with the target, or with what the stronger ones leave of it. At least one.

    This is iterated sure independence screening (Fan and Lv, 2008). The columns of derived inputs
    stay, since validation has already chosen those.
    """
    bands, columns = _Bands(examples, rows), examples.encoder.columns
    threshold = NormalDist().inv_cdf(1 - _FALSE_COLUMNS / len(columns))
    kept, variance = np.zeros(len(columns), bool), 2 / (9 * bands.freedom)
    for _ in range(_ROUNDS):
        # The cube root of a chi-squared variable is nearly normal (Wilson and Hilferty).
        scores = (np.cbrt(bands.chi_squared() / bands.freedom) - 1 + variance) / np.sqrt(variance)
        found = ~kept & (scores >= (threshold if kept.any() else min(threshold, scores.max())))
        if not found.any():
            break
        kept |= found
        for column in np.argsort(-np.where(found, scores, -np.inf))[: found.sum()][:_MOST_REMOVED]:
            bands.remove_effect(column)
    derived = {name for one in examples.encoder.derived_inputs for name in one.columns}
    return [name for name, is_kept in zip(columns, kept, strict=True) if is_kept or name in derived]


class _Bands:
    """Each row's band of every number and level of every category, beside its target."""

    def __init__(self, examples: Examples, rows: Indices) -> None:
        encoder, inputs = examples.encoder, examples.inputs.take(rows[:_ROWS])
        y = np.nan_to_num(examples.y[rows[:_ROWS]]).astype(float)
        self._y = y[:, np.argsort(-y.var(axis=0), kind="stable")[:_MOST_OUTPUTS]].T.copy()

        bands, numbers = len(_EDGES) + 1, len(encoder.numbers)
        banded = np.searchsorted(_EDGES, inputs.unclipped) + bands * np.arange(numbers)
        levels = inputs.slots[:, encoder.spans.piecewise :] + bands * numbers
        self._cells = np.hstack([banded, levels])
        self._feature_owners, self._size = encoder.feature_owners, len(encoder.columns)
        self._owners = np.append(np.repeat(encoder.feature_owners[:numbers], bands), encoder.owners)
        self._counts = np.bincount(self._cells.ravel(), minlength=len(self._owners))
        features = np.bincount(encoder.feature_owners, minlength=self._size)
        self.freedom = np.maximum(self._by_column(np.sign(self._counts, dtype=float)) - features, 1)

    def chi_squared(self) -> Doubles:
        explained = np.zeros(len(self._owners))
        for target in self._y:
            standard = (target - target.mean()) / (target.std() + 1e-12)
            each = np.repeat(standard, self._cells.shape[1])
            explained += np.bincount(self._cells.ravel(), each, len(explained)) ** 2
        return self._by_column(explained / np.maximum(self._counts, 1) / len(self._y))

    def remove_effect(self, column: int) -> None:
        for cells in self._cells.T[self._feature_owners == column]:
            for target in self._y:
                target -= np.bincount(cells, target)[cells] / self._counts[cells]

    def _by_column(self, values: Doubles) -> Doubles:
        return np.bincount(self._owners + 1, values, self._size + 1)[1:].astype(float)
