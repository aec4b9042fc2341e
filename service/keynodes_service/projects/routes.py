from typing import Annotated

from fastapi import Path
from sqlalchemy import select

from keynodes_service.access.guard import CallerDep, needs
from keynodes_service.context import ContextDep
from keynodes_service.projects import audit, quotas
from keynodes_service.projects.audit import AuditEvent
from keynodes_service.projects.schemas import PROJECT_NAME, LimitsRequest, Me, Project
from keynodes_service.store.tables import api_keys
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import Cursor, PageSize, api_router

router = api_router("Projects", role="predict")


@router.get("/v1/me")
def get_me(caller: CallerDep, context: ContextDep) -> Me:
    """This key's role and project, and what the project may use."""
    with context.database.read() as connection:
        project = quotas.get_project(connection, caller.project, context.settings.limits)
        name = connection.scalar(select(api_keys.c.name).filter_by(id=caller.key_id))
    return Me(
        key_id=caller.key_id or None,
        name=name,
        role=caller.role,
        project=project.name,
        limits=project.limits,
        usage=project.usage,
    )


@router.get("/v1/audit", dependencies=[needs("train")])
def list_audit_events(
    caller: CallerDep,
    context: ContextDep,
    action: str | None = None,
    subject: str | None = None,
    key_id: str | None = None,
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> Page[AuditEvent]:
    """Which key made, moved, cancelled or deleted what. Newest first."""
    filters = {"action": action, "subject": subject, "key_id": key_id}
    with context.database.read() as connection:
        return audit.list_events(connection, caller, limit=limit, cursor=cursor, **filters)


@router.get("/v1/projects", dependencies=[needs("admin")])
def list_projects(context: ContextDep) -> Page[Project]:
    with context.database.read() as connection:
        found = quotas.list_projects(connection, context.settings.limits)
    return Page(items=found, next_cursor=None)


@router.put("/v1/projects/{name}/limits", dependencies=[needs("admin")])
def set_project_limits(
    name: Annotated[str, Path(pattern=PROJECT_NAME)],
    body: LimitsRequest,
    caller: CallerDep,
    context: ContextDep,
) -> Project:
    """Replace the project's own limits."""
    with context.database.write() as connection:
        quotas.set_limits(connection, caller, name, body)
        project = quotas.get_project(connection, name, context.settings.limits)
    context.keyring.refresh()
    return project
