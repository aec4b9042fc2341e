"""Takes out of held-out answers the advantage of inputs that were chosen on the same rows."""

import numpy as np

from keynodes.training.committee import HeldOut
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem

_NEGLIGIBLE, _LONGEST_STEP, _HALVINGS = 1.0005, 2.0, 14


def discount(problem: Problem, held_out: HeldOut, optimism: float) -> HeldOut:
    """Answers whose mean row error is `optimism` times as large.

    The choice let each row's target pull its answer a little closer. Stepping each back along its
    residual corrects the metrics, the calibration, the bands and the thresholds alike.
    """
    if optimism < _NEGLIGIBLE:
        return held_out
    targets, rows, raw = problem.targets, held_out.rows, held_out.raw
    residuals = targets.residuals(raw, rows).astype(np.float32)
    wanted = optimism * targets.row_errors(raw, rows).mean(dtype=float)
    step = change = _LONGEST_STEP / 2
    for _ in range(_HALVINGS):
        change /= 2
        error = targets.row_errors(raw - step * residuals, rows).mean(dtype=float)
        step += change if error < wanted else -change
    return HeldOut.calibrated(problem, [Fold(rows[:0], rows)], [raw - step * residuals])
