"""Ridge regression that picks its own penalty: the one under which the rows are most likely."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.weighted import weighted_mean

_PENALTIES = np.geomspace(1e-12, 1e3, 46)  # a row's worth
_FAINT = 0.5  # a sum of squares: under that of a level with one row
_FEW_ROWS, _FEW_SHARE = 30, 0.05


class Ridge(NamedTuple):
    slopes: Doubles  # [columns, outputs]
    intercepts: Doubles
    neg_log_evidence: float  # -2 log likelihood of the rows, less a constant
    held_out: Doubles  # for each judged row, the fit's answer had that row been left out


def ridge(
    design: Doubles,
    y: Doubles,
    judged_rows: int = 1_000,
    weights: Doubles | None = None,
    least_penalty: float = 0.0,
) -> Ridge:
    """`design` is `[rows, columns]`, in shuffled order, and `y` is `[rows, outputs]`.

    Leaving rows out would not notice a huge slope along a direction that only one row takes.
    """
    rows, columns = design.shape
    centre, mean = weighted_mean(design, weights), weighted_mean(y, weights)
    x, centred, shares = design - centre, y - mean, np.ones(rows)
    if weights is not None:
        shares = weights / weights.mean()
        x, centred = x * np.sqrt(shares)[:, None], centred * np.sqrt(shares)[:, None]
    sizes, axes = np.linalg.eigh(x.T @ x if columns < rows else x @ x.T)
    real = sizes > 1e-12 * sizes.max(initial=0)
    sizes, axes = sizes[real], axes[:, real]
    if columns >= rows:
        axes = x.T @ axes / np.sqrt(sizes)
    trusted = ~_are_flukes(x, sizes, axes)
    sizes, axes = sizes[trusted], axes[:, trusted]
    along, penalties = (
        axes.T @ (x.T @ centred),
        rows * np.maximum(_PENALTIES[:, None], least_penalty),
    )

    shrinks, whole = 1 / (sizes + penalties), (centred**2).sum(axis=0)  # [penalties, axes]
    left = np.maximum(whole - shrinks @ along**2, 1e-14 * whole + 1e-300)
    neg_log_evidence = (rows - 1) * np.log(left).mean(axis=1) + np.log1p(sizes / penalties).sum(
        axis=1
    )
    shrink = shrinks[neg_log_evidence.argmin()]
    slopes, judged = axes @ (shrink[:, None] * along), x[:judged_rows]
    leverages = shares[:judged_rows] / rows + (judged @ axes) ** 2 @ shrink
    misses = (centred[:judged_rows] - judged @ slopes) / np.maximum(1 - leverages, 1e-14)[:, None]
    misses /= np.sqrt(shares[:judged_rows, None] + 1e-300)
    return Ridge(slopes, mean - centre @ slopes, neg_log_evidence.min(), y[:judged_rows] - misses)


def _are_flukes(x: Doubles, sizes: Doubles, axes: Doubles) -> Mask:
    """The directions in which a few rows differ slightly, as where near copies all but agree.

    Huge slopes would fit those rows, and throw the next such row far off.
    """
    flukes = sizes < _FAINT
    squares = (x @ axes[:, flukes]) ** 2
    effective_rows = squares.sum(axis=0) ** 2 / ((squares**2).sum(axis=0) + 1e-300)
    flukes[flukes] = effective_rows < min(_FEW_ROWS, _FEW_SHARE * len(x))
    return np.asarray(flukes)
