"""Greedy ensemble selection (Caruana and others, 2004) on out-of-fold predictions."""

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.losses import Targets

_MOST_CELLS = 40_000  # rows × outputs that a choice rests on
_PARTS = 5


def select_ensemble(
    raw: Floats, rows: Indices, targets: Targets, picks: int, penalties: Doubles
) -> Indices:
    """Each pick, with replacement, is the candidate that most improves the average so far.

    `raw` is `[candidates, rows, outputs]`. The picks' mean penalty multiplies their error.
    """
    step = -(-raw[0].size // _MOST_CELLS)
    raw, rows = np.ascontiguousarray(raw[:, ::step]), rows[::step]
    total = np.zeros_like(raw[0])
    chosen: list[int] = []
    for count in range(1, picks + 1):
        errors = targets.row_errors((total + raw) / np.float32(count), rows).mean(axis=1)
        scores = errors * (penalties[chosen].sum() + penalties)
        chosen.append(int(np.nan_to_num(scores, nan=np.inf).argmin()))
        total += raw[chosen[-1]]
    return np.array(chosen)


def cross_fitted_ensemble(
    raw: Floats, rows: Indices, targets: Targets, picks: int, penalties: Doubles
) -> Floats:
    """The ensemble's predictions, each part of the rows by picks that were made without it."""
    blended: Floats = np.empty_like(raw[0])
    for part in np.array_split(np.arange(len(rows)), min(_PARTS, len(rows))):
        others = np.delete(np.arange(len(rows)), part)
        chosen = np.zeros(1, np.intp)
        if len(others):
            chosen = select_ensemble(raw[:, others], rows[others], targets, picks, penalties)
        blended[part] = raw[:, part][chosen].mean(axis=0)
    return blended
