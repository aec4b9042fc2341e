"""Where on the path the key nodes end, and whether a set found off the path is better.

Each round's validation error is too noisy to cut by: another seed would cut elsewhere. So a curve
with three free numbers is fitted through the rounds, and the cut is made on that.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.key_nodes.elimination import Ranking
from keynodes.key_nodes.rounds import Round, standard_error
from keynodes.losses import Loss
from keynodes.options import KeyNodeOptions
from keynodes.results.metrics import RocCurve
from keynodes.training.problem import Problem

CONVINCING = 2.5  # standard errors: the best of many rivals gains two by chance
_PLAIN = 2.0  # standard errors
_REFUTED = 3.5  # standard errors between a predicted rise in error and the measured one
_NOISE, _NOISE_GROWTH = 0.02, 0.3  # of a round's score: at least, and with its distance from it
# The curve's priors: that predicted losses are right, and that overfitting costs some rows' worth
# of error for each input, up to a share of the score. That is firm: rounds measure it badly.
_LOSS_DOUBT, _OVERFIT_DOUBT, _OVERFIT_ROWS, _USUAL_OVERFIT = 0.1, 0.01, 6, 0.03
_ROWS_AN_INPUT = 0.5  # an input must gain this many rows' worth of error beyond that
_EXPLAINED = 5.0  # times the tolerance: the share of what the model explains that may be given up
_RARE = 0.2  # of the rows
_ROUNDING = 1e-5  # of the target's deviation: float32 cannot tell smaller errors apart


class KeyRule:
    """Applies `tolerance` to mean row errors."""

    def __init__(self, problem: Problem, options: KeyNodeOptions, full: Round) -> None:
        self._problem, self._options, self._full = problem, options, full
        self._power = problem.targets.loss.error_power
        self.floor = rounding(problem.targets.loss)
        self._constant = problem.targets.constant_error(full.held_out.rows)

    def limit(self, best: float) -> float:
        """The highest score within tolerance of the best.

        Where a model explains little, as of a rare outcome, 1% of its error is most of its worth.
        """
        tolerance, explained = self._options.tolerance, max(self._constant - best, 0)
        allowed = best * ((1 + tolerance) ** (1 / self._power) - 1)
        return max(best + min(allowed, _EXPLAINED * tolerance * explained), self.floor)

    def smoothed_size(self, path: Sequence[Round], ranking: Ranking) -> tuple[int, int]:
        """The smallest size within tolerance on the smoothed curve, and the size that is best."""
        curve, sizes = smoothed_curve(path, ranking, self.floor), ranking.sizes
        within = sizes[curve[sizes - 1] <= self.limit(curve[sizes - 1].min())]
        exact = [one.size for one in path if one.score <= self.floor]
        return min([int(within[0]), *exact]), int(sizes[curve[sizes - 1].argmin()])

    def cheapest_within_tolerance(self, rounds: Sequence[Round]) -> Round:
        """By each round's own error, as under the papers' presets."""
        limit = self.limit(min(one.score * one.optimism for one in rounds))
        good = [one for one in rounds if one.score * one.optimism <= limit]
        return self._cheapest([one for one in good if self.ranks_well(one)] or good)

    def holds(self, round_: Round, wider: Round) -> bool:
        """Whether validation bears out a set that should do about as well as a wider one."""
        doubt = CONVINCING * standard_error(round_.errors - wider.errors)
        return round_.score <= self.limit(wider.score) + doubt and self.ranks_well(round_, wider)

    def keeps_up(self, round_: Round, path: Sequence[Round]) -> bool:
        """Whether no wider round is plainly better. Small losses, each within noise, can add up."""
        wider = [one for one in path if one.size > round_.size]
        return all(_lead(one, round_, _PLAIN) <= self.limit(one.score) - one.score for one in wider)

    def is_within_tolerance(self, round_: Round, path: Sequence[Round]) -> bool:
        """By its own score, where the rows are enough to measure a change of that size."""
        best = min(path, key=lambda one: one.score)
        limit, doubt = self.limit(best.score), CONVINCING * standard_error(best.errors)
        error = float(round_.errors.mean()) * round_.optimism
        return error <= limit or limit - best.score < doubt

    def challenge(self, key: Round, rivals: Sequence[Round]) -> Round:
        """The cheapest that does as well as any, of `key` and the sets from other searches."""
        better = [
            one for one in rivals if is_convincingly_better(one, key) and self.ranks_well(one)
        ]
        best = min(better, key=lambda one: one.score, default=key)
        spare = self.limit(best.score) - best.score if better else 0  # `key` has used its own
        close = [one for one in rivals if _lead(best, one, 1) <= spare and self.ranks_well(one)]
        return self._cheapest([best, *close])

    def ranks_well(self, round_: Round, *others: Round) -> bool:
        """For a rare outcome, whether its AUC is within the tolerance of `full`'s and of these."""
        targets = self._problem.targets
        if targets.classes != 2 or _RARE <= targets.y.mean() <= 1 - _RARE:
            return True
        own, *rivals = (
            RocCurve(one.raw[:, 0], targets.y[one.rows, 0] > 0.5, targets.weights(one.rows))
            for one in (each.held_out for each in (round_, self._full, *others))
        )
        return (
            not own.has_both
            or own.auc() >= max(map(RocCurve.auc, rivals)) - self._options.tolerance
        )

    def _cheapest(self, rounds: Sequence[Round]) -> Round:
        return min(rounds, key=lambda one: (self._options.bill(one.columns), one.size, one.score))


def is_convincingly_better(one: Round, other: Round) -> bool:
    return _lead(one, other, CONVINCING) > 0


def _lead(one: Round, other: Round, doubts: float) -> float:
    """By how much its corrected mean row error is lower, less so many standard errors."""
    own, others = (round_.errors.mean(dtype=float) * round_.optimism for round_ in (one, other))
    return float(others - own - doubts * standard_error(one.errors - other.errors))


def rounding(loss: Loss) -> float:
    """The mean row error under which differences mean nothing."""
    return float(_ROUNDING ** (1 / loss.error_power))


def smoothed_curve(path: Sequence[Round], ranking: Ranking, floor: float) -> Doubles:
    """The score to expect of each size, from 1 up.

    It is a constant, plus a multiple of the predicted loss of the dropped inputs, plus what each
    input that stays adds by overfitting.
    """
    scores = np.array([one.score for one in path])
    best, rows, count = max(scores.min(), floor), len(path[0].errors), path[0].size
    losses = _checked_losses(path, ranking) / best
    sizes, measured = np.arange(1, count + 1), [one.size - 1 for one in path]
    dropped = np.append(np.cumsum(losses[:0:-1])[::-1], 0)
    terms = np.column_stack([np.ones(count), dropped, sizes / count])
    leader = path[int(scores.argmin())]
    nearest = sorted(standard_error(one.errors - leader.errors) for one in path)[:3][-1]
    doubts = max(_NOISE, nearest / best) + _NOISE_GROWTH * (scores / best - 1).clip(0)
    doubts = np.append(doubts, [_LOSS_DOUBT, _OVERFIT_DOUBT])
    y = np.append(scores / best, [1, min(_OVERFIT_ROWS * count / rows, _USUAL_OVERFIT)])
    design = np.vstack([terms[measured], [0, 1, 0], [0, 0, 1]])
    factors = _nonnegative_least_squares(design / doubts[:, None], y / doubts)
    return np.asarray(best * (terms @ factors + _ROWS_AN_INPUT * sizes / rows))


def _checked_losses(path: Sequence[Round], ranking: Ranking) -> Doubles:
    """The predicted losses, but the measured ones between two rounds that clearly refute them."""
    losses = ranking.losses.copy()
    for wider, narrower in pairwise(path):
        between = losses[narrower.size : wider.size]
        rises = narrower.errors - wider.errors, narrower.nested_errors - wider.nested_errors
        least, most = sorted(float(rise.mean(dtype=float)) for rise in rises)
        doubt, predicted = _REFUTED * np.mean(list(map(standard_error, rises))), between.sum()
        if predicted > most + doubt:
            between *= max(most, 0) / (predicted + 1e-300)
        elif predicted < least - doubt:
            between += (least - predicted) / len(between)
    return losses


def _nonnegative_least_squares(design: Doubles, y: Doubles) -> Doubles:
    """With three terms, every choice of which are free can be tried."""
    count = design.shape[1]

    def fit(free: Indices) -> Doubles:
        factors = np.zeros(count)
        factors[free] = np.linalg.lstsq(design[:, free], y)[0].clip(0)
        return factors

    choices = (one for size in range(count) for one in combinations(range(count), size + 1))
    fits = [fit(np.array(free)) for free in choices]
    return min(fits, key=lambda factors: float(np.linalg.norm(design @ factors - y)))
