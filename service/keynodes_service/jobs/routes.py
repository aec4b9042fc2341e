import time
from functools import partial
from typing import Annotated

from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from keynodes_service.access.guard import CallerDep
from keynodes_service.context import Context, ContextDep
from keynodes_service.jobs import queries
from keynodes_service.jobs.events import job_events
from keynodes_service.jobs.history import CURSOR, read_history
from keynodes_service.jobs.schemas import ACTIVE, History, Job, JobRequest, Status
from keynodes_service.jobs.submit import submit
from keynodes_service.logs import log
from keynodes_service.models.serving import ServingDep
from keynodes_service.web.budget import Cost
from keynodes_service.web.idempotency import IdempotencyKey
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import Cursor, PageSize, api_router

router = api_router("Jobs", role="train")

_LONGEST_WAIT = 600
Wait = Annotated[
    float, Query(ge=0, description=f"Seconds to wait for the job's end; {_LONGEST_WAIT} at most.")
]


@router.post("/v1/jobs", status_code=202)
async def submit_job(
    body: JobRequest,
    request: Request,
    response: Response,
    caller: CallerDep,
    context: ContextDep,
    serving: ServingDep,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Train a model. A mistake that the dataset's columns reveal is a 422 now."""
    work = partial(submit, context.database, context.settings, caller, body, idempotency_key)
    job, is_new = await context.budget.run(request.scope, request.receive, work, Cost())
    if is_new:
        context.waker.wake(job.id)
        log("job queued", job_id=job.id)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return (
        await get_job(job.id, request, caller, context, serving, wait)
        if wait
        else serving.announce(caller.project, job)
    )


@router.get("/v1/jobs")
def list_jobs(
    caller: CallerDep,
    context: ContextDep,
    serving: ServingDep,
    status: Status | None = None,
    model: str | None = None,
    dataset_id: str | None = None,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> Page[Job]:
    """Newest first."""
    with context.database.read() as connection:
        page = queries.list_jobs(
            connection,
            caller.project,
            status=status,
            model=model,
            dataset_id=dataset_id,
            limit=limit,
            cursor=cursor,
        )
    for job in page.items:
        serving.announce(caller.project, job)
    return page


@router.get("/v1/jobs/{job_id}")
async def get_job(
    job_id: str,
    request: Request,
    caller: CallerDep,
    context: ContextDep,
    serving: ServingDep,
    wait: Wait = 0,
) -> Job:
    began = time.monotonic()
    job = await run_in_threadpool(_read_job, context, caller.project, job_id)
    if not wait or job.status not in ACTIVE:
        return serving.announce(caller.project, job)
    await context.watcher.wait(
        job_id,
        lambda state: state.status not in ACTIVE,
        seconds=min(wait, _LONGEST_WAIT),
        since=began,
        seen_at=began,
    )
    context.keyring.check(request.scope, "train")  # It may have been revoked meanwhile.
    return serving.announce(
        caller.project, await run_in_threadpool(_read_job, context, caller.project, job_id)
    )


@router.post("/v1/jobs/{job_id}/cancel")
def cancel_job(job_id: str, caller: CallerDep, context: ContextDep) -> Job:
    """A cancelled job never makes a model. One that has succeeded or failed is a 409."""
    job = context.database.free(queries.cancel_job, caller, job_id)
    log("job cancelled", job_id=job.id)
    return job


@router.delete("/v1/jobs/{job_id}", status_code=204)
def delete_job(job_id: str, caller: CallerDep, context: ContextDep) -> None:
    """Forget a job that has ended, with its history. Its model stays."""
    context.database.free(queries.delete_job, caller, job_id)


@router.get("/v1/jobs/{job_id}/history")
def get_history(
    job_id: str,
    caller: CallerDep,
    context: ContextDep,
    after: Annotated[
        str | None, Query(pattern=CURSOR, description="An earlier reply's `cursor`.")
    ] = None,
) -> History:
    """The error curve, and what happened to the network along it."""
    with context.database.read() as connection:
        history = read_history(connection, caller.project, job_id, after)
    if history is None:
        raise queries.no_job(job_id)
    return history


@router.get(
    "/v1/jobs/{job_id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}},
)
async def stream_events(
    job_id: str,
    request: Request,
    caller: CallerDep,
    context: ContextDep,
    serving: ServingDep,
    last_event_id: Annotated[str | None, Header(pattern=CURSOR)] = None,
) -> StreamingResponse:
    """Server-sent events: `history` with new points, and `job` at each change until it ends."""
    await run_in_threadpool(_read_job, context, caller.project, job_id)
    events = job_events(
        context,
        serving,
        caller.project,
        job_id,
        last_event_id,
        lambda: context.keyring.check(request.scope, "train"),
    )
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(events, media_type="text/event-stream", headers=headers)


def _read_job(context: Context, project: str, job_id: str) -> Job:
    with context.database.read() as connection:
        return queries.get_job(connection, project, job_id)
