"""Reads a request's `history` and `future` rows by the rules that training settled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Indices
from keynodes.errors import InputError, LimitError
from keynodes.forecasting.arranging import arrange
from keynodes.forecasting.panel import MOST_FORECASTS, Panel, Rows
from keynodes.forecasting.setup import ForecastSetup
from keynodes.tables import Cells, Label, Reader, Rule, Source, read_cells
from keynodes.tables.cells import as_text
from keynodes.tables.names import fold, listed


class RequestReader:
    def __init__(self, setup: ForecastSetup, target: Rule) -> None:
        self._setup, self._target = setup, target.name
        self._covariates = [one.rule.name for one in setup.layout.covariates]
        rules = [target, setup.clock.rule, *(one.rule for one in setup.layout.covariates)]
        self._reader = Reader([*rules, setup.series_rule] if setup.series_rule else rules)
        self.absent: list[str] = []  # the covariates that `history` has no column for

    def panel(self, history: Source | None, future: Source | None, warnings: list[str]) -> Panel:
        """The series to continue, with what is known of their covariates in the steps ahead."""
        setup, panel, time = self._setup, self._setup.panel, self._setup.clock.rule.name
        if history is not None:
            cells = _cells(history, "history", [self._target, time], self._reader)
            present = self._reader.match(cells).present
            self.absent = [name for name in self._covariates if name not in present]
            rows = self._rows(cells, [], warnings)
            target, notes = self._reader.read(cells, [self._target])
            warnings += notes
            rows = replace(rows, target=target[0])
            panel = arrange(rows, setup.clock, setup.horizon, setup.gaps, warnings)
        if future is None or (isinstance(future, list) and not future):
            return panel
        if not self._covariates:
            warnings.append("The model has no covariates, so `future` was not used.")
            return panel
        cells = _cells(future, "future", [time], self._reader)
        rows = self._rows(cells, panel.labels, warnings)
        if not self._has_series(cells):
            rows = _for_every_series(rows, panel.labels)
        return panel.with_future(rows, warnings)

    def _has_series(self, cells: Cells) -> bool:
        rule = self._setup.series_rule
        return rule is not None and rule.name in self._reader.match(cells).present

    def _rows(self, cells: Cells, known: Sequence[Label | None], warnings: list[str]) -> Rows:
        match = self._reader.match(cells)
        if match.unknown:
            warnings.append(f"The model does not use {listed(match.unknown)}.")
        time, notes = self._reader.read_column(cells, self._setup.clock.rule.name)
        is_given = [name in match.present for name in self._covariates]
        covariates = np.full((len(is_given), cells.rows), np.nan)
        given = [name for name in self._covariates if name in match.present]
        covariates[is_given], more = self._reader.read(cells, given)
        for at in np.flatnonzero(is_given).tolist():
            covariates[at] = self._setup.layout.covariates[at].filled(covariates[at])
        warnings += notes + more
        labels, series = list(known) or [None], np.zeros(cells.rows, np.intp)
        if self._has_series(cells):
            labels, series = self._series(cells, known)
        return Rows(labels, series, time, np.full(cells.rows, np.nan), covariates)

    def _series(
        self, cells: Cells, known: Sequence[Label | None]
    ) -> tuple[list[Label | None], Indices]:
        """Series that training never saw are welcome, under the labels that they came with."""
        rule = self._setup.series_rule
        assert rule
        codes = self._reader.read(cells, [rule.name])[0][0]
        labels: list[Label | None] = list(known)
        place_of = {label_key(label): place for place, label in enumerate(labels)}

        def place(label: Label) -> int:
            if place_of.setdefault(label_key(label), len(labels)) == len(labels):
                labels.append(label)
            return place_of[label_key(label)]

        series = np.full(cells.rows, -1)
        distinct, which = np.unique(codes[codes >= 0].astype(np.intp), return_inverse=True)
        series[codes >= 0] = np.array([place(rule.levels[code]) for code in distinct], np.intp)[
            which
        ]
        if len(new := np.flatnonzero(codes < 0)):
            given = [_label(cell) for cell in cells.raw(rule.name).gather(new).to_list()]
            places = {label: place(label) for label in dict.fromkeys(given)}
            series[new] = [places[label] for label in given]
        return labels, series


def _label(cell: object) -> Label:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell if isinstance(cell, int | float) else str(cell).strip()


def label_key(label: Label | None) -> str:
    return fold(as_text(label) or "")


def find_series(panel: Panel, asked: Sequence[Label]) -> Indices:
    """Their places in the panel, in its order."""
    names = [label for label in panel.labels if label is not None]
    places = {label_key(label): place for place, label in enumerate(names)}
    if not asked:
        raise InputError("`series` names none. Leave it out to forecast them all.")
    if absent := [label for label in asked if label_key(label) not in places]:
        known = f"there are {listed(names, 10)}" if names else "the model has one, unnamed"
        raise InputError(f"There is no series {listed(absent)}; {known}.")
    return np.unique([places[label_key(label)] for label in asked])


def _cells(source: Source, field: str, needed: Sequence[str], reader: Reader) -> Cells:
    cells = read_cells(source) if not isinstance(source, list) or source else None
    if cells is None or not cells.rows:
        raise InputError(f"`{field}` has no rows.")
    match = reader.match(cells)
    if absent := [name for name in needed if name not in match.present]:
        others = f" It has the unknown {listed(match.unknown)}." if match.unknown else ""
        raise InputError(f"`{field}` lacks the column {listed(absent)}.{others}")
    return cells


def _for_every_series(rows: Rows, labels: Sequence[Label | None]) -> Rows:
    """Rows that name no series, such as holidays, hold for all."""
    if len(labels) * len(rows.series) > 10 * MOST_FORECASTS:
        raise LimitError("`future` has too many rows to hold for every series: name the series.")
    series, each = np.divmod(np.arange(len(labels) * len(rows.series)), len(rows.series))
    return Rows(labels, series, rows.time.take(each), rows.target[each], rows.covariates[:, each])
