"""Runs `capped.py` in a child process, which then waits a while for another file.

Starting one costs some 200 ms, most of it in importing polars.
"""

import atexit
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import orjson

from keynodes.errors import InputError, LimitError
from keynodes.tables.formats import capped

_LONGEST_SECONDS = 600
_REUSED_BELOW_BYTES = 2**25  # After a larger table it holds memory that is better given back.


class _Child:
    def __init__(self, form: str) -> None:
        self.link, theirs = socket.socketpair()
        self.link.settimeout(_LONGEST_SECONDS)
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", capped.__file__, form],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # Each thread's stack counts against the cap.
                env=os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
            )
        self.replies = self.link.makefile("rb")
        self.used_at = time.monotonic()
        # Reaps it when it leaves by itself.
        threading.Thread(target=self.process.wait, name="keynodes-parser", daemon=True).start()

    def is_waiting(self) -> bool:
        is_fresh = time.monotonic() - self.used_at < capped.IDLE_SECONDS - 10
        return is_fresh and self.process.returncode is None

    def send(self, job: dict[str, Any], source: bytes | IO[bytes]) -> None:
        data, files = (source, []) if isinstance(source, bytes) else (b"", [source.fileno()])
        with suppress(ConnectionError):  # It has died, which the lack of a reply will show.
            socket.send_fds(self.link, [b"."], files)
            self.link.sendall(orjson.dumps(job | {"size": len(data)}) + b"\n")
            self.link.sendall(data)

    def receive(self) -> tuple[int, bytes]:
        with suppress(ConnectionError):
            header = self.replies.read(capped.HEADER.size)
            if len(header) == capped.HEADER.size:
                kind, size = capped.HEADER.unpack(header)
                if len(data := self.replies.read(size)) == size:
                    return kind, data
        if self.process.wait() == 1:
            raise RuntimeError("The child process that parses workbooks and Parquet did not start.")
        return capped.OUT_OF_MEMORY, b""  # The parsers abort when they are refused memory.

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.replies.close()
        self.link.close()


# At most one for each format. A forked process must not use those of its parent.
_waiting: dict[tuple[int, str], _Child] = {}


@atexit.register
def _close_all() -> None:
    for key in list(_waiting):
        if key[0] == os.getpid() and (child := _waiting.pop(key, None)):
            child.close()


def parse(form: str, source: bytes | IO[bytes], job: dict[str, Any]) -> Iterator[bytes]:
    """The pieces that the child writes of a "workbook" or a "parquet" file."""
    key, noun = (os.getpid(), form), "Parquet file" if form == "parquet" else form
    child = _waiting.pop(key, None)
    if child and not child.is_waiting():
        child.close()
        child = None
    child, size, is_kept = child or _Child(form), 0, False
    try:
        child.send(job, source)
        while (reply := child.receive())[0] == capped.PIECE:
            size += len(reply[1])
            yield reply[1]
        if reply[0] == capped.DONE and size < _REUSED_BELOW_BYTES:
            child.used_at = time.monotonic()
            is_kept = _waiting.setdefault(key, child) is child
    except TimeoutError:
        raise LimitError(f"The {noun} took over {_LONGEST_SECONDS} seconds to read.") from None
    finally:
        if not is_kept:
            child.close()
    kind, reason = reply[0], reply[1].decode()
    if kind == capped.REFUSED:
        raise InputError(f"The {noun} cannot be read: {reason}.")
    if kind == capped.OUT_OF_MEMORY:
        reason = f"it expands past {job['memory']:,} bytes, the limit for a file of its size"
        reason += ". Look for stray cells far from the table" if form == "workbook" else ""
    if kind != capped.DONE:
        raise LimitError(f"The {noun} is too large: {reason}.")
