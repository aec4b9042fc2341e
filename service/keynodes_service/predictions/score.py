"""Batch scoring: a slice of rows at a time into a scratch file, which is sent only once whole."""

import json
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl
from starlette.responses import StreamingResponse

from keynodes.results.description import ModelDescription
from keynodes.tables import Cells, write_csv
from keynodes.tables.names import fold
from keynodes_service.models.loaded import Loaded
from keynodes_service.models.wire import CSV, attachment, file_headers
from keynodes_service.predictions.schemas import ScoreQuery
from keynodes_service.web.replies import sent_pieces

if TYPE_CHECKING:
    from keynodes.drift.counter import DriftCounter

PARQUET = "application/vnd.apache.parquet"

_SLICE_VALUES = 2**20


class _Scoring:
    def __init__(
        self,
        loaded: Loaded,
        parts: Iterator[Cells],
        query: ScoreQuery,
        check: Callable[[], None],
        counter: DriftCounter | None,
    ) -> None:
        self._check, self._counter = check, counter
        self.rows = 0
        self._model, self._parts, self._query = loaded.model, parts, query
        about = loaded.model.description
        self.variant: str | None = None
        width = loaded.outputs + len(about.inputs) * (1 + query.explain * len(about.targets))
        self._step = max(1, _SLICE_VALUES // width)
        # Of the classes 1 and 2.5, one slice may hold only the first.
        labels = pl.Series(about.classes, strict=False)
        self._types = {"prediction": labels.dtype} if about.classes else None
        self._slices = 0
        # Each with the first and last row of the one slice that it is about, if it is about one.
        self._warned: dict[str, tuple[int, int] | None] = {}

    def slices(self) -> Iterator[pl.DataFrame]:
        """A blank row of the file is a blank row here, so that scores can be pasted beside it."""
        written = 0
        for cells in self._parts:
            copied = self._copied(cells)
            self._warned |= dict.fromkeys(cells.warnings)
            for start in range(0, max(cells.rows, 1), self._step):
                self._check()
                frame = self._answer(part := cells.slice(start, start + self._step))
                columns = self._joined(
                    part, [one.slice(start, self._step) for one in copied], frame
                )
                yield pl.DataFrame(part.spread(columns, written))
                written = part.row_number(part.rows - 1) if part.rows else written

    def _copied(self, cells: Cells) -> list[pl.Series]:
        """The file's columns that go before the answers, the id first."""
        copied = {}
        if self._query.id_column is not None:
            ids = cells.raw(self._query.id_column)
            copied[ids.name] = ids
            _set_aside(cells, ids.name, self._model.description)
        if self._query.include_columns:
            copied |= {name: cells.raw(name) for name in cells.names}
        return list(copied.values())

    def _joined(
        self, part: Cells, copied: list[pl.Series], answers: pl.DataFrame
    ) -> dict[str, pl.Series]:
        columns, taken = {}, set(answers.columns)
        if self._query.row_number:
            numbers = list(map(part.row_number, range(part.rows)))
            columns["row"] = pl.Series(numbers, dtype=pl.Int64)
        for column in copied:
            name = column.name
            while name in taken or name in columns:
                name += " (given)"
            columns[name] = column
        return columns | answers.to_dict()

    def _answer(self, part: Cells) -> pl.DataFrame:
        query = self._query
        answer = self._model.predict(
            part,
            variant=query.variant,
            interval=query.interval,
            explain=query.explain,
            threshold=query.threshold,
            check=self._check,
            counter=self._counter,
        )
        self.rows += part.rows
        self.variant = answer.variant
        self._slices += 1
        for warning in answer.warnings:
            rows = (part.row_number(0), part.row_number(part.rows - 1)) if part.rows else None
            self._warned[warning] = None if warning in self._warned else rows
        return pl.DataFrame(answer.to_columns(), schema_overrides=self._types, strict=False)

    def warnings(self) -> list[str]:
        """One of each kind comes first, since a header has room for only so many."""
        ranked, seen = [], Counter[str]()
        for warning, rows in self._warned.items():
            seen[kind := re.sub(r"[\d,]+", "", warning)] += 1
            if rows and self._slices > 1:  # Its counts are those of one slice.
                warning = f"{warning} (Of rows {rows[0]:,} to {rows[1]:,}.)"
            ranked.append((seen[kind], warning))
        return [warning for _, warning in sorted(ranked, key=lambda pair: pair[0])]


def score(
    loaded: Loaded,
    parts: Iterator[Cells],
    query: ScoreQuery,
    check: Callable[[], None] = lambda: None,
) -> StreamingResponse:
    """`check` is called between slices, and raises to stop the work."""
    with loaded.usage.counting(loaded.model) as counter:
        scoring = _Scoring(loaded, parts, query, check, counter if query.monitor else None)
        file = _write(scoring, loaded.reference, query.format)
    loaded.usage.series.answered(scoring.rows, len(scoring.warnings()))
    headers = file_headers(loaded.reference, scoring.variant, scoring.warnings())
    headers |= attachment(loaded.reference, f"-scores.{query.format}")
    headers["Content-Length"] = str(file.seek(0, 2))
    kind = CSV if query.format == "csv" else PARQUET
    return StreamingResponse(sent_pieces(file), headers=headers, media_type=kind)


def _write(scoring: _Scoring, reference: str, format: str) -> IO[bytes]:
    with ExitStack() as on_failure:
        # It has no name, so it goes when it is closed, and with the process at the latest.
        file = on_failure.enter_context(tempfile.TemporaryFile())
        if format == "csv":
            for number, frame in enumerate(scoring.slices()):
                file.write(write_csv(frame.to_dict(), header=number == 0))
        else:
            _write_parquet(scoring, reference, file)
        file.flush()
        on_failure.pop_all()
    return file


def _set_aside(cells: Cells, name: str, about: ModelDescription) -> None:
    """An id that is no input is taken out, or the model would warn that it never saw the name."""
    if fold(name) not in (fold(one.name) for one in about.request_columns):
        cells.columns = {other: column for other, column in cells.columns.items() if other != name}
        cells.names = list(cells.columns)


def _write_parquet(scoring: _Scoring, reference: str, file: IO[bytes]) -> None:
    """polars cannot append to a Parquet file, but it joins files in bounded memory."""
    with tempfile.TemporaryDirectory(prefix="keynodes-scores-") as folder:
        parts = []
        for number, frame in enumerate(scoring.slices()):
            parts.append(Path(folder, f"{number}.parquet"))
            frame.write_parquet(parts[-1], compression="uncompressed", statistics=False)
        metadata = {
            "keynodes.model": reference,
            "keynodes.variant": scoring.variant or "",
            "keynodes.warnings": json.dumps(scoring.warnings()),
        }
        pl.scan_parquet(parts, glob=False).sink_parquet(file, metadata=metadata)
