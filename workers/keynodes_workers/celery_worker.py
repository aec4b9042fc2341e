"""The Celery worker. Its one task has no arguments: it says only "look for a job".

Its processes may be forked or, as on macOS, spawned. So they inherit nothing but the environment,
and find the task by importing this module.
"""

import os
import signal
import threading
from contextlib import closing, suppress
from functools import cache

import billiard
import psutil
from celery import shared_task, signals

import keynodes
from keynodes_service.jobs.broker import TASK_NAME, celery_app
from keynodes_service.jobs.sweeper import reclaim
from keynodes_service.logs import configure_logging
from keynodes_service.monitoring.heartbeat import start_heartbeat
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_workers.machine import load_kernels
from keynodes_workers.work import deferring_sigterm, work

# Tells a process to hand its job back. Celery has no use for it, and by default it is ignored.
_HAND_BACK = signal.SIGURG
_hand_back: list[int] = []


def run_celery_worker(settings: Settings, concurrency: int) -> int:
    app = celery_app(settings)
    app.conf.update(
        imports=[__name__],
        # The lease does the retrying. A late ack would start a running job again.
        task_acks_late=False,
        # A message that is held for a busy process would keep a job from a free one.
        worker_prefetch_multiplier=1,
        worker_disable_prefetch=True,
        worker_enable_remote_control=False,
        worker_redirect_stdouts=False,
        worker_lost_wait=1,
        # A spawned process has all its imports to do.
        worker_proc_alive_timeout=60,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
    )

    def on_shutdown(**_: object) -> None:
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                child.send_signal(_HAND_BACK)

    def on_failure(**_: object) -> None:
        """A process died. Only this machine can see that, and spare its job the lease's wait."""
        with suppress(*UNAVAILABLE), closing(Database(settings)) as database:
            reclaim(database, {})

    signals.worker_shutting_down.connect(on_shutdown)
    signals.task_failure.connect(on_failure)
    # Imported once, before a fork. It is not run here: polars' threads would not survive one.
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


@cache
def _own_database() -> Database:
    """Made after a fork: a connection cannot be shared."""
    return Database(Settings())


def _look_for_jobs() -> None:
    with deferring_sigterm() as terminated:
        work(_own_database(), Settings(), lambda: terminated() or bool(_hand_back))


def _set_up_logging(**_: object) -> None:
    """With a receiver here, Celery leaves logging to us."""
    configure_logging(Settings().log_level)
    billiard.get_logger().propagate = True


def _start_process(**_: object) -> None:
    signal.signal(_HAND_BACK, lambda number, _: _hand_back.append(number))
    start_heartbeat(_own_database())
    # In a thread, since Celery kills a process that is slow to start.
    threading.Thread(target=load_kernels, daemon=True).start()


shared_task(name=TASK_NAME)(_look_for_jobs)
signals.setup_logging.connect(_set_up_logging)
signals.worker_process_init.connect(_start_process)
