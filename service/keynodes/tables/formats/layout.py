"""Where the table starts in a sheet or a text file: below any titles and units."""

import re
from itertools import pairwise
from statistics import median_high
from typing import NamedTuple

from keynodes.errors import InputError
from keynodes.tables.dates import is_date
from keynodes.tables.names import MISSING_MARKERS, counted, listed

HEAD_ROWS = 100
MOST_NOTES = 30
_FIGURE = re.compile(r"[-+−($€£¥ ]*+[.,]?\d[\d.,:/'\s+TZeE-]*+[%)$€£ ]*").fullmatch
_YEAR = re.compile(r"(19|20)\d\d").fullmatch

Row = list[str]


class Layout(NamedTuple):
    header: int | None  # Indexes of rows.
    body: int
    names: Row


def find_layout(head: list[Row], header_row: int | None, warnings: list[str]) -> Layout:
    """Finds the header and the first row of data among a file's first rows."""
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
    figures = _figure_columns(sample[:9])
    header = _first_full_row(head, used, sample, figures)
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
    if len(figures) > 1 and len(below) > 3 and _is_units(head[header + 1], figures):
        units = listed([cell for cell in head[header + 1] if cell], 3)
        warnings.append(f"Skipped a row of units below the header: {units}.")
        return Layout(header, header + 2, head[header])
    return Layout(header, header + 1, head[header])


def _cell(row: Row, column: int) -> str:
    return row[column] if column < len(row) else ""


def _filled(row: Row) -> int:
    """A header often leaves its first cell, above the row labels, empty."""
    return len(row) - row.count("") + (not row[0] and bool(_cell(row, 1)))


def is_word(cell: str) -> bool:
    return not _FIGURE(cell) and cell.lower() not in MISSING_MARKERS


def _figure_columns(rows: list[Row]) -> list[int]:
    """Among the first columns, those that hold numbers or dates."""
    width = min(max(map(len, rows), default=0), 200)
    columns = ([_cell(row, column) for row in rows] for column in range(width))
    return [
        index
        for index, cells in enumerate(columns)
        if sum(map(bool, map(_FIGURE, cells))) > sum(map(is_word, cells))
    ]


def _first_full_row(head: list[Row], used: list[int], sample: list[Row], figures: list[int]) -> int:
    usual = median_high(map(_filled, sample)) if sample else 1
    full = [index for index in used if _filled(head[index]) > usual / 2]
    header, *later = full or used
    # Export details and group names can be wide too. Then a row of names follows that is
    # fuller, or as full and set apart by a blank line.
    for index in later[:MOST_NOTES] if figures else ():
        row = head[index]
        if any(map(_FIGURE, row[:200])) or not all(is_word(_cell(row, c)) for c in figures if c):
            continue
        apart = not any(head[index - 1])
        repeats = len(set(head[header])) < len(set(row)) and index == header + 1
        most_below = sum(other > index for other in full) > sum(other < index for other in full)
        if row != head[header] and most_below and is_word(_cell(row, figures[-1])):
            gain = _filled(row) - _filled(head[header])
            if gain > 0 or (gain == 0 and (apart or repeats)):
                header = index
    return header


def _is_data(row: Row, below: list[Row], figures: list[int]) -> bool:
    """Whether a first row is data. Names can be figures too: years, dates, 0 1 2, wavelengths."""
    cells = [_cell(row, column) for column in figures]
    if any(map(is_word, cells)) or not any(map(_FIGURE, cells)) or all(map(_YEAR, cells)):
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


def _is_units(row: Row, figures: list[int]) -> bool:
    """Words where the figures should be, or nothing but dashes and a unit or two."""
    if not any(row) or any(map(_FIGURE, row)):
        return False
    words = {column for column in figures if is_word(_cell(row, column))}
    others = [cell for column, cell in enumerate(row) if column not in words]
    return len(words) >= max(2, len(figures) / 2) or not "".join(others).strip("-–—")
