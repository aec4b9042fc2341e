"""The Celery worker. Its one task has no arguments: it says only "look for a job"."""

import mmap
import os
import threading
from contextlib import closing, suppress
from functools import cache

import billiard
from celery import signals

import keynodes
from keynodes_service.jobs.broker import TASK_NAME, celery_app
from keynodes_service.jobs.sweeper import reclaim
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_workers.machine import load_kernels
from keynodes_workers.work import deferring_sigterm, work


def run_celery_worker(settings: Settings, concurrency: int) -> int:
    app = celery_app(settings)
    app.conf.update(
        # The lease does the retrying. A late ack would start a running job again.
        task_acks_late=False,
        # A message that is held for a busy process would keep a job from a free one.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_lost_wait=1,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )
    # One byte that the forked processes share with this one.
    shutting_down = mmap.mmap(-1, 1)

    @cache
    def own_database() -> Database:
        """Made after the fork: a connection cannot be shared."""
        return Database(settings)

    def look_for_jobs() -> None:
        with deferring_sigterm() as terminated:
            work(own_database(), settings, lambda: terminated() or bool(shutting_down[0]))

    def on_process_start(**_: object) -> None:
        # In a thread, since Celery kills a process that takes more than 4 s to start.
        threading.Thread(target=load_kernels, daemon=True).start()

    def on_shutdown(**_: object) -> None:
        shutting_down[0] = 1

    def on_failure(**_: object) -> None:
        """A process died. Only this machine can see that, and spare its job the lease's wait."""
        with suppress(*UNAVAILABLE), closing(Database(settings)) as database:
            reclaim(database, {})

    app.task(name=TASK_NAME)(look_for_jobs)
    # With a receiver here, Celery leaves our logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    billiard.get_logger().propagate = True
    signals.worker_process_init.connect(on_process_start)
    signals.worker_shutting_down.connect(on_shutdown)
    signals.task_failure.connect(on_failure)
    # Imported once, before the fork. It is not run here: polars' threads would not survive one.
    _ = keynodes.train
    worker = app.Worker(
        hostname=f"keynodes-{os.getpid()}@%h",
        concurrency=concurrency,
        pool_cls="prefork",
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
