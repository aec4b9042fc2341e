"""Storing and finding model versions. Workers use this too, so it knows no HTTP."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, func, insert, select, text

import keynodes
from keynodes.limits import Limits
from keynodes.tables.names import listed, quote
from keynodes_service.errors import NotFoundError
from keynodes_service.store.blobs import read_blob, write_blob
from keynodes_service.store.database import new_id
from keynodes_service.store.tables import model_aliases, model_versions

_INSERT = insert(model_versions)
_NEXT_VERSION = text(
    "INSERT INTO model_names VALUES (:name, 1) ON CONFLICT (name) "
    "DO UPDATE SET last_version = model_names.last_version + 1 RETURNING last_version"
)
_OTHER = model_versions.alias()
IS_NEWEST = (
    model_versions.c.version
    == (
        select(func.max(_OTHER.c.version)).where(_OTHER.c.name == model_versions.c.name)
    ).scalar_subquery()
)


@dataclass(frozen=True)
class Version:
    id: str
    name: str
    version: int
    lineage: Sequence[str] = ()

    @property
    def reference(self) -> str:
        return f"{self.name}@{self.version}"


def save_version(
    connection: Connection,
    name: str,
    model: "keynodes.Model",
    data: bytes,
    *,
    job_id: str | None = None,
    dataset_id: str | None = None,
    continued_from: str | None = None,
    lineage: Sequence[str] | None = None,
) -> Version:
    """Store `data`, the model's bytes, as the name's next version, in the caller's transaction."""
    version_id = new_id()
    write_blob(connection, version_id, data)
    number: int = connection.execute(_NEXT_VERSION, {"name": name}).scalar_one()
    values = {
        "id": version_id,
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
    return Version(version_id, name, number, lineage or ())


def resolve(connection: Connection, reference: str) -> Version:
    """The version that `name`, `name@3` or `name@alias` means at this moment."""
    name, at, tag = reference.partition("@")
    versions = model_versions.c
    query = select(versions.id, versions.name, versions.version, versions.lineage).where(
        versions.name == name
    )
    if not at:
        query = query.order_by(versions.version.desc()).limit(1)
    elif is_numbered(reference):
        query = query.where(versions.version == int(tag))
    else:
        query = query.join(model_aliases).where(model_aliases.c.alias == tag)
    row = connection.execute(query).first()
    if row is None:
        raise NotFoundError(f"There is no model {quote(reference)}.{_hint(connection, name)}")
    return Version(row.id, row.name, row.version, row.lineage or ())


def is_numbered(reference: str) -> bool:
    """Whether it is `name@3`, which never comes to mean anything else."""
    tag = reference.partition("@")[2]
    return tag.isascii() and tag.isdigit() and len(tag) < 10


def resolve_around(connection: Connection, known: Collection[Version]) -> dict[str, Version]:
    """By reference: those of `known` that remain, and all that their names and aliases mean."""
    versions = model_versions.c
    query = select(versions.id, versions.name, versions.version)
    named = query.where(versions.name.in_({version.name for version in known}))
    found = {}
    for row in connection.execute(query.where(versions.id.in_({one.id for one in known}))):
        found[f"{row.name}@{row.version}"] = Version(*row)
    for row in connection.execute(named.where(IS_NEWEST)):
        found[row.name] = Version(*row)
    for row in connection.execute(named.join(model_aliases).add_columns(model_aliases.c.alias)):
        found[f"{row.name}@{row.alias}"] = Version(row.id, row.name, row.version)
    return found


def load_model(connection: Connection, version_id: str, limits: Limits) -> "keynodes.Model":
    data = read_blob(connection, version_id)
    if data is None:
        raise NotFoundError("The model has just been deleted.")
    return keynodes.Model.from_bytes(data, limits)


def hold_version(connection: Connection, version_id: str) -> bool:
    """Whether the version exists. If so, it cannot be deleted until the transaction ends."""
    query = select(model_versions.c.id).filter_by(id=version_id).with_for_update(read=True)
    return connection.scalar(query) is not None


def _hint(connection: Connection, name: str) -> str:
    newest = connection.scalar(select(func.max(model_versions.c.version)).filter_by(name=name))
    if newest is None:
        return ""
    aliases = connection.scalars(select(model_aliases.c.alias).filter_by(name=name)).all()
    known = f"its aliases are {listed(sorted(aliases), 20)}" if aliases else "it has no aliases"
    return f" {quote(name)} alone means its newest version, {newest}; {known}."
