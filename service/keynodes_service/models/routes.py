from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from keynodes.errors import InputError
from keynodes.results.report import InputReport, KeyNodeReport
from keynodes.tables import write_csv
from keynodes.tables.names import listed
from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.logs import log
from keynodes_service.models import aliases, files, queries
from keynodes_service.models.schemas import (
    Alias,
    AliasName,
    AliasRequest,
    ModelReply,
    Name,
    Reference,
    VersionSummary,
)
from keynodes_service.models.serving import ServingDep
from keynodes_service.models.wire import CSV, FormatQuery, attachment, or_csv
from keynodes_service.monitoring.gate import checked_against_gate, pass_gate
from keynodes_service.store.blobs import purge_loose_blobs
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import PageSize, api_router

catalog = api_router("Models", role="predict")


async def _refuse_query(request: Request) -> None:
    if names := list(request.query_params):
        raise InputError(f"There is no parameter {listed(names)}. A version is named as `name@3`.")


# Were `?version=3` ignored, a request would read or delete what its sender did not mean.
NoQuery = Annotated[None, Depends(_refuse_query)]


@catalog.get("/v1/models")
def list_models(
    caller: CallerDep,
    serving: ServingDep,
    limit: PageSize = 100,
    cursor: Annotated[str, Query(description="The last page's `next_cursor`.")] = "",
) -> Page[VersionSummary]:
    """The newest version of each name, by name."""
    with serving.database.read() as connection:
        return queries.list_models(connection, caller.project, limit=limit, cursor=cursor)


@catalog.get("/v1/models/{name}/versions")
def list_versions(
    name: Name,
    caller: CallerDep,
    serving: ServingDep,
    limit: PageSize = 100,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,9}$", description="The last page's `next_cursor`.")
    ] = None,
) -> Page[VersionSummary]:
    """Newest first."""
    with serving.database.read() as connection:
        return queries.list_versions(connection, caller.project, name, limit=limit, cursor=cursor)


@catalog.get("/v1/models/{ref}")
def get_model(ref: Reference, caller: CallerDep, serving: ServingDep, _: NoQuery) -> ModelReply:
    """Its inputs, and its variants with their held-out metrics."""
    with serving.database.read() as connection:
        model = queries.get_model(connection, caller.project, ref)
    serving.models.references.saw(caller.project, model.name, model.version)
    return model


@catalog.delete("/v1/models/{ref}", status_code=204, dependencies=[needs("train")])
def delete_model(ref: Reference, caller: CallerDep, serving: ServingDep, _: NoQuery) -> None:
    """`name@3` deletes that version, and `name` every version.

    It is a 409 while an alias points at one of them, or a job continues from one.
    """
    version = serving.database.free(queries.delete_versions, caller, ref)
    serving.models.references.changed(caller.project, version.name)
    purge_loose_blobs(serving.database)
    log("model deleted", model=ref)


@catalog.get(
    "/v1/models/{ref}/key-nodes",
    response_model=KeyNodeReport,
    responses=or_csv("name,contribution,cumulative,key\nage,0.41,0.41,true\n"),
)
def get_key_nodes(
    ref: Reference,
    query: Annotated[FormatQuery, Query()],
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
) -> KeyNodeReport | Response:
    """Which inputs matter, and the evidence. As CSV, it has a row for each input."""
    with serving.database.read() as connection:
        report = queries.get_report(connection, caller.project, ref)
    if not query.wants_csv(request.headers.get("accept", "")):
        return report
    columns = {
        field: [getattr(one, field) for one in report.inputs] for field in InputReport.model_fields
    }
    columns["substitutes"] = ["; ".join(one.substitutes) for one in report.inputs]
    return Response(write_csv(columns), headers=attachment(ref, "-key-nodes.csv"), media_type=CSV)


@catalog.put("/v1/models/{name}/aliases/{alias}", dependencies=[needs("train")])
async def move_alias(
    name: Name,
    alias: AliasName,
    body: AliasRequest,
    request: Request,
    caller: CallerDep,
    serving: ServingDep,
    force: Annotated[bool, Query(description="The same as `force` in the body.")] = False,
) -> Alias:
    """Point `name@alias` at a version.

    If the new version needs columns that callers of the old one need not send, it is a 409
    without `force`. If it is worse on the dataset of `gate`, it is a 409 in any case.
    """
    version, force, gate = body.version, force or body.force, None
    if body.gate:
        gate = await pass_gate(serving, request, caller, name, alias, version, body.gate)

    def move() -> Alias:
        with serving.database.write() as connection:
            moved = aliases.move_alias(
                connection, caller, name, alias, version, serving.limits, force=force, gate=gate
            )
            return checked_against_gate(moved) if body.gate else moved

    moved = await run_in_threadpool(move)
    serving.models.references.changed(caller.project, name)
    log("alias moved", model=name, alias=alias, old=moved.previous_version, new=moved.version)
    return moved


@catalog.delete("/v1/models/{name}/aliases/{alias}", status_code=204, dependencies=[needs("train")])
def delete_alias(name: Name, alias: AliasName, caller: CallerDep, serving: ServingDep) -> None:
    """The version that it pointed at stays."""
    serving.database.free(aliases.delete_alias, caller, name, alias)
    serving.models.references.changed(caller.project, name)
    log("alias deleted", model=name, alias=alias)


router = APIRouter()
router.include_router(catalog)
router.include_router(files.router)
