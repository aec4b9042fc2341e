"""Listing, reading and deleting versions."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import Connection, delete, select

import keynodes
from keynodes.results.description import ModelDescription
from keynodes.results.report import KeyNodeReport
from keynodes.tables.names import quote
from keynodes_service.access.caller import Caller
from keynodes_service.errors import ConflictError
from keynodes_service.jobs.queries import refuse_if_needed
from keynodes_service.models.schemas import ModelReply, VersionSummary
from keynodes_service.models.store import IS_NEWEST, Version, resolve
from keynodes_service.projects import audit
from keynodes_service.store.blobs import delete_blobs
from keynodes_service.store.tables import (
    AnyRow,
    alias_moves,
    drift_webhooks,
    jobs,
    model_aliases,
    model_names,
    model_versions,
)
from keynodes_service.web.paging import Page, newest_first, page_of

if TYPE_CHECKING:
    from keynodes.forecasting.setup import FittedForecast

_SUMMARY = [model_versions.c[name] for name in VersionSummary.model_fields if name != "aliases"]


def list_models(
    connection: Connection, project: str, *, limit: int, cursor: str
) -> Page[VersionSummary]:
    name = model_versions.c.name
    query = select(*_SUMMARY).filter_by(project=project).where(name > cursor, IS_NEWEST)
    rows = connection.execute(query.order_by(name).limit(limit + 1)).all()
    aliases = _aliases(connection, project, [row.name for row in rows])
    return page_of(
        rows, limit, "name", lambda row: VersionSummary(**row._mapping, aliases=aliases[row.name])
    )


def list_versions(
    connection: Connection, project: str, name: str, *, limit: int, cursor: str | None
) -> Page[VersionSummary]:
    name = resolve(connection, project, name).name
    aliases = _aliases(connection, project, [name])[name]
    return newest_first(
        connection,
        select(*_SUMMARY).filter_by(project=project, name=name),
        model_versions.c.version,
        limit=limit,
        cursor=cursor,
        item=lambda row: VersionSummary(**row._mapping, aliases=aliases),
    )


def version_numbers(connection: Connection, project: str, name: str) -> list[int]:
    number = model_versions.c.version
    return list(
        connection.scalars(select(number).filter_by(project=project, name=name).order_by(number))
    )


def get_model(connection: Connection, project: str, reference: str) -> ModelReply:
    fields = _read(
        connection, project, reference, *_SUMMARY, model_versions.c.description
    )._asdict()
    description = fields.pop("description")
    aliases = _aliases(connection, project, [fields["name"]])[fields["name"]]
    return ModelReply(**fields | description, aliases=aliases)


def get_report(connection: Connection, project: str, reference: str) -> KeyNodeReport:
    return KeyNodeReport(**_read(connection, project, reference, model_versions.c.report).report)


def columns_of(about: ModelDescription, load: Callable[[], keynodes.Model]) -> list[str]:
    """What callers send. A forecasting model's inputs are lags, so only its file can tell."""
    if about.task != "forecasting":
        return [one.name for one in about.request_columns]
    setup = cast("FittedForecast", load()).forecast_setup
    return [setup.clock.rule.name, *about.targets, *(c.rule.name for c in setup.layout.covariates)]


def lock_name(connection: Connection, project: str, name: str) -> None:
    """Until the transaction ends, nobody else changes this name's versions or aliases."""
    connection.execute(select(model_names).filter_by(project=project, name=name).with_for_update())


def delete_versions(connection: Connection, caller: Caller, reference: str) -> Version:
    """`name@3` deletes that version, and `name` every version."""
    project = caller.project
    lock_name(connection, project, reference.partition("@")[0])
    version = resolve(connection, project, reference)
    which: dict[str, object] = {"project": project, "name": version.name}
    if "@" in reference:
        which["version"] = version.version
    if held := connection.execute(select(model_aliases).filter_by(**which)).first():
        raise ConflictError(
            f"The alias {quote(held.alias)} points at {version.name}@{held.version}, so callers "
            "may be using it. Move or delete the alias first."
        )
    # Deleting first waits for any submission that holds a row, so the check sees its job.
    deleted = delete(model_versions).filter_by(**which)
    rows = connection.execute(deleted.returning(*model_versions.c["id", "version", "digest"])).all()
    refuse_if_needed(connection, "this model", jobs.c.previous_id.in_([row.id for row in rows]))
    delete_blobs(connection, [row.id for row in rows])
    if not version_numbers(connection, project, version.name):
        # A later model of this name must not inherit them.
        for table in (alias_moves, drift_webhooks):
            connection.execute(delete(table).filter_by(project=project, name=version.name))
    for row in rows:
        subject = f"{version.name}@{row.version}"
        audit.record(connection, caller, "model.deleted", subject, digest=row.digest)
    return version


def _aliases(
    connection: Connection, project: str, names: Collection[str]
) -> dict[str, dict[str, int]]:
    query = select(model_aliases).filter_by(project=project).where(model_aliases.c.name.in_(names))
    found = defaultdict[str, dict[str, int]](dict)
    for row in connection.execute(query.order_by(model_aliases.c.alias)):
        found[row.name][row.alias] = row.version
    return found


def _read(connection: Connection, project: str, reference: str, *columns: Any) -> AnyRow:
    while True:
        version = resolve(connection, project, reference)
        query = select(*columns).where(model_versions.c.id == version.id)
        # If it was deleted in between, the reference means another version by now, or none.
        if row := connection.execute(query).first():
            return row
