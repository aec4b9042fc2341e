"""The whole service, privately, inside this process: what commands use when given no `--url`."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from keynodes_cli.store import open_database
from keynodes_service.context import Context
from keynodes_service.jobs.sweeper import Sweeper
from keynodes_service.server import Server
from keynodes_service.settings import Settings
from keynodes_workers.inline import InlineWorker


@dataclass(frozen=True)
class LocalService:
    url: str
    key: str | None
    context: Context


@contextmanager
def local_service(settings: Settings, *, private: bool = True) -> Iterator[LocalService]:
    """Serve on a free loopback port. If `private`, with an admin key that is stored nowhere.

    It is safe beside `keynodes serve` on the same store. It trains only the jobs that are submitted
    to it, in a thread, and hands back one that is unfinished when the block ends.
    """
    key = secrets.token_urlsafe(32) if private else None
    with (
        open_database(settings) as database,
        InlineWorker(database, settings) as worker,
        Sweeper(database, settings, worker),
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = Server(settings, database, worker, private_key=key)
        # The server closes the socket that it is given.
        thread = threading.Thread(target=server.run, args=([listener.dup()],), daemon=True)
        thread.start()
        try:
            yield LocalService(url, key, server.context)
        finally:
            server.should_exit = True
            thread.join()
