"""The road from a request's cells to a prediction. Its shortest way is the hot path of serving."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.drift.counter import DriftCounter
from keynodes.errors import InputError, LimitError
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.fitted import FittedTable
from keynodes.inference.kernels import are_familiar
from keynodes.inference.training_range import RangeWarnings
from keynodes.inference.variant_choice import choose
from keynodes.inference.variant_predictor import Extras, VariantPredictor
from keynodes.losses import TweedieDeviance
from keynodes.results.description import ModelDescription, VariantDescription
from keynodes.results.prediction import Prediction
from keynodes.tables import Cells, Match, Reader, Rule, Table, read_cells
from keynodes.tables.names import counted, listed, quote

MOST_EFFECTS = 5_000_000
_SECONDS_A_WEIGHT, _SECONDS_A_VALUE = 5e-11, 2e-8
_WALKS, _WEIGHTS_A_NODE = 128, 8  # of an explanation; a node's function costs as many weights
_MOST_WARNINGS = 20
_MOST_ROUTES = 16
_SECONDS_BETWEEN_CHECKS = 0.1
Check = Callable[[], None]  # called between slices of rows; it may raise, to stop the work


class Query(NamedTuple):
    """What a request asks beside its rows and its variant."""

    level: float | None = None
    explain: bool = False
    threshold: float | None = None
    check: Check | None = None
    counter: DriftCounter | None = None


class Route(NamedTuple):
    """What follows from a request's column names and the variant it asks for."""

    served: VariantPredictor
    warnings: tuple[str, ...]


class Predictor:
    """Safe to share between threads. It does not hold its model, which is thus freed at once."""

    def __init__(self, model: FittedTable) -> None:
        self.description = description = model.description
        # With rules of their own, the training table's other columns are not unknown names.
        others = [Rule(name=name, kind="category") for name in description.left_out]
        beside = filter(None, [model.exposure_rule, model.weight_rule])
        self.reader = Reader([*others, *beside, *model.target_rules, *model.rules])
        self._routes: dict[tuple[str | None, ...], Route] = {}

    def route(self, model: FittedTable, cells: Cells, asked: str | None) -> Route:
        key = (asked, *cells.names)
        if route := self._routes.get(key):
            return route
        match = self.reader.match(cells)
        variant = choose(self.description, match, asked)
        check_exposure_sent(self.description, match)
        # A variant that was asked for by name reads nothing but its own columns.
        spare = match.present.difference(model.networks[variant].encoder.columns)
        helpers = [rule.name for rule in model.rules if rule.name in spare and variant != asked]
        route = Route(
            VariantPredictor(model, variant, helpers), tuple(unknown_warning(match.unknown))
        )
        if len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        if sum(len(str(name)) for name in cells.names) < 100 * (len(self.reader.rules) + 10):
            self._routes[key] = route
        return route

    def predict(self, route: Route, cells: Cells, query: Query) -> Prediction:
        served, description = route.served, self.description
        level, explain, threshold, _, counter = query
        rule = served.rule if threshold is None else with_threshold(served.rule, threshold)
        is_plain = level is None and not explain and served.exposure_rule is None
        if is_plain and 0 < cells.rows <= served.slice_rows:
            values, warnings = self.reader.read(cells, served.columns)
            if are_familiar(values, served.training_range.seen):
                parts = [served.plain(values)]
            else:
                range_warnings = RangeWarnings(served.training_range)
                range_warnings.note(cells, values)
                parts = served.answer(values)
                range_warnings.note_clipped(cells, values, parts[0], served.unproven_limits)
                warnings = range_warnings.warnings() + warnings
            if counter:
                counter.count(served.variant, served.columns, values, parts[0])
        else:
            parts, warnings = self._in_slices(served, cells, query, rule)
        if warnings or route.warnings:
            warnings = bounded([*route.warnings, *warnings])

        if len(description.targets) == 1:
            first = 0 if description.classes is None else 1
            parts[first:] = [part[..., 0] for part in parts[first:]]
        answers, inputs = parts[0], served.encoder.columns
        prediction = Prediction(served.variant, warnings, answers, description.targets, inputs)
        if classes := description.classes:
            prediction.predictions = [
                classes[index] for index in served.classes_of(answers, rule).tolist()
            ]
            prediction.classes, prediction.probabilities = classes, answers
        if level is not None:
            prediction.lower, prediction.upper = parts[1:3]
        if explain:
            prediction.baseline, prediction.effect_values = parts[-2:]
        return prediction

    def slices(
        self,
        cells: Cells,
        names: Sequence[str],
        size: int,
        warnings: list[str],
        check: Check | None = None,
    ) -> Iterator[tuple[Cells, Doubles]]:
        for start in range(0, cells.rows, size):
            if check:
                check()
            part = cells if cells.rows <= size else cells.slice(start, start + size)
            values, said = self.reader.read(part, names)
            warnings += said
            yield part, values

    def exposures(self, served: VariantPredictor, cells: Cells) -> Doubles | None:
        """`[rows, 1]`, in the loss's unit of exposure."""
        if served.exposure_rule is None:
            return None
        assert isinstance(served.loss, TweedieDeviance)
        return self.amounts(cells, served.exposure_rule.name)[:, None] / served.loss.unit_exposure

    def amounts(self, cells: Cells, name: str, is_needed: Mask | bool = True) -> Doubles:
        """A column of exposures or of weights."""
        (values,), _ = self.reader.read(cells, [name])
        if len(bad := np.flatnonzero(~(values >= 0) & is_needed)):
            fault = "negative" if values[bad[0]] < 0 else "missing"
            raise InputError(
                f"{cells.where(bad[0], name)}: the value is {fault}, and must be zero or more."
            )
        return np.asarray(values)

    def _in_slices(
        self, served: VariantPredictor, cells: Cells, query: Query, rule: DecisionRule | None
    ) -> tuple[list[Doubles], list[str]]:
        level, explain, _, check, counter = query
        warnings, targets = self.check_level(served, level), len(self.description.targets)
        if explain and (count := cells.rows * served.used * targets) > MOST_EFFECTS:
            raise LimitError(
                f"Explaining these rows takes {count:,} effects; the limit is {MOST_EFFECTS:,}. "
                "Send fewer rows at a time."
            )
        shapes = [(served.loss.classes or targets,), *[(targets,)] * (2 * (level is not None))]
        effects = [(targets,), (served.used, targets)] if explain else []
        results = [np.empty((cells.rows, *shape)) for shape in (*shapes, *effects)]
        extras = Extras(level, served.explainer() if explain else None, rule)
        range_warnings, said, size = (
            RangeWarnings(served.training_range),
            list[str](),
            served.slice_rows,
        )
        if explain and check:
            size = min(
                size, math.ceil(_SECONDS_BETWEEN_CHECKS / row_seconds(self.description, True))
            )
        for part, values in self.slices(cells, served.columns, size, said, check):
            range_warnings.note(part, values)
            exposures = self.exposures(served, part)
            answers = served.answer(values, extras, exposures)
            range_warnings.note_clipped(part, values, answers[0], served.unproven_limits)
            if counter:
                counter.count(served.variant, served.columns, values, _rates(answers[0], exposures))
            start = part.start - cells.start
            for result, answer in zip(results, answers, strict=True):
                result[start : start + part.rows] = answer
        return results, warnings + range_warnings.warnings() + said

    def check_level(self, served: VariantPredictor, level: float | None) -> list[str]:
        conformal_scale = served.record.conformal_scale
        if level is None:
            return []
        if conformal_scale is None:
            raise InputError(
                "`interval` is for models that predict numbers. For classes, `probabilities` "
                "says how sure the answer is."
            )
        if not 0 < level < 1:
            raise InputError("`interval` must lie between 0 and 1, such as 0.9.")
        if level <= conformal_scale.highest_level:
            return []
        rows, highest = conformal_scale.scores.shape[1], conformal_scale.highest_level
        return [
            f"The model's {counted(rows, 'held-out row')} are too few to vouch for an interval of "
            f"{level}. Above {highest:.4g}, its width is a guess."
        ]


def predict_once(model: FittedTable, table: Table, variant: str | None = None) -> Prediction:
    predictor, cells = Predictor(model), read_cells(table)
    return predictor.predict(predictor.route(model, cells, variant), cells, Query())


def row_seconds(description: ModelDescription, explain: bool) -> float:
    """About the CPU time that a row takes, in the costliest variant."""
    outputs = len(description.classes or description.targets)

    def seconds(variant: VariantDescription) -> float:
        inputs, nodes = len(variant.inputs), variant.hidden_nodes
        if not explain:
            return (inputs + outputs) * (nodes * _SECONDS_A_WEIGHT + _SECONDS_A_VALUE)
        weights = (nodes + outputs) * (outputs + _WEIGHTS_A_NODE)
        return _WALKS * (inputs + 1) * (weights * _SECONDS_A_WEIGHT + outputs * _SECONDS_A_VALUE)

    return max(map(seconds, description.variants))


def _rates(answers: Doubles, exposures: Doubles | None) -> Doubles:
    if exposures is None:
        return answers
    at_risk = exposures[:, 0] > 0
    return np.asarray(answers[at_risk] / exposures[at_risk])


def check_exposure_sent(description: ModelDescription, match: Match) -> None:
    if description.exposure and description.exposure.name not in match.present:
        raise InputError(
            f"The request lacks {quote(description.exposure.name)}, the exposure that each "
            "prediction is multiplied by. Send 1 for a rate."
        )


def with_threshold(rule: DecisionRule | None, threshold: float) -> DecisionRule:
    if rule is None:
        raise InputError("`threshold` is for models of two classes.")
    if not 0 <= threshold <= 1:
        raise InputError("`threshold` is a probability, from 0 to 1.")
    return rule._replace(threshold=threshold)


def unknown_warning(names: Sequence[str]) -> list[str]:
    return [f"The model never saw these columns, and ignored them: {listed(names)}."] * bool(names)


def bounded(warnings: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    if len(distinct) <= _MOST_WARNINGS:
        return distinct
    shown = _MOST_WARNINGS - 1
    return [*distinct[:shown], f"There are {len(distinct) - shown:,} more warnings."]
