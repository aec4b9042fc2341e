"""CSV and its relatives."""

import polars as pl

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.names import check_width, unique_names
from keynodes.tables.options import Assumed, ReadOptions


def read_delimited(data: bytes, options: ReadOptions, limits: Limits) -> Cells:
    separator = options.separator or ","
    try:
        grid = pl.read_csv(data, has_header=False, infer_schema=False, separator=separator)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The file is not a table: {str(error).splitlines()[0]}") from error
    check_width(grid.width, limits)
    warnings: list[str] = []
    columns = dict(zip(unique_names(grid.row(0), warnings), grid[1:], strict=True))
    assumed = Assumed(format="csv", encoding="utf-8", separator=separator, header_row=1)
    return Cells(columns, grid.height - 1, options, assumed, warnings)
