"""JSON bodies, and the lists and dicts that they become."""

import io
import re
from collections import defaultdict
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
import polars as pl

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells, Given
from keynodes.tables.formats.json_text import parse_json
from keynodes.tables.formats.sizes import check_cells, check_rows
from keynodes.tables.names import check_width, fold, listed, quote
from keynodes.tables.options import Assumed, ReadOptions

SHAPES = 'Send {"rows": [{"name": value}]} or {"columns": {"name": [values]}}.'
_JSON_LINES = re.compile(rb"\s*+\{[^\n]*+(?:(?<=\})|(?<=\}\r))\n\s*+\{")
_ASSUMED = Assumed(format="json")


def read_json(data: bytes, options: ReadOptions, limits: Limits, most_rows: float) -> Cells:
    """A JSON document, or one row on each line."""
    if _JSON_LINES.match(data):
        rows = []
        for number, line in enumerate(io.BytesIO(data), 1):
            try:
                rows += [parse_json(line, limits)] if line.strip() else []
            except InputError as error:
                raise type(error)(f"Line {number:,}: {error}") from None
            check_rows(len(rows), most_rows)
        cells = from_rows(rows, options, limits)
    else:
        cells = from_document(parse_json(data, limits, most_rows), options, limits)
    cells.assumed = _ASSUMED
    return cells


def from_document(document: object, options: ReadOptions, limits: Limits) -> Cells:
    """A list of rows or a dict of columns, bare or under the key `rows` or `columns`."""
    if isinstance(document, list):
        return from_rows(document, options, limits)
    if not isinstance(document, dict):
        raise InputError(f"{quote(document)} is not a table. {SHAPES}")
    # A table may itself have a column called `rows` or `columns`: what it holds tells them apart.
    rows = document.get("rows")
    if isinstance(rows, list) and (not rows or isinstance(rows[0], dict | list)):
        key, cells = "rows", from_rows(rows, options, limits)
    elif isinstance(columns := document.get("columns"), dict):
        key, cells = "columns", from_columns(columns, options, limits)
    else:
        return from_columns(document, options, limits)
    if len(document) > 1:
        others = [name for name in document if name != key]
        raise InputError(f"The body has {listed(others)} beside {key!r}. {SHAPES}")
    return cells


def from_columns(columns: dict[str, Any], options: ReadOptions, limits: Limits) -> Cells:
    check_width(len(columns), limits)
    rows = -1
    for name, column in columns.items():
        if not (
            isinstance(column, list | tuple | pl.Series)
            or (isinstance(column, np.ndarray) and column.ndim == 1)
        ):
            raise InputError(f"Column {quote(name)} is not a list of values. {SHAPES}")
        if len(column) != rows >= 0:
            raise InputError(
                f"Columns differ in length: {quote(next(iter(columns)))} has {rows:,} values "
                f"and {quote(name)} has {len(column):,}."
            )
        rows = len(column)
    return Cells(columns, max(rows, 0), options)


def from_rows(rows: list[Any], options: ReadOptions, limits: Limits) -> Cells:
    if len(rows) == 1 and type(rows[0]) is dict:
        check_width(len(rows[0]), limits)
        return Cells({name: (value,) for name, value in rows[0].items()}, 1, options)
    if set(map(type, rows)) != {dict}:
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                raise InputError(f"Row {number} is {quote(row)}, with no column names. {SHAPES}")
    if rows and sum(map(len, rows)) == len(rows) * len(rows[0]):
        check_width(len(rows[0]), limits)
        try:
            columns = {name: list(map(itemgetter(name), rows)) for name in rows[0]}
            return Cells(columns, len(rows), options)
        except KeyError:
            pass
    return _from_uneven_rows(rows, options, limits)


def _from_uneven_rows(rows: list[dict[str, Any]], options: ReadOptions, limits: Limits) -> Cells:
    names = dict.fromkeys(chain.from_iterable(rows))
    check_width(len(names), limits)
    check_cells(len(rows), len(names), sum(map(len, rows)), limits)
    spellings = defaultdict(list)
    for name in names:
        spellings[fold(str(name))].append(name)
    # `Age` in one row and `age` in the next are one column, unless some row has both.
    renamed = {
        name: alike[0]
        for alike in spellings.values()
        if len(alike) > 1 and all(sum(name in row for name in alike) < 2 for row in rows)
        for name in alike[1:]
    }
    if renamed:
        rows = [{renamed.get(name, name): value for name, value in row.items()} for row in rows]
    columns: dict[str, Given] = {
        name: [row.get(name) for row in rows] for name in names if name not in renamed
    }
    cells = Cells(columns, len(rows), options)
    cells.records = rows
    return cells
