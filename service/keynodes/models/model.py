"""A trained model: the rules that read its columns, and a network for each variant."""

from dataclasses import dataclass
from functools import cached_property

from keynodes.arrays import Doubles
from keynodes.encoding.targets import Targets
from keynodes.errors import InputError
from keynodes.forecasting.setup import ForecastSetup
from keynodes.key_nodes.report import KeyNodeReport
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.models.description import Label, ModelDescription
from keynodes.network.network import Network
from keynodes.tables import Reader, Rule, Source, read_cells
from keynodes.tables.names import listed


@dataclass
class Prediction:
    variant: str
    warnings: list[str]
    predictions: Doubles | list[Label]
    classes: list[Label] | None = None
    probabilities: Doubles | None = None
    lower: Doubles | None = None
    upper: Doubles | None = None
    effects: None = None


@dataclass(frozen=True, eq=False)
class Model:
    description: ModelDescription
    report: KeyNodeReport
    rules: list[Rule]  # of the inputs
    target_rules: list[Rule]
    targets: Targets
    networks: dict[str, Network]  # by variant
    forecast_setup: ForecastSetup | None = None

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

    def predict(
        self,
        source: Source,
        *,
        variant: str | None = None,
        interval: float | None = None,
        explain: bool = False,
    ) -> Prediction:
        cells = read_cells(source)
        name = self._choose(variant, self._reader.match(cells).present)
        network, classes = self.networks[name], self.description.classes
        values, warnings = self._reader.read(cells, network.encoder.columns)
        answers = self.targets.decode(network.forward(network.encoder.encode(values)))
        if classes is None:
            return Prediction(name, warnings, answers[:, 0] if self.targets.size == 1 else answers)
        labels = [classes[index] for index in answers.argmax(axis=1).tolist()]
        return Prediction(name, warnings, labels, classes, answers)

    def _choose(self, asked: str | None, present: frozenset[str]) -> str:
        variants = {variant.name: variant for variant in self.description.variants}
        if asked in variants:
            return asked
        if asked not in (None, "auto"):
            raise InputError(
                f"There is no variant {asked!r}; there are {listed(list(variants), 30)}."
            )
        key = variants.get("key", variants["full"])
        allowed = [
            v for v in variants.values() if asked or v.name == "full" or v.error <= key.error
        ]
        if fitting := [variant for variant in allowed if present.issuperset(variant.inputs)]:
            return min(fitting, key=lambda variant: variant.error).name
        raise InputError(
            f"The request lacks {listed([n for n in key.inputs if n not in present], 20)}."
        )

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.rules)
