"""The road from a request's cells to a prediction. Its shortest way is the hot path of serving."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from keynodes.answers.choice import choose
from keynodes.answers.experience import Doubts
from keynodes.answers.kernels import are_familiar
from keynodes.answers.prediction import Prediction
from keynodes.answers.responder import Responder
from keynodes.arrays import Doubles
from keynodes.errors import InputError, LimitError
from keynodes.tables import Cells, Reader, Rule
from keynodes.tables.names import counted, listed

if TYPE_CHECKING:
    from keynodes.models.model import Model

MOST_EFFECTS = 5_000_000
_MOST_WARNINGS = 20
_MOST_ROUTES = 16


class Route(NamedTuple):
    """What follows from a request's column names and the variant it asks for."""

    responder: Responder
    warnings: tuple[str, ...]


class Predictor:
    """Safe to share between threads. It does not hold its model, which is thus freed at once."""

    def __init__(self, model: "Model") -> None:
        self.description = description = model.description
        # With rules of their own, the training table's other columns are not unknown names.
        others = [Rule(name=name, kind="category") for name in description.left_out]
        self.reader = Reader([*others, *model.target_rules, *model.rules])
        self._routes: dict[tuple[str | None, ...], Route] = {}

    def route(self, model: "Model", cells: Cells, asked: str | None) -> Route:
        key = (asked, *cells.names)
        if route := self._routes.get(key):
            return route
        match = self.reader.match(cells)
        variant = choose(self.description, match, asked)
        # A variant that was asked for by name reads nothing but its own columns.
        spare = match.present.difference(model.networks[variant].encoder.columns)
        helpers = [rule.name for rule in model.rules if rule.name in spare and variant != asked]
        route = Route(Responder(model, variant, helpers), tuple(unknown_warning(match.unknown)))
        if len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        if sum(len(str(name)) for name in cells.names) < 100 * (len(self.reader.rules) + 10):
            self._routes[key] = route
        return route

    def predict(self, route: Route, cells: Cells, level: float | None, explain: bool) -> Prediction:
        responder, description = route.responder, self.description
        if level is None and not explain and 0 < cells.rows <= responder.slice_rows:
            values, warnings = self.reader.read(cells, responder.columns)
            if are_familiar(values, responder.experience.bounds):
                parts = [responder.plain(values)]
            else:
                doubts = Doubts(responder.experience)
                doubts.note(cells, values)
                parts, warnings = responder.answer(values), doubts.warnings() + warnings
        else:
            parts, warnings = self._in_slices(responder, cells, level, explain)
        if warnings or route.warnings:
            warnings = bounded([*route.warnings, *warnings])

        if len(description.targets) == 1:
            first = 0 if description.classes is None else 1
            parts[first:] = [part[..., 0] for part in parts[first:]]
        answers, inputs = parts[0], responder.encoder.columns
        prediction = Prediction(responder.variant, warnings, answers, description.targets, inputs)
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
        self, responder: Responder, cells: Cells, level: float | None, explain: bool
    ) -> tuple[list[Doubles], list[str]]:
        warnings, targets = self._check_level(responder, level), len(self.description.targets)
        if explain and (count := cells.rows * responder.used * targets) > MOST_EFFECTS:
            raise LimitError(
                f"Explaining these rows takes {count:,} effects; the limit is {MOST_EFFECTS:,}. "
                "Send fewer rows at a time."
            )
        shapes = [(responder.targets.classes or targets,), *[(targets,)] * (level is not None)]
        effects = [(targets,), (responder.used, targets)] if explain else []
        results = [np.empty((cells.rows, *shape)) for shape in (*shapes, *effects)]
        explainer, doubts = responder.explainer() if explain else None, Doubts(responder.experience)
        said: list[str] = []
        for part, values in self.slices(cells, responder.columns, responder.slice_rows, said):
            doubts.note(part, values)
            answers = responder.answer(values, level, explainer)
            start = part.start - cells.start
            for result, answer in zip(results, answers, strict=True):
                result[start : start + part.rows] = answer
        return results, warnings + doubts.warnings() + said

    def _check_level(self, responder: Responder, level: float | None) -> list[str]:
        spread = responder.record.spread
        if level is None:
            return []
        if spread is None:
            raise InputError(
                "`interval` is for models that predict numbers. For classes, `probabilities` "
                "says how sure the answer is."
            )
        if not 0 < level < 1:
            raise InputError("`interval` must lie between 0 and 1, such as 0.9.")
        if level <= spread.highest_level:
            return []
        return [
            f"The model's {counted(spread.scores.shape[1], 'held-out row')} are too few to vouch "
            f"for an interval of {level}. Above {spread.highest_level:.4g}, its width is a guess."
        ]


def unknown_warning(names: Sequence[str]) -> list[str]:
    return [f"The model never saw these columns, and ignored them: {listed(names)}."] * bool(names)


def bounded(warnings: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(warnings))
    if len(distinct) <= _MOST_WARNINGS:
        return distinct
    shown = _MOST_WARNINGS - 1
    return [*distinct[:shown], f"There are {len(distinct) - shown:,} more warnings."]
