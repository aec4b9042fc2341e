"""Which workers are alive, idle ones too. Only the metrics ask: jobs rely on their leases."""

import os
import threading
import time
from contextlib import suppress

import psutil
from sqlalchemy import Connection, delete, func, insert, select

from keynodes_service.jobs.lease import this_machine
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import now, workers

_BEAT_SECONDS = 15
_IS_LIVE = workers.c.seen_at > now() - 3 * _BEAT_SECONDS


def start_heartbeat(database: Database) -> None:
    """For the rest of this process's life."""

    def run() -> None:
        while True:
            with suppress(*UNAVAILABLE), database.write() as connection:
                _beat(connection)
            time.sleep(_BEAT_SECONDS)

    threading.Thread(target=run, name="heartbeat", daemon=True).start()


def count_live_workers(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_IS_LIVE)).scalar_one()


def _beat(connection: Connection) -> None:
    own, is_here = os.getpid(), workers.c.machine == this_machine()
    # A worker that replaces a dead one must not count beside it.
    pids = connection.scalars(select(workers.c.pid).where(is_here))
    gone = [pid for pid in pids if pid == own or not psutil.pid_exists(pid)]
    connection.execute(delete(workers).where(~_IS_LIVE | (is_here & workers.c.pid.in_(gone))))
    connection.execute(insert(workers), {"machine": this_machine(), "pid": own})
