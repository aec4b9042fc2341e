"""The rows below a header, less blank rows, repeats of the header and footers."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.tables.cells import Cells, Given
from keynodes.tables.formats.footers import Footers
from keynodes.tables.formats.layout import Row, is_word
from keynodes.tables.names import counted, unique_names
from keynodes.tables.options import Assumed, ReadOptions


def table_cells(
    names: Row,
    columns: Sequence[Given],
    options: ReadOptions,
    assumed: Assumed,
    warnings: list[str],
    *,
    for_training: bool,
) -> Cells:
    (cells,) = table_parts(
        names, lambda: [columns], options, assumed, warnings, for_training=for_training
    )
    cells.whole = None
    return cells


def table_parts(
    names: Row,
    blocks: Callable[[], Iterable[Sequence[Given]]],
    options: ReadOptions,
    assumed: Assumed,
    warnings: list[str],
    *,
    for_training: bool = False,
) -> Iterator[Cells]:
    """A part for each block of rows. The last has the warnings, which count them all."""
    unique, skipped, start, place = unique_names(names, warnings), Counter[str](), 0, 0
    format_cache: dict[object, Any] = {}

    def untrimmed() -> Iterator[Cells]:
        for columns in blocks():
            yield Cells(dict(zip(unique, columns, strict=True)), len(columns[0]), options, assumed)

    for cells, following in pairwise(chain(untrimmed(), [None])):
        assert cells
        cells.whole = untrimmed if following or place else None
        used = np.ones(cells.rows, bool)
        used[_rows_where(cells, lambda _, text: text.fill_null("") == "")] = False
        repeats = _repeats_of_header(cells, names)
        footers = Footers(cells, used, warnings, for_training=for_training)
        stop = footers.next_table(names, repeats) if len(names) > 1 else None
        is_last = following is None or stop is not None
        keep = used[: footers.end(stop or cells.rows) if is_last else cells.rows].copy()
        if len(names) == 1:
            keep[:] = True  # With one column, a blank line is a missing value.
        skipped["blank row"] += int((~keep).sum())
        skipped["repeat"] += len(repeats := repeats[repeats < len(keep)])
        keep[repeats] = False

        part = Cells(_picked(cells, keep), int(keep.sum()), options, assumed)
        part.start, part.whole, part.format_cache = start, untrimmed, format_cache
        part.places = place + np.flatnonzero(keep) if skipped.total() else None
        start, place = start + part.rows, place + cells.rows
        if is_last:
            warnings += [
                f"Skipped {counted(skipped[noun], noun)}{of}."
                for noun, of in (("blank row", ""), ("repeat", " of the header"))
                if skipped[noun]
            ]
            part.warnings = warnings
        yield part
        if is_last:
            return


def _repeats_of_header(cells: Cells, names: Row) -> NDArray[np.intp]:
    if len(names) == 1 or not cells.assumed.header_row or not any(map(is_word, names)):
        return np.empty(0, np.intp)
    return _rows_where(cells, lambda index, text: text.fill_null("") == names[index])


def _picked(cells: Cells, keep: NDArray[np.bool_]) -> dict[str, Given]:
    if keep.all() and len(keep) == cells.rows:
        return dict(cells.columns)
    if keep.all():
        return {name: column[: len(keep)] for name, column in cells.columns.items()}
    rows = np.flatnonzero(keep)
    picks = pl.Series(rows, dtype=pl.UInt32)
    return {
        name: column.gather(picks) if isinstance(column, pl.Series) else [column[r] for r in rows]
        for name, column in cells.columns.items()
    }


def _rows_where(cells: Cells, test: Callable[[int, pl.Series], pl.Series]) -> NDArray[np.intp]:
    """The rows in which every cell passes. Few are left after a column or two."""
    rows = None
    for index, name in enumerate(cells.names):
        series = cells.series(name)
        series = series if rows is None else series.gather(rows)
        if series.dtype == pl.String:
            passed = test(index, series.str.strip_chars()).to_numpy()
        else:
            passed = series.is_null().to_numpy() & test(index, pl.Series([""])).item()
        rows = np.flatnonzero(passed) if rows is None else rows[passed]
        if not len(rows):
            break
    return np.empty(0, np.intp) if rows is None else rows
