"""A quick additive model of the targets, whose residuals the checks of a table look at."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Doubles
from keynodes.tables import Column

_MOST_ROWS = 4_000  # to fit on
_MOST_COLUMNS, _ROWS_A_COLUMN = 24, 16
_MOST_OUTPUTS = 8
_BANDS = 5
_PENALTY = 1.0  # in rows


def rates(targets: Sequence[Column], exposure: Column | None) -> list[Column]:
    """The targets for a unit of exposure. A brief exposure is made up at the mean rate."""
    if exposure is None:
        return list(targets)
    given = exposure.values
    full = np.maximum(given, np.median(given) / 2)
    return [
        replace(one, values=(one.values + (full - given) * one.values.sum() / given.sum()) / full)
        for one in targets
    ]


def target_matrix(targets: Sequence[Column]) -> Doubles:
    """`[rows, outputs]`: the numbers, or indicators of the commonest classes."""
    if targets[0].rule.kind != "category":
        return np.column_stack([column.values for column in targets[:_MOST_OUTPUTS]])
    codes = targets[0].values.astype(np.intp)
    commonest = np.argsort(-np.bincount(codes), kind="stable")
    return np.asarray(codes[:, None] == commonest[: min(len(commonest) - 1, _MOST_OUTPUTS)], float)


def standardised(values: Doubles) -> Doubles:
    """Along the first axis. Missing values become 0."""
    known = np.maximum((~np.isnan(values)).sum(axis=0), 1)
    values = values / np.fmax.reduce(np.abs(values), axis=0, initial=1e-300)
    values = np.nan_to_num(values - np.nansum(values, axis=0) / known)
    z: Doubles = values / (np.sqrt((values**2).sum(axis=0) / known) + 1e-300)
    return z


def residuals(inputs: Sequence[Column], y: Doubles, controls: Doubles | None = None) -> Doubles:
    """What the inputs leave of `y`. `controls` join the fit, but what they explain is left in."""
    rows = len(y)
    sample = np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]
    z = standardised(y[sample])
    ranked = sorted(inputs, key=lambda column: -_association(column.take(sample), z))
    chosen = ranked[: min(_MOST_COLUMNS, rows // _ROWS_A_COLUMN + 1)]
    bases = [_Basis(column, column.values[sample]) for column in chosen]

    blocks = [basis.at(basis.column.values[sample]) for basis in bases]
    extra = [] if controls is None else [10 * controls[sample]]  # all but free of the penalty
    design = np.hstack([np.zeros((len(sample), 0)), *blocks, *extra])
    design -= design.mean(axis=0)
    gram = design.T @ design + _PENALTY * np.eye(design.shape[1])
    slopes = np.linalg.solve(gram, design.T @ (y[sample] - y[sample].mean(axis=0)))

    left, start = y.copy(), 0
    for basis, block in zip(bases, blocks, strict=True):
        left -= basis.at(basis.column.values) @ slopes[start : start + block.shape[1]]
        start += block.shape[1]
    return np.asarray(left - left.mean(axis=0))


class _Basis:
    """A number as a line with a few bends. A category as indicators of its commonest levels."""

    _MOST_LEVELS = 30
    _QUANTILES = (0, 0.1, 0.35, 0.65, 0.9, 1)

    def __init__(self, column: Column, sample: Doubles) -> None:
        self.column, known = column, sample[~np.isnan(sample)]
        if column.rule.kind == "category":
            levels, counts = np.unique(known, return_counts=True)
            most = min(self._MOST_LEVELS, len(sample) // _ROWS_A_COLUMN)
            self._levels = levels[np.argsort(-counts, kind="stable")[:most]]
        else:
            self._knots = np.quantile(known if len(known) else [0], self._QUANTILES)

    def at(self, values: Doubles) -> Doubles:
        if self.column.rule.kind == "category":
            return np.where(values[:, None] == self._levels, 2.0, 0.0)
        knots, is_missing = self._knots, np.isnan(values)
        ramps = (values[:, None].clip(knots[:-1], knots[1:]) - knots[:-1]) / (np.ptp(knots) or 1)
        return np.asarray(20 * np.column_stack([np.nan_to_num(ramps), is_missing]))


def _association(column: Column, z: Doubles) -> float:
    """How far the standardised targets differ between its bands or levels, beyond chance."""
    values = np.nan_to_num(column.values, nan=np.inf)
    if column.rule.kind != "category":
        values = (np.searchsorted(np.sort(values), values) * _BANDS // len(values)).astype(float)
    bands = np.unique(values, return_inverse=True)[1]
    counts = np.bincount(bands)
    return float(sum((np.bincount(bands, one) ** 2 / counts - 1).sum() for one in z.T))
