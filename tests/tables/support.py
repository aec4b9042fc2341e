import io

import numpy as np
import xlsxwriter

from keynodes.tables import Reader, ReadOptions, read_cells, read_table


def table_of(text, **options):
    return read_table(text.encode() if isinstance(text, str) else text, ReadOptions(**options))


def column_of(cells, name="x", **options):
    return read_table({name: list(cells)}, ReadOptions(**options))[name]


def listed(values):
    return [None if np.isnan(value) else value for value in values.tolist()]


def contents(table):
    """Each column's labels or values, for comparing tables."""
    return {
        column.name: [
            column.rule.levels[int(value)] if column.rule.levels and value is not None else value
            for value in listed(column.values)
        ]
        for column in table.columns
    }


def ask(columns, source, **options):
    """Reads a request under the columns' rules."""
    reader = Reader([column.rule for column in columns])
    source = source.encode() if isinstance(source, str) else source
    values, warnings = reader.read(read_cells(source, ReadOptions(**options)), list(reader.rules))
    assert values.flags.c_contiguous
    return [listed(row) for row in values], warnings


def workbook(**sheets):
    """A sheet is a list of rows, or a dict from (row, column) to a cell."""
    output = io.BytesIO()
    options = {"in_memory": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(output, options) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            if isinstance(cells, list):
                cells = {(r, c): cell for r, row in enumerate(cells) for c, cell in enumerate(row)}
            for (row, column), cell in cells.items():
                sheet.write(row, column, cell)
    return output.getvalue()
