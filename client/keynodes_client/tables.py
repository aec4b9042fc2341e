"""A caller's table as a request's body, with every value meaning what it meant.

Files go as they are. Frames go as Parquet, which keeps their types, or as JSON, which the service
reads sooner when there is little of it. Neither pandas nor polars is imported to tell which.
Parquet needs polars, which a client that is installed alone may lack.
"""

import io
import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

import orjson

from keynodes_client.connection import Body


class Frame(Protocol):
    """A pandas or polars frame."""

    @property
    def columns(self) -> Any: ...
    @property
    def dtypes(self) -> Any: ...


Data = str | os.PathLike[str] | bytes | Sequence[Mapping[str, Any]] | Mapping[str, Any] | Frame

_MAX_JSON_CELLS = 1_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")  # As from bytes in another encoding.


def encode(data: Data, *, for_training: bool = False) -> Body:
    """`for_training` also keeps what only training uses: time zones' names, and categories."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if _is_pandas(data) and not _is_frame(data):  # A row, as from `frame.iloc[0]`.
        data = _columns(data)
    if isinstance(data, Mapping) and not any(map(_is_column, data.values())):
        data = [data]
    if isinstance(data, Sequence):
        return dumps({"rows": list(data)})
    columns = _columns(data)
    cells = sum(len(column) for column in columns.values() if _is_column(column))
    zoned = [name for name, column in columns.items() if for_training and _zone(column)]
    coded = [name for name, column in columns.items() if for_training and _is_coded(column)]
    if zoned or coded or cells > _MAX_JSON_CELLS:
        if find_spec("polars"):
            if parquet := _parquet(columns, mixed_as_text=bool(coded)):
                return parquet
        elif zoned or coded:
            lost = "time zone" if zoned else "category type"
            raise ModuleNotFoundError(
                f"Column {(zoned or coded)[0]!r} keeps its {lost} only if it is sent as Parquet, "
                "which needs polars: pip install polars",
                name="polars",
            )
    return dumps({"columns": {name: _cells(column) for name, column in columns.items()}})


def dumps(document: object) -> bytes:
    """JSON. orjson would write infinity as null, a missing value, so it goes as the word."""
    with suppress(TypeError):
        text = orjson.dumps(document, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        if b"null" not in text or not _holds_infinity(document):
            return text
    return orjson.dumps(_plain(document))


def _holds_infinity(document: object) -> bool:
    """A level at a time, so that no Python code runs for each cell."""
    level: list[Any] = [document]
    while math.inf not in level and -math.inf not in level:
        if not any(issubclass(kind, dict | list | tuple) for kind in set(map(type, level))):
            return False
        nests = (node for node in level if isinstance(node, dict | list | tuple))
        level = list(chain.from_iterable(n.values() if isinstance(n, dict) else n for n in nests))
    return True


def _is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") and hasattr(type(data), "dtypes")


def _is_column(value: object) -> bool:
    return isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))


def _is_pandas(value: object) -> bool:
    return hasattr(type(value), "iloc")


def _columns(data: Any) -> dict[str, Any]:
    if isinstance(data, Mapping) or _is_pandas(data):
        pairs = [(str(name), column) for name, column in data.items()]
    elif _is_frame(data) and hasattr(data, "get_columns"):
        pairs = [(column.name, column) for column in data.get_columns()]
    else:
        raise TypeError(
            "A table is a path, a file's bytes, a row, a list of rows, named columns, or a pandas "
            f"or polars DataFrame, not {type(data).__name__}."
        )
    for name, uses in Counter(name for name, _ in pairs).items():
        if uses > 1:
            raise ValueError(f"The table has {uses} columns named {name!r}.")
    return dict(pairs)


def _zone(column: Any) -> str | None:
    kind = getattr(column, "dtype", None)
    return getattr(kind, "time_zone", None) or getattr(getattr(kind, "tz", None), "key", None)


def _is_category(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith(("categ", "enum"))


def _is_coded(column: Any) -> bool:
    """A category with digits in its labels, which from JSON might be read as numbers or dates."""
    labels = column.unique() if _is_category(column) else ()
    return any(character.isdigit() for label in labels for character in str(label))


def _cells(column: Any) -> Any:
    if _is_pandas(column):
        return column.tolist()
    if getattr(getattr(column, "dtype", None), "kind", None) in ("M", "m"):
        return _plain(column)
    return column.to_list() if hasattr(column, "to_list") else column


def _plain(value: Any) -> Any:
    """The same, in what JSON can hold."""
    if isinstance(value, str) and not value.isascii() and _SURROGATE.search(value):
        raise ValueError(f"{value[:80]!r} is not valid text.")
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, float | Decimal):
        return str(float(value)) if math.isinf(value) else float(value)
    if isinstance(value, int):
        return value if abs(value) < 2**63 else str(value)
    if isinstance(value, Mapping):
        return {_plain(str(name)): _plain(cell) for name, cell in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if kind == "Period":
        return value.start_time.isoformat()
    if isinstance(value, UUID) or kind == "Interval":
        return str(value)
    if hasattr(value, "dtype") and hasattr(value, "tolist"):
        # NumPy gives times finer than microseconds as bare integers.
        if not _is_pandas(value) and value.dtype.kind in "Mm":
            value = value.astype(f"{value.dtype.kind}8[us]")
        return _plain(value.tolist())
    raise TypeError(f"A value of type {kind} cannot be sent.")


def _parquet(columns: dict[str, Any], *, mixed_as_text: bool) -> bytes | None:
    """None if Parquet cannot hold them, as when a column mixes numbers and words."""
    import polars as pl

    def series(column: Any) -> pl.Series | None:
        if isinstance(column, pl.Series):
            if column.dtype != pl.Object:
                return column
            column = column.to_list()
        if zone := _zone(column):
            times = pl.Series(column.dt.tz_convert(None).to_numpy("datetime64[us]"))
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        kind = getattr(column, "dtype", None)
        # NumPy's own types have a `char`. polars needs pyarrow to convert pandas' others.
        if kind is not None and hasattr(kind, "char") and kind.kind in "fiubM" and column.ndim == 1:
            array = column.to_numpy() if _is_pandas(column) else column
            return pl.Series(array.astype("datetime64[us]") if kind.kind == "M" else array)
        cells = _cells(column)
        if not _is_column(cells):
            return None
        cells = [None if cell != cell else cell for cell in _plain(cells)]
        kinds = set(map(type, cells)) - {type(None)}
        if not kinds.isdisjoint((list, dict)):
            return None
        if _is_category(column) or (mixed_as_text and len(kinds) > 1 and kinds != {int, float}):
            words = [None if cell is None else str(cell) for cell in cells]
            return pl.Series(words, dtype=pl.Categorical if _is_category(column) else pl.String)
        if kinds == {int, float}:
            return pl.Series(cells, dtype=pl.Float64)
        return pl.Series(cells) if len(kinds) < 2 else None

    typed = {name: series(column) for name, column in columns.items()}
    lengths = {-1 if column is None else len(column) for column in typed.values()}
    if -1 in lengths or len(lengths) > 1:
        return None
    file = io.BytesIO()
    pl.DataFrame(typed).write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()
