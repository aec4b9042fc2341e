"""Learns from held-out predictions how far each network can be trusted."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices
from keynodes.inference.decisions import DecisionRule, positive_class
from keynodes.inference.decoding import decode
from keynodes.inference.intervals import ConformalScale, ResidualFeatures
from keynodes.inference.record import Record
from keynodes.inference.scoring import ClassTally, NumberTally, Scores
from keynodes.losses import RegressionLoss, TweedieDeviance
from keynodes.network.network import Network
from keynodes.planning import Plan
from keynodes.results.description import Metrics
from keynodes.training.backtest import at_known_level
from keynodes.training.committee import HeldOut
from keynodes.training.problem import Problem

_MOST_CELLS = 1_000_000
_FEWEST_SCORES, _MOST_SCORES = 2_000, 10_000  # rows that intervals rest on, where there are as many


class Finished(NamedTuple):
    network: Network  # calibrated
    record: Record
    scores: Scores
    held_out_raw: Floats  # calibrated likewise
    threshold: float | None = None


class HeldOutScorer:
    def __init__(self, plan: Plan, problem: Problem, importance: dict[str, float]) -> None:
        self._problem, self._importance, self._loss = problem, importance, problem.targets.loss
        self._names, self._decision = (
            [one.name for one in plan.targets],
            plan.objective.options.decision,
        )
        sources = np.arange(plan.rows) if problem.source_rows is None else problem.source_rows
        objective, alike = plan.objective.take(sources), plan.originals
        self._groups = (
            plan.groups if plan.groups is not None or alike is None else alike.astype(float)
        )
        self._actual = np.column_stack([column.values[sources] for column in plan.targets])
        self._weights, self._exposures = objective.weights, None
        if objective.exposure and isinstance(self._loss, TweedieDeviance):
            self._exposures = objective.exposure.values[:, None] / self._loss.unit_exposure
        self.average = self._best_constant(np.arange(plan.rows))
        classes, asked = (
            plan.targets[0].rule.levels,
            self._decision.positive if self._decision else None,
        )
        self.positive = positive_class(classes, self.average, asked) if len(classes) == 2 else None

    def finish(self, network: Network, held_out: HeldOut) -> Finished:
        rows, loss = held_out.rows, self._loss
        calibration, scored = self._problem.targets.calibrate(held_out.raw, rows)
        network = network.scaled(calibration.scale).with_biases_added(calibration.shift)
        raw = calibration.apply(held_out.raw)
        if isinstance(loss, RegressionLoss):
            predicted, scale = (
                self._predict(raw, rows),
                self._conformal_scale(network, raw, rows, loss),
            )
            record = Record.for_numbers(predicted, self._actual[rows], scale)
            return Finished(network, record, self._score_numbers(predicted, rows, loss), raw)
        # The served scale keeps the rows' order. Each row's own would rank it by its class.
        tally, rule, outcomes = self._tally(scored, raw, rows), None, None
        if self.positive is not None:
            outcomes = tally.outcomes(self.positive)
            asked = (self._decision and self._decision.threshold) or 0.5
            threshold = outcomes.threshold_for(self._decision) if outcomes else asked
            rule = DecisionRule(self.positive, threshold)
        curves = outcomes.curves(rule.threshold) if outcomes and rule else None
        record = Record.for_classes(*tally.labels(rule), loss.classes, curves)
        return Finished(
            network, record, tally.scores(rule, outcomes), raw, rule.threshold if rule else None
        )

    def baseline(self, held_out: HeldOut) -> Metrics:
        rows, raw = held_out.rows, held_out.raw
        if isinstance(self._loss, RegressionLoss):
            return self._score_numbers(self._predict(raw, rows), rows, self._loss)["metrics"]
        metrics = self._tally(raw, raw, rows).scores(None, None)["metrics"]
        return metrics | ({} if self.positive is None else {"auc": 0.5})

    def _best_constant(self, rows: Indices) -> Doubles:
        targets = self._problem.targets
        if not targets.classes:
            return np.asarray(
                self._loss.decode(targets.best_constant(rows)[None].astype(np.float32))[0]
            )
        weights = self._weights_of(rows)
        counts = np.bincount(self._actual[rows, 0].astype(np.intp), weights, targets.classes)
        return np.asarray(counts / counts.sum())

    def _weights_of(self, rows: Indices) -> Doubles | None:
        return None if self._weights is None else self._weights[rows]

    def _predict(self, raw: Floats, rows: Indices) -> Doubles:
        predicted = decode(self._loss, raw)
        return predicted if self._exposures is None else predicted * self._exposures[rows]

    def _score_numbers(self, predicted: Doubles, rows: Indices, loss: RegressionLoss) -> Scores:
        tally = NumberTally(self._weights_of(rows))
        tally.add(predicted, self._actual[rows])
        return tally.scores(loss, self._names, loss.metric)

    def _tally(self, scored: Floats, ranking: Floats, rows: Indices) -> ClassTally:
        tally, step = ClassTally(self._weights_of(rows)), max(1, _MOST_CELLS // scored.shape[1])
        for start in range(0, len(rows), step):
            part = slice(start, start + step)
            ranks = None if self.positive is None else decode(self._loss, ranking[part])
            tally.add(decode(self._loss, scored[part]), self._actual[rows[part]], ranks)
        return tally

    def _conformal_scale(
        self, network: Network, raw: Floats, rows: Indices, loss: RegressionLoss
    ) -> ConformalScale:
        problem, encoder = self._problem, network.encoder
        most = min(max(len(self._actual) // 20, _FEWEST_SCORES), _MOST_SCORES)
        most = min(most, max(_MOST_CELLS // len(encoder.columns), 500))
        if len(rows) > most:  # not every so many rows: a table may repeat a pattern
            chosen = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
            rows, raw = rows[chosen], raw[chosen]
        rows, raw = at_known_level(problem, network, rows, raw)
        whole, kept = problem.encoder, set(encoder.columns)
        # Level effects are those that training read, which a row's own target has not touched.
        places = np.flatnonzero(whole.values_within(kept))
        inputs = encoder.encode_derived(problem.values[places[:, None], rows])
        features = ResidualFeatures(network, self._importance, len(rows)).read(inputs)
        predicted = self._predict(raw, rows)
        misses = (self._actual[rows] - predicted) / loss.noise_scale(predicted)
        groups = None if self._groups is None else self._groups[rows]
        return ConformalScale.fit(
            features, misses.astype(np.float32), self._weights_of(rows), groups
        )
