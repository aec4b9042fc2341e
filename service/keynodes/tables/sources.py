"""Whatever a caller has, as `Cells`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import polars as pl

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.cells import Cells, Given
from keynodes.tables.formats import read_bytes
from keynodes.tables.formats.json import from_columns, from_document
from keynodes.tables.formats.sizes import check_size
from keynodes.tables.names import unique_names
from keynodes.tables.options import NO_OPTIONS, ReadOptions
from keynodes.tables.table import Table


class PandasFrame(Protocol):
    @property
    def iloc(self) -> Any: ...
    @property
    def dtypes(self) -> Any: ...

    def items(self) -> Any: ...


Source = (
    bytes | str | Path | list[Any] | Mapping[str, Any] | pl.DataFrame | PandasFrame | Cells | Table
)


def read_cells(
    source: Source,
    options: ReadOptions = NO_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
    *,
    for_training: bool = False,
) -> Cells:
    """The cells of a file's bytes, a path, row dicts, a dict of columns or a frame.

    `for_training=True` lets a large CSV's plain numbers be parsed at once, losing their spelling.
    """
    if isinstance(source, dict | list):
        return from_document(source, options, limits)
    if isinstance(source, Cells):
        return source
    if isinstance(source, bytes | bytearray | memoryview):
        return read_bytes(bytes(source), options, limits, for_training=for_training)
    if isinstance(source, str | os.PathLike):
        return read_bytes(
            read_file(Path(source), limits), options, limits, for_training=for_training
        )
    if isinstance(source, Table):
        return from_columns({one.name: one.to_series() for one in source.columns}, options, limits)
    if isinstance(source, pl.DataFrame):
        return from_columns(source.to_dict(), options, limits)
    if isinstance(source, Mapping):
        return from_document(dict(source), options, limits)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        warnings: list[str] = []
        names = unique_names(source.columns, warnings)
        columns = [_from_pandas(column) for _, column in source.items()]
        cells = from_columns(dict(zip(names, columns, strict=True)), options, limits)
        cells.warnings = warnings
        kinds = zip(names, source.dtypes, strict=True)
        cells.categories = {name for name, kind in kinds if kind.name == "category"}
        return cells
    raise InputError(
        "A table is a file, a list of rows, named columns or a data frame, "
        f"not {type(source).__name__}."
    )


def read_file(path: Path, limits: Limits) -> bytes:
    try:
        check_size(path.stat().st_size, limits)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)[:200]!r}: {error.strerror}.") from error


def _from_pandas(column: Any) -> Given:
    """polars' own conversion needs pyarrow for text, so columns go through NumPy."""
    if hasattr(getattr(column.dtype, "categories", None), "closed"):  # The bands of `pandas.cut`.
        column = column.cat.rename_categories(str)
    if zone := getattr(column.dtype, "tz", None):
        times = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]"))
        if name := getattr(zone, "key", None):
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(name)
    elif (array := np.asarray(column.to_numpy())).dtype.kind in "fiubM":
        return array
    return list(column.astype(object).where(column.notna(), None))
