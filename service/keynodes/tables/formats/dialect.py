"""What the top of a text file shows: its separator and its header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables.formats.layout import HEAD_ROWS, MOST_NOTES, Layout, Row, find_layout
from keynodes.tables.names import check_width
from keynodes.tables.options import Assumed, ReadOptions

_HEAD_BYTES, LONGEST_LINE = 2**16, 2**23
_SEPARATORS = ",;\t| "
_HINT = re.compile(r'"?sep=([\t -~])"?\s*?\n', re.IGNORECASE)
_COMMA_NUMBERS = re.compile(r"[^,\n]*(\n(-?[\d.]+(,\d+)?)?\r?)+")
_is_miscut = re.compile(r'\t|\d[;|]|[;|]\d|^[^"]*"[^"]*$|",|,"').search


class Record(NamedTuple):
    cells: Row
    line: int  # How many lines come before it.
    end: int


class Head(NamedTuple):
    """What the top of a file shows about all of it."""

    separator: str
    names: Row
    start: int  # How many lines come before the rows.
    rows: list[Row]
    is_spaced: bool
    quotes_every_word: bool
    assumed: Assumed
    warnings: list[str]


def read_head(data: bytes, encoding: str, options: ReadOptions, limits: Limits) -> Head:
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
    layout = find_layout(rows, row, warnings, _sentences(text, records, separator))
    header_row = 0 if layout.header is None else records[layout.header].line + 1
    return Head(
        separator=separator,
        names=_names(layout, rows[layout.body :], separator, text),
        start=records[layout.body - 1].end if layout.body else 0,
        rows=rows[layout.body :],
        is_spaced=separator == " " or f'{separator} "' in text,
        quotes_every_word=_quotes_every_word(text),
        assumed=Assumed(
            format="csv", encoding=encoding, separator=separator, header_row=header_row
        ),
        warnings=warnings,
    )


def _head_text(data: bytes, header_row: int) -> str:
    """Whole lines from the top: enough of them to see the layout, however wide they are."""
    end = 0
    for _ in range(header_row + 12):
        end = data.find(b"\n", end, LONGEST_LINE) + 1 or min(len(data), LONGEST_LINE)
    end = len(data) if len(data) <= _HEAD_BYTES else max(end, data.rfind(b"\n", 0, _HEAD_BYTES) + 1)
    if end == LONGEST_LINE and b"\n" not in data[:end]:
        raise LimitError(f"The first line is over the limit of {LONGEST_LINE:,} bytes.")
    return data[:end].decode(errors="ignore")


def _find_separator(text: str) -> str:
    lines = [line for line in text.split("\n")[:HEAD_ROWS] if line.strip()]
    if not lines:
        return ","
    if "," in text and _COMMA_NUMBERS.fullmatch("\n".join(lines)):
        return ";"  # One column of numbers with decimal commas.
    # A table's separator is on most of its lines.
    common = [mark for mark in _SEPARATORS if sum(mark in one for one in lines) >= len(lines) / 2]
    if " " in common and not _is_spaced(lines, common):
        common.remove(" ")
    if not common or '"' in text:  # Most lines may lie inside quoted cells.
        common += [mark for mark in _SEPARATORS[:-1] if mark in lines[0] and mark not in common]
    if len(common) < 2:
        return common[0] if common else ","
    return max(common, key=lambda mark: _fit(lines, mark))


def _fit(lines: list[str], separator: str) -> tuple[float, int]:
    """How like a table a separator makes the lines: rows of one width, and cells that are whole.

    A tie goes to the separator that is rarer within cells.
    """
    rows: list[Row] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    cells = [cell for row in rows[:20] for cell in row[:20]]
    whole = 1 - sum(map(bool, map(_is_miscut, cells))) / max(len(cells), 1)
    even = max(widths.values(), default=0) / max(len(rows), 1)
    has_names = any(len(row) > 1 for row in rows[:1])
    return even + whole / 2 + has_names / 4, " ,|;\t".index(separator)


def _is_spaced(lines: list[str], common: list[str]) -> bool:
    """Whether spaces part the columns, and not just the words of a cell."""
    if any(mark in lines[0] and mark in lines[-1] for mark in common if mark != " "):
        return False
    if any(mark in lines[len(lines) // 2] and mark in lines[-1] for mark in (";", "\t", "|", ", ")):
        return False
    rows = [re.findall(r'"[^"]*"|\S+', line) for line in lines]
    body = rows[len(rows) // 2 :]
    numbers = any(re.fullmatch(r"[-+\d.,eE]+", cell) for row in body for cell in row)
    return numbers and len(rows[0]) > 1 and len(set(map(len, body))) == 1


def split_records(lines: Iterator[str], separator: str, done: int = 0) -> Iterator[Record]:
    """Forgives stray quotes and spaces within a line, but no quote that swallows other lines."""
    taken: list[str] = []

    def noted() -> Iterator[str]:
        for line in lines:
            taken.append(line.rstrip() + "\n" if separator == " " else line)
            yield taken[-1]
        taken.append("")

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
        records.extend(islice(split_records(io.StringIO(text), separator), HEAD_ROWS + header_row))
    except InputError:
        if whole or not records:  # Otherwise the head may just end inside a quoted cell.
            raise
    return records


def _sentences(text: str, records: list[Record], separator: str) -> list[int]:
    """The first rows that have a space after each comma, if the last row has none."""
    lines = text.split("\n", records[-1].end) if records else []
    if separator not in ",;" or not lines or f"{separator} " in lines[records[-1].line]:
        return []
    tops = (lines[record.line].rstrip(f"{separator} \r") for record in records[:MOST_NOTES])
    return [
        i for i, top in enumerate(tops) if 0 < top.count(f"{separator} ") == top.count(separator)
    ]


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
