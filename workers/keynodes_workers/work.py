"""What a woken worker does."""

import logging
import os
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from keynodes_service.jobs.lease import claim
from keynodes_service.logs import log, request_id
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, Database, cause_of
from keynodes_workers.attempt import Attempt
from keynodes_workers.machine import load_kernels


def work(
    database: Database,
    settings: Settings,
    should_stop: Callable[[], bool],
    after_job: Callable[[], None] = lambda: None,
    among: Collection[str] | None = None,
) -> None:
    """Run queued jobs, until there are none."""
    load_kernels()
    while not should_stop():
        try:
            lease = claim(database, settings.lease_seconds, among)
        except UNAVAILABLE as error:
            # The sweeper wakes us again.
            log("database unavailable", logging.ERROR, cause=cause_of(error))
            return
        if lease is None:
            return
        has_stopped = Attempt(lease, settings, should_stop).run()
        request_id.set(None)
        after_job()
        if not has_stopped and threading.current_thread() is threading.main_thread():
            # Nothing else ends a thread. This process is only a worker, and is replaced.
            log("training did not stop", logging.WARNING, job_id=lease.job.id)
            os._exit(1)


@contextmanager
def deferring_sigterm() -> Iterator[Callable[[], bool]]:
    """Hold SIGTERM back until the block ends. Yields a test of whether one has come."""
    received: list[int] = []
    usual = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield lambda: bool(received)
    finally:
        signal.signal(signal.SIGTERM, usual)
        if received:
            signal.raise_signal(signal.SIGTERM)
