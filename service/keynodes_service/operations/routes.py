import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from sqlalchemy import select

from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.models.serving import ServingDep
from keynodes_service.operations.metrics import JobMetrics, Scrape
from keynodes_service.store.database import Database
from keynodes_service.store.tables import jobs

router = APIRouter(tags=["Operations"], generate_unique_id_function=lambda route: route.name)

_READY_SECONDS = 2


@router.get("/health/live")
async def live() -> dict[str, str]:
    """The process answers. Needs no key."""
    return {"status": "live"}


@router.get("/health/ready", responses={503: {"description": "It can answer nothing."}})
async def ready(context: ContextDep, serving: ServingDep) -> dict[str, str]:
    """It has a model in memory, or the database answers. Needs no key."""
    # Otherwise a database's outage would take every server out of its load balancer.
    if not serving.models.is_empty:
        return {"status": "ready"}
    try:
        await asyncio.wait_for(asyncio.to_thread(_probe, context.database), _READY_SECONDS)
    except TimeoutError:
        raise HTTPException(503, f"The database did not answer in {_READY_SECONDS} s.") from None
    return {"status": "ready"}


@router.get("/metrics", dependencies=[needs("predict")], response_class=Response)
def metrics(
    request: Request,
    caller: CallerDep,
    context: ContextDep,
    all_projects: Annotated[
        bool, Query(description="For an admin key: every project's, with the label `project`.")
    ] = False,
) -> Response:
    """The project's requests, latency, queue depth and job times, for Prometheus."""
    if all_projects:
        context.keyring.check(request.scope, "admin")
    found = [*request.app.state.metrics.collect(), *JobMetrics(context.database).collect()]
    text = generate_latest(Scrape(found, None if all_projects else caller.project))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _probe(database: Database) -> None:
    with database.read() as connection:
        connection.execute(select(jobs.c.number).limit(1)).all()
