from functools import partial
from typing import Annotated

from fastapi import Query, Request
from starlette.concurrency import run_in_threadpool

from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.logs import log
from keynodes_service.models import aliases
from keynodes_service.models.schemas import Alias, AliasName, Name, Reference
from keynodes_service.models.serving import ServingDep
from keynodes_service.models.store import Version, resolve
from keynodes_service.monitoring import alerts, alias_history, shadows, track_record
from keynodes_service.monitoring.drift import drift_reply
from keynodes_service.monitoring.gate import compare_versions
from keynodes_service.monitoring.schemas import (
    AliasHistory,
    ComparisonQuery,
    ComparisonReply,
    DriftAlert,
    DriftQuery,
    DriftReply,
    DriftWebhook,
    RollbackRequest,
    Shadow,
    ShadowRequest,
    TrackRecord,
)
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import Cursor, PageSize, api_router

router = api_router("Monitoring", role="predict")

_TRAIN = [needs("train")]
_WEBHOOK = "/v1/models/{name}/drift/webhook"
_ALIAS = "/v1/models/{name}/aliases/{alias}"


@router.get("/v1/models/{ref}/drift")
async def get_drift(
    ref: Reference,
    query: Annotated[DriftQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> DriftReply:
    """How the rows that this version has answered, on every server, differ from training."""
    loaded = await serving.models.get(caller.project, ref)
    work = partial(drift_reply, serving.counts, loaded.version, loaded.model, query.hours)
    return await serving.aside(request.scope, request.receive, work)


@router.get("/v1/models/{ref}/drift/alerts")
def list_drift_alerts(
    ref: Reference,
    caller: CallerDep,
    serving: ServingDep,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> Page[DriftAlert]:
    """Each time that drift began. Newest first."""
    with serving.database.read() as connection:
        return alerts.list_alerts(connection, caller.project, ref, limit=limit, cursor=cursor)


@router.put(_WEBHOOK, dependencies=_TRAIN)
def set_drift_webhook(
    name: Name, body: DriftWebhook, caller: CallerDep, context: ContextDep
) -> DriftWebhook:
    """Send `drift.began` to this address, for any version of the name."""
    with context.database.write() as connection:
        alerts.set_webhook(connection, caller, name, body.url, context.settings)
    return body


@router.get(_WEBHOOK, dependencies=_TRAIN)
def get_drift_webhook(name: Name, caller: CallerDep, context: ContextDep) -> DriftWebhook:
    with context.database.read() as connection:
        return alerts.get_webhook(connection, caller.project, name)


@router.delete(_WEBHOOK, status_code=204, dependencies=_TRAIN)
def delete_drift_webhook(name: Name, caller: CallerDep, context: ContextDep) -> None:
    context.database.free(alerts.delete_webhook, caller, name)


@router.get("/v1/models/{ref}/track-record")
def get_track_record(
    ref: Reference,
    caller: CallerDep,
    serving: ServingDep,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> TrackRecord:
    """What `evaluate?record=true` has measured, beside the promised error. Newest first."""
    with serving.database.read() as connection:
        return track_record.get_track_record(
            connection, caller.project, ref, limit=limit, cursor=cursor
        )


@router.delete("/v1/models/{ref}/track-record/{outcome_id}", status_code=204, dependencies=_TRAIN)
def delete_outcome(ref: Reference, outcome_id: str, caller: CallerDep, serving: ServingDep) -> None:
    serving.database.free(track_record.delete_outcome, caller, ref, outcome_id)


@router.get("/v1/models/{ref}/comparison", dependencies=_TRAIN)
async def get_comparison(
    ref: Reference,
    query: Annotated[ComparisonQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> ComparisonReply:
    """This model's error on a dataset beside another's, as an alias's gate would judge it."""

    def find() -> list[Version]:
        with serving.database.read() as connection:
            return [resolve(connection, caller.project, one) for one in (ref, query.previous)]

    new, old = await run_in_threadpool(find)
    return await compare_versions(serving, request, new, old, query)


@router.get(f"{_ALIAS}/history", dependencies=_TRAIN)
def get_alias_history(
    name: Name,
    alias: AliasName,
    caller: CallerDep,
    serving: ServingDep,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> AliasHistory:
    """Newest first."""
    with serving.database.read() as connection:
        return alias_history.get_history(
            connection, caller.project, name, alias, limit=limit, cursor=cursor
        )


@router.post(f"{_ALIAS}/rollback", dependencies=_TRAIN)
def roll_back_alias(
    name: Name,
    alias: AliasName,
    caller: CallerDep,
    serving: ServingDep,
    body: RollbackRequest | None = None,
) -> Alias:
    """Undo the alias's last move, or its deletion. Each further call undoes the move before."""
    with serving.database.write() as connection:
        moved = aliases.roll_back(
            connection, caller, name, alias, body or RollbackRequest(), serving.limits
        )
    serving.models.references.changed(caller.project, name)
    log("alias rolled back", model=name, alias=alias, old=moved.previous_version, new=moved.version)
    return moved


@router.put(f"{_ALIAS}/shadow", dependencies=_TRAIN)
async def set_shadow(
    name: Name,
    alias: AliasName,
    body: ShadowRequest,
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> Shadow:
    """Have a version answer a share of the alias's requests too. Callers never see its answers."""

    def store() -> None:
        with serving.database.write() as connection:
            shadows.set_shadow(connection, caller, name, alias, body)
        serving.mirror.refresh()

    await run_in_threadpool(store)
    return await get_shadow(name, alias, request, caller, serving)


@router.get(f"{_ALIAS}/shadow")
async def get_shadow(
    name: Name, alias: AliasName, request: Request, caller: CallerDep, serving: ServingDep
) -> Shadow:
    """How the shadow's answers have differed from those that callers got."""
    work = partial(
        shadows.get_shadow, serving.database, serving.counts, caller.project, name, alias
    )
    return await serving.aside(request.scope, request.receive, work)


@router.delete(f"{_ALIAS}/shadow", status_code=204, dependencies=_TRAIN)
def delete_shadow(name: Name, alias: AliasName, caller: CallerDep, serving: ServingDep) -> None:
    serving.database.free(shadows.delete_shadow, caller, name, alias)
