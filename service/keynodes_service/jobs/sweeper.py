"""Looks after what nobody else will: lapsed leases, lost wake-ups, webhooks and loose blobs."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Self

import psutil
from sqlalchemy import func, select

from keynodes_service.jobs.lease import lose_attempt, this_machine
from keynodes_service.jobs.waking import Waker
from keynodes_service.jobs.webhooks import Courier, job_message
from keynodes_service.logs import log, log_error
from keynodes_service.monitoring.alerts import alert_message
from keynodes_service.settings import Settings
from keynodes_service.store.blobs import EXPIRED, purge_loose_blobs
from keynodes_service.store.database import UNAVAILABLE, Database, cause_of, is_locked
from keynodes_service.store.tables import AnyRow, drift_alerts, jobs, now

# The caller's own workers by process id: how each has died, or None if it has not been seen to.
ExitCodes = Mapping[int, int | None]

_SWEEP_SECONDS = 1.0
_MOST_REMINDERS = 32
_MOST_PURGED_PIECES = 8

_QUEUED = select(jobs.c.number).where(jobs.c.status == "queued").limit(_MOST_REMINDERS).subquery()
# One statement, since on an idle service this is all that ever runs.
_SURVEY = select(
    select(func.count()).select_from(_QUEUED).scalar_subquery(),
    select(jobs.c.number).where(jobs.c.status == "running").exists(),
    select(jobs.c.number).where(jobs.c.webhook_due_at <= now()).exists()
    | select(drift_alerts.c.number).where(drift_alerts.c.webhook_due_at <= now()).exists(),
    EXPIRED.exists(),
)
_RUNNING = select(
    jobs.c.id,
    jobs.c.attempt,
    jobs.c.lost_attempts,
    jobs.c.worker_machine,
    jobs.c.worker_pid,
    (jobs.c.lease_ends_at < now()).label("lapsed"),
).where(jobs.c.status == "running")


def reclaim(database: Database, exit_codes: ExitCodes) -> int:
    """Take back the jobs of dead or silent workers, and return how many."""
    with database.read() as connection:
        suspects = [
            job.id for job in connection.execute(_RUNNING).all() if _is_abandoned(job, exit_codes)
        ]
    if not suspects:
        return 0
    # A row that is locked belongs to a worker that is writing, or frozen: pass over it.
    locked = _RUNNING.where(jobs.c.id.in_(suspects)).with_for_update(skip_locked=True)
    reclaimed = 0
    for job_id in suspects:
        with database.write() as connection:
            job = connection.execute(locked.where(jobs.c.id == job_id)).first()
            if job and _is_abandoned(job, exit_codes):
                lose_attempt(connection, job, _reason(job, exit_codes))
                reclaimed += 1
    return reclaimed


def _is_dead(job: AnyRow) -> bool:
    if job.worker_machine != this_machine():
        return False
    try:
        return psutil.Process(job.worker_pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False


def _is_abandoned(job: AnyRow, exit_codes: ExitCodes) -> bool:
    # One of our own is left until its exit code is in, a moment later, since that tells why.
    is_awaited = exit_codes.get(job.worker_pid, 0) is None
    return bool(job.lapsed) or (not is_awaited and _is_dead(job))


def _reason(job: AnyRow, exit_codes: ExitCodes) -> str:
    if not _is_dead(job):
        return "its worker fell silent: it died, froze, ran out of memory or lost the database."
    code = exit_codes.get(job.worker_pid)
    if code is None or code == -9:
        return "its worker crashed or was killed, as happens when memory runs out."
    return f"its worker crashed with {f'signal {-code}' if code < 0 else f'exit code {code}'}."


class Sweeper:
    """Any number may run at once, on any hosts."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        waker: Waker,
        exit_codes: Callable[[], ExitCodes] = dict,
        on_locked: Callable[[], None] = lambda: None,
    ) -> None:
        self._database = database
        self._waker = waker
        self._on_locked = on_locked
        self._couriers = [
            Courier(database, settings, jobs, job_message, "job_id"),
            Courier(database, settings, drift_alerts, alert_message, "alert_id"),
        ]
        self._exit_codes = exit_codes
        self._due = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="sweeper", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        self._due.set()
        self._thread.join(1)

    def sweep_soon(self) -> None:
        self._due.set()

    def sweep(self) -> None:
        with self._database.read() as connection:
            queued, running, webhooks_due, loose = connection.execute(_SURVEY).one()
        if queued:
            self._waker.remind(queued)
        if webhooks_due:
            for courier in self._couriers:
                courier.send_due()
        if running and (reclaimed := reclaim(self._database, self._exit_codes())):
            self._waker.remind(reclaimed)
        if loose:
            purge_loose_blobs(self._database, _MOST_PURGED_PIECES)

    def _run(self) -> None:
        failing = False
        while not self._stopped:
            try:
                self.sweep()
                failing = False
            except UNAVAILABLE as error:
                if not failing:
                    log("database unavailable", logging.ERROR, cause=cause_of(error))
                failing = True
                if is_locked(error):
                    self._on_locked()
            except Exception as error:
                log_error("sweep failed", error)
            self._due.wait(_SWEEP_SECONDS)
            self._due.clear()
