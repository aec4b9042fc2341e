"""How one served round's error compares with another's, on the same held-out rows."""

import math

import numpy as np

from keynodes.key_nodes.key_choice import CONVINCING, rounding
from keynodes.key_nodes.rounds import Round, row_errors, standard_error
from keynodes.results.report import ErrorChange
from keynodes.training.problem import Problem

_REACH = 1.645  # standard errors to each side, for a 90% interval


def error_change(problem: Problem, round_: Round, full: Round) -> ErrorChange:
    ratio, doubt = _compare(problem, round_, full)
    reach = math.exp(_REACH * doubt)
    return ErrorChange(value=ratio - 1, lower=ratio / reach - 1, upper=ratio * reach - 1)


def is_clearly_better(problem: Problem, round_: Round, full: Round) -> bool:
    if round_.error >= full.error:
        return False
    ratio, doubt = _compare(problem, round_, full)
    return ratio * math.exp(CONVINCING * doubt) < 1


def _compare(problem: Problem, round_: Round, full: Round) -> tuple[float, float]:
    """The ratio of their errors, and the standard error of its logarithm."""
    loss, both = problem.targets.loss, (round_.committee.held_out, full.committee.held_out)
    floor = loss.error(rounding(loss))
    if round_ is full or max(round_.error, full.error) <= floor:
        return 1.0, 0.0
    rows, *places = np.intersect1d(both[0].rows, both[1].rows, return_indices=True)
    errors = [row_errors(problem, one)[own] for one, own in zip(both, places, strict=True)]
    own, other = (one / max(float(one.mean()), rounding(loss)) for one in errors)
    differences = own - other
    doubt = standard_error(differences)
    # Rows of one group or stretch of time err together, which shows only between the folds.
    folds = [np.isin(rows, fold.held_out) for fold in problem.folds]
    if len(means := [differences[fold].mean() for fold in folds if fold.any()]) > 2:
        doubt = max(doubt, float(np.std(means, ddof=1)) / math.sqrt(len(means)))
    return max(round_.error, floor) / max(full.error, floor), doubt * loss.error_power
