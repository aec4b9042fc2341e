"""Connections to SQLite or PostgreSQL, with the same guarantees on both."""

import fcntl
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Concatenate

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url

import keynodes_migrations
from keynodes_service.errors import SetupError
from keynodes_service.settings import Settings
from keynodes_service.store import postgresql

# The database is down, locked, full or out of connections: the same call may work later.
UNAVAILABLE = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)

# Earlier versions can corrupt a write-ahead log that several processes write to.
_WAL_IS_SAFE = sqlite3.sqlite_version_info >= (3, 51, 3)
_MIGRATION_LOCK = int.from_bytes(b"keynodes")
# Room for the journal of deleting one piece of a blob, twice over.
_RESERVE_BYTES = 16 * 2**20
# Longer than a frozen process can hold a lock.
_WRITE_SECONDS = 15


def new_id() -> str:
    return secrets.token_hex(12)


def is_full(error: BaseException) -> bool:
    cause = getattr(error, "orig", None)
    # SQLite reports a quota or a limit on file size as a failed write.
    full = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
    return (
        getattr(cause, "sqlite_errorcode", None) in full
        or getattr(cause, "sqlstate", None) == "53100"
    )


def is_locked(error: BaseException) -> bool:
    return getattr(getattr(error, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def cause_of(error: BaseException) -> str:
    """The driver's own first line, which has neither the statement nor the password."""
    return str(getattr(error, "orig", error)).partition("\n")[0]


class Database:
    def __init__(self, settings: Settings) -> None:
        url = _url(settings)
        self._file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self._writers: AbstractContextManager[object]
        if self._file:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.engine = self._reserved = _sqlite_engine(url)
            # A deferred transaction that starts to write fails at once instead of waiting.
            self._begin = "BEGIN IMMEDIATE"
            # Threads queue here, since SQLite's own waiting is a sleep that grows to 100 ms.
            self._writers = threading.RLock()
        else:
            self.engine, self._reserved = _postgresql_engine(url, 10), _postgresql_engine(url, 2)
            # A process that freezes in mid-transaction must not hold its locks for ever.
            self._begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'"
            self._writers = nullcontext()

    def read(self) -> Connection:
        """A connection outside any transaction, to use in a `with` block."""
        return self.engine.connect()

    def read_reserved(self) -> Connection:
        """As `read`, for the polls of keys and references, which no load may keep waiting."""
        return self._reserved.connect()

    @contextmanager
    def write(self, *, seconds: float | None = _WRITE_SECONDS) -> Iterator[Connection]:
        """A transaction that commits at the end of the block, unless the block raises.

        On PostgreSQL, each statement has `seconds` to answer.
        """
        with (
            self._writers,
            self.engine.connect() as connection,
            nullcontext() if self._file else postgresql.patience(connection, seconds),
        ):
            connection.exec_driver_sql(self._begin)
            yield connection
            connection.commit()

    def free[**Arguments, Result](
        self,
        change: Callable[Concatenate[Connection, Arguments], Result],
        *given: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Make a change that deletes or ends something, even on a full disk.

        SQLite needs room for a journal to do so, which a file beside it keeps in reserve.
        """
        try:
            with self.write() as connection:
                return change(connection, *given, **named)
        except UNAVAILABLE as error:
            if not (self._file and is_full(error)):
                raise
        with self._writers:
            self._resize_reserve(0)
            try:
                self._empty_log()
                with self.write() as connection:
                    result = change(connection, *given, **named)
                self._empty_log()
                return result
            finally:
                self._resize_reserve(_RESERVE_BYTES)

    def wait_until_up(self, seconds: float) -> None:
        if not self._file:
            postgresql.wait_until_up(self.engine, seconds)

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of processes may do so at once."""
        with self._prepared_file(), self.write(seconds=None) as connection:
            if not self._file:
                postgresql.check_encoding(connection)
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            revision = None
            if inspect(connection).has_table("alembic_version"):
                found = connection.exec_driver_sql("SELECT version_num FROM alembic_version")
                revision = found.scalar()
            if revision not in (None, *keynodes_migrations.REVISIONS):
                raise SetupError(
                    f"The database is at revision {revision}, which this version of Keynodes "
                    "does not know. Upgrade Keynodes, or use another database."
                )
            if revision != keynodes_migrations.REVISIONS[-1]:
                keynodes_migrations.upgrade(connection)

    def close(self) -> None:
        self.engine.dispose()
        self._reserved.dispose()

    def _resize_reserve(self, size: int) -> None:
        """As far as there is room."""
        with suppress(OSError), Path(f"{self._file}.reserve").open("ab", buffering=0) as file:
            file.truncate(min(size, file.tell()))
            for _ in range(os.fstat(file.fileno()).st_size, size, 2**20):
                file.write(bytes(2**20))

    def _empty_log(self) -> None:
        """With a write-ahead log, space comes back only at a checkpoint."""
        with suppress(*UNAVAILABLE), self.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _prepared_file(self) -> Iterator[None]:
        """Set what SQLite keeps in the file itself. These pragmas do not wait for its locks."""
        if not self._file:
            yield
            return
        with Path(f"{self._file}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self.read() as connection:
                if self._file.stat().st_size == 0:
                    self._file.chmod(0o600)
                    # Blobs are written three times as fast as with the default of 4 KiB.
                    connection.exec_driver_sql("PRAGMA page_size = 16384")
                    connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
                if _WAL_IS_SAFE:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            yield
            self._resize_reserve(_RESERVE_BYTES)


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        file = settings.data_dir.expanduser().absolute() / "keynodes.db"
        return URL.create("sqlite", database=str(file))
    mistake = "KEYNODES_DATABASE_URL must look like postgresql://user:password@host/name."
    try:
        url = make_url(settings.database_url.get_secret_value())
    except exc.ArgumentError, ValueError:
        raise SetupError(mistake) from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise SetupError(mistake)


def _engine(url: URL, **options: Any) -> Engine:
    # Transactions are begun by hand, so a read is one statement and holds no lock afterwards.
    return create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, pool_use_lifo=True, **options
    )


def _sqlite_engine(url: URL) -> Engine:
    engine = _engine(url, connect_args={"timeout": 20}, pool_size=10, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        # SQLite's own knows only ASCII, so a search for "béton" would miss "BÉTON".
        connection.create_function("lower", 1, lambda text: text and text.lower())
        connection.execute("PRAGMA foreign_keys = ON")
        # Holds a piece of a blob. Pages that spill would lock readers out before the commit.
        connection.execute("PRAGMA cache_spill = 1024")
        connection.execute("PRAGMA synchronous = FULL")
        if _WAL_IS_SAFE:
            # Keeps the log at about one piece, which the reserve has room for.
            connection.execute("PRAGMA wal_autocheckpoint = 256")
        else:
            connection.execute("PRAGMA journal_mode = TRUNCATE")

    return engine


def _postgresql_engine(url: URL, connections: int) -> Engine:
    pool = {"pool_size": connections, "max_overflow": 0, "pool_timeout": 10, "pool_pre_ping": True}
    return postgresql.configure(_engine(postgresql.with_defaults(url), **pool))
