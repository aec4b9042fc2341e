"""Wakes requests that wait on jobs. One query serves them all, and none runs if nobody waits."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, select

from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import jobs

# Unless workers report to this process, a wait is looked at often while it is young: a short job's
# end is then seen within a few milliseconds, and a long job costs next to nothing.
_SHORTEST_PAUSE = 0.005
_LONGEST_PAUSE = 0.1
_PAUSE_PER_SECOND_WAITED = 0.125
_PAUSE_WITH_REPORTS = 0.25


class JobState(NamedTuple):
    status: str
    attempt: int
    progress: float
    history_length: int


_STATES = select(jobs.c.id, *(jobs.c[name] for name in JobState._fields)).where(
    jobs.c.id.in_(bindparam("ids", expanding=True))
)


@dataclass(eq=False)
class _Wait:
    job_id: str
    is_over: Callable[[JobState], bool]
    since: float
    seen_at: float
    result: asyncio.Future[JobState | None]


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waits: set[_Wait] = set()
        self._polling: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._reported_at: float | None = None
        self.closed = False

    def listen(self, pipe: int) -> None:
        """Workers write to `pipe` as each job ends, so there is little need to ask."""

        def on_report() -> None:
            os.read(pipe, 4096)
            self._reported_at = time.monotonic()
            self._changed.set()

        self._reported_at = 0.0
        asyncio.get_running_loop().add_reader(pipe, on_report)

    async def wait(
        self,
        job_id: str,
        is_over: Callable[[JobState], bool],
        *,
        seconds: float,
        since: float,
        seen_at: float,
    ) -> JobState | None:
        """The first state that `is_over`; None if time runs out, the job goes or we shut down.

        The caller has waited `since` then, and last read the job after `seen_at`.
        """
        if self.closed:
            return None
        wait = _Wait(job_id, is_over, since, seen_at, asyncio.get_running_loop().create_future())
        self._waits.add(wait)
        self._changed.set()
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            async with asyncio.timeout(seconds):
                return await wait.result
        except TimeoutError:
            return None
        finally:
            self._waits.discard(wait)

    def close(self) -> None:
        """Release every wait, so that the server can stop."""
        self.closed = True
        for wait in list(self._waits):
            self._release(wait, None)

    async def _poll(self) -> None:
        while self._waits:
            self._changed.clear()
            if (pause := min(map(self._due_at, self._waits)) - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._changed.wait()
                        continue
            waits, now = list(self._waits), time.monotonic()
            for wait in waits:
                wait.seen_at = now
            with suppress(*UNAVAILABLE):
                states = await asyncio.to_thread(self._read, {wait.job_id for wait in waits})
                for wait in waits:
                    state = states.get(wait.job_id)
                    if state is None or wait.is_over(state):
                        self._release(wait, state)

    def _due_at(self, wait: _Wait) -> float:
        if self._reported_at is not None:
            return wait.seen_at + (0 if self._reported_at >= wait.seen_at else _PAUSE_WITH_REPORTS)
        pause = (wait.seen_at - wait.since) * _PAUSE_PER_SECOND_WAITED
        return wait.seen_at + min(max(pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)

    def _read(self, ids: set[str]) -> dict[str, JobState]:
        with self._database.read() as connection:
            rows = connection.execute(_STATES, {"ids": list(ids)})
            return {job_id: JobState(*state) for job_id, *state in rows}

    def _release(self, wait: _Wait, state: JobState | None) -> None:
        self._waits.discard(wait)
        if not wait.result.done():
            wait.result.set_result(state)
