"""The `Model` that users hold, and its two kinds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from keynodes.drift.comparison import FALSE_ALARMS
from keynodes.drift.counter import DriftCounter
from keynodes.errors import InputError
from keynodes.forecasting.forecaster import NOT_A_FORECASTER, forecast
from keynodes.forecasting.results import Forecast
from keynodes.forecasting.setup import FittedForecast
from keynodes.inference.comparison import compare, outcome
from keynodes.inference.curves import response_curves
from keynodes.inference.drift_report import drift_report, lacking_report
from keynodes.inference.evaluation import evaluate
from keynodes.inference.fitted import FittedModel, FittedTable
from keynodes.inference.predictor import Check, Predictor, Query, row_seconds
from keynodes.inference.stepwise import Stepwise
from keynodes.inference.variant_choice import candidates
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.kernels.counting import Counts
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.model.file import read_model, write_model
from keynodes.results.comparison import Comparison, Outcome
from keynodes.results.drift import DriftReport
from keynodes.results.evaluation import Evaluation, HeldOutFit, ResponseCurves
from keynodes.results.prediction import Prediction
from keynodes.tables import Cells, Label, ReadOptions, Source, read_cells
from keynodes.tables.sources import read_file

__all__ = ["Model", "Prediction"]

_FORECASTS_ONLY = "This model was trained to forecast: ask it for a forecast instead."


class Model(FittedModel):
    """Immutable, and safe to share between threads.

    It is a `TableModel` or a `ForecastModel`. Each refuses the other's questions.
    """

    @staticmethod
    def of(fitted: FittedModel) -> Model:
        kind = TableModel if isinstance(fitted, FittedTable) else ForecastModel
        return kind(**{field.name: getattr(fitted, field.name) for field in fields(fitted)})

    def predict(
        self,
        source: Source,
        *,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
        threshold: float | None = None,
        stepwise: bool | str = False,
        check: Check | None = None,
        counter: DriftCounter | None = None,
    ) -> Prediction:
        """Answer each row. `interval` is a level, such as 0.9; `explain` adds the inputs' effects.

        With no `variant`, the most accurate one that the columns allow answers, of `full` and those
        at least as accurate as `key`. `"auto"` may go below that. For two classes, `threshold`
        replaces the variant's own. `check` is called between slices of rows, and may raise.

        With `stepwise`, true or the name of a setting, rows hold only what has been measured so
        far, and `measure_next` says what each should measure next.
        """
        table, cells = self._table, source if type(source) is Cells else read_cells(source)
        predictor, query = table.predictor, Query(interval, explain, threshold, check, counter)
        if stepwise:
            return table.stepwise.predict(table, cells, stepwise, variant, query)
        return predictor.predict(predictor.route(table, cells, variant), cells, query)

    def cost(self, rows: int, *, explain: bool = False) -> float:
        """About how many CPU seconds `predict` takes for this many rows with no gaps."""
        return rows * row_seconds(self.description, explain)

    def forecast(
        self,
        history: Source | None = None,
        *,
        future: Source | None = None,
        interval: float = 0.9,
        variant: str | None = None,
        series: Label | Sequence[Label] | None = None,
    ) -> Forecast:
        """Continue the training series, or those in `history`. `series` names the ones wanted."""
        return forecast(self._forecaster, history, future, interval, variant, series)

    def evaluate(self, source: Source, *, check: Check | None = None) -> Evaluation:
        """Score each variant that the table's columns allow, against its target."""
        return evaluate(self._table, self._table.predictor, read_cells(source), check)

    def outcome(
        self, source: Source, *, variant: str | None = None, check: Check | None = None
    ) -> Outcome:
        """The error on a table that has the target, beside the error that training promised."""
        return outcome(self._table, read_cells(source), variant, check)

    def compare(
        self,
        previous: Model,
        source: Source,
        *,
        variant: str | None = None,
        tolerance: float = 0,
        check: Check | None = None,
    ) -> Comparison:
        """Whether this model is worse than `previous` on a table, beyond noise and `tolerance`."""
        return compare(self._table, previous._table, read_cells(source), variant, tolerance, check)

    def drift_counter(self) -> DriftCounter | None:
        """A new counter for `predict`. None for a model that cannot tell drift."""
        if not isinstance(self, TableModel) or self.drift_reference is None:
            return None
        columns = [rule.name for rule in self.rules]
        return DriftCounter(self.drift_reference, columns, self.loss.classes)

    def drift(
        self, counts: Mapping[str, Counts], *, false_alarms: float = FALSE_ALARMS
    ) -> DriftReport:
        """Compare with training what a counter's `take` gave, or the sum of several.

        `false_alarms` is how often, at most, rows like the training rows may be called drifted.
        """
        if isinstance(self, TableModel):
            return drift_report(self, counts, false_alarms)
        return lacking_report(
            "A forecasting model expects its series to move, and counts no drift."
        )

    def response_curves(self, variant: str | None = None) -> ResponseCurves:
        """The average prediction along each input of a variant, by default each key node."""
        outputs = self.description.classes or [*self.description.targets]
        return response_curves(VariantPredictor(self._table, self._shown(variant)), outputs)

    def held_out_fit(self, variant: str | None = None) -> HeldOutFit:
        """Predicted against actual, on rows held out in training. The default variant is `key`."""
        records, name = self._table.records, self._shown(variant)
        return records[name].show(name, self.description)

    def to_onnx(self, variant: str | None = None) -> bytes:
        """A graph that answers as `predict` does: with no `variant`, when given every column."""
        from keynodes.export.graph import export  # onnx is slow to import

        table = self._table
        cells = Cells({one.name: [] for one in self.description.request_columns}, 0, ReadOptions())
        return export(table.predictor.route(table, cells, variant).served, self.description)

    def to_bytes(self) -> bytes:
        return write_model(self)

    @staticmethod
    def from_bytes(data: bytes, limits: Limits = DEFAULT_LIMITS) -> Model:
        """Raises `InputError` for a damaged file, and `LimitError` for one that is too large."""
        return Model.of(read_model(data, limits))

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())

    @staticmethod
    def load(path: str | os.PathLike[str], limits: Limits = DEFAULT_LIMITS) -> Model:
        return Model.from_bytes(read_file(Path(path), limits), limits)

    @cached_property
    def nbytes(self) -> int:
        """About what it takes in memory, once every variant has answered."""
        networks, encoder = set(self.networks.values()), self.networks["full"].encoder
        # Hidden weights are held twice: once more as the kernels take them.
        arrays = sum(2 * n.links.nbytes + 2 * n.outgoing.nbytes for n in networks)
        arrays += sum(n.direct_links.nbytes + 20 * n.encoder.height for n in networks)
        knots = sum(len(one.knots) + 3 * len(one.formula.cells) for one in encoder.numbers)
        columns = sum(len(one.inputs) for one in self.description.variants)
        objects = 4_000 * len(encoder.columns) + 64 * knots + 300 * columns
        objects += 10_000 * len(self.networks) + 1_500 * len(self.description.left_out)
        return arrays + objects + self._own_bytes()

    def __repr__(self) -> str:
        description = self.description
        return f"<Model: {description.task} of {description.targets}, as {list(self.networks)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def _shown(self, variant: str | None) -> str:
        default = "key" if "key" in self.networks else "full"
        return candidates(self.description, variant or default)[0].name

    def _own_bytes(self) -> int:
        raise NotImplementedError

    @property
    def _table(self) -> TableModel:
        raise InputError(_FORECASTS_ONLY)

    @property
    def _forecaster(self) -> ForecastModel:
        raise InputError(NOT_A_FORECASTER)


@dataclass(frozen=True, eq=False, repr=False)
class TableModel(Model, FittedTable):
    @cached_property
    def predictor(self) -> Predictor:
        return Predictor(self)

    @cached_property
    def stepwise(self) -> Stepwise:
        return Stepwise(self, self.predictor)

    def _own_bytes(self) -> int:
        levels = sum(len(str(level)) + 200 for rule in self.rules for level in rule.levels)
        records = sum(record.nbytes for record in set(self.records.values()))
        records += 2_000 * len(self.rules) if self.drift_reference else 0
        return levels + records + 4 * self.reference_rows.nbytes

    @property
    def _table(self) -> TableModel:
        return self


@dataclass(frozen=True, eq=False, repr=False)
class ForecastModel(Model, FittedForecast):
    def _own_bytes(self) -> int:
        return self.forecast_setup.nbytes

    @property
    def _forecaster(self) -> ForecastModel:
        return self
