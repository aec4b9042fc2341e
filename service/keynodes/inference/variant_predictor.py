"""One variant, ready to answer from one set of columns."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Indices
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

_SLICE_CELLS = 2_000_000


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
        self._reference_rows, self._rows = model.reference_rows, description.rows
        width = len(self.columns) + len(self.encoder.features) + self.loss.size
        self.slice_rows = max(_SLICE_CELLS // width, DRAWS)

    def plain(self, values: Doubles) -> Doubles:
        """`[rows, targets or classes]`, for rows with no gaps."""
        return decode(self.loss, self.network.forward(self.encoder.encode(values[: self.used])))

    def answer(
        self, values: Doubles, level: float | None = None, explainer: Explainer | None = None
    ) -> list[Doubles]:
        """The answers; with a level, half-widths; with an explainer, baselines and effects."""
        if level is None and explainer is None and are_familiar(values, self.training_range.bounds):
            return [self.plain(values)]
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
            parts = self._average(given, drawn[: self.used], draws, level, explainer)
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
    def imputer(self) -> Imputer:
        importance = np.array([self.importance[name] for name in self.columns])
        importance[: self.used] += 0.05 / self.used
        return Imputer(self.reference, self.training_range.is_category, importance, self._rows)

    def explainer(self) -> Explainer:
        """Not kept: it can be larger than the model."""
        return Explainer(self.network, self.loss, self.reference[: self.used])

    def _average(
        self,
        given: Doubles,
        drawn: Doubles,
        draws: int,
        level: float | None,
        explainer: Explainer | None,
    ) -> list[Doubles]:
        def by_row(array: Doubles) -> Doubles:
            return array.reshape(-1, draws, *array.shape[1:])

        def mean(array: Doubles) -> Doubles:
            return array if draws == 1 else by_row(array).sum(axis=1) / draws

        inputs = self.encoder.encode(drawn)
        each = decode(self.loss, self.network.forward(inputs))
        parts = [answers := mean(each)]
        if level is not None and (conformal_scale := self.record.conformal_scale):
            scales = np.array(self.loss.scales)
            squares = mean(
                conformal_scale.half_widths(self._residual_features.read(inputs), level) ** 2
            )
            doubt = self._extrapolation(given, np.sqrt(squares) / max(normal_reach(level), 0.1))
            doubt += level_variances(self.encoder, given, self.loss.size) / scales**2
            if draws > 1:  # the next draw's variance about the mean of these
                doubt += (by_row(each) / scales).var(axis=1) * (draws + 1) / (draws - 3)
            parts.append(np.sqrt(squares + normal_reach(level) ** 2 * doubt) * scales)
        if explainer is not None:
            classes = answers.argmax(axis=1) if self.loss.classes else None
            aims = answers if classes is None else answers.max(axis=1, keepdims=True)
            asked = None if classes is None else classes.repeat(draws)
            baselines, effects = map(mean, explainer.explain(drawn, asked))
            parts += [baselines, settle(effects, aims - baselines)]
        return parts

    def _extrapolation(self, values: Doubles, misses: Doubles) -> Doubles:
        """A variance: past its range, an input's slope is as doubtful as it is large."""
        excess = self.training_range.excess(values)[: self.used]
        if not excess.any():
            return np.zeros_like(misses)
        rows = self.reference[: self.used]
        steps = np.minimum(excess.T / centres_and_scales(rows)[1], FARTHEST)
        swings = (self.plain(rows) / self.loss.scales).std(axis=0)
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


def _split(rows: Indices, size: int) -> list[Indices]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
