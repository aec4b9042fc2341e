"""Ridge regression that picks its own penalty, by leaving each row out."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles

_PENALTIES = np.geomspace(1e-10, 1e3, 27)  # a row's worth
_JUDGED_ROWS = 1_000


class Ridge(NamedTuple):
    slopes: Doubles  # [columns, outputs]
    intercepts: Doubles
    held_out: Doubles  # for each of the first rows, the fit's answer had that row been left out


def ridge(design: Doubles, wanted: Doubles) -> Ridge:
    """`design` is `[rows, columns]`, in shuffled order, and `wanted` is `[rows, outputs]`."""
    (rows, columns), centre, mean = design.shape, design.mean(axis=0), wanted.mean(axis=0)
    x, y = design - centre, wanted - mean
    sizes, axes = np.linalg.eigh(x.T @ x if columns < rows else x @ x.T)
    real = sizes > 1e-12 * sizes.max(initial=0)
    sizes, axes = sizes[real], axes[:, real]
    if columns >= rows:
        axes = x.T @ axes / np.sqrt(sizes)
    along, judged = axes.T @ (x.T @ y), x[:_JUDGED_ROWS] @ axes

    shrinks = 1 / (sizes + rows * _PENALTIES[:, None])  # [penalties, axes]
    leverages = 1 / rows + shrinks @ (judged**2).T
    misses = y[:_JUDGED_ROWS] - judged @ (shrinks[:, :, None] * along)
    misses /= np.maximum(1 - leverages, 1e-14)[:, :, None]
    best = np.einsum("pro,pro->p", misses, misses).argmin()
    slopes = axes @ (shrinks[best, :, None] * along)
    return Ridge(slopes, mean - centre @ slopes, wanted[:_JUDGED_ROWS] - misses[best])
