"""Parses a workbook or a Parquet file in a process of its own, under a memory cap.

A few kilobytes of either can stand for terabytes, and their parsers abort the process when memory
runs out. This file is run as a script, with a socket as its standard input; to start quickly it
imports nothing of the package. `child.py` is the other end.
"""

import importlib
import io
import os
import socket
import struct
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import orjson

HEADER = struct.Struct("<BQ")  # A reply's kind and length.
PIECE, DONE, REFUSED, TOO_LARGE, OUT_OF_MEMORY = range(5)
IDLE_SECONDS = 300
_BATCH_CELLS = 2**19
_UNMEASURED_BYTES = 2**25


class RefusalError(Exception):
    """Its arguments are the kind of reply and the reason."""


def check_shape(rows: int, columns: int, job: dict[str, Any]) -> None:
    if columns > job["columns"] or rows * columns > job["cells"]:
        raise RefusalError(
            TOO_LARGE,
            f"it has {rows:,} rows of {columns:,} columns, and the limits are "
            f"{job['columns']:,} columns and {job['cells']:,} cells",
        )


def workbook(file: IO[bytes], job: dict[str, Any]) -> Iterator[bytes]:
    """JSON about the sheet, and then of each of its columns."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (wanted := job["sheet"]) is None:
        choices = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        choices = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        choices += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not choices:
            known = ", ".join(map(repr, names[:20]))
            raise RefusalError(REFUSED, f"it has no `sheet` {wanted!r}, only {known}")
        del choices[1:]
    # The first sheet that is more than a few notes, or else the fullest.
    loaded = []
    for name in choices:
        loaded.append(sheet := book.get_sheet_by_name(name, load_merged_cells=False))
        if sheet.width > 1 and sheet.height > 10:
            break
    sheet = max(loaded, key=lambda sheet: (sheet.width > 1, sheet.height))
    check_shape(sheet.height, sheet.width, job)
    about = {"sheet": sheet.name, "sheets": names, "top": (sheet.start or (0, 0))[0]}
    yield orjson.dumps(about)
    for column in zip(*sheet.to_python(empty_as_none=True), strict=True):
        # A workbook keeps every number as a float.
        cells = [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in column
        ]
        yield orjson.dumps(cells, default=timedelta.total_seconds)


def parquet(file: IO[bytes], job: dict[str, Any]) -> Iterator[bytes]:
    """Batches of rows as uncompressed Arrow."""
    import polars as pl

    scan = pl.scan_parquet(file)
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    if job["rows"] and rows > job["rows"]:
        raise RefusalError(TOO_LARGE, f"it has {rows:,} rows, and the limit is {job['rows']:,}")
    check_shape(rows, columns, job)
    step = max(_BATCH_CELLS // max(columns, 1), 100)

    def batches() -> Iterator[tuple[pl.DataFrame, int]]:
        size = 0
        for batch in scan.collect_batches(chunk_size=step) if rows > step else [scan.collect()]:
            text = batch.select(pl.col(pl.String, pl.Binary).cast(pl.Binary).bin.size().cast(int))
            size += max(int(batch.estimated_size()), sum(int(one.sum()) for one in text))
            if size > job["bytes"]:
                reason = f"it is over the limit of {job['bytes']:,} bytes after decompression"
                raise RefusalError(TOO_LARGE, reason)
            yield batch, size

    is_measured = rows <= step or not isinstance(file, io.BytesIO)
    for batch, size in batches():
        # The parent keeps these batches in memory, so it gets no more until all are known to fit.
        if size > _UNMEASURED_BYTES and not is_measured:
            is_measured = all(True for _ in batches())
        yield batch.write_ipc_stream(None, compat_level=pl.CompatLevel.newest()).getvalue()


def _cap_memory(allowance: int) -> None:
    """On top of what it has reserved so far."""
    if sys.platform == "linux":
        import resource

        pages = int(Path("/proc/self/statm").read_bytes().split()[5])
        memory = pages * resource.getpagesize() + allowance
        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        memory = memory if hard == resource.RLIM_INFINITY else min(memory, hard)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _replies(form: str, file: IO[bytes], job: dict[str, Any]) -> Iterator[tuple[int, bytes]]:
    try:
        for piece in (workbook if form == "workbook" else parquet)(file, job):
            yield PIECE, piece
        yield DONE, b""
    except RefusalError as refusal:
        yield refusal.args[0], refusal.args[1].encode(errors="replace")
    except BaseException as error:  # A parser's panic is not an Exception.
        if isinstance(error, MemoryError) or "Cell limit exceeded" in str(error):
            yield OUT_OF_MEMORY, b""
        else:
            reason = f"it is damaged, locked or of another kind ({str(error)[:200]!r})"
            yield REFUSED, reason.encode(errors="replace")


def _serve_one(form: str, link: socket.socket) -> bool:
    """A job is a byte, which may carry an open file, a line of JSON, and any bytes to parse."""
    link.settimeout(IDLE_SECONDS)
    started, files, _, _ = socket.recv_fds(link, 1, 1)
    if not started:
        return False
    link.settimeout(None)
    with link.makefile("rb") as stream:
        job = orjson.loads(stream.readline())
        data = stream.read(job["size"])
    with os.fdopen(files[0], "rb") if files else io.BytesIO(data) as file:
        file.seek(0)
        _cap_memory(job["memory"])
        for kind, reply in _replies(form, file, job):
            link.sendall(HEADER.pack(kind, len(reply)))
            link.sendall(reply)
    return True


def main(form: str) -> None:
    if form == "parquet":  # Its threads start at the first query, and are no part of a file's cap.
        importlib.import_module("polars").LazyFrame({"x": [1]}).sum().collect(engine="streaming")
    link = socket.socket(fileno=sys.stdin.fileno())
    try:
        while _serve_one(form, link):
            pass
    finally:
        os._exit(0)  # A usual exit would wait for the parser's threads.


if __name__ == "__main__":
    main(sys.argv[1])
