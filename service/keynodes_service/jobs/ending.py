"""The one way that a job ends, whoever ends it."""

from bisect import bisect_left

from sqlalchemy import Connection, bindparam, case, text, update

from keynodes_service.jobs.history import delete_checkpoints
from keynodes_service.jobs.schemas import EndStatus
from keynodes_service.store.tables import AnyRow, jobs, now

TIME_BUCKETS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3600, 14_400)

_END = (
    update(jobs)
    .where(jobs.c.id == bindparam("job_id"))
    .values(
        finished_at=now(),
        lease_ends_at=None,
        webhook_due_at=case((jobs.c.webhook_status.is_not(None), now())),
    )
    .returning(jobs)
)
_COUNT_TIME = text(
    "INSERT INTO job_times VALUES (:project, :measure, :status, :bucket, 1, :seconds) "
    "ON CONFLICT (project, measure, status, bucket) "
    "DO UPDATE SET jobs = job_times.jobs + 1, seconds = job_times.seconds + excluded.seconds"
)


def end_job(connection: Connection, job_id: str, status: EndStatus, **values: object) -> AnyRow:
    """The caller has locked the job's row, and seen that it has not ended."""
    job = connection.execute(_END, {"job_id": job_id, "status": status, **values}).one()
    if job.history_length:
        delete_checkpoints(connection, job_id)
    times = {"wait": (job.started_at or job.finished_at) - job.created_at}
    if job.started_at:
        times["run"] = job.finished_at - job.started_at
    for measure, seconds in times.items():
        bucket = bisect_left(TIME_BUCKETS, seconds)
        row = {"measure": measure, "status": status, "bucket": bucket, "seconds": seconds}
        connection.execute(_COUNT_TIME, row | {"project": job.project})
    return job
