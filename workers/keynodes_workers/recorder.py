"""The monitor that training reports to. It only buffers; the heartbeat does the writing."""

import threading
from collections.abc import Sequence

from keynodes.monitor import Event, Monitor, Point
from keynodes_service.jobs.history import Stretch


class StoppedError(Exception):
    """Raised inside training, to end it early."""


class Recorder(Monitor):
    def __init__(self, history_length: int) -> None:
        self.share: float | None = None
        self.stopped = False
        self.rounds: Sequence[bytes] = ()
        self._lock = threading.Lock()
        self._open = Stretch(history_length)
        self._unsaved: list[Stretch] = []

    def point(self, point: Point) -> None:
        with self._lock:
            self._open.points.append(point)

    def event(self, event: Event) -> None:
        with self._lock:
            self._open.events.append(event)

    def progress(self, share: float) -> None:
        self.share = float(share)

    def check(self) -> None:
        if self.stopped:
            raise StoppedError

    def save_round(self, index: int, checkpoint: bytes) -> None:
        with self._lock:
            self._open.checkpoint = index, checkpoint
            self._close()

    def saved_rounds(self) -> Sequence[bytes]:
        return self.rounds

    def unsaved(self) -> list[Stretch]:
        with self._lock:
            if self._open.points or self._open.events:
                self._close()
            return list(self._unsaved)

    def mark_saved(self, stretches: Sequence[Stretch]) -> None:
        with self._lock:
            del self._unsaved[: len(stretches)]

    def _close(self) -> None:
        self._unsaved.append(self._open)
        self._open = Stretch(self._open.position + 1)
