"""What one loaded version has been asked. Requests write here, and never to SQL."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from keynodes_service.monitoring.metrics import ModelSeries

if TYPE_CHECKING:
    import keynodes
    from keynodes.drift.counter import DriftCounter

# Arrays by name, which add up over requests, hours and servers.
Sums = dict[str, NDArray[Any]]


def add_sums(total: Sums, more: Mapping[str, NDArray[Any]]) -> None:
    for name, array in more.items():
        total[name] = total[name] + array if name in total else array


class Usage:
    """It does not hold its model, so it can outlive one that the cache has dropped."""

    def __init__(self, model: keynodes.Model, series: ModelSeries) -> None:
        self.series = series
        # For work that is one short step. None if the model cannot tell drift.
        self.counter = model.drift_counter()
        self._spare: list[DriftCounter] = []
        self._finished: Sums = {}
        self._lock = threading.Lock()

    @contextmanager
    def counting(self, model: keynodes.Model) -> Iterator[DriftCounter | None]:
        """A counter for work that may fail half way or start again. It counts only on success."""
        with self._lock:
            counter = self._spare.pop() if self._spare else model.drift_counter()
        yield counter
        if counter:
            with self._lock:
                add_sums(self._finished, counter.take())
                self._spare.append(counter)

    def take(self) -> Sums:
        """What has been counted since the last call."""
        with self._lock:
            taken, self._finished = self._finished, {}
        add_sums(taken, self.counter.take() if self.counter else {})
        return taken
