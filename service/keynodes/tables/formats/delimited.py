"""CSV and its relatives. CleverCSV finds the separator and polars parses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.layout import HEAD_ROWS, Layout, Row, find_layout, table_cells
from keynodes.tables.formats.sizes import check_cells
from keynodes.tables.names import MISSING_MARKERS, check_width
from keynodes.tables.numbers import SURELY
from keynodes.tables.options import Assumed, Mark, ReadOptions

LARGE_FILE = 2**22
_HEAD_BYTES, _LONGEST_HEAD, _SNIFFED, _PIECE = 2**16, 2**23, 2**13, 2**18
_SEPARATORS = ",;\t| "
_HINT = re.compile(r'"?sep=([\t -~])"?\s*?\n', re.IGNORECASE)
_COMMA_NUMBERS = re.compile(r"[^,\n]*(\n(-?[\d.]+(,\d+)?)?\r?)+")
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})").fullmatch


class Record(NamedTuple):
    cells: Row
    line: int  # How many lines come before it.
    end: int


def read_delimited(
    data: bytes, encoding: str, options: ReadOptions, limits: Limits, *, keep_text: bool
) -> Cells:
    if (nul := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise InputError(f"Line {line:,} holds a NUL byte. If this is text, set `encoding`.")
    data = _plain_line_ends(data)
    text = _head_text(data, options.header_row or 0)
    hint = _HINT.match(text)
    if hint:
        text = text[hint.end() - 1 :]
    separator = options.separator or (hint[1] if hint else _find_separator(text))
    separator = "\t" if len(separator) > 1 else separator
    records = _head(text, separator, options.header_row or 0, whole=len(data) <= _HEAD_BYTES)
    rows, warnings = [record.cells for record in records], list[str]()
    check_width(max(map(len, rows), default=0), limits)
    # `header_row` counts lines, and a title in quotes may span several.
    row = options.header_row and 1 + sum(r.end < options.header_row for r in records)
    layout = find_layout(rows, row, warnings)
    names = _names(layout, rows[layout.body :], separator, text)
    start = records[layout.body - 1].end if layout.body else 0

    large = len(data) > LARGE_FILE and not keep_text
    lines, padded = _survey(data, separator)
    check_cells(lines - start, len(names), len(data) // 4, limits)
    types: list[pl.DataType] = [pl.String()] * len(names)
    markers: dict[str, str] = {}
    # Told of decimal commas, polars still takes 1.234 for a fraction.
    mark: Mark = "," if large and separator != "," and b"." not in data else "."
    if large and options.decimal in (None, mark):
        types, markers = _plain_types(rows[layout.body :], len(names), mark, padded)
    if _quotes_every_word(text) and b'"NA"' not in data:
        markers = dict.fromkeys(map(str, range(len(names))), "NA")
    spaced = separator == " " or f'{separator} "' in text
    frame = None if spaced else _parse(data, separator, start, types, markers, mark)
    if frame is None:
        tidy = _tidy(data, separator, start, len(names))
        frame = _parse(tidy, "\t", 1, types, markers, mark)
    if frame is None:
        raise InputError("The file is not a table: check its quotes, or set `separator`.")
    assumed = Assumed(
        format="csv",
        encoding=encoding,
        separator=separator,
        decimal=mark if pl.Float64 in frame.dtypes else None,
        header_row=0 if layout.header is None else records[layout.header].line + 1,
    )
    return table_cells(names, frame.get_columns(), options, assumed, warnings)


def _plain_line_ends(data: bytes) -> bytes:
    """polars takes LF and CRLF, but not a lone CR."""
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        return data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data


def _head_text(data: bytes, header_row: int) -> str:
    """Whole lines from the top: enough of them to see the layout, however wide they are."""
    end = 0
    for _ in range(header_row + 12):
        end = data.find(b"\n", end, _LONGEST_HEAD) + 1 or min(len(data), _LONGEST_HEAD)
    end = len(data) if len(data) <= _HEAD_BYTES else max(end, data.rfind(b"\n", 0, _HEAD_BYTES) + 1)
    if end == _LONGEST_HEAD and b"\n" not in data[:end]:
        raise LimitError(f"The first line is over the limit of {_LONGEST_HEAD:,} bytes.")
    return data[:end].decode(errors="ignore")


def _find_separator(text: str) -> str:
    lines = [line for line in text.split("\n")[:HEAD_ROWS] if line.strip()]
    if not lines:
        return ","
    if "," in text and _COMMA_NUMBERS.fullmatch("\n".join(lines)):
        return ";"  # One column of numbers with decimal commas.
    # A table's separator is on most of its lines, which spares most files the detector.
    common = [mark for mark in _SEPARATORS if sum(mark in one for one in lines) >= len(lines) / 2]
    if " " in common and not _is_spaced(lines, common):
        common.remove(" ")
    if not common or '"' in text:  # Most lines may lie inside quoted cells.
        common += [mark for mark in _SEPARATORS[:-1] if mark in lines[0] and mark not in common]
    if len(common) < 2:
        return common[0] if common else ","
    import clevercsv

    sample = "\n".join(line[: _SNIFFED // 8] for line in lines)[:_SNIFFED]
    wide = max(map(len, lines)) > _SNIFFED // 8
    dialect = None if wide else clevercsv.Detector().detect(sample, delimiters=common)
    if dialect and dialect.delimiter:
        return str(dialect.delimiter)
    # Cut lines mislead the detector, so the mark that most lines have equally often is taken.
    counts = Counter((mark, line.count(mark)) for mark in common for line in lines if mark in line)
    return counts.most_common(1)[0][0][0]


def _is_spaced(lines: list[str], common: list[str]) -> bool:
    """Whether spaces part the columns, and not just the words of a cell."""
    if any(mark in lines[0] and mark in lines[-1] for mark in common if mark != " "):
        return False
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    body = rows[len(rows) // 2 :]
    numbers = any(re.fullmatch(r"[-+\d.,eE]+", cell) for row in body for cell in row)
    return numbers and len(rows[0]) > 1 and len(set(map(len, body))) == 1


def _records(lines: Iterator[str], separator: str) -> Iterator[Record]:
    """Forgives stray quotes and spaces within a line, but no quote that swallows other lines."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line.rstrip() + "\n" if separator == " " else line)
            yield taken[-1]
        taken.append("")

    done = 0
    try:
        for cells in csv.reader(noted(), delimiter=separator, skipinitialspace=True):
            if len(taken) > 1:
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
            yield Record(cells, done, done + len(taken))
            done += len(taken)
            taken.clear()
    except csv.Error as error:
        raise InputError(
            f"Line {done + 1:,} has a quote that is not closed, or too long a cell ({error})."
        ) from None


def _head(text: str, separator: str, header_row: int, *, whole: bool) -> list[Record]:
    records: list[Record] = []
    try:
        records.extend(islice(_records(io.StringIO(text), separator), HEAD_ROWS + header_row))
    except InputError:
        if whole or not records:  # Otherwise the head may just end inside a quoted cell.
            raise
    return records


def _names(layout: Layout, body: list[Row], separator: str, text: str) -> Row:
    """R writes a name for each row, and none for that column."""
    body = [row for row in body if any(row)]
    one_more = body and all(len(row) == len(layout.names) + 1 for row in body)
    named = one_more and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)
    if named and len(body) > 1 and (separator in " \t" or text.startswith('"')):
        return ["", *layout.names]
    return layout.names


def _quotes_every_word(text: str) -> bool:
    """R does, so that a bare NA is missing even among words."""
    below = text.partition("\n")[2]
    if not text.startswith('"') or '"' not in below:
        return False
    bare = re.sub(r'"[^"]*("|$)|NA|NaN|Inf|TRUE|FALSE|\d[eE]', "", below)
    return not re.search(r"[^\W\d]", bare)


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

    It parses strictly, so a column that turns out otherwise is read again as text.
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
    mark: Mark,
) -> pl.DataFrame | None:
    schema = {str(index): kind for index, kind in enumerate(types)}
    if data.startswith((b"x^", b"x\x01", b"x\xda")):  # polars would inflate it as zlib.
        data, start = b"\n" + data, start + 1
    for attempt in range(5):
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
        except pl.exceptions.PolarsError as error:
            culprit = re.search(r"as dtype `[fi]\d+` at column '(\d+)'", str(error))
            if not culprit or schema.get(culprit[1], pl.String) == pl.String:
                break
            failed = [culprit[1]] if attempt < 3 else [k for k in schema if schema[k].is_numeric()]
            schema |= dict.fromkeys(failed, pl.String())
            markers = {key: marker for key, marker in markers.items() if key not in failed}
    return None


def _tidy(data: bytes, separator: str, start: int, width: int) -> bytes:
    """Rewrites what polars refuses as strict CSV, below one line of padding."""
    output = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="")
    writer = csv.writer(output, delimiter="\t")
    writer.writerow([""] * width)
    lines = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="\n")
    records = (record for record in _records(lines, separator) if record.line >= start)
    for number, (cells, line, _) in enumerate(records, 1):
        if any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"Row {number:,} (line {line + 1:,}) has {len(cells):,} cells, but the header has "
                f"{width:,}. Quote any cell that holds {separator!r}, "
                "or set `separator` or `header_row`."
            )
        writer.writerow(cells[:width])
    output.seek(0)
    return output.buffer.read()
