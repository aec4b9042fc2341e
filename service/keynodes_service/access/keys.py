"""API keys in SQL. Only a digest is stored; a key is random, so a fast hash is enough."""

import hashlib
import logging
import secrets
from datetime import datetime

from pydantic import Field
from sqlalchemy import Connection, exc, func, insert, select, update

from keynodes.schema import Schema
from keynodes_service.access.caller import OPERATOR, Caller, Role
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.logs import log
from keynodes_service.projects import audit
from keynodes_service.projects.quotas import create_project
from keynodes_service.projects.schemas import PROJECT_NAME
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import DEFAULT_PROJECT, api_keys, now

_FROM_ENVIRONMENT = "KEYNODES_ADMIN_KEY"
_SHOWN = [column for column in api_keys.c if column is not api_keys.c.digest]


class KeyRequest(Schema):
    name: str = Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=100, examples=["checkout"])
    role: Role = Field(description="Each role may also do all that the one before it may.")
    project: str = Field(
        DEFAULT_PROJECT, pattern=PROJECT_NAME, description="The key sees nothing of any other."
    )


class Key(KeyRequest):
    id: str
    created_at: datetime
    revoked_at: datetime | None


class NewKey(Key):
    key: str = Field(description="Shown only this once.")


def digest_of(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()


def create_key(
    connection: Connection, request: KeyRequest, key: str | None = None, *, by: Caller = OPERATOR
) -> NewKey:
    key = key or f"kn_{secrets.token_urlsafe(32)}"
    values = {"id": new_id(), "digest": digest_of(key.encode()), **request.model_dump()}
    row = connection.execute(insert(api_keys).returning(*_SHOWN), values).one()
    created = NewKey(key=key, **row._mapping)
    create_project(connection, created.project)
    _record(connection, by, "key.created", created)
    return created


def list_keys(connection: Connection) -> list[Key]:
    rows = connection.execute(select(*_SHOWN).order_by(api_keys.c.created_at))
    return [Key(**row._mapping) for row in rows]


def revoke_key(connection: Connection, id_or_name: str, *, by: Caller = OPERATOR) -> Key:
    keys = [key for key in list_keys(connection) if id_or_name in (key.id, key.name)]
    live = [key for key in keys if key.revoked_at is None]
    if not keys:
        raise NotFoundError(f"There is no key with the id or name {id_or_name!r}.")
    if len(live) > 1:
        ids = ", ".join(key.id for key in live)
        raise ConflictError(f"Several keys are named {id_or_name!r}. Give one id: {ids}.")
    revoked = (
        update(api_keys)
        .where(api_keys.c.id == (live or keys)[0].id)
        .values(revoked_at=func.coalesce(api_keys.c.revoked_at, now()))
    )
    key = Key(**connection.execute(revoked.returning(*_SHOWN)).one()._mapping)
    if live:
        _record(connection, by, "key.revoked", key)
    return key


def _record(connection: Connection, by: Caller, action: str, key: Key) -> None:
    in_project = by._replace(project=key.project)
    audit.record(connection, in_project, action, key.id, name=key.name, role=key.role)


def adopt_admin_key(database: Database, key: str) -> None:
    """Store the key from the environment, and revoke the one that it replaces."""
    if len(key) < 16:
        log(f"{_FROM_ENVIRONMENT} is short enough to guess", logging.WARNING)
    replaced = select(api_keys.c.id).filter_by(name=_FROM_ENVIRONMENT, revoked_at=None)
    stored = select(api_keys.c.revoked_at).where(api_keys.c.digest == digest_of(key.encode()))
    try:
        with database.write() as connection:
            if row := connection.execute(stored).first():
                if row.revoked_at:
                    log(f"{_FROM_ENVIRONMENT} was revoked, and opens nothing", logging.WARNING)
                return
            for key_id in connection.scalars(replaced).all():
                revoke_key(connection, key_id)
            create_key(connection, KeyRequest(name=_FROM_ENVIRONMENT, role="admin"), key)
    except exc.IntegrityError:
        pass  # Another server, starting at the same moment, stored it.
