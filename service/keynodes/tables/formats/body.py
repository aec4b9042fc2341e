"""The rows below a header, less blank rows, repeats of the header, notes and totals."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.cells import Cells, Given
from keynodes.tables.formats.layout import MOST_NOTES, Row, is_word
from keynodes.tables.names import counted, fold, quote, unique_names
from keynodes.tables.numbers import read_numbers
from keynodes.tables.options import Assumed, ReadOptions

_NOTE = re.compile(r"^[#*(©`]|[^\W\d] ?[:：]|(\S+\s+){3}\S").search
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|合计|总计)\s*:?").fullmatch


def table_cells(
    names: Row,
    columns: Sequence[Given],
    options: ReadOptions,
    assumed: Assumed,
    warnings: list[str],
) -> Cells:
    (cells,) = table_parts(names, lambda: [columns], options, assumed, warnings)
    cells.whole = None
    return cells


def table_parts(
    names: Row,
    blocks: Callable[[], Iterable[Sequence[Given]]],
    options: ReadOptions,
    assumed: Assumed,
    warnings: list[str],
) -> Iterator[Cells]:
    """A part for each block of rows. The last has the warnings, which count them all."""
    unique, skipped, start = unique_names(names, warnings), Counter[str](), 0
    format_cache: dict[object, Any] = {}

    def untrimmed() -> Iterator[Cells]:
        for columns in blocks():
            yield Cells(dict(zip(unique, columns, strict=True)), len(columns[0]), options, assumed)

    for cells, following in pairwise(chain(untrimmed(), [None])):
        assert cells
        cells.whole = untrimmed
        keep = _data_rows(cells, names, skipped, warnings, is_last=following is None)
        part = Cells(_picked(cells, keep), int(keep.sum()), options, assumed)
        if following is None:
            warnings += [
                f"Skipped {counted(skipped[noun], noun)}{of}."
                for noun, of in (("blank row", ""), ("repeat", " of the header"))
                if skipped[noun]
            ]
            part.warnings = warnings
        part.start, part.whole, part.format_cache = start, untrimmed, format_cache
        start += part.rows
        yield part


def _data_rows(
    cells: Cells, names: Row, skipped: Counter[str], warnings: list[str], *, is_last: bool
) -> NDArray[np.bool_]:
    """Whether each row is data, up to the notes below the table."""
    keep = np.ones(cells.rows, bool)
    blank = _rows_where(cells, lambda _, text: text.fill_null("") == "")
    keep[blank] = False
    end = _end_of_data(cells, keep, warnings) if is_last else cells.rows
    if len(names) == 1:
        return np.ones(end, bool)  # With one column, a blank line is a missing value.
    skipped["blank row"] += int((blank < end).sum())
    if cells.assumed.header_row and any(map(is_word, names)):
        repeats = _rows_where(cells, lambda index, text: text.fill_null("") == names[index])
        keep[repeats] = False
        skipped["repeat"] += len(repeats)
    return keep[:end]


def _picked(cells: Cells, keep: NDArray[np.bool_]) -> dict[str, Given]:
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


def _adds_up(cells: Cells, row: int) -> bool:
    """Whether some cell of a row is the sum of those above it. Total is also a brand of fuel."""
    sums = defaultdict[str, float](float)
    for part in cells.everything():
        for name in cells.names[:20]:
            with contextlib.suppress(InputError):
                sums[name] += float(np.nansum(read_numbers(part, name, part.series(name)).values))
    for name, total in sums.items():
        with contextlib.suppress(InputError):
            values = read_numbers(cells, name, cells.series(name)).values
            above = total - float(np.nansum(values[row:]))
            if abs(above - float(values[row])) < abs(values[row]) / 100:
                return True
    return False


def _end_of_data(cells: Cells, used: NDArray[np.bool_], warnings: list[str]) -> int:
    rows = np.flatnonzero(used)[-MOST_NOTES:].tolist()
    names, notes = cells.names[:200], list[str]()
    while len(rows) > 1 and len(names) > 1:
        values = [(name, cells.value(rows[-1], name)) for name in names]
        filled = [(name, v) for name, v in values if v is not None and str(v).strip()]
        if not filled or not isinstance(text := filled[0][1], str) or not is_word(text.strip()):
            break
        sparse = len(filled) <= len(names) / 2 and filled[0][0] == names[0]
        wordy = all(isinstance(value, str) and is_word(value.strip()) for _, value in filled)
        apart = not used[rows[-1] - 1]
        note = sparse and (apart or _NOTE(text[:200])) and (wordy or (apart and _NOTE(text[:200])))
        gaps = len(filled) < len(names)
        if not (note or (_TOTAL(fold(text)) and (gaps or _adds_up(cells, rows[-1])))):
            break
        if sum((part.series(filled[0][0]) == text).sum() for part in cells.everything()) > 1:
            break
        notes.insert(0, text)
        rows.pop()
    if notes:
        warnings.append(
            f"Skipped {counted(len(notes), 'line')} of notes or totals below the table, "
            f"from {quote(notes[0])}."
        )
    return rows[-1] + 1 if rows else 0
