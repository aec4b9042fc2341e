"""Where a table ends: above its notes, its rows of totals or averages, or another table."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.errors import InputError
from keynodes.tables.cells import Cells
from keynodes.tables.dates import is_date
from keynodes.tables.formats.layout import MOST_NOTES, Row, figure_columns, is_figure, is_word
from keynodes.tables.names import MISSING_MARKERS, counted, fold, quote
from keynodes.tables.numbers import read_numbers
from keynodes.tables.rule import Floats

_NOTE = re.compile(r"^[#*(©`]|[^\W\d] ?[:：]|(\S+\s+){3}\S").search
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|totale|totaal|合计|总计)\s*:?").fullmatch
_AVERAGE = re.compile(r"(averages?|avg\.?|means?|overall)\s*:?").fullmatch
_NEXT_PAGE = re.compile(r"\b(page|seite|p[aá]gina|continued|cont'?d)\b", re.IGNORECASE).search
_MOST_SUMMARY_ROWS = 8
# How likely by chance a row's match with the averages may be: if its label is unlike any other, if
# every row has a name of its own, and if it has no label.
_ODD, _NAMED, _UNNAMED = 0.2, 1e-4, 1e-5
_MOST_COLUMNS = 20  # Of those that are checked against their sums and averages.


class Footers:
    """Looks at the last rows of a table, which may be the last part of a file.

    In a request, only what could not be a row to answer is left out: words where figures belong.
    """

    def __init__(
        self, cells: Cells, used: NDArray[np.bool_], warnings: list[str], *, for_training: bool
    ) -> None:
        self._cells, self._used, self._warnings = cells, used, warnings
        self._for_training = for_training
        self._names = cells.names[:200]
        self._rows: dict[int, Row] = {}
        self._values: dict[str, Floats] = {}

    def _row(self, row: int) -> Row:
        if row not in self._rows:
            cells = (self._cells.value(row, name) for name in self._names)
            self._rows[row] = ["" if cell is None else str(cell).strip() for cell in cells]
        return self._rows[row]

    @cached_property
    def _figures(self) -> list[int]:
        return figure_columns([self._row(row) for row in np.flatnonzero(self._used[:99])[:5]])

    def _count(self, column: int, cell: str) -> int:
        """How often a cell occurs in its column."""
        parts = (part.series(self._names[column]) for part in self._cells.everything())
        found = (one.filter(one.str.contains(cell, literal=True)) for one in map(_as_text, parts))
        return sum(int((one.str.strip_chars() == cell).sum()) for one in found)

    def next_table(self, header: Row, repeats: NDArray[np.intp]) -> int | None:
        """The row at which another table starts. `repeats` are those that repeat the header."""
        for row in sorted({*repeats[:20].tolist(), *self._words_below_gaps()}):
            if row + 1 == self._cells.rows or not any(map(is_figure, self._row(row + 1))):
                continue
            start = row
            while start > max(row - 4, 0) and self._is_title_or_blank(start - 1):
                start -= 1
            titles = [cells for cells in map(self._row, range(start, row)) if any(cells)]
            title = " ".join(filter(None, titles[0])) if titles else ""
            cells = self._row(row)
            if cells == header[: len(cells)]:
                is_other = bool(title) and not _NEXT_PAGE(title)
                is_other = is_other and (self._for_training or 0 in self._figures)
            else:
                is_other = self._are_names(cells, is_titled=bool(title))
            if is_other and self._used[:start].sum() > 2:
                self._warnings.append(another_table(title or next(filter(None, cells))))
                return start
        return None

    def _words_below_gaps(self) -> Iterator[int]:
        blank = np.flatnonzero(~self._used)
        rows = np.unique(blank[:, None] + [1, 2, 3]) if len(blank) else blank
        rows = rows[rows < self._cells.rows]
        for column in self._figures[:3] if len(rows) else ():
            text = self._cells.series(self._names[column]).gather(rows).cast(pl.String)
            is_marker = text.str.strip_chars().str.to_lowercase().is_in(list(MISSING_MARKERS))
            has_word = text.str.contains(r"^\D*\p{L}") & ~is_marker
            yield from rows[has_word.fill_null(False).to_numpy()][:20].tolist()

    def _is_title_or_blank(self, row: int) -> bool:
        first, *rest = self._row(row)
        return not any(rest) and (not first or is_word(first))

    def _are_names(self, cells: Row, *, is_titled: bool) -> bool:
        filled = {column: cell for column, cell in enumerate(cells[:_MOST_COLUMNS]) if cell}
        misplaced = filled.keys() & set(self._figures)
        if not all(map(is_word, filled.values())) or len(set(filled.values())) < max(
            len(filled), 2
        ):
            return False
        is_apart = is_titled or len(misplaced) > 1 or (~self._used).sum() <= 3
        is_new = all(self._count(column, cell) == 1 for column, cell in filled.items())
        return bool(misplaced and is_apart and is_new)

    def end(self, stop: int) -> int:
        """The row after the last one of data, which is before `stop`."""
        rows = np.flatnonzero(self._used[:stop])[-MOST_NOTES - _MOST_SUMMARY_ROWS :].tolist()
        kept = len(rows)
        while kept > max(1, len(rows) - MOST_NOTES) and len(self._names) > 1:
            if not (count := self._notes(rows[:kept]) or self._summaries(rows[:kept])):
                break
            kept -= count
        if kept < len(rows):
            self._warnings.append(
                f"Skipped {counted(len(rows) - kept, 'line')} of notes, totals or averages below "
                f"the table, from {quote(next(filter(None, self._row(rows[kept])), ''))}."
            )
        return rows[kept - 1] + 1 if kept else 0

    def _notes(self, rows: list[int]) -> int:
        """How many of the last rows are a note, or a total by its name."""
        cells = self._row(rows[-1])
        filled = {column: cell for column, cell in enumerate(cells) if cell}
        first = next(iter(filled), None)
        if first is None or not is_word(text := cells[first]):
            return 0
        if first and (scattered := self._scattered_notes(rows)):
            return scattered
        sparse = len(filled) <= len(cells) / 2 and first == 0
        wordy = all(map(is_word, filled.values()))
        apart = not self._used[rows[-1] - 1]
        note = sparse and (apart or _NOTE(text[:200])) and (wordy or (apart and _NOTE(text[:200])))
        gaps = len(filled) < len(cells)
        is_footer = note or (_TOTAL(fold(text)) and (gaps or self._adds_up(rows[-1])))
        return int(bool(is_footer) and self._count(first, text) <= 1)

    def _scattered_notes(self, rows: list[int]) -> int:
        """Lines of a few words each, some of them where figures belong."""
        count, misplaced = 0, False
        for row in reversed(rows[3:]):
            filled = {column: cell for column, cell in enumerate(self._row(row)) if cell}
            if len(filled) > len(self._names) / 2 or not all(map(is_word, filled.values())):
                break
            if any(self._count(column, cell) > 1 for column, cell in filled.items()):
                break
            count, misplaced = count + 1, misplaced or not filled.keys().isdisjoint(self._figures)
        return count * misplaced

    def _numbers(self, name: str, row: int) -> tuple[Floats, float]:
        """A column's numbers in the whole file above a row, and that of the row."""
        if name not in self._values:
            parts = [_numbers(part, name) for part in self._cells.everything()]
            self._values[name] = np.concatenate(parts)
        values, place = self._values[name], row - self._cells.rows
        return values[:place], float(values[place])

    def _adds_up(self, row: int) -> bool:
        """Whether some cell is the sum of those above it. Total is also a brand of fuel."""
        columns = (self._numbers(name, row) for name in self._names[:_MOST_COLUMNS])
        return any(abs(np.nansum(above) - value) < abs(value) / 100 for above, value in columns)

    def _summaries(self, rows: list[int]) -> int:
        """How many of the last rows sum up those above, whatever their labels say.

        One of them must hold averages or sums. The others may be a minimum, a count and so on.
        """
        tail = rows[3:][-_MOST_SUMMARY_ROWS:]
        doubts: list[float] = []
        for row in reversed(tail):
            doubts.insert(0, self._doubt(row))
            if doubts[0] <= _UNNAMED:  # Of rows with no label, only the last is looked at.
                doubts[0] *= len(doubts) == 1
                break
        for start in range(len(tail) - len(doubts), len(tail)):
            block = list(zip(tail[start:], doubts[start - len(tail) :], strict=True))
            if any(self._sums_up(row, tail[start], doubt) for row, doubt in block) and all(
                doubt >= _ODD or self._sums_up(row, tail[start], doubt) for row, doubt in block
            ):
                return len(block)
        return 0

    def _doubt(self, row: int) -> float:
        """How likely a match of its figures may be by chance, given how odd its label is."""
        cells = self._row(row)[:_MOST_COLUMNS]
        if any(map(is_date, cells)):
            return 0
        words = {column: cell for column, cell in enumerate(cells) if is_word(cell)}
        if any(self._count(column, words[column]) == 1 for column in words.keys() & self._figures):
            return _ODD
        if not self._for_training:
            return 0
        if any(_AVERAGE(fold(word)) for word in words.values()):
            return _ODD
        if not words:
            top = self._row(int(self._used.argmax()))
            lacks_label = any(is_word(top[column]) for column, cell in enumerate(cells) if not cell)
            return _NAMED if lacks_label else _UNNAMED
        if any(self._count(column, word) > 1 for column, word in words.items()):
            return 0
        tops = (self._cells.series(self._names[column])[: min(row, 200)] for column in words)
        return _NAMED if all(top.n_unique() > len(top) / 2 for top in tops) else _ODD

    def _sums_up(self, row: int, start: int, doubt: float) -> bool:
        """Whether a row holds the means or the sums of the rows above `start`."""
        cells, chance, misses = self._row(row), 1.0, 0
        columns = [column for column in self._figures[:_MOST_COLUMNS] if is_figure(cells[column])]
        for column in columns if doubt else ():
            value = self._numbers(self._names[column], row)[1]
            by_chance = _chance(value, self._numbers(self._names[column], start)[0])
            chance, misses = chance * (by_chance or 1), misses + (by_chance is None)
            if misses > (len(columns) // 4 if doubt >= _ODD else 0):
                return False
        return chance < doubt


def _numbers(cells: Cells, name: str) -> Floats:
    series = cells.series(name)
    if (plain := series.cast(pl.Float64, strict=False)).null_count() == series.null_count():
        return plain.to_numpy()
    try:
        return read_numbers(cells, name, series).values
    except InputError:
        return np.full(cells.rows, np.nan)


def _as_text(series: pl.Series) -> pl.Series:
    return series.cast(pl.String)


def _chance(value: float, above: Floats) -> float | None:
    """If a value is the mean or the sum of a column, as rounded: how likely that is by chance."""
    sample = above[:: 1 + len(above) // 1000]
    sample = sample[np.isfinite(sample)]
    if np.isnan(value) or len(sample) < 3:
        return 1
    with np.errstate(all="ignore"):
        spread = float(sample.std())
        decimals = next((d for d in range(6) if round(value, d) == round(value, 9)), 6)
        tolerance = 0.6 * 10.0**-decimals + spread / 1000
        if (
            abs(value - sample.mean()) > spread + tolerance
            and sample.min() <= value <= sample.max()
        ):
            return None  # Which spares most tables the sums.
        total = np.nansum(above)
        is_mean = abs(value - total / np.count_nonzero(~np.isnan(above))) <= tolerance
    if not is_mean and not abs(value - total) <= tolerance + abs(total) / 1000:
        return None
    levels = np.unique(sample)
    if len(levels) <= 5 and value in levels:  # As at the centre of a designed experiment.
        return 1
    is_beyond = not levels[0] <= value <= levels[-1]
    return min(1, 2 * tolerance / (spread or tolerance)) * (0.01 if is_beyond else 1)


def another_table(first_words: str) -> str:
    return (
        f"Skipped another table below the first, from {quote(first_words)}. "
        "Set `header_row` to read that one, or remove its title and names to join the two."
    )
