"""A file of any length, a part at a time. The rows are those that reading it whole would give."""

import io
import re
import tempfile
from collections.abc import Iterator
from typing import IO

import polars as pl

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats import read_bytes
from keynodes.tables.formats.archives import expanded, is_archive
from keynodes.tables.formats.binary import parquet_parts
from keynodes.tables.formats.body import table_parts
from keynodes.tables.formats.delimited import Place, clean_text, read_rows
from keynodes.tables.formats.dialect import LONGEST_LINE, read_head
from keynodes.tables.formats.signatures import is_delimited, is_parquet
from keynodes.tables.formats.sizes import RequestLimits, check_cells, check_size
from keynodes.tables.formats.text import find_encoding, utf8_pieces
from keynodes.tables.options import NO_OPTIONS, ReadOptions

_BLOCK_BYTES = 2**21
_TOP_BYTES = 4096


def read_parts(
    file: IO[bytes], options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Iterator[Cells]:
    """One part or more. CSV and Parquet, compressed or not, take the memory of a few parts.

    A workbook or JSON is one part, under the limits of a request.
    """
    sent = file.seek(0, io.SEEK_END)
    if not is_archive(file):
        yield from _plain_parts(file, sent, options, limits)
        return
    with tempfile.TemporaryFile() as plain:
        plain.writelines(expanded(file, limits))
        yield from _plain_parts(plain, sent, options, limits)


def _top(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read(_TOP_BYTES)


def _plain_parts(
    file: IO[bytes], sent: int, options: ReadOptions, limits: Limits
) -> Iterator[Cells]:
    top = _top(file)
    check_size(size := file.seek(0, io.SEEK_END), limits)
    if is_parquet(top) and not isinstance(file, io.BytesIO):
        yield from parquet_parts(file, options, limits)
        return
    if size > 2 * _BLOCK_BYTES and is_delimited(top):
        encoding = find_encoding(file, options.encoding)
        if is_delimited(next(utf8_pieces(file, encoding))):
            yield from _text_parts(file, encoding, options, limits)
            return
    check_size(size, limits := RequestLimits.of(sent, limits))
    file.seek(0)
    yield read_bytes(file.read(), options, limits, for_training=False)


def _text_parts(
    file: IO[bytes], encoding: str, options: ReadOptions, limits: Limits
) -> Iterator[Cells]:
    top = b""
    for lines in _whole_lines(file, encoding):
        top += lines
        if len(top) > _BLOCK_BYTES and (
            top.count(b"\n") > (options.header_row or 0) + 12 or len(top) > LONGEST_LINE
        ):
            break
    head, least = read_head(top, encoding, options, limits), len(top)
    del top
    has_bare_na = head.quotes_every_word and not any(
        b'"NA"' in lines for lines in _whole_lines(file, encoding)
    )

    def blocks() -> Iterator[list[pl.Series]]:
        before, size = Place(0, 0), 0
        for block in _whole_records(_whole_lines(file, encoding), head.separator, least):
            lines, size = before.lines + block.count(b"\n"), size + len(block)
            check_cells(lines - head.start, len(head.names), size // 4, limits)
            check_cells(lines - before.lines, len(head.names), len(block) // 4, limits)
            if before.lines:
                # A line stands in for the head, since polars would drop blank ones at the top.
                below, place = head._replace(start=1), Place(before.rows, before.lines - 1)
                frame = read_rows(b"-\n" + block, below, place, has_bare_na=has_bare_na)
            else:
                frame = read_rows(block, head, before, has_bare_na=has_bare_na)
            before = Place(before.rows + frame.height, lines)
            yield frame.get_columns()

    return table_parts(head.names, blocks, options, head.assumed, head.warnings)


def _whole_lines(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    rest, lines = b"", 0
    for piece in utf8_pieces(file, encoding):
        rest += piece
        # A CR at the very end may have its LF in the next piece.
        end = rest.rfind(b"\n") + 1 or rest.rstrip(b"\r").rfind(b"\r") + 1
        if not end and len(rest) > LONGEST_LINE:
            raise _too_long(lines + 1)
        text, rest = clean_text(rest[:end], lines), rest[end:]
        lines += text.count(b"\n")
        yield text
    yield clean_text(rest, lines)


def _whole_records(texts: Iterator[bytes], separator: str, least: int) -> Iterator[bytes]:
    """Blocks that end outside quotes. The last is never short, so it has all of any notes."""
    mark = re.escape(separator).encode()
    cell = rb'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^%b\n]*+' % mark
    records = re.compile(rb"(?:%b(?:%b%b)*+\n)*+" % (cell, mark, cell)).match
    held, line = b"", 1
    for text in texts:
        held += text
        if len(held) < least + _BLOCK_BYTES // 2:
            continue
        end = held.rfind(b"\n", 0, len(held) - _BLOCK_BYTES // 2) + 1
        if held.find(b'"', 0, end) >= 0 and (found := records(held, 0, end)):
            end = found.end()
        if end:
            yield held[:end]
            line += held.count(b"\n", 0, end)
            held, least = held[end:], _BLOCK_BYTES
        elif len(held) > least + LONGEST_LINE:
            raise _too_long(line)
    yield held


def _too_long(line: int) -> InputError:
    return InputError(
        f"Line {line:,} has a quote that is not closed, or is over {LONGEST_LINE:,} bytes long."
    )
