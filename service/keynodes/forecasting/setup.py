"""What a forecasting model keeps beside its networks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict, model_validator

from keynodes.forecasting.annual import resolves_weeks
from keynodes.forecasting.autoregression import Autoregression
from keynodes.forecasting.calibration import Calibration
from keynodes.forecasting.clock import Clock
from keynodes.forecasting.layout import Layout
from keynodes.forecasting.panel import MOST_FORECASTS, Panel
from keynodes.inference.fitted import FittedModel
from keynodes.options.forecast import Gaps
from keynodes.schema import Schema
from keynodes.tables import Label, Rule
from keynodes.tables.numbers import LARGEST


def shown_steps(layout: Layout) -> int:
    """How much of each series is kept for its fitted values. Each takes a window to compute."""
    return int(np.clip(2_000_000 // layout.width, 500, 5_000))


class History(Schema):
    """The latest part of every training series, as a panel's cells."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    labels: list[Label | None]
    lengths: list[int]
    cells: bytes  # a panel's grid, as little-endian doubles

    @classmethod
    def of(cls, panel: Panel, layout: Layout) -> History:
        known = np.flatnonzero(~np.isnan(panel.target))
        oldest = np.maximum(panel.starts, panel.lasts - layout.reach - shown_steps(layout))
        starts = known[np.searchsorted(known, oldest, "right") - 1]
        kept = np.arange(len(panel.target)) >= starts[panel.owners]
        return cls(
            labels=panel.labels,
            lengths=(panel.lasts - starts + 1).tolist(),
            cells=panel.grid[:, kept].astype("<f8").tobytes(),
        )


class ForecastSetup(Schema):
    clock: Clock
    layout: Layout
    series_rule: Rule | None
    is_never_negative: bool
    calibrations: dict[str, Calibration]  # by variant
    history: History
    gaps: Gaps = "missing"
    autoregression: Autoregression | None = None  # the first release's models have none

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
        cells = np.frombuffer(self.history.cells, "<f8").reshape(shape)
        starts = np.cumsum(sizes) - sizes
        return Panel(
            self.clock, self.history.labels, starts, starts + lengths - 1, cells, self.gaps
        )

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        history, clock = self.history, self.clock
        if clock.month_days and clock.unit != "month":
            raise ValueError("the clock has days of the month, but no months")
        if self.layout.annual_steps and not resolves_weeks(clock):
            raise ValueError("the steps are too long for a yearly pattern")
        if not 0 < len(history.labels) == len(history.lengths) or min(history.lengths) < 1:
            raise ValueError("the history's series do not match their lengths")
        if sum(history.lengths) > len(history.cells) or len(history.labels) > MOST_FORECASTS:
            raise ValueError("the history is not as long as it says")
        panel = self.panel
        needed = panel.target[[panel.starts, panel.lasts]], panel.grid[1:3]
        if any(np.isnan(one).any() for one in needed) or (np.abs(panel.grid) > LARGEST).any():
            raise ValueError("the history has impossible values")
        ends = [panel.times.argmin(), panel.times.argmax(), np.abs(panel.offsets).argmax()]
        self.clock.write(panel.times[ends], panel.offsets[ends])
        return self


@dataclass(frozen=True, eq=False, repr=False)
class FittedForecast(FittedModel):
    forecast_setup: ForecastSetup
