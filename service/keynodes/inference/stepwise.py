"""Answers rows that are only partly measured, and says what to measure next."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.drift.counter import STEPWISE_ALL, STEPWISE_LATER, STEPWISE_SETTLED, DriftCounter
from keynodes.errors import InputError
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.fitted import FittedTable
from keynodes.inference.predictor import (
    Predictor,
    Query,
    Route,
    bounded,
    check_exposure_sent,
    unknown_warning,
    with_threshold,
)
from keynodes.inference.stepwise_rule import class_uncertainty, number_uncertainty
from keynodes.inference.variant_choice import choose
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.results.prediction import Prediction
from keynodes.tables import Cells, Match
from keynodes.tables.cells import Given
from keynodes.tables.names import fold, listed, quote

_MOST_REMEMBERED, _SLICE_ROWS = 256, 4_096
# Values sent out of turn are used if they have this share of the contribution that a later step
# adds. With less, drawing that step's other inputs would add more noise than they take away.
_WORTH_DRAWING = 0.25


class _Position(NamedTuple):
    """What follows from the names that a row has."""

    step: int  # the last one whose inputs are all measured; -1 for none
    variant: str | None  # that answers; None for the average
    measure_next: tuple[str, ...]  # unless the answer is settled


class Stepwise:
    """Safe to share between threads. Like `Predictor`, it does not hold its model."""

    def __init__(self, model: FittedTable, predictor: Predictor) -> None:
        if (report := model.report.stepwise) is None:
            raise InputError(
                "This model cannot answer step by step. Train it again, with "
                "`key_nodes.extract` set to true."
            )
        self._report, self._predictor, self._description = report, predictor, model.description
        self._settings = {one.name: one.stop_below for one in report.settings}
        self._inputs = {one.name: one.inputs for one in model.description.variants}
        self._rates = {one.name: one.contribution for one in model.report.inputs}
        self._had_missing = {one.name for one in model.description.inputs if one.had_missing}
        self._positions: dict[tuple[str, ...], tuple[_Position, Match]] = {}
        self._routes: dict[str, Route] = {}
        self._key = self._route(model, "key").served

    def predict(
        self,
        model: FittedTable,
        cells: Cells,
        setting: str | bool,
        variant: str | None,
        query: Query,
    ) -> Prediction:
        stop_below, predictor = self._stop_below(setting), self._predictor
        if variant is not None or query.explain:
            raise InputError(
                "`stepwise` picks each row's variant itself, so it cannot go with `variant` or "
                "`explain`. To explain a settled row, send it again without `stepwise`."
            )
        rule = self._key.rule  # every step is judged by `key`'s threshold
        if query.threshold is not None:
            rule = with_threshold(rule, query.threshold)
        query = query._replace(threshold=rule.threshold) if rule else query
        groups, match = self._group(cells)
        check_exposure_sent(self._description, match)
        warnings = [*unknown_warning(match.unknown), *cells.warnings]
        warnings += predictor.check_level(self._key, query.level)

        parts, counter, query = [], query.counter, query._replace(counter=None)
        for position, rows in groups.items():
            own = _SomeRows(cells, rows, self._needed(cells, position.variant))
            parts.append(self._answer(model, own, position, stop_below, query, rule))
            warnings += parts[-1].warnings
            if counter and position.step >= 0:
                self._count(counter, own, position.step, parts[-1])
        prediction = parts[0] if len(parts) == 1 else _joined(parts, list(groups.values()))
        prediction.variant, prediction.inputs = "stepwise", self._key.columns
        prediction.warnings = bounded(warnings)
        return prediction

    def _count(self, counter: DriftCounter, cells: Cells, step: int, answer: Prediction) -> None:
        first, newest = (tuple(self._report.steps[at].measure) for at in (0, step))
        if not self._predictor.reader.match(cells).present.issuperset((*first, *newest)):
            return  # a variant off the steps' path has answered
        values, _ = self._predictor.reader.read(cells, first + newest * bool(step))
        counter.count(STEPWISE_ALL, first, values[: len(first)])
        if step:
            counter.count(STEPWISE_LATER, newest, values[len(first) :])
        if any(is_settled := [not names for names in answer.measure_next or ()]):
            counter.count(
                STEPWISE_SETTLED, first, values[: len(first)].compress(is_settled, axis=1)
            )

    def _stop_below(self, setting: str | bool) -> list[float]:
        name = self._report.default if setting is True else str(setting)
        if name not in self._settings:
            raise InputError(
                f"`stepwise` cannot be {quote(name)}. It is true, or one of "
                f"{listed(list(self._settings), 10)}."
            )
        return self._settings[name]

    def _group(self, cells: Cells) -> tuple[dict[_Position, Sequence[int]], Match]:
        """The rows at each position, and how the request's names match the model's."""
        if not cells.records:
            position, match = self._position(tuple(cells.names), cells)
            return {position: range(cells.rows)}, match
        rows_with: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for row, names in enumerate(map(tuple, cells.records)):
            rows_with[names].append(row)
        groups: defaultdict[_Position, list[int]] = defaultdict(list)
        for names, rows in rows_with.items():
            groups[self._position(names, cells)[0]] += rows
        match = self._predictor.reader.match(cells)
        return {position: sorted(rows) for position, rows in groups.items()}, match

    def _position(self, names: tuple[str, ...], cells: Cells) -> tuple[_Position, Match]:
        if found := self._positions.get(names):
            return found
        match = self._predictor.reader.match(Cells(dict.fromkeys(names, ()), 0, cells.options))
        steps, measured = self._report.steps, match.present
        is_done = measured.issuperset(self._key.columns)
        for place, step in enumerate(() if is_done else steps):
            if lacking := tuple(name for name in step.measure if name not in measured):
                position = _Position(place - 1, self._best_variant(place, measured), lacking)
                break
        else:
            position = _Position(len(steps) - 1, choose(self._description, match, None), ())
        if not match.unknown:  # so that no caller's text is kept
            if len(self._positions) >= _MOST_REMEMBERED:
                self._positions.clear()
            self._positions[names] = position, match
        return position, match

    def _best_variant(self, done: int, measured: frozenset[str]) -> str | None:
        """That of the last step done, or of a later one that reads values sent out of turn."""
        steps, known, unknown = self._report.steps, 0.0, 0.0
        best = steps[done - 1].variant if done else None
        for step in steps[done:]:
            lacking = [name for name in step.measure if name not in measured]
            if not self._had_missing.isdisjoint(lacking):
                break  # the network has learned what a gap there means, and this is not one
            gained = sum(self._rates[name] for name in step.measure if name in measured)
            known, unknown = known + gained, unknown + sum(self._rates[name] for name in lacking)
            if gained and known >= _WORTH_DRAWING * (known + unknown):
                best = step.variant
        return best

    def _needed(self, cells: Cells, variant: str | None) -> list[str]:
        """The variant's inputs and any exposure, as the request spells them."""
        names, exposure = self._inputs[variant] if variant else [], self._description.exposure
        names = [*names, exposure.name] if exposure else names
        if all(name in cells.columns for name in names):
            return names
        spelt = {fold(str(name)): name for name in cells.names if name not in self._rates}
        return [name if name in cells.columns else spelt.get(fold(name), name) for name in names]

    def _answer(
        self,
        model: FittedTable,
        cells: Cells,
        position: _Position,
        stop_below: list[float],
        query: Query,
        rule: DecisionRule | None,
    ) -> Prediction:
        predictor, is_settled = self._predictor, [False] * cells.rows
        if position.variant is None:
            answer = self._average(model, cells, query.level, rule)
        else:
            route = self._route(model, position.variant)
            answer = predictor.predict(route, cells, query)
            if 0 <= position.step < len(stop_below) and (bar := stop_below[position.step]):
                if answer.probabilities is not None:
                    uncertainty = class_uncertainty(answer.probabilities, rule)
                else:
                    values, _ = predictor.reader.read(cells, route.served.columns)
                    uncertainty = number_uncertainty(route.served, values)
                is_settled = (uncertainty < bar).tolist()
        answer.variants = [position.variant] * cells.rows
        answer.measure_next = [[] if one else [*position.measure_next] for one in is_settled]
        return answer

    def _route(self, model: FittedTable, variant: str) -> Route:
        """One for each variant, since a request may need more than the predictor remembers."""
        if variant not in self._routes:
            self._routes[variant] = Route(VariantPredictor(model, variant), ())
        return self._routes[variant]

    def _average(
        self, model: FittedTable, cells: Cells, level: float | None, rule: DecisionRule | None
    ) -> Prediction:
        """The answer before anything is measured."""
        description, average = self._description, np.tile(model.average, (cells.rows, 1))
        answer = Prediction("stepwise", [], average, description.targets, ())
        if classes := description.classes:
            labels = self._key.classes_of(model.average[None], rule)
            answer.predictions = [classes[int(labels[0])]] * cells.rows
            answer.classes, answer.probabilities = classes, average
            return answer
        if (exposures := self._predictor.exposures(self._key, cells)) is not None:
            average *= exposures
        one = slice(None) if len(description.targets) > 1 else 0
        answer.predictions = average[:, one].copy()
        if level is not None:  # the held-out targets' own spread
            low, high = np.quantile(self._key.record.fit[0], [0.5 - level / 2, 0.5 + level / 2], 1)
            answer.lower = np.minimum(low, average)[:, one].copy()
            answer.upper = np.maximum(high, average)[:, one].copy()
        return answer


class _SomeRows(Cells):
    """Some rows and columns of a request. Messages name the rows by their places in the whole."""

    __slots__ = ("_places", "_request")

    def __init__(self, cells: Cells, rows: Sequence[int], names: Sequence[str]) -> None:
        blank = [None] * len(rows)
        columns = {
            name: _take(cells.columns[name], rows) if name in cells.columns else blank
            for name in names
        }
        super().__init__(columns, len(rows), cells.options, cells.assumed)
        self.whole, self._request, self._places = cells.everything, cells, rows

    def slice(self, start: int, stop: int) -> Cells:
        part = _SomeRows(self._request, self._places[start:stop], self.names)
        part.start = self.start + start
        return part

    def where(self, row: int, name: str) -> str:
        return self._request.where(self._places[row], name)


def _take(column: Given, rows: Sequence[int]) -> Given:
    if isinstance(rows, range):
        return column[rows.start : rows.stop]
    return [column[row] for row in rows]


def _joined(parts: list[Prediction], rows: list[Sequence[int]]) -> Prediction:
    """One prediction from those of the groups, with the rows back in the order of the request."""
    first, order = parts[0], np.argsort(np.concatenate(rows))
    places = order.tolist()
    for field in "predictions", "probabilities", "lower", "upper", "variants", "measure_next":
        values = [getattr(part, field) for part in parts]
        if isinstance(values[0], np.ndarray):
            setattr(first, field, np.concatenate(values)[order])
        elif values[0] is not None:
            flat = [value for part in values for value in part]
            setattr(first, field, [flat[place] for place in places])
    return first
