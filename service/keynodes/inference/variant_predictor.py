"""One variant, ready to answer from one set of columns."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.encoding.encoder import Inputs
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.decoding import decode
from keynodes.inference.fitted import FittedTable
from keynodes.inference.imputation import DRAWS, Imputer
from keynodes.inference.intervals import ResidualFeatures, normal_reach
from keynodes.inference.kernels import are_familiar
from keynodes.inference.reference import centres_and_scales, typical_first
from keynodes.inference.shapley import Explainer, settle
from keynodes.inference.training_range import TrainingRange
from keynodes.inference.wandering import level_variances
from keynodes.kernels.encode import FARTHEST
from keynodes.losses import RegressionLoss

_SLICE_CELLS = 2_000_000
_SLICE_WORK = 2_000_000_000  # weights read: a fraction of a second
_OFTEN_AT_BOUND = 0.02  # of the rows: the target really stops there


class Extras(NamedTuple):
    """What is asked beside the plain answers."""

    level: float | None = None  # of the bands
    explainer: Explainer | None = None
    rule: DecisionRule | None = None  # says whose probability is explained


class VariantPredictor:
    """Values are `[columns, rows]`: the variant's columns, then others that can help fill gaps."""

    def __init__(self, model: FittedTable, variant: str, helpers: Sequence[str] = ()) -> None:
        description, self.variant = model.description, variant
        self.network, self.loss = model.networks[variant], model.loss
        self.record, self.encoder = model.records[variant], self.network.encoder
        self.columns, self.used = (*self.encoder.columns, *helpers), len(self.encoder.columns)
        place_of = {rule.name: place for place, rule in enumerate(model.rules)}
        self._places = [place_of[name] for name in self.columns]
        self.rules = [model.rules[place] for place in self._places]
        inputs = [description.inputs[place] for place in self._places]
        self.training_range = TrainingRange(inputs, self.rules, self.encoder, description.rows)
        self.importance = {one.name: one.contribution for one in model.report.inputs}
        self.rule, self.exposure_rule = model.decision_rule(variant), model.exposure_rule
        self._reference_rows, self._rows = model.reference_rows, description.rows
        width = len(self.columns) + len(self.encoder.features) + self.loss.size
        work = self.network.hidden_nodes * (len(self.encoder.features) + self.loss.size)
        self.slice_rows = max(min(_SLICE_CELLS // width, _SLICE_WORK // (work + 1)), DRAWS)

    def plain(self, values: Doubles) -> Doubles:
        """`[rows, targets or classes]`, for rows with no gaps."""
        return decode(self.loss, self.network.forward(self.encoder.encode(values[: self.used])))

    def expected_misses(self, values: Doubles, answers: Doubles) -> Doubles:
        """`[rows, targets]`, of the `plain` answers for rows with no gaps."""
        loss, scale = self.loss, self.record.conformal_scale
        assert scale and isinstance(loss, RegressionLoss)
        features = self._residual_features.read(self.encoder.encode(values[: self.used]))
        return scale.expected_misses(features) * loss.noise_scale(answers)

    def answer(
        self, values: Doubles, extras: Extras | None = None, exposures: Doubles | None = None
    ) -> list[Doubles]:
        """The answers; with a level, the bands' two ends; with an explainer, baselines and effects.

        `exposures` is `[rows, 1]`, in the loss's unit of exposure.
        """
        level, explainer, _ = extras = extras or Extras()
        if level is None and explainer is None and are_familiar(values, self.training_range.bounds):
            return [self.plain(values) if exposures is None else self.plain(values) * exposures]
        gaps = self.training_range.gaps(values)
        has_gaps = gaps.any(axis=0)
        whole, holed = np.flatnonzero(~has_gaps), np.flatnonzero(has_gaps)
        step = self.slice_rows
        if level is not None or len(holed):  # each row then also takes its nodes or its distances
            step = max(min(step, _SLICE_CELLS // (self.network.hidden_nodes + 256)), DRAWS)
        groups = [(rows, 1) for rows in _split(whole, step)]
        groups += [(rows, DRAWS) for rows in _split(holed, step // DRAWS)]
        results: list[Doubles] = []
        for rows, draws in groups:
            given = values.take(rows, axis=1) if len(groups) > 1 else values
            drawn = given if draws == 1 else self.imputer.draw(given, gaps[:, rows])
            parts = self._average(
                given,
                drawn[: self.used],
                draws,
                extras,
                np.ones((len(rows), 1)) if exposures is None else exposures[rows],
            )
            if len(groups) == 1:
                return parts
            results = results or [np.empty((gaps.shape[1], *part.shape[1:])) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return results

    @cached_property
    def reference(self) -> Doubles:
        """The reference rows, typical ones first."""
        rows = self._reference_rows[self._places]
        return rows.take(typical_first(self.network, rows[: self.used], self.plain(rows)), axis=1)

    @cached_property
    def unproven_limits(self) -> Doubles | None:
        """`[2, targets]`: the bounds that the target seldom or never met; NaN for the others."""
        loss = self.loss
        if not isinstance(loss, RegressionLoss) or not loss.bounds or loss.link == "log":
            return None
        shares = (self.record.fit[0] == loss.limits[:, :, None]).mean(axis=2)
        return np.where(shares < _OFTEN_AT_BOUND, loss.limits, np.nan)

    @cached_property
    def imputer(self) -> Imputer:
        importance = np.array([self.importance[name] for name in self.columns])
        importance[: self.used] += 0.05 / self.used
        return Imputer(self.reference, self.training_range.is_category, importance, self._rows)

    def explainer(self) -> Explainer:
        """Not kept: it can be larger than the model."""
        return Explainer(self.network, self.loss, self.reference[: self.used])

    def classes_of(self, probabilities: Doubles, rule: DecisionRule | None) -> Indices:
        return rule.apply(probabilities[:, rule.positive]) if rule else probabilities.argmax(axis=1)

    def _average(
        self, given: Doubles, drawn: Doubles, draws: int, extras: Extras, exposures: Doubles
    ) -> list[Doubles]:
        inputs = self.encoder.encode(drawn)
        each = decode(self.loss, self.network.forward(inputs)) * exposures.repeat(draws, axis=0)
        parts = [answers := _mean(each, draws)]
        if extras.level is not None:
            parts += self._band(given, inputs, each, extras.level, exposures)
        if extras.explainer is not None:
            classes = self.classes_of(answers, extras.rule) if self.loss.classes else None
            aims = answers if classes is None else np.take_along_axis(answers, classes[:, None], 1)
            asked = None if classes is None else classes.repeat(draws)
            baselines, effects = (
                _mean(one, draws) for one in extras.explainer.explain(drawn, asked)
            )
            baselines, effects = baselines * exposures, effects * exposures[:, None]
            parts += [baselines, settle(effects, aims - baselines)]
        return parts

    def _band(
        self, given: Doubles, inputs: Inputs, each: Doubles, level: float, exposures: Doubles
    ) -> list[Doubles]:
        """The conformal band, widened for what the held-out rows could not show."""
        loss, scale, draws = self.loss, self.record.conformal_scale, len(each) // len(exposures)
        assert scale and isinstance(loss, RegressionLoss)
        reaches = scale.reaches(self._residual_features.read(inputs), level) * loss.noise_scale(
            each
        )
        below, above = (np.sqrt(_mean((one / loss.scales) ** 2, draws)) for one in reaches)
        deviations = (below + above) / 2 / max(normal_reach(level), 0.1)
        variances = self._extrapolation(given, deviations, exposures)
        drift = np.sqrt(level_variances(self.encoder, given, loss.size)) / loss.scales
        variances += np.square(drift * exposures * getattr(loss, "unit_exposure", 1))
        if draws > 1:  # the next draw's variance about the mean of these
            by_row = each.reshape(-1, draws, loss.size) / loss.scales
            variances += by_row.var(axis=1) * (draws + 1) / (draws - 3)
        answers, added = _mean(each, draws), normal_reach(level) * np.sqrt(variances)
        return [
            loss.bounded(answers + sign * np.hypot(reach, added) * loss.scales)
            for sign, reach in ((-1, below), (1, above))
        ]

    def _extrapolation(self, values: Doubles, misses: Doubles, exposures: Doubles) -> Doubles:
        """A variance: past its range, an input's slope is as doubtful as it is large."""
        excess = self.training_range.excess(values)[: self.used]
        if not excess.any():
            return np.zeros_like(misses)
        rows = self.reference[: self.used]
        steps = np.minimum(excess.T / centres_and_scales(rows)[1], FARTHEST)
        swings = (self.plain(rows) / self.loss.scales).std(axis=0) * exposures
        rates = np.array([self.importance[name] for name in self.encoder.columns]) + 1e-12
        effects = (steps * rates).sum(axis=1, keepdims=True) / rates.sum() * swings
        variances: Doubles = effects**2 + (steps.max(axis=1, keepdims=True) * misses) ** 2
        return variances

    @cached_property
    def _residual_features(self) -> ResidualFeatures:
        assert self.record.conformal_scale
        return ResidualFeatures(
            self.network, self.importance, self.record.conformal_scale.scores.shape[1]
        )


def _mean(array: Doubles, draws: int) -> Doubles:
    """Of each row's draws."""
    return array if draws == 1 else array.reshape(-1, draws, *array.shape[1:]).sum(axis=1) / draws


def _split(rows: Indices, size: int) -> list[Indices]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
