"""Where the table starts in a sheet or a text file: below any titles and units."""

import re
from collections.abc import Collection
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from keynodes.errors import InputError
from keynodes.tables.dates import is_date
from keynodes.tables.names import MISSING_MARKERS, counted, listed

HEAD_ROWS = 100
MOST_NOTES = 30
_MOST_HEADER_ROWS = 6
is_figure = re.compile(r"[-+−($€£¥ ]*+[.,]?\d[\d.,:/'\s+TZeE-]*+[%)$€£ ]*").fullmatch
_YEAR = re.compile(r"(19|20)\d\d").fullmatch

Row = list[str]


class Layout(NamedTuple):
    header: int | None  # Indexes of rows.
    body: int
    names: Row


def find_layout(
    head: list[Row], header_row: int | None, warnings: list[str], sentences: Collection[int] = ()
) -> Layout:
    """Finds the header and the first row of data among a file's first rows.

    `sentences` are the rows whose separators look like punctuation.
    """
    head = [[cell.strip() for cell in row] for row in head]
    used = [index for index, row in enumerate(head) if any(row)]
    if not used:
        raise InputError("The file is empty.")
    if header_row == 0:
        return Layout(None, used[0], [""] * max(map(len, head)))
    if header_row:
        if header_row - 1 not in used:
            raise InputError(f"`header_row` is {header_row}, but there is nothing on that row.")
        return Layout(header_row - 1, header_row, head[header_row - 1])

    sample = [head[index] for index in used[max(1, len(used) // 2) :]]
    figures = figure_columns(sample[:9])
    header = _first_full_row(head, used, sample, figures, sentences)
    if titles := [" ".join(filter(None, head[index])) for index in used if index < header]:
        warnings.append(
            f"Skipped {counted(len(titles), 'line')} above the table: {listed(titles, 2)}. "
            "Set `header_row` to change that."
        )
    below = [head[index] for index in used if index > header]
    if _is_data(head[header], below, figures):
        warnings.append(
            "The first row looks like data, so the columns were named column_1, column_2 and so "
            "on. Set `header_row` if it holds their names."
        )
        return Layout(None, header, [""] * max(map(len, [head[header], *below])))
    body = header + 1
    while body <= header + _MOST_HEADER_ROWS and len(head) > body + 3:
        is_units = len(figures) > 1 and len(below) > 3 and _is_units(head[body], figures)
        if not ((is_units and body == header + 1) or _is_more_names(head[body:], figures)):
            break
        body += 1
    if body > header + 1:
        skipped = listed([cell for row in head[header + 1 : body] for cell in row if cell], 3)
        warnings.append(
            f"Skipped {counted(body - header - 1, 'row')} of units or labels below the header: "
            f"{skipped}. Set `header_row` if the names are there."
        )
    return Layout(header, body, head[header])


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _filled(row: Row) -> int:
    """A header often leaves its first cell, above the row labels, empty."""
    return len(row) - row.count("") + (not row[0] and bool(_cell(row, 1)))


def is_word(cell: str) -> bool:
    return not is_figure(cell) and cell.lower() not in MISSING_MARKERS


def figure_columns(rows: list[Row]) -> list[int]:
    """Among the first columns, those that hold numbers or dates."""
    width = min(max(map(len, rows), default=0), 200)
    columns = ([_cell(row, column) for row in rows] for column in range(width))
    return [
        index
        for index, cells in enumerate(columns)
        if sum(map(bool, map(is_figure, cells))) > sum(map(is_word, cells))
    ]


def _first_full_row(
    head: list[Row],
    used: list[int],
    sample: list[Row],
    figures: list[int],
    sentences: Collection[int],
) -> int:
    usual = median_high(map(_filled, sample)) if sample else 1
    full = [index for index in used if _filled(head[index]) > usual / 2]
    header, *later = full or used
    # Export details and group names can be wide too. Then a row of names follows that is
    # fuller, or as full and set apart by a blank line.
    for index in later[:MOST_NOTES] if figures else ():
        row = head[index]
        if any(map(is_figure, row[:200])) or not all(is_word(_cell(row, c)) for c in figures if c):
            continue
        apart = not any(head[index - 1])
        repeats = len(set(head[header])) < len(set(row)) and index == header + 1
        most_below = sum(other > index for other in full) > sum(other < index for other in full)
        if row != head[header] and most_below and is_word(_cell(row, figures[-1])):
            gain = _filled(row) - _filled(head[header])
            is_whole = _filled(row) >= usual and len(set(row)) >= usual
            is_title = apart or header in sentences or _is_dated(head[header], row)
            if gain > 0 or (gain == 0 and (apart or repeats)) or (is_whole and is_title):
                header = index
    return header


def _is_dated(title: Row, row: Row) -> bool:
    """Whether a line of words has one date or year, as a title has, just where a row has a name."""
    figures = [cell for cell in title[:200] if is_figure(cell) or is_date(cell)]
    is_dated = len(figures) == 1 and (is_date(figures[0]) or bool(_YEAR(figures[0])))
    return is_dated and all(row[: len(title)])


def _is_data(row: Row, below: list[Row], figures: list[int]) -> bool:
    """Whether a first row is data. Names can be figures too: years, dates, 0 1 2, wavelengths."""
    cells = [_cell(row, column) for column in figures]
    if any(map(is_word, cells)) or not any(map(is_figure, cells)) or all(map(_YEAR, cells)):
        return False
    if any(
        is_date(_cell(row, c)) and not any(is_date(_cell(r, c)) for r in below) for c in figures
    ):
        return False
    for column, name in enumerate(row[:200]):
        values = [_cell(other, column) for other in below]
        if is_word(name) and name not in values and len(set(values)) < len(values) / 4:
            return False  # A word that its column of levels never repeats is a name.
    try:
        steps = [float(b) - float(a) for a, b in pairwise(filter(None, cells))]
    except ValueError:
        return True
    counts_up = set(steps) == {1} and (cells[0] == "0" or is_word(row[0]))
    even = len(steps) > 3 and all(abs(step - steps[0]) < abs(steps[0]) / 5 for step in steps)
    return not (counts_up or even)


def _is_more_names(rows: list[Row], figures: list[int]) -> bool:
    """Whether the first of these rows has words over the figures, and nothing that recurs below."""
    row, below = rows[0][:200], rows[_MOST_HEADER_ROWS:] or rows[-3:]
    words = [column for column in figures if is_word(_cell(row, column))]
    if not words or len(words) < len(figures) / 2 or any(map(is_figure, row)):
        return False
    columns = {
        c: [_cell(other, c) for other in below] for c, cell in enumerate(row) if is_word(cell)
    }
    if any(row[column] in cells for column, cells in columns.items()):
        return False
    # One word could be a stray in a row of data, unless another stands over recurring levels.
    return len(words) > 1 or any(
        len(set(cells)) < len(cells) / 4 for column, cells in columns.items() if column not in words
    )


def _is_units(row: Row, figures: list[int]) -> bool:
    """Words where the figures should be, or nothing but dashes and a unit or two."""
    if not any(row) or any(map(is_figure, row)):
        return False
    words = {column for column in figures if is_word(_cell(row, column))}
    others = [cell for column, cell in enumerate(row) if column not in words]
    return len(words) >= max(2, len(figures) / 2) or not "".join(others).strip("-–—")
