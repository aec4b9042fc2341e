from sqlalchemy import ColumnElement, Connection, bindparam, delete, select

from keynodes_service.access.caller import Caller
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.jobs.ending import end_job
from keynodes_service.jobs.schemas import ACTIVE, Job, Status
from keynodes_service.projects import audit
from keynodes_service.store.tables import jobs
from keynodes_service.web.paging import Page, newest_first

_BY_ID = select(jobs).filter_by(id=bindparam("id"), project=bindparam("project"))


def get_job(connection: Connection, project: str, job_id: str, *, lock: bool = False) -> Job:
    query = _BY_ID.with_for_update() if lock else _BY_ID
    row = connection.execute(query, {"id": job_id, "project": project}).first()
    if row is None:
        raise no_job(job_id)
    return Job.of(row)


def list_jobs(
    connection: Connection,
    project: str,
    *,
    status: Status | None,
    model: str | None,
    dataset_id: str | None,
    limit: int,
    cursor: str | None,
) -> Page[Job]:
    filters = {"status": status, "model_name": model, "dataset_id": dataset_id}
    given = {name: value for name, value in filters.items() if value}
    # SQLite would prefer the project's index to the filter's, but cannot use it for an expression.
    owner = jobs.c.project.concat("") if given else jobs.c.project
    query = select(jobs).filter_by(**given).where(owner == project)
    return newest_first(connection, query, jobs.c.number, limit=limit, cursor=cursor, item=Job.of)


def cancel_job(connection: Connection, caller: Caller, job_id: str) -> Job:
    """End the job here and now. Its worker stops when its next renewal changes no row."""
    job = get_job(connection, caller.project, job_id, lock=True)
    if job.status in ACTIVE:
        audit.record(connection, caller, "job.cancelled", job_id)
        return Job.of(end_job(connection, job_id, "cancelled"))
    if job.status != "cancelled":
        raise ConflictError(f"The job has already {job.status}, so it cannot be cancelled.")
    return job


def delete_job(connection: Connection, caller: Caller, job_id: str) -> None:
    job = get_job(connection, caller.project, job_id, lock=True)
    if job.status in ACTIVE:
        raise ConflictError(f"The job is {job.status}. Cancel it first.")
    connection.execute(delete(jobs).where(jobs.c.id == job_id))
    audit.record(connection, caller, "job.deleted", job_id)


def refuse_if_needed(connection: Connection, what: str, needs_it: ColumnElement[bool]) -> None:
    """Raise if a job that has not ended needs something that is being deleted."""
    query = select(jobs.c.id, jobs.c.status).where(jobs.c.status.in_(ACTIVE), needs_it).limit(1)
    if job := connection.execute(query).first():
        raise ConflictError(
            f"Job {job.id} is {job.status} and needs {what}. Wait for it to end, or cancel it."
        )


def no_job(job_id: str) -> NotFoundError:
    return NotFoundError(f"There is no job with the id {job_id!r}.")
