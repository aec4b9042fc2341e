"""One attempt at one job. Embedded and Celery workers both run this.

Training runs in a second thread. The calling thread is the heartbeat and makes every write, so it
can hand the job back at once, whatever training is in the middle of.
"""

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

import keynodes
from keynodes.cores import usable_cores
from keynodes.errors import KeynodesError, LimitError
from keynodes.tables import Table
from keynodes_service.access.caller import Caller
from keynodes_service.datasets.queries import load_table
from keynodes_service.jobs.ending import end_job
from keynodes_service.jobs.history import Stretch, read_checkpoints
from keynodes_service.jobs.lease import (
    Lease,
    LeaseLostError,
    lose_attempt,
    requeue,
    running_here,
)
from keynodes_service.jobs.schemas import JobRequest
from keynodes_service.logs import log, log_error, request_id
from keynodes_service.models.naming import free_name, signature_of_model
from keynodes_service.models.queries import lock_name
from keynodes_service.models.store import load_model, save_version
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, cause_of, is_full
from keynodes_workers.recorder import Recorder

# How soon a cancel is seen, and how fresh the history is.
_BEAT_SECONDS = 0.5
# How soon a request to shut down is seen.
_TICK_SECONDS = 0.1
_RETRY_SECONDS = 0.25
# How long training has to stop, once it has been told to.
_GRACE_SECONDS = 10


class Attempt:
    def __init__(self, lease: Lease, settings: Settings, should_stop: Callable[[], bool]) -> None:
        self._lease = lease
        self._job = lease.job
        self._settings = settings
        self._should_stop = should_stop
        self._recorder = Recorder(lease.history_length)
        self._neighbours = 1
        self._trained: tuple[keynodes.Model, bytes] | None = None
        self._error: BaseException | None = None
        self._finished = threading.Event()

    def run(self) -> bool:
        """False if training could not be stopped, and still holds its cores."""
        request_id.set(self._job.request_id)
        started = time.monotonic()
        self._log("job started")
        threading.Thread(target=self._train_and_report, name="training", daemon=True).start()
        try:
            outcome = self._see_through()
        except LeaseLostError:
            outcome = "dropped: it was cancelled, or passed to another worker"
        except UNAVAILABLE as error:
            outcome = f"left to its lease: {cause_of(error)}"
        finally:
            self._recorder.stopped = True
        self._log(f"job {outcome}", seconds=round(time.monotonic() - started, 3))
        # The next job must not share the cores with what is left of this one.
        deadline = time.monotonic() + _GRACE_SECONDS
        while not (self._should_stop() or self._finished.wait(_TICK_SECONDS)):
            if time.monotonic() > deadline:
                return False
        return True

    def _see_through(self) -> str:
        try:
            return self._conclude() if self._beat_until_finished() else self._hand_back()
        except LeaseLostError:
            raise
        except Exception as error:
            self._recorder.stopped = True
            # It was a write that failed, so the history is not tried again.
            return self._crash(error, [])

    def _train_and_report(self) -> None:
        try:
            model = self._train()
            self._trained = model, model.to_bytes()
        except BaseException as error:
            # Kept without its frames' arrays, since what ran out may have been memory.
            traceback.clear_frames(error.__traceback__)
            self._error = error
        finally:
            self._finished.set()

    def _train(self) -> keynodes.Model:
        job, limits = self._job, self._settings.limits

        def load() -> tuple[list[Table], keynodes.Model | None]:
            with self._lease.database.read() as connection:
                self._neighbours = running_here(connection)
                if self._lease.history_length:
                    self._recorder.rounds = read_checkpoints(connection, job.id)
                ids = [job.dataset_id, *job.earlier_datasets]
                tables = [load_table(connection, job.project, dataset_id) for dataset_id in ids]
                if job.previous_id is None:
                    return tables, None
                return tables, load_model(connection, job.previous_id, limits)

        (table, *earlier_tables), previous = self._patiently(load)
        if self._recorder.rounds:
            self._log("job resumed", rounds=len(self._recorder.rounds))
        options = JobRequest.model_validate(job.request).training_options()
        seconds = min(options.time_limit_seconds or math.inf, limits.job_seconds)
        return keynodes.train(
            table,
            options.model_copy(update={"time_limit_seconds": seconds}),
            monitor=self._recorder,
            threads=self._threads,
            limits=limits,
            previous=previous,
            earlier_tables=earlier_tables,
        )

    def _threads(self) -> int:
        """An equal share of the cores for each job that is running on this machine."""
        return max(1, (self._settings.cores or usable_cores()) // max(1, self._neighbours))

    def _beat_until_finished(self) -> bool:
        """False if this worker must stop first."""
        interval = min(_BEAT_SECONDS, self._lease.seconds / 4)
        due = time.monotonic() + interval
        # Training keeps its best at the limit, and then needs a while to finish the model.
        limit = self._settings.limits.job_seconds
        deadline = time.monotonic() + 1.1 * limit + _GRACE_SECONDS
        while not self._finished.wait(_TICK_SECONDS):
            if self._should_stop():
                return False
            if time.monotonic() > deadline:
                self._error = LimitError(
                    f"The job had no model at this service's limit of {limit:g} s. "
                    "Use fewer rows or columns, a smaller network or a lower effort."
                )
                break
            if time.monotonic() >= due:
                # If a checkpoint does not fit on the disk, the renewal alone still may.
                stretches = self._recorder.unsaved()
                if not self._beat(stretches) and stretches:
                    self._beat([])
                due = time.monotonic() + interval
        return True

    def _beat(self, stretches: list[Stretch]) -> bool:
        # A resumed run counts from 0 again while it skips the rounds that are done.
        progress = max(self._job.progress, self._recorder.share or 0.0)
        try:
            with self._lease.fenced(stretches, progress=progress) as connection:
                self._neighbours = running_here(connection)
        except UNAVAILABLE as error:
            # Training goes on. If the job has passed to another worker, a later beat finds out.
            self._log("heartbeat failed", logging.WARNING, cause=cause_of(error))
            return False
        self._recorder.mark_saved(stretches)
        return True

    def _hand_back(self) -> str:
        with self._lease.fenced(self._recorder.unsaved()) as connection:
            requeue(connection, self._job.id)
        return "handed back"

    def _conclude(self) -> str:
        error, unsaved = self._error, self._recorder.unsaved()
        if error and not isinstance(error, KeynodesError):
            return self._crash(error, unsaved)
        # A job that ends needs no checkpoints.
        stretches = [replace(stretch, checkpoint=None) for stretch in unsaved]
        if error:
            self._write(
                partial(end_job, job_id=self._job.id, status="failed", error=str(error)), stretches
            )
            return "failed"
        self._write(self._succeed, stretches)
        return "succeeded"

    def _crash(self, error: BaseException, stretches: list[Stretch]) -> str:
        log_error("attempt crashed", error, job_id=self._job.id, attempt=self._job.attempt)
        self._write(partial(lose_attempt, job=self._job, reason=_reason(error)), stretches)
        return "crashed"

    def _succeed(self, connection: Connection) -> None:
        assert self._trained is not None
        job, (model, data) = self._job, self._trained
        name = job.model_name
        if not (job.request.get("model") or job.previous_id):
            # Since the job was accepted, a model of another kind may have been given its name.
            lock_name(connection, job.project, name)
            signature, limits = signature_of_model(model), self._settings.limits
            name = free_name(connection, job.project, name, signature, limits, among_jobs=False)
        version = save_version(
            connection,
            Caller(job.project, job.key_id, "train"),
            name,
            model,
            data,
            job_id=job.id,
            dataset_id=job.dataset_id,
            continued_from=job.request.get("continue_from"),
            lineage=list(dict.fromkeys([*job.earlier_datasets, job.dataset_id])),
        )
        warnings = list(dict.fromkeys([*job.warnings, *model.description.warnings]))
        values = {"model_version": version.version, "progress": 1.0, "warnings": warnings}
        end_job(connection, job.id, "succeeded", model_name=name, **values)

    def _write(self, change: Callable[[Connection], object], stretches: list[Stretch]) -> None:
        def write() -> None:
            with self._lease.fenced(stretches) as connection:
                change(connection)

        self._patiently(write)

    def _patiently[Result](self, action: Callable[[], Result]) -> Result:
        """Outlast a restart of the database: a finished model is worth the wait."""
        deadline = time.monotonic() + max(self._lease.seconds, 60)
        waited = False
        while True:
            try:
                return action()
            except UNAVAILABLE as error:
                if self._should_stop() or time.monotonic() > deadline:
                    raise
                if not waited:
                    self._log("waiting for the database", logging.WARNING, cause=cause_of(error))
                waited = True
                if is_full(error):
                    deadline = min(deadline, time.monotonic() + min(self._lease.seconds / 2, 10))
            time.sleep(_RETRY_SECONDS)

    def _log(self, message: str, level: int = logging.INFO, **fields: object) -> None:
        log(message, level, job_id=self._job.id, attempt=self._job.attempt, **fields)


def _reason(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "it ran out of memory."
    if isinstance(error, UNAVAILABLE):
        return "the database's disk was full." if is_full(error) else "the database was away."
    return f"it crashed with {type(error).__name__}: {str(error)[:500]}"
