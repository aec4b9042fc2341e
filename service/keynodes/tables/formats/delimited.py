"""The rows of CSV and its relatives, which polars parses."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.body import table_cells
from keynodes.tables.formats.dialect import Head, read_head, split_records
from keynodes.tables.formats.footers import another_table
from keynodes.tables.formats.layout import Row, is_word
from keynodes.tables.formats.sizes import check_cells
from keynodes.tables.names import MISSING_MARKERS
from keynodes.tables.numbers import SURELY
from keynodes.tables.options import Mark, ReadOptions

LARGE_FILE = 2**18
_PIECE = 2**18
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})").fullmatch


class Place(NamedTuple):
    rows: int
    lines: int


def read_delimited(
    data: bytes, encoding: str, options: ReadOptions, limits: Limits, *, for_training: bool
) -> Cells:
    data = clean_text(data)
    head = read_head(data, encoding, options, limits)
    large = len(data) > LARGE_FILE and for_training
    lines, padded = _survey(data, head.separator)
    check_cells(lines - head.start, len(head.names), len(data) // 4, limits)
    has_bare_na = head.quotes_every_word and b'"NA"' not in data
    # Told of decimal commas, polars still takes 1.234 for a fraction.
    mark: Mark = "," if large and head.separator != "," and b"." not in data else "."
    frame = None
    if large and options.decimal in (None, mark) and not head.is_spaced:
        types, markers = _plain_types(head.rows, len(head.names), mark, padded)
        markers = _na_markers(head) if has_bare_na else markers
        frame = _parse(data, head.separator, head.start, types, markers, mark)
    if frame is None:
        frame = read_rows(data, head, has_bare_na=has_bare_na)
    if for_training and set(head.names[-1]) == {","} and frame.dtypes[-1] == pl.String:
        # A spreadsheet that took commas for the separator has padded each line with some.
        frame = frame.with_columns(pl.last().str.strip_chars(",").replace("", None))
    decimal = mark if pl.Float64 in frame.dtypes else None
    assumed = head.assumed.model_copy(update={"decimal": decimal})
    return table_cells(
        head.names, frame.get_columns(), options, assumed, head.warnings, for_training=for_training
    )


def read_rows(
    data: bytes, head: Head, before: Place | None = None, *, has_bare_na: bool
) -> pl.DataFrame:
    """The text below the head's lines. If `data` is a part, `before` is what lies above it."""
    types: list[pl.DataType] = [pl.String()] * len(head.names)
    frame, markers = None, _na_markers(head) if has_bare_na else {}
    if not head.is_spaced:
        frame = _parse(data, head.separator, head.start, types, markers)
    if frame is None:
        frame = _parse(_tidy(data, head, before), "\t", 1, types, markers)
    if frame is None:
        raise InputError("The file is not a table: check its quotes, or set `separator`.")
    return frame


def _na_markers(head: Head) -> dict[str, str]:
    return dict.fromkeys(map(str, range(len(head.names))), "NA")


def clean_text(data: bytes, lines_before: int = 0) -> bytes:
    """polars takes LF and CRLF, but not a lone CR."""
    if (nul := data.find(b"\0")) >= 0:
        line = lines_before + data.count(b"\n", 0, nul) + 1
        raise InputError(f"Line {line:,} holds a NUL byte. If this is text, set `encoding`.")
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _survey(data: bytes, separator: str) -> tuple[int, bool]:
    """The number of lines, and whether any cell starts like the code 007."""
    lines, padded = 1, False
    array = np.frombuffer(data, np.uint8)
    for start in range(0, len(array), _PIECE):
        piece = array[start : start + _PIECE + 2]
        ends = piece == ord("\n")
        lines += int(np.count_nonzero(ends[:_PIECE]))
        if not padded:
            ends |= (piece == ord(separator)) | (piece == ord('"')) | (piece == ord(" "))
            padded = bool((ends[:-2] & (piece[1:-1] == 48) & (piece[2:] - 48 < 10)).any())
    return lines, padded


def _plain_types(
    body: list[Row], width: int, mark: Mark, padded: bool
) -> tuple[list[pl.DataType], dict[str, str]]:
    """The columns that polars may parse as numbers, which halves the time and the memory.

    It parses strictly, so if a column turns out otherwise, the file is read again as text.
    """
    types: list[pl.DataType] = [pl.String()] * width
    markers = {}
    fraction = re.compile(rf"-?[0-9]+(\{mark}[0-9]+)?([eE][+-]?[0-9]+)?").fullmatch
    sure = re.compile(SURELY[mark]).search
    for index in range(width):
        cells = {row[index] for row in body if index < len(row)} - {""}
        missing = {cell for cell in cells if cell.lower() in MISSING_MARKERS}
        cells -= missing
        if not cells or len(missing) > 1:
            continue
        if all(map(_INTEGER, cells)):
            if not padded:
                types[index] = pl.Int32() if max(map(len, cells)) < 7 else pl.Int64()
        elif all(map(fraction, cells)) and any(map(sure, cells)):
            types[index] = pl.Float64()
        if missing and types[index] != pl.String:
            markers[str(index)] = missing.pop()
    return types, markers


def _parse(
    data: bytes,
    separator: str,
    start: int,
    types: list[pl.DataType],
    markers: dict[str, str],
    mark: Mark = ".",
) -> pl.DataFrame | None:
    schema = {str(index): kind for index, kind in enumerate(types)}
    if data.startswith((b"x^", b"x\x01", b"x\xda")):  # polars would inflate it as zlib.
        data, start = b"\n" + data, start + 1
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=start,
            schema=schema,
            null_values=markers or None,
            decimal_comma=mark == ",",
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None


def _tidy(data: bytes, head: Head, part: Place | None) -> bytes:
    """Rewrites what polars refuses as strict CSV, below one line of padding."""
    before, last_blank = part or Place(0, 0), 0
    separator, width, start = head.separator, len(head.names), before.lines + head.start
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(output, delimiter="\t")
    writer.writerow([""] * width)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n")
    records = (one for one in split_records(lines, separator, before.lines) if one.line >= start)
    for number, (cells, line, _) in enumerate(records, before.rows + 1):
        filled = [cell.strip() for cell in cells if cell.strip()]
        last_blank = last_blank if filled else number
        if any(cell.strip() for cell in cells[width:]):
            is_below_gap = last_blank > max(3, number - 4)
            if not part and is_below_gap and all(map(is_word, filled)):
                head.warnings.append(another_table(filled[0]))
                break
            raise InputError(
                f"Row {number:,} (line {line + 1:,}) has {len(cells):,} cells, but the header has "
                f"{width:,}. Quote any cell that holds {separator!r}, "
                "or set `separator` or `header_row`."
            )
        writer.writerow(cells[:width])
    output.seek(0)
    return output.buffer.read()
