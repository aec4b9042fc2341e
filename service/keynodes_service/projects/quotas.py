"""What each project may store and queue, and what it does."""

from sqlalchemy import Connection, bindparam, func, select, text, update

from keynodes_service.access.caller import Caller
from keynodes_service.errors import NotFoundError, StorageFullError, TooManyError
from keynodes_service.projects import audit
from keynodes_service.projects.schemas import LimitsRequest, Project, ProjectLimits, Usage
from keynodes_service.settings import ServiceLimits
from keynodes_service.store.tables import datasets, jobs, model_versions, projects

_NAME = bindparam("project", type_=projects.c.name.type)
_CREATE = text("INSERT INTO projects (name) VALUES (:project) ON CONFLICT DO NOTHING")
_ROW = select(projects).where(projects.c.name == _NAME)
_USAGE = select(
    *(
        select(func.sum(table.c.size_bytes)).where(table.c.project == _NAME).scalar_subquery()
        for table in (datasets, model_versions)
    ),
    select(func.count())
    .where(jobs.c.status == "queued", jobs.c.project == _NAME)
    .scalar_subquery(),
)


def create_project(connection: Connection, name: str) -> None:
    """Unless it exists."""
    connection.execute(_CREATE, {"project": name})


def get_project(
    connection: Connection, name: str, defaults: ServiceLimits, *, lock: bool = False
) -> Project:
    row = connection.execute(_ROW.with_for_update() if lock else _ROW, {"project": name}).first()
    if row is None:
        raise NotFoundError(f"There is no project {name!r}. Its first key makes a project.")
    limits = {
        limit: getattr(row, limit) or getattr(defaults, limit)
        for limit in ProjectLimits.model_fields
    }
    *sizes, queued = connection.execute(_USAGE, {"project": name}).one()
    usage = Usage(storage_bytes=sum(int(size or 0) for size in sizes), queued_jobs=queued)
    return Project(name=name, limits=ProjectLimits(**limits), usage=usage)


def list_projects(connection: Connection, defaults: ServiceLimits) -> list[Project]:
    names = connection.scalars(select(projects.c.name).order_by(projects.c.name)).all()
    return [get_project(connection, name, defaults) for name in names]


def set_limits(connection: Connection, caller: Caller, name: str, limits: LimitsRequest) -> None:
    connection.execute(update(projects).filter_by(name=name).values(**dict(limits)))
    audit.record(connection, caller._replace(project=name), "project.limited", name, **dict(limits))


def check_room(
    connection: Connection,
    name: str,
    defaults: ServiceLimits,
    *,
    new_bytes: int = 1,
    new_jobs: int = 0,
    lock: bool = False,
) -> None:
    """Raise unless the project has room. With `lock`, it keeps it until the transaction ends."""
    project = get_project(connection, name, defaults, lock=lock)
    limits, usage = project.limits, project.usage
    if usage.storage_bytes + new_bytes > limits.storage_bytes:
        raise StorageFullError(
            f"The project stores {usage.storage_bytes:,} bytes, and this would pass its limit of "
            f"{limits.storage_bytes:,}. Delete datasets or models first."
        )
    if new_jobs and usage.queued_jobs + new_jobs > limits.queued_jobs:
        raise TooManyError(
            f"The project's limit of {limits.queued_jobs:,} queued jobs is reached. "
            "Try again later."
        )
