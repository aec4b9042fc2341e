"""What PostgreSQL needs beyond SQLAlchemy's defaults."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo
from sqlalchemy import URL, Connection, Engine, event

from keynodes_service.errors import SetupError
from keynodes_service.logs import log

_DEFAULTS = {"connect_timeout": "3", "keepalives_idle": "10", "tcp_user_timeout": "20000"}


class _Connection(psycopg.Connection[Any]):
    """Gives up on a frozen server, which TCP cannot detect: its kernel still answers."""

    patience: float | None = 5

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, self.patience if timeout is None else timeout)
        except psycopg.errors._WaitTimeout:
            self.close()
            raise psycopg.OperationalError("the server did not answer in time") from None


def with_defaults(url: URL) -> URL:
    return url.set(query={**_DEFAULTS, **url.query, "client_encoding": "utf8"})


def configure(engine: Engine) -> Engine:
    @event.listens_for(engine, "do_connect")
    def connect(_dialect: object, _record: object, given: Any, named: Any) -> _Connection:
        # Behind PgBouncer, a prepared statement may meet another session, or its namesake there.
        return _Connection.connect(*given, **named, prepare_threshold=None)

    return engine


@contextmanager
def patience(connection: Connection, seconds: float | None) -> Iterator[None]:
    """How long each statement within the block may take."""
    own = connection.connection.driver_connection
    assert isinstance(own, _Connection)
    usual, own.patience = own.patience, seconds
    try:
        yield
    finally:
        own.patience = usual


def wait_until_up(engine: Engine, seconds: float) -> None:
    """Wait for a server that is absent or starting. A wrong name or password is no reason to."""
    _, named = engine.dialect.create_connect_args(engine.url)
    conninfo = make_conninfo(**{key: named[key] for key in named if key != "context"}).encode()
    deadline, has_waited = time.monotonic() + seconds, False
    while pq.PGconn.ping(conninfo) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE):
        if time.monotonic() >= deadline:
            return
        if not has_waited:
            log("waiting for the database", logging.WARNING, seconds=seconds)
        has_waited = True
        time.sleep(0.25)


def check_encoding(connection: Connection) -> None:
    encoding = connection.exec_driver_sql("SHOW server_encoding").scalar()
    if encoding != "UTF8":
        raise SetupError(
            f"The database's encoding is {encoding}, which cannot hold every name and label. "
            "Make one with `createdb --encoding UTF8 --template template0 NAME`."
        )
