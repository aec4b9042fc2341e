"""Setting, reading and ending an alias's shadow."""

from sqlalchemy import Connection, delete, insert, select, update

from keynodes.errors import InputError
from keynodes.inference.comparable import why_not_comparable
from keynodes_service.access.caller import Caller
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.models.compatibility import failures
from keynodes_service.models.queries import get_model, lock_name
from keynodes_service.models.store import resolve
from keynodes_service.monitoring.counts import HourlyCounts, Subject
from keynodes_service.monitoring.differences import describe_sums, no_sums
from keynodes_service.monitoring.schemas import Shadow, ShadowRequest
from keynodes_service.projects import audit
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import shadows
from keynodes_service.web.budget import Turn


def set_shadow(
    connection: Connection, caller: Caller, name: str, alias: str, asked: ShadowRequest
) -> None:
    """A change of the share alone keeps the comparison so far."""
    project, reference = caller.project, f"{name}@{asked.version}"
    own = {"project": project, "name": name, "alias": alias}
    lock_name(connection, project, name)
    old, new = (get_model(connection, project, one) for one in (f"{name}@{alias}", reference))
    if "forecasting" in (old.task, new.task):
        raise InputError("Forecasting models have no shadows.")
    if reason := why_not_comparable(new, old):
        raise InputError(reason)
    if old.version == new.version:
        raise ConflictError(f"{name}@{alias} is {reference} already. Name another version.")
    same = update(shadows).filter_by(**own, version=new.version).values(share=asked.share)
    if not connection.execute(same).rowcount:
        end_shadow(connection, caller, name, alias)
        connection.execute(insert(shadows), {"id": new_id(), **own, **dict(asked)})
    audit.record(connection, caller, "shadow.set", f"{name}@{alias}", **dict(asked))


def end_shadow(connection: Connection, caller: Caller, name: str, alias: str, **which: int) -> bool:
    """Whether there was one. Its sums are left to expire."""
    own = delete(shadows).filter_by(project=caller.project, name=name, alias=alias, **which)
    if version := connection.scalar(own.returning(shadows.c.version)):
        audit.record(connection, caller, "shadow.ended", f"{name}@{alias}", version=version)
    return bool(version)


def delete_shadow(connection: Connection, caller: Caller, name: str, alias: str) -> None:
    lock_name(connection, caller.project, name)
    if not end_shadow(connection, caller, name, alias):
        raise _no_shadow(name, alias)


def get_shadow(
    database: Database, counts: HourlyCounts, project: str, name: str, alias: str, turn: Turn
) -> Shadow:
    with database.read() as connection:
        old = get_model(connection, project, f"{name}@{alias}")
        own = select(shadows).filter_by(project=project, name=name, alias=alias)
        if (row := connection.execute(own).first()) is None:
            raise _no_shadow(name, alias)
        version = resolve(connection, project, f"{name}@{row.version}")
        new = get_model(connection, project, version.reference)
    # There are sums for each version that the alias has pointed at.
    sums = counts.read(Subject(version.id, row.id), 0, turn).get(str(old.version), no_sums(old))
    reason = why_not_comparable(new, old)
    return Shadow(
        **describe_sums(sums, old, version.reference, f"{name}@{old.version}"),
        name=name,
        alias=alias,
        version=row.version,
        alias_version=old.version,
        share=row.share,
        created_at=row.created_at,
        warnings=[reason] if reason else failures(old, new),
    )


def _no_shadow(name: str, alias: str) -> NotFoundError:
    return NotFoundError(f"The alias {name}@{alias} has no shadow.")
