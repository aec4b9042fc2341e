"""Workbooks and Parquet."""

import io
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from typing import IO

import orjson
import polars as pl

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells, as_text
from keynodes.tables.formats import capped
from keynodes.tables.formats.body import table_cells
from keynodes.tables.formats.layout import HEAD_ROWS, find_layout
from keynodes.tables.formats.sizes import most_cells
from keynodes.tables.names import listed, quote
from keynodes.tables.options import Assumed, ReadOptions

_BASE_MEMORY = 2**29
_LONGEST_SECONDS = 600
_PARQUET = Assumed(format="parquet")


def read_workbook(data: bytes, size: int, options: ReadOptions, limits: Limits) -> Cells:
    """`size` is that of the unzipped workbook, which an honest sheet's memory follows."""
    output = _parse("workbook", data, _BASE_MEMORY + 16 * size, options, limits)
    about, *columns = map(orjson.loads, io.BytesIO(output))
    top, warnings = about["top"], []
    if len(about["sheets"]) > 1 and options.sheet is None:
        warnings.append(
            f"Of the sheets {listed(about['sheets'])}, {quote(about['sheet'])} was read. "
            "Set `sheet` to read another."
        )
    header_row = options.header_row
    if header_row and header_row <= top:
        raise InputError(f"`header_row` is {header_row}, but the sheet starts at row {top + 1}.")
    header_row = header_row and header_row - top
    first_rows = zip(*(one[: HEAD_ROWS + (header_row or 0)] for one in columns), strict=True)
    head = [[as_text(cell) or "" for cell in row] for row in first_rows]
    layout = find_layout(head, header_row, warnings)
    assumed = Assumed(
        format="workbook",
        sheet=about["sheet"],
        header_row=0 if layout.header is None else top + layout.header + 1,
    )
    body = [column[layout.body :] for column in columns]
    return table_cells(layout.names, body, options, assumed, warnings)


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data[:4096]


def read_parquet(data: bytes, options: ReadOptions, limits: Limits) -> Cells:
    memory = _parquet_memory(len(data), limits)
    frame = pl.concat(_batches(io.BytesIO(_parse("parquet", data, memory, options, limits))))
    return Cells(frame.to_dict(), frame.height, options, _PARQUET)


def parquet_parts(file: IO[bytes], options: ReadOptions, limits: Limits) -> Iterator[Cells]:
    """`file` is on disk, and so are its batches while they wait."""
    memory, start = _parquet_memory(file.seek(0, io.SEEK_END), limits), 0
    format_cache: dict[object, object] = {}
    file.flush()
    with tempfile.TemporaryFile() as output:
        _parse("parquet", file, memory, options, limits, output)

        def parts() -> Iterator[Cells]:
            for batch in _batches(output):
                yield Cells(batch.to_dict(), batch.height, options, _PARQUET)

        for part in parts():
            part.start, part.whole, part.format_cache = start, parts, format_cache
            start += part.rows
            yield part


def _parquet_memory(size: int, limits: Limits) -> int:
    return 2 * _BASE_MEMORY + min(2 * limits.upload_bytes, 1000 * size)


def _batches(output: IO[bytes]) -> Iterator[pl.DataFrame]:
    place, end = 0, output.seek(0, io.SEEK_END)
    while place < end:
        output.seek(place)
        size = int.from_bytes(output.read(8))
        place += 8 + size
        yield pl.read_ipc_stream(output.read(size))


def _parse(
    form: str,
    source: bytes | IO[bytes],
    memory: int,
    options: ReadOptions,
    limits: Limits,
    output: IO[bytes] | int = subprocess.PIPE,
) -> bytes:
    job = {
        "format": form,
        "sheet": options.sheet,
        "memory": memory,
        "bytes": limits.upload_bytes,
        "columns": limits.columns,
        "cells": most_cells(limits),
    }
    noun = "Parquet file" if form == "parquet" else form
    try:
        done = subprocess.run(
            [sys.executable, "-P", capped.__file__, orjson.dumps(job).decode()],
            input=source if isinstance(source, bytes) else None,
            stdin=None if isinstance(source, bytes) else source,
            stdout=output,
            stderr=subprocess.PIPE,
            timeout=_LONGEST_SECONDS,
            # Each thread's stack counts against the cap.
            env=os.environ | {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"},
        )
    except subprocess.TimeoutExpired:
        raise LimitError(f"The {noun} took over {_LONGEST_SECONDS} seconds to read.") from None
    if done.returncode == 0:
        return done.stdout
    reason = done.stderr.decode(errors="replace").rpartition("\n")[2]
    if done.returncode == capped.REFUSED:
        raise InputError(f"The {noun} cannot be read: {reason}.")
    if done.returncode == capped.UNWRITTEN:
        raise OSError(reason)
    if done.returncode == 1:
        raise RuntimeError(f"The {noun} reader did not start: {done.stderr[-500:]!r}")
    if done.returncode != capped.TOO_LARGE or not reason:
        reason = f"it expands past {memory:,} bytes, the limit for a file of its size"
        reason += ". Look for stray cells far from the table" if form == "workbook" else ""
    raise LimitError(f"The {noun} is too large: {reason}.")
