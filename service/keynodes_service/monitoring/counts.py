"""Counts by the hour, on their way from this process's memory into SQL, and back.

Each process writes rows of its own, and writes a row's whole total each time. So processes never
wait for one another, and a write whose outcome is unknown is safe to repeat.
"""

import logging
import threading
import time
import weakref
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import orjson
from sqlalchemy import Connection, delete, exists, func, select, text

from keynodes_service.logs import log, log_error
from keynodes_service.monitoring.alerts import note_new_counts
from keynodes_service.monitoring.usage import Sums, Usage, add_sums
from keynodes_service.store.database import UNAVAILABLE, Database, new_id
from keynodes_service.store.tables import drift_alerts, hourly_counts, model_versions, now
from keynodes_service.web.budget import Cost, Turn

HOUR = 3600
WRITE_SECONDS = 3.0
_LAST_WRITE_SECONDS = 5
_MOST_BYTES = 2**26
_ROWS_AT_ONCE = 100

_WRITE = text(
    "INSERT INTO hourly_counts (id, version_id, shadow_id, hour, data) "
    "VALUES (:id, :version_id, :shadow_id, :hour, :data) "
    "ON CONFLICT (id) DO UPDATE SET data = excluded.data"
)


class Subject(NamedTuple):
    """Whose counts: a version's own, or those that it made as a shadow."""

    version_id: str
    shadow_id: str = ""


@dataclass(eq=False)
class _Row:
    hour: int
    id: str = field(default_factory=new_id)
    sums: Sums = field(default_factory=dict)  # replaced, and never changed in place
    written: Sums | None = None

    @property
    def is_written(self) -> bool:
        return self.written is self.sums

    @property
    def nbytes(self) -> int:
        return 500 + sum(array.nbytes + 200 for array in self.sums.values())


class HourlyCounts:
    """Any thread may call it."""

    def __init__(self, database: Database, keep_days: int) -> None:
        self._database = database
        self._keep_hours = 24 * keep_days
        self._lock = threading.RLock()
        self._sources: dict[Usage, tuple[str, Callable[[], object]]] = {}
        self._rows: dict[Subject, list[_Row]] = {}
        self._is_full = False
        self._clock_offset = 0.0  # Hours are on the database's clock.
        self._expired_at_hour = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="counts", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Write what is left."""
        self._stopping.set()
        self._thread.join(_LAST_WRITE_SECONDS)
        with self._lock:
            if unwritten := len(self._unwritten()):
                log("counts not written", logging.WARNING, rows=unwritten)

    def track(self, version_id: str, usage: Usage, holder: object) -> None:
        """Collect from `usage` for as long as anything, a request too, refers to `holder`."""
        with self._lock:
            self._sources[usage] = version_id, weakref.ref(holder)

    def add(self, subject: Subject, sums: Sums) -> None:
        with self._lock:
            rows, hour = self._rows.setdefault(subject, []), self._hour()
            # In a long outage, later hours join the last one rather than take more memory.
            if not rows or (rows[-1].hour < hour and not self._is_full):
                rows.append(_Row(hour))
            add_sums(total := dict(rows[-1].sums), sums)
            rows[-1].sums = total

    def first_hour(self, hours: int) -> int:
        return self._hour() - min(hours, self._keep_hours)

    def read(self, subject: Subject, first_hour: int, turn: Turn) -> Sums:
        """The sum over every process, with what this one has yet to write."""
        self._collect()
        with self._lock:
            own = {r.id: r.sums for r in self._rows.get(subject, ()) if r.hour >= first_hour}
        stored, total = hourly_counts.c, Sums()
        query = select(stored.id, func.length(stored.data)).filter_by(**subject._asdict())
        with self._database.read() as connection:
            found = connection.execute(query.where(stored.hour >= first_hour)).all()
        sizes = {row_id: size for row_id, size in found if row_id not in own}
        memory = _ROWS_AT_ONCE * max(sizes.values(), default=0)
        turn.expect(Cost(memory, len(sizes) * 5e-5 + sum(sizes.values()) * 1e-7))
        ids = list(sizes)
        for start in range(0, len(ids), _ROWS_AT_ONCE):
            some = select(stored.data).where(stored.id.in_(ids[start : start + _ROWS_AT_ONCE]))
            with self._database.read() as connection:
                packed = connection.scalars(some).all()
            for data in packed:
                turn.check()
                add_sums(total, _unpack(data))
        for sums in own.values():
            add_sums(total, sums)
        return total

    def write(self) -> None:
        self._collect()
        with self._lock:
            self._release_memory()
            unwritten = self._unwritten()
        for start in range(0, len(unwritten), _ROWS_AT_ONCE):
            self._write_rows(unwritten[start : start + _ROWS_AT_ONCE])

    def expire(self) -> None:
        with self._database.read() as connection:
            self._set_clock(connection)
            first = self.first_hour(self._keep_hours)
            old = hourly_counts.c.hour < first, drift_alerts.c.created_at < first * HOUR
            has_old = any(connection.scalar(select(exists().where(is_old))) for is_old in old)

        def remove(connection: Connection) -> None:
            for table, is_old in zip((hourly_counts, drift_alerts), old, strict=True):
                connection.execute(delete(table).where(is_old))

        if has_old:
            self._database.free(remove)
        self._expired_at_hour = self._hour()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._stopping.wait(WRITE_SECONDS)
            try:
                # Through an outage the counts wait in memory, each under its own hour.
                with suppress(*UNAVAILABLE):
                    if not is_last and self._expired_at_hour != self._hour():
                        self.expire()
                with suppress(*UNAVAILABLE):
                    self.write()
            except Exception as error:
                log_error("counts not written", error)

    def _hour(self) -> int:
        return int((time.time() + self._clock_offset) // HOUR)

    def _set_clock(self, connection: Connection) -> None:
        self._clock_offset = connection.execute(select(now())).scalar_one() - time.time()

    def _collect(self) -> None:
        with self._lock:
            for usage, (version_id, holder) in list(self._sources.items()):
                # In this order, since a request may count until it lets go of the holder.
                if holder() is None:
                    del self._sources[usage]
                if sums := usage.take():
                    self.add(Subject(version_id), sums)

    def _unwritten(self) -> list[tuple[Subject, _Row]]:
        """By version, so that all processes take their locks in one order."""
        rows = sorted(self._rows.items())
        return [(subject, row) for subject, own in rows for row in own if not row.is_written]

    def _release_memory(self) -> None:
        """A written row is kept only so that the rest of its hour can join it."""
        first_kept, size = self._hour() + self._is_full, 0
        for subject, rows in list(self._rows.items()):
            rows[:] = [row for row in rows if not row.is_written or row.hour >= first_kept]
            size += sum(row.nbytes for row in rows)
            if size > 2 * _MOST_BYTES and rows:
                log("counts dropped", logging.WARNING, version_id=subject.version_id)
                rows.clear()
            if not rows:
                del self._rows[subject]
        self._is_full = size > _MOST_BYTES

    def _write_rows(self, rows: list[tuple[Subject, _Row]]) -> None:
        totals = {row: row.sums for _, row in rows}
        values = [
            {"id": row.id, "hour": row.hour, "data": _pack(totals[row]), **subject._asdict()}
            for subject, row in rows
        ]
        ids = model_versions.c.id
        versions = select(ids).where(ids.in_({subject.version_id for subject, _ in rows}))
        with self._database.write() as connection:
            # One that is being deleted waits for the next write, by when it is gone.
            hold = versions.with_for_update(read=True, key_share=True, skip_locked=True)
            held = set(connection.scalars(hold))
            waiting = set(connection.scalars(versions)) - held
            if values := [one for one in values if one["version_id"] in held]:
                connection.execute(_WRITE, values)
            counted = {subject.version_id for subject, _ in rows if not subject.shadow_id}
            note_new_counts(connection, sorted(counted & held))
        for subject, row in rows:
            if subject.version_id not in waiting:
                row.written = totals[row]


def _pack(sums: Sums) -> bytes:
    return zlib.compress(orjson.dumps(sums, option=orjson.OPT_SERIALIZE_NUMPY), 1)


def _unpack(data: bytes) -> Sums:
    return {name: np.array(one) for name, one in orjson.loads(zlib.decompress(data)).items()}
