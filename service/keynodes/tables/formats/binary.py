"""Workbooks and Parquet."""

import io
import math
import tempfile
from collections.abc import Iterator
from typing import IO, Any

import orjson
import polars as pl

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells, as_text
from keynodes.tables.formats.archives import check_workbook, expanded_bytes
from keynodes.tables.formats.body import table_cells
from keynodes.tables.formats.child import parse
from keynodes.tables.formats.layout import HEAD_ROWS, find_layout
from keynodes.tables.formats.sizes import RequestLimits, most_cells
from keynodes.tables.names import listed, quote
from keynodes.tables.options import Assumed, ReadOptions

_PARQUET = Assumed(format="parquet")


def read_workbook(
    data: bytes, options: ReadOptions, limits: Limits, most_rows: float, *, for_training: bool
) -> Cells:
    check_workbook(data, limits, most_rows if options.sheet is None else math.inf)
    # An honest sheet's memory follows its unzipped size.
    job = _job(_base_memory(limits) + 16 * expanded_bytes(data), options, limits)
    about, *columns = map(orjson.loads, parse("workbook", data, job))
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
        sheets=about["sheets"],
        header_row=0 if layout.header is None else top + layout.header + 1,
    )
    body = [column[layout.body :] for column in columns]
    return table_cells(layout.names, body, options, assumed, warnings, for_training=for_training)


def read_parquet(data: bytes, options: ReadOptions, limits: Limits, most_rows: float) -> Cells:
    job = _job(_parquet_memory(len(data), limits), options, limits, most_rows)
    frame = pl.concat(map(pl.read_ipc_stream, parse("parquet", data, job)))
    return Cells(frame.to_dict(), frame.height, options, _PARQUET)


def parquet_parts(file: IO[bytes], options: ReadOptions, limits: Limits) -> Iterator[Cells]:
    """`file` is on disk, and so are its batches while they wait."""
    job = _job(_parquet_memory(file.seek(0, io.SEEK_END), limits), options, limits)
    format_cache: dict[object, object] = {}
    file.flush()
    with tempfile.TemporaryFile() as output:
        spans = [(output.tell(), output.write(batch)) for batch in parse("parquet", file, job)]

        def parts() -> Iterator[Cells]:
            for place, size in spans:
                output.seek(place)
                batch = pl.read_ipc_stream(output.read(size))
                yield Cells(batch.to_dict(), batch.height, options, _PARQUET)

        start = 0
        for part in parts():
            part.start, part.whole, part.format_cache = start, parts, format_cache
            start += part.rows
            yield part


def _parquet_memory(size: int, limits: Limits) -> int:
    most = 2 * limits.upload_bytes
    return _base_memory(limits) + min(most, max(2**26, 1000 * size))


def _base_memory(limits: Limits) -> int:
    return 2**26 if isinstance(limits, RequestLimits) else 2**29


def _job(
    memory: int, options: ReadOptions, limits: Limits, most_rows: float = math.inf
) -> dict[str, Any]:
    return {
        "sheet": options.sheet,
        "memory": memory,
        "bytes": limits.upload_bytes,
        "rows": most_rows if most_rows < math.inf else None,
        "columns": limits.columns,
        "cells": most_cells(limits),
    }
