"""Types whole columns."""

import numpy as np
import polars as pl

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.names import fold
from keynodes.tables.options import NO_OPTIONS, ReadOptions
from keynodes.tables.rule import ColumnType, Rule
from keynodes.tables.sources import Source, read_cells
from keynodes.tables.table import Column, Table


def key(value: object) -> str | float:
    try:
        return float(str(value))
    except ValueError:
        return fold(str(value))


def read_table(
    source: Source, options: ReadOptions = NO_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Table:
    if isinstance(source, Table):
        return source
    cells = read_cells(source, options, limits)
    if not cells.rows or not cells.names:
        raise InputError("The table has no rows.")
    columns = tuple(_column(name, cells.series(name)) for name in cells.names)
    return Table(cells.rows, columns, list(cells.warnings), cells.assumed)


def _column(name: str, series: pl.Series) -> Column:
    kind: ColumnType
    numbers = series.cast(pl.Float64, strict=False)
    if (
        series.dtype.is_temporal()
        or series.cast(pl.String).str.contains(r"^\d{4}-\d\d-\d\d").all()
        and series.count()
    ):
        times = np.array(series.cast(pl.String).to_list(), "datetime64[s]")
        values = np.where(np.isnat(times), np.nan, times.astype(float))
        kind, rule = (
            "datetime",
            Rule(name=name, kind="datetime", date_only=not (values % 86400).any()),
        )
    elif series.dtype != pl.Boolean and numbers.null_count() == series.null_count():
        kind, rule, values = "number", Rule(name=name, kind="number"), numbers.to_numpy()
        if np.array_equal(np.sort(values), np.arange(1, len(values) + 1)):
            kind = "identifier"
    else:
        levels = series.drop_nulls().unique().sort().to_list()
        values = series.rank("dense").cast(pl.Float64).to_numpy() - 1
        kind, rule = "category", Rule(name=name, kind="category", levels=levels)
    distinct = len(np.unique(values[~np.isnan(values)]))
    return Column(name, kind if distinct > 1 else "constant" if distinct else "empty", rule, values)
