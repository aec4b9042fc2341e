"""What all the fits of one training run share: the monitor, the clock, the seed and the threads."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

import numpy as np

from keynodes.cores import usable_cores
from keynodes.monitor import Event, Monitor, Point

Threads = int | Callable[[], int] | None


class Run:
    def __init__(
        self, monitor: Monitor, seed: int = 0, seconds: float | None = None, threads: Threads = None
    ) -> None:
        self.monitor, self.seed, self._threads = monitor, seed, threads or usable_cores()
        self.epoch = 0.0  # of the watched fits so far
        self._start, self._seconds = time.monotonic(), seconds or math.inf
        self._failure: BaseException | None = None

    @property
    def is_out_of_time(self) -> bool:
        return self.time_used > 1

    @property
    def time_used(self) -> float:
        """As a share of the limit."""
        return (time.monotonic() - self._start) / self._seconds

    def check(self) -> None:
        """Raise if the caller wants the run stopped, or if another thread's fit has failed."""
        if self._failure:
            raise self._failure
        self.monitor.check()

    def random(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so neither threads nor resuming change a model."""
        return np.random.default_rng([self.seed, len(purpose), *purpose])

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> list[Result]:
        threads = min(len(items), self._threads() if callable(self._threads) else self._threads)
        if threads <= 1:
            return [work(item) for item in items]

        def guarded(item: Item) -> Result:
            try:
                self.check()
                return work(item)
            except BaseException as failure:
                self._failure = self._failure or failure
                raise

        with ThreadPoolExecutor(threads) as pool:
            try:
                return list(pool.map(guarded, items))
            except BaseException as failure:  # Ctrl-C arrives on this thread alone
                self._failure = self._failure or failure
                raise


@dataclass
class Log:
    """One fit's line to the run. Only a fit with a `stage` shows in the history."""

    run: Run
    stage: str | None = None
    progress: tuple[float, float] | None = (
        None  # the part of the whole run that this fit stands for
    )

    def advance(self, epochs: float, share_done: float) -> None:
        self.run.check()
        if self.stage:
            self.run.epoch += epochs
        if self.progress:
            start, end = self.progress
            self.run.monitor.progress(start + (end - start) * share_done)

    def point(self, **state: float) -> None:
        if self.stage:
            point = Point.model_validate({"stage": self.stage, "epoch": self.run.epoch, **state})
            self.run.monitor.point(point)

    def event(
        self, kind: Literal["grow", "merge", "delete", "rollback", "round"], detail: str
    ) -> None:
        if self.stage:
            event = Event(kind=kind, stage=self.stage, epoch=self.run.epoch, detail=detail)
            self.run.monitor.event(event)
