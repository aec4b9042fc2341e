"""For two classes: the threshold from which a row is called positive, and what it achieves."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.options.objective import DecisionOptions, MistakeCosts
from keynodes.results.description import Intervals, Label, Metrics
from keynodes.results.evaluation import CalibrationBin, DecisionCurves, ThresholdRow
from keynodes.results.metrics import RocCurve
from keynodes.weighted import effective_rows

_YES = {"true", "yes", "y", "t", "1", "positive"}
_Z = 1.96  # a 95% interval
_FEWEST_ALARMS = 10  # behind a precision that is worth telling
_BINS, _FEWEST_IN_BIN = 10, 20
_ROUND_THRESHOLDS = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95])
_SENSITIVITIES = np.array([0.5, 0.7, 0.8, 0.9, 0.95, 0.99])


class DecisionRule(NamedTuple):
    positive: int  # the class's index
    threshold: float

    def apply(self, chances: Doubles) -> Indices:
        """Each row's class, from its probability of being positive."""
        return np.where(chances >= self.threshold, self.positive, 1 - self.positive)


def positive_class(classes: Sequence[Label], shares: Doubles, asked: Label | None = None) -> int:
    if asked is not None:
        return [(type(one), one) for one in classes].index((type(asked), asked))
    is_yes = [str(label).lower() in _YES for label in classes]
    return is_yes.index(True) if sum(is_yes) == 1 else int(shares[1] <= shares[0])


class Outcomes:
    """Rows' probabilities of being positive, beside whether they were."""

    def __init__(self, chances: Doubles, is_positive: Mask, weights: Doubles | None) -> None:
        self._chances, self._is_positive = chances, is_positive
        self._weights = np.ones(len(chances)) if weights is None else weights / weights.mean()
        self.roc = RocCurve(chances, is_positive, self._weights)

    def threshold_for(self, decision: DecisionOptions | None) -> float:
        roc = self.roc
        if decision is None or decision.threshold or not roc.has_both:
            return decision.threshold or 0.5 if decision else 0.5
        if decision.costs:
            return self._cheapest(decision.costs)
        # One more row is counted against the aim, so that it holds for new rows on average.
        if decision.sensitivity:
            rows = self._rows(self._is_positive)
            needed = min(decision.sensitivity * (rows + 1) / rows, 1) * roc.positives
            return self._below(int(np.searchsorted(roc.hits, needed * (1 - 1e-12))))
        alarms = roc.hits + roc.false_alarms
        if len(met := np.flatnonzero(roc.hits / (alarms + 1) >= (decision.precision or 0))):
            return self._below(int(met[-1]))
        return self._below(int((roc.hits / (alarms + _FEWEST_ALARMS)).argmax()))

    def measure(self, threshold: float) -> tuple[Metrics, Intervals]:
        row, is_positive = self._at(threshold), self._is_positive
        positives = self._rows(is_positive)
        figures = {
            "sensitivity": (row.sensitivity, positives),
            "specificity": (row.specificity, self._rows(~is_positive)),
            "precision": (row.precision, self._rows(self._chances >= threshold)),
            "average_precision": (self.roc.average_precision(), positives),
        }
        return (
            {name: share for name, (share, _) in figures.items()},
            {name: _wilson_interval(*pair) for name, pair in figures.items()},
        )

    def curves(self, threshold: float) -> DecisionCurves:
        roc = self.roc
        places = np.searchsorted(roc.hits, _SENSITIVITIES * roc.positives).clip(
            max=len(roc.hits) - 1
        )
        levels = {threshold, *_ROUND_THRESHOLDS.tolist(), *map(self._below, places.tolist())}
        shown = sorted(one for one in levels if one <= roc.scores[0] or one == threshold)
        count = int(np.clip(len(self._chances) // _FEWEST_IN_BIN, 2, _BINS))
        edges = np.unique(np.quantile(self._chances, np.arange(1, count) / count))
        bins, weights = np.searchsorted(edges, self._chances), self._weights
        sums = (np.bincount(bins, weights * one) for one in (1, self._chances, self._is_positive))
        return DecisionCurves(
            thresholds=[self._at(one) for one in shown],
            calibration=[
                CalibrationBin(predicted=told / size, observed=seen / size, share=size / len(bins))
                for size, told, seen in zip(*sums, strict=True)
                if size > 0
            ],
        )

    def _cheapest(self, costs: MistakeCosts) -> float:
        """What calibrated probabilities imply, unless another is cheaper beyond chance."""
        miss, alarm, roc = costs.false_negative, costs.false_positive, self.roc
        implied = alarm / (alarm + miss)
        found = self._below(int((alarm * roc.false_alarms - miss * roc.hits).argmin()))
        changes = (self._chances >= found).astype(float) - (self._chances >= implied)
        savings = changes * np.where(self._is_positive, miss, -alarm) * self._weights
        return found if savings.sum() > 2.5 * np.linalg.norm(savings) else implied

    def _at(self, threshold: float) -> ThresholdRow:
        roc, (hits, false_alarms) = self.roc, self.roc.counts_at(threshold)
        return ThresholdRow(
            threshold=threshold,
            sensitivity=hits / roc.positives,
            specificity=1 - false_alarms / roc.negatives,
            precision=hits / (hits + false_alarms or 1),
            flagged=(hits + false_alarms) / (roc.positives + roc.negatives),
        )

    def _below(self, place: int) -> float:
        """Between this score and the next, so that rounding moves no row across it."""
        scores = self.roc.scores
        return float(scores[place] + (scores[place + 1] if place + 1 < len(scores) else 0)) / 2

    def _rows(self, chosen: Mask) -> float:
        return effective_rows(self._weights[chosen])


def _wilson_interval(share: float, rows: float) -> tuple[float, float]:
    if not rows:
        return 0.0, 1.0
    pull, share = _Z**2 / rows, min(max(share, 0), 1)
    reach = _Z * math.sqrt(share * (1 - share) / rows + pull / (4 * rows))
    low, high = ((share + pull / 2 + sign * reach) / (1 + pull) for sign in (-1, 1))
    return max(min(low, share), 0.0), min(max(high, share), 1.0)
