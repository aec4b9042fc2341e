"""The road from a request's cells to a prediction. Its shortest way is the hot path of serving."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles
from keynodes.errors import InputError, LimitError
from keynodes.inference.fitted import FittedTable
from keynodes.inference.kernels import are_familiar
from keynodes.inference.training_range import RangeWarnings
from keynodes.inference.variant_choice import choose
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.results.prediction import Prediction
from keynodes.tables import Cells, Reader, Rule, Table, read_cells
from keynodes.tables.names import counted, listed

MOST_EFFECTS = 5_000_000
_MOST_WARNINGS = 20
_MOST_ROUTES = 16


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
        self.reader = Reader([*others, *model.target_rules, *model.rules])
        self._routes: dict[tuple[str | None, ...], Route] = {}

    def route(self, model: FittedTable, cells: Cells, asked: str | None) -> Route:
        key = (asked, *cells.names)
        if route := self._routes.get(key):
            return route
        match = self.reader.match(cells)
        variant = choose(self.description, match, asked)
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

    def predict(self, route: Route, cells: Cells, level: float | None, explain: bool) -> Prediction:
        served, description = route.served, self.description
        if level is None and not explain and 0 < cells.rows <= served.slice_rows:
            values, warnings = self.reader.read(cells, served.columns)
            if are_familiar(values, served.training_range.bounds):
                parts = [served.plain(values)]
            else:
                range_warnings = RangeWarnings(served.training_range)
                range_warnings.note(cells, values)
                parts, warnings = served.answer(values), range_warnings.warnings() + warnings
        else:
            parts, warnings = self._in_slices(served, cells, level, explain)
        if warnings or route.warnings:
            warnings = bounded([*route.warnings, *warnings])

        if len(description.targets) == 1:
            first = 0 if description.classes is None else 1
            parts[first:] = [part[..., 0] for part in parts[first:]]
        answers, inputs = parts[0], served.encoder.columns
        prediction = Prediction(served.variant, warnings, answers, description.targets, inputs)
        if classes := description.classes:
            prediction.predictions = [classes[index] for index in answers.argmax(axis=1).tolist()]
            prediction.classes, prediction.probabilities = classes, answers
        if level is not None:
            prediction.lower, prediction.upper = answers - parts[1], answers + parts[1]
        if explain:
            prediction.baseline, prediction.effect_values = parts[-2:]
        return prediction

    def slices(
        self, cells: Cells, names: Sequence[str], size: int, warnings: list[str]
    ) -> Iterator[tuple[Cells, Doubles]]:
        for start in range(0, cells.rows, size):
            part = cells if cells.rows <= size else cells.slice(start, start + size)
            values, said = self.reader.read(part, names)
            warnings += said
            yield part, values

    def _in_slices(
        self, served: VariantPredictor, cells: Cells, level: float | None, explain: bool
    ) -> tuple[list[Doubles], list[str]]:
        warnings, targets = self._check_level(served, level), len(self.description.targets)
        if explain and (count := cells.rows * served.used * targets) > MOST_EFFECTS:
            raise LimitError(
                f"Explaining these rows takes {count:,} effects; the limit is {MOST_EFFECTS:,}. "
                "Send fewer rows at a time."
            )
        shapes = [(served.loss.classes or targets,), *[(targets,)] * (level is not None)]
        effects = [(targets,), (served.used, targets)] if explain else []
        results = [np.empty((cells.rows, *shape)) for shape in (*shapes, *effects)]
        explainer, range_warnings = (
            served.explainer() if explain else None,
            RangeWarnings(served.training_range),
        )
        said: list[str] = []
        for part, values in self.slices(cells, served.columns, served.slice_rows, said):
            range_warnings.note(part, values)
            answers = served.answer(values, level, explainer)
            start = part.start - cells.start
            for result, answer in zip(results, answers, strict=True):
                result[start : start + part.rows] = answer
        return results, warnings + range_warnings.warnings() + said

    def _check_level(self, served: VariantPredictor, level: float | None) -> list[str]:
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
    return predictor.predict(predictor.route(model, cells, variant), cells, None, False)


def unknown_warning(names: Sequence[str]) -> list[str]:
    return [f"The model never saw these columns, and ignored them: {listed(names)}."] * bool(names)


def bounded(warnings: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    if len(distinct) <= _MOST_WARNINGS:
        return distinct
    shown = _MOST_WARNINGS - 1
    return [*distinct[:shown], f"There are {len(distinct) - shown:,} more warnings."]
