from typing import Annotated, Any

from fastapi import Query
from sqlalchemy import Connection, delete, func, select

from keynodes.key_nodes.report import KeyNodeReport
from keynodes_service.access.guard import needs
from keynodes_service.context import ContextDep
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.jobs.queries import refuse_if_needed
from keynodes_service.models.schemas import ModelReply, VersionSummary
from keynodes_service.models.store import resolve
from keynodes_service.store.blobs import delete_blob
from keynodes_service.store.tables import AnyRow, jobs, model_aliases, model_versions
from keynodes_service.web.paging import Page, page_of
from keynodes_service.web.routing import PageSize, api_router

router = api_router("Models", role="predict")

_SUMMARY = [model_versions.c[name] for name in VersionSummary.model_fields]


@router.get("/v1/models")
def list_models(
    context: ContextDep, limit: PageSize = 100, cursor: Annotated[str, Query()] = ""
) -> Page[VersionSummary]:
    """The newest version of each name, by name."""
    other = model_versions.alias()
    newest = select(func.max(other.c.version)).where(other.c.name == model_versions.c.name)
    query = (
        select(*_SUMMARY)
        .where(model_versions.c.name > cursor, model_versions.c.version == newest.scalar_subquery())
        .order_by(model_versions.c.name)
        .limit(limit + 1)
    )
    with context.database.read() as connection:
        rows = connection.execute(query).all()
    return page_of(rows, limit, "name", lambda row: VersionSummary(**row._mapping))


@router.get("/v1/models/{ref}")
def get_model(ref: str, context: ContextDep) -> ModelReply:
    with context.database.read() as connection:
        fields = _read(connection, ref, *_SUMMARY, model_versions.c.description)._asdict()
    description = fields.pop("description")
    return ModelReply(**fields | description)


@router.get("/v1/models/{ref}/key-nodes")
def get_key_nodes(ref: str, context: ContextDep) -> KeyNodeReport:
    with context.database.read() as connection:
        return KeyNodeReport(**_read(connection, ref, model_versions.c.report).report)


@router.delete("/v1/models/{ref}", status_code=204, dependencies=[needs("train")])
def delete_model(ref: str, context: ContextDep) -> None:
    """`name@3` deletes that version, and `name` every version. One with an alias is a 409."""
    with context.database.write() as connection:
        version = resolve(connection, ref)
        which = {"name": version.name} | ({"version": version.version} if "@" in ref else {})
        if alias := connection.scalar(select(model_aliases.c.alias).filter_by(**which)):
            raise ConflictError(f"The alias {alias!r} points here. Move or delete it first.")
        deleted = delete(model_versions).filter_by(**which).returning(model_versions.c.id)
        ids = connection.scalars(deleted).all()
        refuse_if_needed(connection, "this model", jobs.c.previous_id.in_(ids))
        for version_id in ids:
            delete_blob(connection, version_id)


def _read(connection: Connection, ref: str, *columns: Any) -> AnyRow:
    version = resolve(connection, ref)
    row = connection.execute(select(*columns).where(model_versions.c.id == version.id)).first()
    if row is None:
        raise NotFoundError(f"There is no model {ref!r}.")
    return row
