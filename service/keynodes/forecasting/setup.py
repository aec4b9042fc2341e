"""What a forecasting model keeps beside its networks."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict, model_validator

from keynodes.forecasting.calibration import Calibration
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.windows import Layout
from keynodes.schema import Schema
from keynodes.tables import Label, Rule

FITTED_STEPS = 2_000  # of each series, that are kept to be shown


class History(Schema):
    """The latest part of every training series, as a panel's cells."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    labels: list[Label | None]
    lengths: list[int]
    cells: bytes  # little-endian doubles: the target, times, offsets, then each covariate

    @classmethod
    def of(cls, panel: Panel, layout: Layout) -> "History":
        known = np.flatnonzero(~np.isnan(panel.target))
        oldest = np.maximum(panel.starts, panel.lasts - layout.reach - FITTED_STEPS)
        starts = known[np.searchsorted(known, oldest, "right") - 1]
        kept = np.arange(len(panel.target)) >= starts[panel.owners]
        arrays = panel.target, panel.times, panel.offsets, *panel.covariates
        return cls(
            labels=panel.labels,
            lengths=(panel.lasts - starts + 1).tolist(),
            cells=np.array([array[kept] for array in arrays], "<f8").tobytes(),
        )


class ForecastSetup(Schema):
    clock: Clock
    layout: Layout
    series_rule: Rule | None
    is_never_negative: bool
    calibrations: dict[str, Calibration]  # by variant
    history: History

    @property
    def horizon(self) -> int:
        return self.layout.horizon

    @property
    def nbytes(self) -> int:
        return 2 * len(self.history.cells)

    @cached_property
    def panel(self) -> Panel:
        lengths = np.array(self.history.lengths, np.intp)
        sizes = lengths + self.horizon
        shape = 3 + len(self.layout.covariates), sizes.sum()
        cells, starts = (
            np.frombuffer(self.history.cells, "<f8").reshape(shape),
            np.cumsum(sizes) - sizes,
        )
        return Panel(
            self.clock, self.history.labels, starts, starts + lengths - 1, *cells[:3], cells[3:]
        )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        history, seasons, width = self.history, self.layout.seasons, self.layout.width
        if not 0 < len(history.labels) == len(history.lengths) or min(history.lengths) < 1:
            raise ValueError("the history's series do not match their lengths")
        if sum(history.lengths) > len(history.cells):
            raise ValueError("the history is too short")
        panel = self.panel
        ends = panel.target[[panel.starts, panel.lasts]]
        if not all(np.isfinite(array).all() for array in (ends, panel.times, panel.offsets)):
            raise ValueError("the history has impossible values")
        if width % seasons.period or width <= max(seasons.period, seasons.naive):
            raise ValueError("the window does not fit the season")
        return self
