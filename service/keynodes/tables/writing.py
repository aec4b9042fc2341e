"""CSV that a spreadsheet shows as text and numbers, never as a formula."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.tables.cells import Cells
from keynodes.tables.options import NO_OPTIONS

_FORMULA = r"^(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell there.
_INNER_FORMULA = r"""([;\t\r\n])([ "]*[=+\-@])"""


def write_csv(
    columns: Mapping[str, Sequence[Any] | NDArray[Any] | pl.Series], *, header: bool = True
) -> bytes:
    """UTF-8, with missing values empty. Text that could start a formula gets an apostrophe."""
    given = {
        name: column if isinstance(column, np.ndarray | pl.Series) else list(column)
        for name, column in columns.items()
    }
    cells = Cells(given, 0, NO_OPTIONS)
    body = pl.DataFrame({str(i): _safe(cells.series(name)) for i, name in enumerate(given)})
    parts = [body]
    if header:
        parts.insert(0, _safe(pl.Series(list(given), dtype=pl.String)).to_frame().transpose())
    # A lone empty cell is quoted, or its row would be a blank line.
    null = '""' if len(given) == 1 else ""
    return "".join(part.write_csv(include_header=False, null_value=null) for part in parts).encode()


def _safe(series: pl.Series) -> pl.Series:
    if series.dtype.is_float():
        return series.fill_nan(None)
    if series.dtype != pl.String:
        return series
    text = pl.first().str.replace_all(_INNER_FORMULA, "${1}'${2}")
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return series.to_frame().select(pl.when(risky).then("'" + text).otherwise(text)).to_series()
