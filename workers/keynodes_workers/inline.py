"""A worker that is a thread of this process, and runs only jobs that were submitted through it."""

import threading
from typing import Self

from keynodes_service.settings import Settings
from keynodes_service.store.database import Database
from keynodes_workers.work import work


class InlineWorker:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._own_jobs: list[str] = []
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._woken.set()
        # Long enough to hand a job back, but not to wait for the compiler.
        self._thread.join(3)

    def wake(self, job_id: str) -> None:
        self._own_jobs.append(job_id)
        self._woken.set()

    def remind(self, queued: int) -> None:
        if self._own_jobs:
            self._woken.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._woken.wait()
            self._woken.clear()
            if not self._stopping.is_set():
                work(
                    self._database,
                    self._settings,
                    self._stopping.is_set,
                    among=tuple(self._own_jobs),
                )
