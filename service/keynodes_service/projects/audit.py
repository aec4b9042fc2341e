"""Which key changed what. Each event is written in the transaction that makes the change."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Connection, insert, select

from keynodes.schema import Schema
from keynodes_service.access.caller import Caller
from keynodes_service.logs import request_id
from keynodes_service.store.tables import api_keys, audit_events
from keynodes_service.web.paging import Page, newest_first

_INSERT = insert(audit_events)
_EVENTS = select(audit_events, api_keys.c.name.label("key_name")).outerjoin(
    api_keys, api_keys.c.id == audit_events.c.key_id
)
_IS_ADMINISTRATION = audit_events.c.action.in_(["key.created", "key.revoked", "project.limited"])


class AuditEvent(Schema):
    time: datetime
    project: str
    key_id: str | None = Field(description="Null for the command line, or a service without keys.")
    key_name: str | None
    action: str = Field(examples=["alias.moved"])
    subject: str = Field(description="An id, or a model's reference.", examples=["strength@live"])
    details: dict[str, Any] = Field(examples=[{"version": 3, "previous_version": 2}])
    request_id: str | None


def record(
    connection: Connection, caller: Caller, action: str, subject: str, /, **details: object
) -> None:
    event = {
        "project": caller.project,
        "key_id": caller.key_id or None,
        "action": action,
        "subject": subject,
        "details": details,
        "request_id": request_id.get(),
    }
    connection.execute(_INSERT, event)


def list_events(
    connection: Connection, caller: Caller, *, limit: int, cursor: str | None, **filters: str | None
) -> Page[AuditEvent]:
    """Those of the caller's project. Changes to keys and limits are for admins, of any project."""
    own = audit_events.c.project == caller.project
    visible = own | _IS_ADMINISTRATION if caller.role == "admin" else own & ~_IS_ADMINISTRATION
    wanted = [audit_events.c[name] == value for name, value in filters.items() if value]
    return newest_first(
        connection,
        _EVENTS.where(visible, *wanted),
        audit_events.c.number,
        limit=limit,
        cursor=cursor,
        item=lambda row: AuditEvent.model_validate(row._asdict(), extra="ignore"),
    )
