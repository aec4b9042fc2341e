"""A job's progress as server-sent events."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from fastapi.sse import format_sse_event
from starlette.concurrency import run_in_threadpool

from keynodes.errors import KeynodesError
from keynodes_service.context import Context
from keynodes_service.jobs.history import read_history
from keynodes_service.jobs.queries import get_job
from keynodes_service.jobs.schemas import ACTIVE, History, Job
from keynodes_service.jobs.watcher import JobState
from keynodes_service.models.serving import Serving
from keynodes_service.store.database import UNAVAILABLE, Database

# Proxies close a connection that stays silent.
_KEEP_ALIVE_SECONDS = 15


async def job_events(
    context: Context,
    serving: Serving,
    project: str,
    job_id: str,
    cursor: str | None,
    check_key: Callable[[], object],
) -> AsyncIterator[bytes]:
    """New history and each change of the job, ending with the job as it ended."""
    since = time.monotonic()
    shown: Job | None = None
    # The stream just ends if the key is revoked, the job deleted or the database away.
    # A client that reconnects is then told why.
    with suppress(KeynodesError, *UNAVAILABLE):
        while not context.watcher.closed:
            check_key()
            seen_at = time.monotonic()
            job, history = await run_in_threadpool(_read, context.database, project, job_id, cursor)
            if history and (history.points or history.events or (history.reset and cursor)):
                if history.cursor != cursor:
                    data = history.model_dump_json()
                    yield format_sse_event(event="history", data_str=data, id=history.cursor)
                cursor = history.cursor
            if job != shown:
                yield format_sse_event(
                    event="job", data_str=serving.announce(project, job).model_dump_json()
                )
                shown = job
            if job.status not in ACTIVE:
                return
            length = int(history.cursor.partition(".")[2]) if history else 0
            seen = JobState(job.status, job.attempt, job.progress, length)
            changed = await context.watcher.wait(
                job_id, seen.__ne__, seconds=_KEEP_ALIVE_SECONDS, since=since, seen_at=seen_at
            )
            if not changed:
                yield format_sse_event(comment="waiting")


def _read(
    database: Database, project: str, job_id: str, cursor: str | None
) -> tuple[Job, History | None]:
    # The job first: if it has ended, the history read after it is whole.
    with database.read() as connection:
        return get_job(connection, project, job_id), read_history(
            connection, project, job_id, cursor
        )
