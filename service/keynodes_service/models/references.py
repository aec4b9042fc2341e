"""What each reference in use means, kept in memory and kept true.

A change made anywhere is found by `refresh`. One that this server made, or told a client of, counts
at once: it gives the name a new stamp, and whatever was read under another stamp is read again.
"""

import asyncio
import mmap
import os
import secrets
import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from keynodes_service.errors import NotFoundError
from keynodes_service.models.flights import Flights
from keynodes_service.models.store import Version, resolve, resolve_around
from keynodes_service.store.database import UNAVAILABLE, Database

_SLOTS = 1024
# How long a request waits for the database before it takes the last known answer.
_PATIENCE_SECONDS = 2


# A project, and a reference within it.
Scoped = tuple[str, str]


class _Meaning(NamedTuple):
    version: Version
    slot: int
    stamp: int


class References:
    """Only `changed` and `saw` may be called off the event loop."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._meanings: dict[Scoped, _Meaning] = {}
        self._readings = Flights[Version]()
        self._thread = ThreadPoolExecutor(1, "references")
        self._stamps = _shared_stamps()
        # Call before telling a client that a version exists. Only the first time costs anything.
        self.saw = lru_cache(4096)(lambda project, name, version: self.changed(project, name))

    def changed(self, project: str, name: str) -> None:
        """Call after committing a change to a name's versions or aliases."""
        self._stamps[_slot_of(project, name)] = secrets.randbits(64)

    def known(self, reference: Scoped) -> Version | None:
        meaning = self._meanings.get(reference)
        if meaning and self._stamps[meaning.slot] == meaning.stamp:
            return meaning.version
        return None

    async def find(self, reference: Scoped) -> Version:
        slot = _slot_of(reference[0], reference[1].partition("@")[0])
        stamp, last = self._stamps[slot], self._meanings.get(reference)
        if last and last.stamp == stamp:
            return last.version
        reading = self._readings.join(
            (reference, stamp), lambda: self._read(reference, slot, stamp)
        )
        if last is None:
            return await reading
        try:
            return await asyncio.wait_for(reading, _PATIENCE_SECONDS)
        except (TimeoutError, *UNAVAILABLE):
            if self._meanings.get(reference) is last:
                self._meanings[reference] = last._replace(stamp=stamp)
            return last.version

    def forget(self, reference: Scoped) -> None:
        self._meanings.pop(reference, None)

    def forget_version(self, version_id: str) -> None:
        kept = self._meanings.items()
        self._meanings = {ref: meaning for ref, meaning in kept if meaning.version.id != version_id}

    async def refresh(self, loaded: list[Version]) -> list[Version]:
        """Read every meaning again. Returns those of `loaded` that have been deleted."""
        before = dict(self._meanings)
        versions = [*loaded, *(meaning.version for meaning in before.values())]
        if not versions:
            return []

        def read() -> dict[Scoped, Version]:
            with self._database.read_reserved() as connection:
                return resolve_around(connection, versions)

        found = await asyncio.get_running_loop().run_in_executor(self._thread, read)
        for reference, meaning in before.items():
            # Otherwise a request has read it since, and that may be the later reading.
            if self._meanings.get(reference) is meaning:
                if reference in found:
                    self._meanings[reference] = meaning._replace(version=found[reference])
                else:
                    self.forget(reference)
        return [version for version in loaded if (version.project, version.reference) not in found]

    async def _read(self, reference: Scoped, slot: int, stamp: int) -> Version:
        def read() -> Version:
            with self._database.read() as connection:
                return resolve(connection, *reference)

        try:
            version = await run_in_threadpool(read)
        except NotFoundError:
            self.forget(reference)
            raise
        # A reply names its version, and a client may ask for that while the database is away.
        meaning = _Meaning(version, slot, stamp)
        self._meanings[reference] = self._meanings[version.project, version.reference] = meaning
        return version


def _slot_of(project: str, name: str) -> int:
    return zlib.crc32(f"{project}/{name}".encode(errors="replace")) % _SLOTS


def _shared_stamps() -> memoryview[int]:
    """Processes that share a port share this memory, through the folder of their metrics."""
    size = 8 * _SLOTS
    folder = os.environ.get("PROMETHEUS_MULTIPROC_DIR")
    if folder is None:
        return memoryview(bytearray(size)).cast("Q")
    with Path(folder, "model-stamps").open("a+b") as file:
        file.truncate(size)
        return memoryview(mmap.mmap(file.fileno(), size)).cast("Q")
