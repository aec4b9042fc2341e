"""Wakes requests that wait on jobs. One query serves them all, and none runs if nobody waits."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import bindparam, select

from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import jobs

# A wait is looked at often while it is young, so that a short job's end is seen within a few
# milliseconds and a long job costs next to nothing.
_SHORTEST_PAUSE = 0.005
_LONGEST_PAUSE = 0.1
_PAUSE_PER_SECOND_WAITED = 0.125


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
    result: asyncio.Future[JobState | None]


class Watcher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waits: set[_Wait] = set()
        self._polling: asyncio.Task[None] | None = None
        self._newcomer = asyncio.Event()
        self.closed = False

    async def wait(
        self, job_id: str, is_over: Callable[[JobState], bool], *, seconds: float, since: float
    ) -> JobState | None:
        """The first state that `is_over`; None if time runs out, the job goes or we shut down."""
        if self.closed:
            return None
        wait = _Wait(job_id, is_over, since, asyncio.get_running_loop().create_future())
        self._waits.add(wait)
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        else:
            self._newcomer.set()
        try:
            return await asyncio.wait_for(wait.result, seconds)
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
            await self._pause()
            waits = list(self._waits)
            with suppress(*UNAVAILABLE):
                states = await asyncio.to_thread(self._read, {wait.job_id for wait in waits})
                for wait in waits:
                    state = states.get(wait.job_id)
                    if state is None or wait.is_over(state):
                        self._release(wait, state)

    async def _pause(self) -> None:
        began = time.monotonic()
        while self._waits:
            youngest = began - max(wait.since for wait in self._waits)
            pause = min(max(youngest * _PAUSE_PER_SECOND_WAITED, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            self._newcomer.clear()
            try:
                async with asyncio.timeout(began + pause - time.monotonic()):
                    await self._newcomer.wait()
            except TimeoutError:
                return

    def _read(self, ids: set[str]) -> dict[str, JobState]:
        with self._database.read() as connection:
            rows = connection.execute(_STATES, {"ids": list(ids)})
            return {job_id: JobState(*state) for job_id, *state in rows}

    def _release(self, wait: _Wait, state: JobState | None) -> None:
        self._waits.discard(wait)
        if not wait.result.done():
            wait.result.set_result(state)
