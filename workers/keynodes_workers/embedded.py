"""One process of the embedded pool."""

import os
import signal
import sys
from contextlib import suppress

from keynodes.garbage import collector_paused


def main(parent: int, wake_ups: int, reports: int) -> None:
    # Ctrl-C reaches the whole group, and the parent passes it on as SIGTERM.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Requests come before training. Set before the imports, so that the server starts first.
    os.nice(2)

    with collector_paused(freeze=True):
        from keynodes_service.logs import configure_logging
        from keynodes_service.monitoring.heartbeat import start_heartbeat
        from keynodes_service.settings import Settings
        from keynodes_service.store.database import Database
        from keynodes_workers.machine import load_kernels
        from keynodes_workers.work import deferring_sigterm, work

    settings = Settings()
    configure_logging(settings.log_level)
    database = Database(settings)
    start_heartbeat(database)
    load_kernels()

    def report() -> None:
        with suppress(OSError):  # Nobody is listening.
            os.write(reports, b".")

    # The pipe ends when the parent does.
    while os.getppid() == parent and os.read(wake_ups, 1):
        with deferring_sigterm() as terminated:
            work(database, settings, lambda: terminated() or os.getppid() != parent, report)
    # A usual exit would tear the interpreter down under threads that still train.
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
