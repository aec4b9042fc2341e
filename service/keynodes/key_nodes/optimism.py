"""Takes out of held-out answers the advantage of inputs that were chosen on the same rows."""

import math

import numpy as np

from keynodes.training.committee import HeldOut
from keynodes.training.folds import Fold
from keynodes.training.problem import Problem

_NEGLIGIBLE = 1.0005
_STEPS, _HALVINGS = (1e-4, 30.0), 8  # a class's logit needs far longer steps than a number


def discount(problem: Problem, held_out: HeldOut, optimism: float) -> HeldOut:
    """Answers whose mean row error is `optimism` times as large.

    The choice let each row's target pull its answer a little closer. Stepping each back along its
    residual corrects the metrics, the calibration, the bands and the thresholds alike.
    """
    if optimism < _NEGLIGIBLE:
        return held_out
    targets, rows, raw = problem.targets, held_out.rows, held_out.raw
    residuals = targets.residuals(raw, rows).astype(np.float32)

    def error(step: float) -> float:
        calibrated = targets.calibrate(raw - step * residuals, rows)[1]
        return float(targets.row_errors(calibrated, rows).mean(dtype=float))

    wanted, (short, step) = optimism * error(0), _STEPS
    if targets.classes:  # calibration can fall back on a constant, so no step does worse
        wanted = min(wanted, targets.constant_error(rows))
    for _ in range(_HALVINGS):
        middle = math.sqrt(short * step)
        short, step = (middle, step) if error(middle) < wanted else (short, middle)
    return HeldOut.calibrated(problem, [Fold(rows[:0], rows)], [raw - step * residuals])
