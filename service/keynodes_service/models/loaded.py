"""A model that is ready to answer, and what asking it costs."""

from dataclasses import dataclass

import keynodes
from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables.names import fold
from keynodes_service.models.store import Version

# Work is counted in multiply-adds. Reading or writing one value takes as long as this many.
_WORK_OF_A_VALUE = 1_000
_WORK_OF_A_TRANSFER_FUNCTION = 10
# About a millisecond or two.
_MOST_WORK_ON_THE_LOOP = 30_000_000
_PASSES_TO_EXPLAIN = 8  # For each input.
# A few rows can ask for a vast reply, if there are many classes or effects.
_MOST_REPLY_VALUES = 20_000_000
# The Python objects around a model's arrays.
_OVERHEAD_BYTES, _BYTES_OF_AN_INPUT, _BYTES_OF_A_LEVEL = 2**16, 2**12, 2**8


@dataclass(slots=True)
class Loaded:
    version: Version
    reference: str
    model: "keynodes.Model"
    nbytes: int
    outputs: int
    quick_rows: int  # How many it answers without keeping other requests waiting.
    fractional_levels: set[str]  # The categories with a level like 0.1, by folded name.
    last_used: int = 0

    @classmethod
    def of(cls, version: Version, model: "keynodes.Model") -> "Loaded":
        about = model.description
        outputs = len(about.classes or about.targets)
        work = max(
            (len(one.inputs) + outputs) * (one.hidden_nodes + _WORK_OF_A_VALUE)
            + one.hidden_nodes * _WORK_OF_A_TRANSFER_FUNCTION
            for one in about.variants
        )
        objects = _OVERHEAD_BYTES + sum(
            _BYTES_OF_AN_INPUT + _BYTES_OF_A_LEVEL * len(one.levels or ()) for one in about.inputs
        )
        quick_rows = _MOST_WORK_ON_THE_LOOP // work
        fractional = {
            fold(one.name) for one in about.inputs if float in map(type, one.levels or ())
        }
        nbytes = model.nbytes + objects
        return cls(version, version.reference, model, nbytes, outputs, quick_rows, fractional)

    def check_takes_rows(self) -> None:
        if self.model.description.task == "forecasting":
            raise InputError(
                f"{self.reference} is a forecasting model. "
                f"Ask it with POST /v1/models/{self.reference}/forecast."
            )

    def check_size(self, rows: int, explain: bool, limits: Limits) -> None:
        if rows > limits.request_rows:
            raise LimitError(
                f"The request has {rows:,} rows; the limit is {limits.request_rows:,}. "
                f"POST /v1/models/{self.reference}/score takes more."
            )
        values = rows * self.reply_width(explain)
        if values > _MOST_REPLY_VALUES:
            raise LimitError(
                f"The reply could hold {values:,} values; the limit is {_MOST_REPLY_VALUES:,}. "
                f"Send fewer rows, or use POST /v1/models/{self.reference}/score."
            )

    def is_heavy(self, rows: int, explain: bool) -> bool:
        """Whether answering may take more than a few hundredths of a second."""
        passes = _PASSES_TO_EXPLAIN * len(self.model.description.inputs) if explain else 1
        return rows * passes > 20 * self.quick_rows

    def reply_width(self, explain: bool) -> int:
        if not explain:
            return self.outputs
        about = self.model.description
        return self.outputs + len(about.inputs) * len(about.targets)


def warm_up(model: "keynodes.Model") -> None:
    """Ask each variant once, so that kernels are loaded and weights laid out before any request."""
    about = model.description
    if about.task == "forecasting":
        return
    interval = None if about.classes else 0.9
    for variant in about.variants:
        typical = {one.name: one.typical for one in about.inputs}
        for rows in ([typical], [typical, dict.fromkeys(typical)]):
            model.predict(rows, variant=variant.name, interval=interval)
