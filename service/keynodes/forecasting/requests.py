"""Reads a request's `history` and `future` rows by the rules that training settled."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Indices
from keynodes.errors import InputError
from keynodes.forecasting.panel import Panel, Rows, arrange
from keynodes.forecasting.setup import ForecastSetup
from keynodes.tables import Cells, Label, Reader, Rule, Source, read_cells
from keynodes.tables.cells import as_text
from keynodes.tables.names import fold, listed


class RequestReader:
    """Built once for a model."""

    def __init__(self, setup: ForecastSetup, target: Rule) -> None:
        self._setup, self._target = setup, target.name
        self._covariates = [one.rule.name for one in setup.layout.covariates]
        rules = [target, setup.clock.rule, *(one.rule for one in setup.layout.covariates)]
        self._reader = Reader([*rules, setup.series_rule] if setup.series_rule else rules)

    def panel(
        self,
        history: Source | None,
        future: Source | None,
        inputs: Sequence[str],
        warnings: list[str],
    ) -> Panel:
        """The series to continue, with the covariates among `inputs` known for every step ahead."""
        setup, panel = self._setup, self._setup.panel
        needed = [name for name in self._covariates if name in inputs]
        if history is not None:
            cells = _cells(
                history, "history", [self._target, setup.clock.rule.name, *needed], self._reader
            )
            rows = self._rows(cells, [], warnings)
            target, doubts = self._reader.read(cells, [self._target])
            warnings += doubts
            panel = arrange(replace(rows, target=target[0]), setup.clock, setup.horizon, warnings)
        if future is not None and not self._covariates:
            warnings.append("The model has no covariates, so `future` was not used.")
        elif future is not None:
            cells = _cells(future, "future", [setup.clock.rule.name], self._reader)
            rows = self._rows(cells, panel.labels, warnings)
            if len(panel.labels) > 1 and not self._has_series(cells):
                rows = _for_every_series(rows, panel.labels)
            panel = panel.with_future(rows, warnings)
        ahead = (panel.lasts[:, None] + np.arange(1, setup.horizon + 1)).ravel()
        for name in needed:
            if len(
                lacking := ahead[np.isnan(panel.covariates[self._covariates.index(name), ahead])]
            ):
                raise InputError(
                    f"The covariate {listed([name])} is missing for {panel.where(lacking[0])}. Send "
                    f"it in `future` rows, for each of the {setup.horizon:,} steps ahead."
                )
        return panel

    def _has_series(self, cells: Cells) -> bool:
        rule = self._setup.series_rule
        return rule is not None and rule.name in self._reader.match(cells).present

    def _rows(self, cells: Cells, known: Sequence[Label | None], warnings: list[str]) -> Rows:
        match = self._reader.match(cells)
        if match.unknown:
            warnings.append(f"The model does not use {listed(match.unknown)}.")
        time, doubts = self._reader.read_column(cells, self._setup.clock.rule.name)
        is_given = [name in match.present for name in self._covariates]
        covariates = np.full((len(is_given), cells.rows), np.nan)
        given = [name for name in self._covariates if name in match.present]
        covariates[is_given], more = self._reader.read(cells, given)
        warnings += doubts + more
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
        place_of = {_key(label): place for place, label in enumerate(labels)}

        def place(label: Label) -> int:
            if place_of.setdefault(_key(label), len(labels)) == len(labels):
                labels.append(label)
            return place_of[_key(label)]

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


def _key(label: Label | None) -> str:
    return fold(as_text(label) or "")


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
    series, each = np.divmod(np.arange(len(labels) * len(rows.series)), len(rows.series))
    return Rows(labels, series, rows.time.take(each), rows.target[each], rows.covariates[:, each])
