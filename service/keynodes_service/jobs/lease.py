"""A worker's hold on a job. Every write first renews the lease, or learns that it is lost."""

import hashlib
import logging
import os
import socket
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Update, bindparam, func, select, update

from keynodes_service.jobs.ending import end_job
from keynodes_service.jobs.history import Stretch, append_history, rewind_history
from keynodes_service.jobs.turns import take_turn, waiting_keys
from keynodes_service.logs import log
from keynodes_service.store.database import Database
from keynodes_service.store.tables import AnyRow, jobs, now

MOST_LOST_ATTEMPTS = 3

_LEASE_END = now() + bindparam("seconds")
_RENEW = (
    update(jobs)
    .where(
        jobs.c.id == bindparam("job_id"),
        jobs.c.attempt == bindparam("own_attempt"),
        jobs.c.status == "running",
    )
    .values(lease_ends_at=_LEASE_END)
    .returning(jobs.c.history_length)
)
_SET = update(jobs).where(jobs.c.id == bindparam("job_id"))
_RUNNING_HERE = select(func.count()).where(
    jobs.c.status == "running",
    jobs.c.worker_machine == bindparam("machine"),
    jobs.c.lease_ends_at > now(),
)


class LeaseLostError(Exception):
    """The job was cancelled, or has passed to another worker."""


@cache
def this_machine() -> str:
    """Equal for two processes only if each can see the other's process id."""
    boot, namespace = Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/ns/pid")
    if not namespace.exists():
        return socket.gethostname()
    digest = hashlib.sha256(f"{boot.read_text()}{namespace.readlink()}".encode()).hexdigest()
    return f"{socket.gethostname()}/{digest[:12]}"


@dataclass(frozen=True)
class Lease:
    database: Database
    job: AnyRow
    seconds: float
    history_length: int

    @contextmanager
    def fenced(self, stretches: Sequence[Stretch] = (), **values: object) -> Iterator[Connection]:
        """A transaction that begins only if this attempt still holds the job."""
        own = {"job_id": self.job.id, "own_attempt": self.job.attempt, "seconds": self.seconds}
        with self.database.write() as connection:
            length = connection.scalar(_RENEW, own | values)
            if length is None:
                raise LeaseLostError
            # A commit whose answer was lost on the way has stored some of these already.
            if new := [stretch for stretch in stretches if stretch.position >= length]:
                append_history(connection, self.job.id, new)
                length = new[-1].position + 1
                connection.execute(_SET, {"job_id": self.job.id, "history_length": length})
            yield connection


def running_here(connection: Connection) -> int:
    return connection.scalar(_RUNNING_HERE, {"machine": this_machine()}) or 0


def _claim_oldest(*conditions: Any) -> Update:
    oldest = (
        select(jobs.c.number)
        .where(jobs.c.status == "queued", *conditions)
        .filter_by(project=bindparam("of_project"), key_id=bindparam("of_key"))
        .order_by(jobs.c.number)
        .limit(1)
        .with_for_update(skip_locked=True)
        .correlate(None)
    )
    return (
        update(jobs)
        .where(jobs.c.number == oldest.scalar_subquery())
        .values(
            status="running",
            attempt=jobs.c.attempt + 1,
            lease_ends_at=_LEASE_END,
            started_at=func.coalesce(jobs.c.started_at, now()),
            worker_machine=bindparam("machine"),
            worker_pid=bindparam("pid"),
        )
        .returning(jobs)
    )


_CLAIM_ANY = _claim_oldest()


def claim(database: Database, seconds: float, among: Collection[str] | None = None) -> Lease | None:
    """Take the oldest queued job of the key whose turn it is, if any job is queued."""
    conditions = [] if among is None else [jobs.c.id.in_(among)]
    statement = _claim_oldest(*conditions) if conditions else _CLAIM_ANY
    values = {"seconds": seconds, "machine": this_machine(), "pid": os.getpid()}
    with database.write() as connection:
        for project, key_id in waiting_keys(connection, conditions):
            owner = {"of_project": project, "of_key": key_id}
            if job := connection.execute(statement, values | owner).first():
                break
        else:
            return None
        take_turn(connection, job)
        lease = Lease(database, job, seconds, history_length=0)
        if job.history_length:
            length = rewind_history(connection, job.id)
            connection.execute(_SET, {"job_id": job.id, "history_length": length})
            lease = replace(lease, history_length=length)
    return lease


def requeue(connection: Connection, job_id: str, **values: object) -> None:
    """The caller has locked the job's row, and seen that it is running."""
    connection.execute(
        _SET, {"job_id": job_id, "status": "queued", "lease_ends_at": None, **values}
    )


def lose_attempt(connection: Connection, job: AnyRow, reason: str) -> None:
    """Requeue the job, or fail it if this was its last chance."""
    lost = job.lost_attempts + 1
    if lost < MOST_LOST_ATTEMPTS:
        requeue(connection, job.id, lost_attempts=lost)
    else:
        error = f"The job was tried {lost} times. The last time, {reason}"
        end_job(connection, job.id, "failed", lost_attempts=lost, error=error)
    log("attempt lost", logging.WARNING, job_id=job.id, attempt=job.attempt, lost_attempts=lost)
