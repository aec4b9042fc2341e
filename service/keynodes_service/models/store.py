"""Storing and finding model versions. Workers use this too, so it knows no HTTP."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, text

import keynodes
from keynodes.limits import Limits
from keynodes.tables.names import listed, quote
from keynodes_service.access.caller import Caller
from keynodes_service.errors import NotFoundError
from keynodes_service.projects import audit
from keynodes_service.store.blobs import read_blob, write_blob
from keynodes_service.store.database import new_id
from keynodes_service.store.tables import model_aliases, model_versions

_INSERT = insert(model_versions)
_NEXT_VERSION = text(
    "INSERT INTO model_names VALUES (:project, :name, 1) ON CONFLICT (project, name) "
    "DO UPDATE SET last_version = model_names.last_version + 1 RETURNING last_version"
)
_OTHER = model_versions.alias()
IS_NEWEST = (
    model_versions.c.version
    == (
        select(func.max(_OTHER.c.version)).where(
            _OTHER.c.project == model_versions.c.project, _OTHER.c.name == model_versions.c.name
        )
    ).scalar_subquery()
)


@dataclass(frozen=True)
class Version:
    id: str
    project: str
    name: str
    version: int
    digest: str
    lineage: Sequence[str] = ()

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


VERSIONS = select(*model_versions.c["id", "project", "name", "version", "digest"])


def save_version(
    connection: Connection,
    caller: Caller,
    name: str,
    model: keynodes.Model,
    data: bytes,
    *,
    job_id: str | None = None,
    dataset_id: str | None = None,
    continued_from: str | None = None,
    lineage: Sequence[str] | None = None,
) -> Version:
    """Store `data`, the model's bytes, as the name's next version, in the caller's transaction."""
    version_id, project, digest = new_id(), caller.project, hashlib.sha256(data).hexdigest()
    write_blob(connection, version_id, data)
    number: int = connection.execute(_NEXT_VERSION, {"project": project, "name": name}).scalar_one()
    values = {
        "id": version_id,
        "project": project,
        "digest": digest,
        "name": name,
        "version": number,
        "task": model.description.task,
        "size_bytes": len(data),
        "job_id": job_id,
        "dataset_id": dataset_id,
        "continued_from": continued_from,
        "lineage": lineage,
        "description": model.description.model_dump(mode="json"),
        "report": model.report.model_dump(mode="json"),
    }
    connection.execute(_INSERT, values)
    version = Version(version_id, project, name, number, digest, lineage or ())
    audit.record(
        connection, caller, "model.created", version.reference, digest=digest, job_id=job_id
    )
    return version


def resolve(connection: Connection, project: str, reference: str) -> Version:
    """The version that `name`, `name@3` or `name@alias` means at this moment."""
    name, at, tag = reference.partition("@")
    versions = model_versions.c
    query = VERSIONS.add_columns(versions.lineage).filter_by(project=project, name=name)
    if not at:
        query = query.order_by(versions.version.desc()).limit(1)
    elif is_numbered(reference):
        query = query.where(versions.version == int(tag))
    else:
        query = query.join(model_aliases).where(model_aliases.c.alias == tag)
    row = connection.execute(query).first()
    if row is None:
        hint = _hint(connection, project, name)
        raise NotFoundError(f"There is no model {quote(reference)}.{hint}")
    return Version(**{**row._mapping, "lineage": row.lineage or ()})


def is_numbered(reference: str) -> bool:
    """Whether it is `name@3`, which never comes to mean anything else."""
    tag = reference.partition("@")[2]
    return tag.isascii() and tag.isdigit() and len(tag) < 10


def resolve_around(
    connection: Connection, known: Collection[Version]
) -> dict[tuple[str, str], Version]:
    """By project and reference: those of `known` that remain, and all that their names mean."""
    versions = model_versions.c
    named = VERSIONS.where(
        versions.project.in_({version.project for version in known}),
        versions.name.in_({version.name for version in known}),
    )
    found = {}
    for row in connection.execute(VERSIONS.where(versions.id.in_({one.id for one in known}))):
        found[row.project, f"{row.name}@{row.version}"] = Version(*row)
    for row in connection.execute(named.where(IS_NEWEST)):
        found[row.project, row.name] = Version(*row)
    aliased = named.join(model_aliases).add_columns(model_aliases.c.alias)
    for row in connection.execute(aliased):
        found[row.project, f"{row.name}@{row.alias}"] = Version(*row[:-1])
    return found


def read_file(connection: Connection, version_id: str) -> bytes:
    data = read_blob(connection, version_id)
    if data is None:
        raise NotFoundError("The model has just been deleted.")
    return data


def load_model(connection: Connection, version_id: str, limits: Limits) -> keynodes.Model:
    return keynodes.Model.from_bytes(read_file(connection, version_id), limits)


def load_reference(
    connection: Connection, project: str, reference: str, limits: Limits
) -> keynodes.Model:
    return load_model(connection, resolve(connection, project, reference).id, limits)


def hold_version(connection: Connection, version_id: str) -> bool:
    """Whether the version exists. If so, it cannot be deleted until the transaction ends."""
    query = select(model_versions.c.id).filter_by(id=version_id).with_for_update(read=True)
    return connection.scalar(query) is not None


def _hint(connection: Connection, project: str, name: str) -> str:
    own = {"project": project, "name": name}
    newest = connection.scalar(select(func.max(model_versions.c.version)).filter_by(**own))
    if newest is None:
        return ""
    aliases = connection.scalars(select(model_aliases.c.alias).filter_by(**own)).all()
    known = f"its aliases are {listed(sorted(aliases), 20)}" if aliases else "it has no aliases"
    return f" {quote(name)} alone means its newest version, {newest}; {known}."
