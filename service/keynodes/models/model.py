"""A trained model: the rules that read its columns, and a network for each variant."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from keynodes.answers.choice import choose
from keynodes.answers.prediction import Prediction
from keynodes.answers.schemas import (
    Evaluation,
    HeldOutFit,
    ResponseCurve,
    ResponseCurves,
    VariantEvaluation,
)
from keynodes.arrays import Doubles
from keynodes.encoding.targets import Targets
from keynodes.errors import InputError
from keynodes.forecasting.setup import ForecastSetup
from keynodes.key_nodes.report import KeyNodeReport
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.models.description import ModelDescription
from keynodes.models.metrics import classification_metrics, regression_metrics
from keynodes.network.network import Network
from keynodes.tables import Cells, Reader, Rule, Source, read_cells

__all__ = ["Model", "Prediction"]


@dataclass(frozen=True, eq=False)
class Model:
    description: ModelDescription
    report: KeyNodeReport
    rules: list[Rule]  # of the inputs
    target_rules: list[Rule]
    targets: Targets
    networks: dict[str, Network]  # by variant
    forecast_setup: ForecastSetup | None = None
    reference_rows: Doubles = field(default_factory=lambda: np.empty((0, 0)))  # [inputs, rows]
    fits: dict[str, HeldOutFit] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(2 * network.links.nbytes for network in set(self.networks.values()))

    def to_bytes(self) -> bytes:
        from keynodes.models.file import write_model

        return write_model(self)

    @classmethod
    def from_bytes(cls, data: bytes, limits: Limits = DEFAULT_LIMITS) -> "Model":
        from keynodes.models.file import read_model

        return read_model(data, limits)

    def save(self, path: str | Path) -> None:
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | Path, limits: Limits = DEFAULT_LIMITS) -> "Model":
        return cls.from_bytes(Path(path).read_bytes(), limits)

    def choose_variant(self, cells: Cells, asked: str | None = None) -> str:
        return choose(self.description, self._reader.match(cells), asked)

    def predict(
        self,
        source: Source,
        *,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
    ) -> Prediction:
        cells = read_cells(source)
        name = self.choose_variant(cells, variant)
        columns, classes = self.networks[name].encoder.columns, self.description.classes
        values, warnings = self._reader.read(cells, columns)
        answers = self._answer(name, values)
        one = 0 if len(self.description.targets) == 1 else slice(None)
        result = Prediction(name, warnings, answers[:, one], self.description.targets, columns)
        if classes:
            result.predictions = [classes[index] for index in answers.argmax(axis=1).tolist()]
            result.classes, result.probabilities = classes, answers
        if interval is not None:
            if classes or not 0 < interval < 1:
                raise InputError("`interval` lies between 0 and 1, and is for numbers.")
            misses = [np.subtract(s.actual, s.predicted) for s in self.fits[name].samples or []]
            reach = np.quantile(np.abs(misses), interval, axis=1)
            result.lower, result.upper = (answers - reach)[:, one], (answers + reach)[:, one]
        if explain:
            steps, start = [], self._reference(name)[:, :1]
            for i in range(len(columns) + 1):
                step = self._answer(name, np.vstack([values[:i], start[i:].repeat(cells.rows, 1)]))
                steps.append(
                    step[range(cells.rows), answers.argmax(1)] if classes else step[:, one]
                )
            result.baseline = steps[0].copy()
            result.effect_values = np.diff(np.stack(steps, axis=1), axis=1)
        return result

    def evaluate(self, source: Source) -> Evaluation:
        cells = read_cells(source)
        actual, warnings = Reader(self.target_rules).read(cells, self.description.targets)
        present, kept = self._reader.match(cells).present, ~np.isnan(actual).any(axis=0)
        measure = classification_metrics if self.targets.classes else regression_metrics
        variants = []
        for one in self.description.variants:
            if present.issuperset(one.inputs):
                answers = self._answer(one.name, self._reader.read(cells, one.inputs)[0])[kept]
                metrics = measure(answers, actual.T[kept])
                error = metrics["rmse"] if "rmse" in metrics else (metrics["brier"] / 2) ** 0.5
                variants.append(
                    VariantEvaluation(
                        name=one.name, inputs=one.inputs, error=error, metrics=metrics
                    )
                )
        average = self._answer("full", self.reference_rows).mean(axis=0)
        baseline = measure(np.tile(average, (kept.sum(), 1)), actual.T[kept])
        return Evaluation(rows=kept.sum(), variants=variants, baseline=baseline, warnings=warnings)

    def response_curves(self, variant: str | None = None) -> ResponseCurves:
        name = variant or ("key" if "key" in self.networks else "full")
        rows, curves = self._reference(name), []
        for i, column in enumerate(self.networks[name].encoder.columns):
            rule, responses = self._reader.rules[column], []
            grid = np.unique(rows[i][~np.isnan(rows[i])]).tolist()
            grid = grid[:: -(-len(grid) // 30)]
            for value in grid:
                moved = rows.copy()
                moved[i] = value
                responses.append(self._answer(name, moved).mean(axis=0))
            if rule.kind != "number":
                grid = [rule.levels[int(v)] if rule.levels else rule.write_time(v) for v in grid]
            lines = np.transpose(responses).tolist()
            curves.append(ResponseCurve(input=column, type=rule.kind, values=grid, responses=lines))
        outputs = self.description.classes or list(self.description.targets)
        return ResponseCurves(variant=name, outputs=outputs, curves=curves)

    def held_out_fit(self, variant: str | None = None) -> HeldOutFit:
        return self.fits[variant or ("key" if "key" in self.networks else "full")]

    def to_onnx(self, variant: str | None = None) -> bytes:
        raise InputError("ONNX export is not available.")

    def forecast(
        self,
        history: Source | None = None,
        *,
        future: Source | None = None,
        interval: float = 0.9,
        variant: str | None = None,
    ) -> Any:
        from keynodes.forecasting.forecaster import forecast

        return forecast(self, history, future, interval, variant)

    def _answer(self, name: str, values: Doubles) -> Doubles:
        network = self.networks[name]
        return self.targets.decode(network.forward(network.encoder.encode(values)))

    def _reference(self, name: str) -> Doubles:
        columns = self.networks[name].encoder.columns
        return self.reference_rows[[rule.name in columns for rule in self.rules]]

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.rules)
