"""A trained model: the rules that read its columns, and a network for each variant."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from keynodes.answers.choice import candidates
from keynodes.answers.curves import response_curves
from keynodes.answers.evaluation import evaluate
from keynodes.answers.prediction import Prediction
from keynodes.answers.predictor import Predictor
from keynodes.answers.responder import Responder
from keynodes.answers.schemas import Evaluation, HeldOutFit, ResponseCurves
from keynodes.arrays import Doubles
from keynodes.encoding.targets import Targets
from keynodes.errors import InputError
from keynodes.forecasting.setup import ForecastSetup
from keynodes.key_nodes.report import KeyNodeReport
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.models.description import ModelDescription
from keynodes.models.record import Record
from keynodes.network.network import Network
from keynodes.tables import Cells, ReadOptions, Rule, Source, read_cells
from keynodes.tables.sources import read_file

if TYPE_CHECKING:
    from keynodes.forecasting.results import Forecast

__all__ = ["Model", "Prediction"]


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Immutable, and safe to share between threads."""

    description: ModelDescription
    report: KeyNodeReport
    rules: list[Rule]  # of the inputs
    target_rules: list[Rule]
    targets: Targets
    networks: dict[str, Network]  # by variant; two variants may share one
    forecast_setup: ForecastSetup | None = None  # a model that has this has none of the rest
    records: dict[str, Record] = field(default_factory=dict)  # by variant
    # `[inputs, rows]`, as `Reader` gives them: made-up rows that resemble the training rows.
    reference_rows: Doubles = field(default_factory=lambda: np.empty((0, 0)))
    # The training rows' mean of each target, or share of each class.
    average: Doubles = field(default_factory=lambda: np.empty(0))

    def predict(
        self,
        source: Source,
        *,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
    ) -> Prediction:
        """Answer each row. `interval` is a level, such as 0.9; `explain` adds the inputs' effects.

        With no `variant`, the most accurate one that the columns allow answers, of `full` and those
        at least as accurate as `key`. `"auto"` may go below that.
        """
        cells = source if type(source) is Cells else read_cells(source)
        predictor = self._predictor
        return predictor.predict(predictor.route(self, cells, variant), cells, interval, explain)

    def forecast(
        self,
        history: Source | None = None,
        *,
        future: Source | None = None,
        interval: float = 0.9,
        variant: str | None = None,
    ) -> "Forecast":
        """Continue the training series, or those in `history`."""
        from keynodes.forecasting.forecaster import forecast

        return forecast(self, history, future, interval, variant)

    def evaluate(self, source: Source) -> Evaluation:
        """Score each variant that the table's columns allow, against its target."""
        return evaluate(self, self._predictor, read_cells(source))

    def response_curves(self, variant: str | None = None) -> ResponseCurves:
        """The average prediction along each input of a variant, by default each key node."""
        outputs = self.description.classes or [*self.description.targets]
        return response_curves(Responder(self, self._shown(variant)), outputs)

    def held_out_fit(self, variant: str | None = None) -> HeldOutFit:
        """Predicted against actual, on rows held out in training. The default variant is `key`."""
        name = self._shown(variant)
        return self.records[name].show(name, self.description)

    def to_onnx(self, variant: str | None = None) -> bytes:
        """A graph that answers as `predict` does: with no `variant`, when given every column."""
        from keynodes.export.graph import export

        cells = Cells({rule.name: [] for rule in self.rules}, 0, ReadOptions())
        return export(self._predictor.route(self, cells, variant).responder, self.description)

    def to_bytes(self) -> bytes:
        from keynodes.models.file import write_model

        return write_model(self)

    @classmethod
    def from_bytes(cls, data: bytes, limits: Limits = DEFAULT_LIMITS) -> "Model":
        """Raises `InputError` for a damaged file, and `LimitError` for one that is too large."""
        from keynodes.models.file import read_model

        return read_model(data, limits)

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str], limits: Limits = DEFAULT_LIMITS) -> "Model":
        return cls.from_bytes(read_file(Path(path), limits), limits)

    @cached_property
    def nbytes(self) -> int:
        """About what it takes in memory, once every variant has answered."""
        networks = set(self.networks.values())
        encoder = self.networks["full"].encoder
        # Hidden weights are held twice: once more as the kernels take them.
        arrays = sum(2 * n.links.nbytes + 2 * n.outgoing.nbytes for n in networks)
        arrays += sum(n.direct_links.nbytes + 20 * n.encoder.height for n in networks)
        arrays += sum(record.nbytes for record in set(self.records.values()))
        arrays += 4 * self.reference_rows.nbytes
        knots = sum(len(feature.knots) + len(feature.effects or ()) for feature in encoder.numbers)
        levels = sum(len(str(level)) + 200 for rule in self.rules for level in rule.levels)
        columns = sum(len(one.inputs) for one in self.description.variants)
        objects = 4_000 * len(encoder.columns) + 64 * knots + levels + 300 * columns
        objects += 10_000 * len(self.networks) + 1_500 * len(self.description.left_out)
        return arrays + objects + (self.forecast_setup.nbytes if self.forecast_setup else 0)

    def __repr__(self) -> str:
        description = self.description
        return f"<Model: {description.task} of {description.targets}, as {list(self.networks)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.from_bytes, (self.to_bytes(),)

    def _shown(self, variant: str | None) -> str:
        default = "key" if "key" in self.networks else "full"
        return candidates(self._predictor.description, variant or default)[0].name

    @cached_property
    def _predictor(self) -> Predictor:
        if self.forecast_setup:
            raise InputError("This model was trained to forecast: ask it for a forecast instead.")
        return Predictor(self)
