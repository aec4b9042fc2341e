"""The processes behind `keynodes serve`. Run as a module, this is one extra HTTP process."""

import ipaddress
import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from typing import Any

import keynodes
from keynodes.cores import usable_cores
from keynodes.garbage import collector_paused
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.store import open_database
from keynodes_service.access.keys import adopt_admin_key, list_keys
from keynodes_service.jobs.sweeper import Sweeper
from keynodes_service.jobs.waking import Waker
from keynodes_service.logs import configure_logging, log
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database
from keynodes_workers.children import Children
from keynodes_workers.machine import default_workers
from keynodes_workers.pool import PipeWaker, Pool

_SHUTDOWN_TIMEOUT_SECONDS = 9
# How the parent gives its HTTP processes the key that only they know.
_PRIVATE_KEY_VARIABLE = "_KEYNODES_OWN_KEY"


def serve(
    settings: Settings, *, host: str, port: int, workers: int | None, processes: int, demo: bool
) -> None:
    configure_logging(settings.log_level)
    if settings.broker_url and workers:
        raise CommandError(
            "With KEYNODES_BROKER_URL, run `keynodes worker`, not --workers.", Exit.USAGE
        )
    # Uvicorn raises the signal again once it has drained, and then the cleanup below must run.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        database = stack.enter_context(open_database(settings, wait=True))
        if settings.admin_key:
            adopt_admin_key(database, settings.admin_key.get_secret_value())
        with database.read() as connection:
            has_keys = bool(list_keys(connection))
        listener = stack.enter_context(_listen(host, port, has_keys=has_keys))
        url = _url_of(listener)
        # The demo's way in. It also keeps every process closed, whatever becomes of the database.
        private_key = secrets.token_urlsafe(32) if has_keys else None

        children: list[Children] = []
        stack.callback(_stop_all, children)
        waker: Waker
        pipe: tuple[int, ...] = ()
        reports = None
        if settings.broker_url:
            waker = _broker_waker(settings)
            sweeper = Sweeper(database, settings, waker)
        else:
            if workers is None:
                workers = default_workers(settings.cores or usable_cores())
            pool = Pool(workers)
            waker, pipe = pool.waker, pool.waker.descriptors
            # Only one process can read the pool's reports, and a wait may be in any.
            reports = pool.reports if processes == 1 else None
            # A worker that froze while it held SQLite's lock would stop everything.
            sweeper = Sweeper(
                database, settings, waker, pool.exit_codes, on_locked=pool.kill_frozen
            )
            pool.on_death = sweeper.sweep_soon
            children.append(pool)
        if processes > 1:
            # Read when prometheus_client is first imported, which is after this.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="keynodes-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            descriptors = [listener.fileno(), *pipe]
            children.append(
                Children(
                    __name__, processes - 1, descriptors, {_PRIVATE_KEY_VARIABLE: private_key or ""}
                )
            )
            # Before the folder goes.
            stack.callback(_stop_all, children)
        for group in children:
            group.start()
        stack.enter_context(sweeper)

        def on_ready() -> None:
            log(f"Keynodes is ready at {url}", docs=f"{url}/docs", needs_key=has_keys)
            if demo:
                from keynodes_cli.demo import run

                threading.Thread(target=run, args=(url, private_key), daemon=True).start()

        def on_stopping() -> None:
            for group in children:
                group.ask_to_stop()

        _run_server(
            listener,
            settings,
            database,
            waker,
            private_key=private_key,
            reports=reports,
            on_ready=on_ready,
            on_stopping=on_stopping,
        )


def _run_server(listener: socket.socket, *arguments: Any, **options: Any) -> None:
    """Run a `Server`. Its import is slow, so it comes after the children have been started."""
    with collector_paused(freeze=True):
        from keynodes_service.server import Server

        server = Server(*arguments, **options)
    # Loads numba beside the first requests, so that the first job's submission need not.
    threading.Thread(target=lambda: keynodes.plan, daemon=True).start()
    server.run([listener])


def _listen(host: str, port: int, *, has_keys: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host or "0.0.0.0", port, type=socket.SOCK_STREAM)
        family, _, _, _, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if not (has_keys or ipaddress.ip_address(address[0]).is_loopback):
            raise CommandError(
                f"Listening on {host} needs an API key, or anyone could read and change the data. "
                "Make one with `keynodes keys create NAME --role admin`, "
                "or set KEYNODES_ADMIN_KEY.",
                Exit.USAGE,
            )
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        raise CommandError(f"Cannot listen on {host}, port {port}: {error}") from None


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _broker_waker(settings: Settings) -> Waker:
    from keynodes_service.jobs.broker import BrokerWaker

    return BrokerWaker(settings)


def _stop_all(children: list[Children]) -> None:
    for group in children:
        group.ask_to_stop()
    for group in children:
        group.stop(_SHUTDOWN_TIMEOUT_SECONDS)


def _run_child_server(parent: int, listener: int, *pipe: int) -> None:
    def stop_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    settings = Settings()
    configure_logging(settings.log_level)
    waker = PipeWaker(*pipe) if pipe else _broker_waker(settings)
    shared = socket.socket(fileno=listener)
    _run_server(
        shared,
        settings,
        Database(settings),
        waker,
        private_key=os.environ[_PRIVATE_KEY_VARIABLE] or None,
    )


if __name__ == "__main__":
    _run_child_server(*map(int, sys.argv[1:]))
