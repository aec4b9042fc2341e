"""A model that is ready to answer, and what asking it costs."""

import gc
from collections.abc import Callable
from functools import cache
from time import thread_time
from typing import TYPE_CHECKING

import keynodes
from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables import Cells
from keynodes.tables.names import fold
from keynodes_service.models.schemas import Question
from keynodes_service.models.store import Version
from keynodes_service.monitoring.usage import Usage
from keynodes_service.web.budget import Cost, Turn

if TYPE_CHECKING:
    from keynodes.drift.counter import DriftCounter

_QUICK_SECONDS = 0.002
# With fewer, the time is mostly that of the call.
_FEWEST_TIMED_ROWS = 32
# A few rows can ask for a vast reply, if there are many classes.
_MOST_REPLY_VALUES = 20_000_000
# As an array, and twice as text.
_BYTES_A_REPLY_VALUE = 48

# Is given a request with its answer, for a shadow to answer too.
Copier = Callable[[Cells, Question, "keynodes.Prediction"], None]


class Loaded:
    def __init__(self, version: Version, model: keynodes.Model, usage: Usage) -> None:
        about = model.description
        self.version, self.reference, self.model = version, version.reference, model
        self.usage = usage
        self.outputs = len(about.classes or about.targets)
        self.last_used = 0
        # The categories with a level like 0.1, by folded name.
        self.fractional_levels = {
            fold(one.name) for one in about.inputs if float in map(type, one.levels or ())
        }
        self._row_seconds = self._least_row_seconds = model.cost(1)

    def check_takes_rows(self) -> None:
        if self.model.description.task == "forecasting":
            raise InputError(
                f"{self.reference} is a forecasting model. "
                f"Ask it with POST /v1/models/{self.reference}/forecast."
            )

    def is_quick(self, rows: int, explain: bool) -> bool:
        """Whether it can answer on the event loop, and keep no other request waiting."""
        return not explain and rows * self._row_seconds <= _QUICK_SECONDS

    def cost(self, rows: int, explain: bool = False) -> Cost:
        values = rows * (self.outputs + len(self.model.description.inputs) * explain)
        seconds = max(rows * self._row_seconds, self.model.cost(rows, explain=explain))
        return Cost(values * _BYTES_A_REPLY_VALUE, seconds)

    def cost_to_evaluate(self, rows: int) -> Cost:
        memory, seconds = self.cost(rows)
        return Cost(memory, seconds * len(self.model.description.variants))

    def predict(
        self,
        cells: Cells,
        asked: Question,
        limits: Limits,
        turn: Turn | None = None,
        *,
        stepwise: bool | str = False,
        copier: Copier | None = None,
    ) -> keynodes.Prediction:
        """Without a `turn`, only for a request that `is_quick`."""
        rows, most = cells.rows, min(limits.request_rows, _MOST_REPLY_VALUES // self.outputs)
        if rows > most:
            raise LimitError(
                f"The request has {rows:,} rows; the limit is {most:,}. "
                f"POST /v1/models/{self.reference}/score takes more."
            )
        if turn:
            turn.expect(self.cost(rows, asked.explain))
        is_typical = rows >= _FEWEST_TIMED_ROWS and not (asked.explain or stepwise)
        began = thread_time() if is_typical else None
        usage = self.usage
        if turn and asked.monitor:
            with usage.counting(self.model) as counter:
                answer = self._ask(cells, asked, stepwise, turn, counter)
        else:
            answer = self._ask(
                cells, asked, stepwise, turn, usage.counter if asked.monitor else None
            )
        usage.series.answered(rows, len(answer.warnings))
        if copier and asked.monitor and not stepwise:
            copier(cells, asked, answer)
        if began is not None:
            # Gaps, dates and intervals cost many times more, so the costliest of late is expected.
            seen = (thread_time() - began) / rows
            self._row_seconds = max(seen, 0.9 * self._row_seconds, self._least_row_seconds)
        return answer

    def _ask(
        self,
        cells: Cells,
        asked: Question,
        stepwise: bool | str,
        turn: Turn | None,
        counter: DriftCounter | None,
    ) -> keynodes.Prediction:
        return self.model.predict(
            cells,
            variant=asked.variant,
            interval=asked.interval,
            explain=asked.explain,
            threshold=asked.threshold,
            stepwise=stepwise,
            check=turn.check if turn else None,
            counter=counter,
        )


def warm_up(model: keynodes.Model) -> None:
    """Ask each variant once, so that kernels are loaded and weights laid out before any request."""
    about = model.description
    if about.task == "forecasting":
        return
    typical = {one.name: one.typical for one in about.request_columns}
    for variant in about.variants:
        model.predict([typical], variant=variant.name)
    smallest = min(about.variants, key=lambda one: len(one.inputs)).name
    rows = [typical, typical | dict.fromkeys(one.name for one in about.inputs)]
    model.predict(rows, variant=smallest, interval=None if about.classes else 0.9)
    _freeze_once()


@cache
def _freeze_once() -> None:
    """numba's objects stay for good, and looking through them would pause each full collection."""
    gc.freeze()
