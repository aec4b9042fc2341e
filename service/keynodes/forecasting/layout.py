"""What is read from every series: settled in training, and kept with the model."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from keynodes.encoding.features import DAY
from keynodes.forecasting.clock import WEEK, YEAR
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.seasons import Seasons, find_seasons
from keynodes.schema import Schema

Cycle = Literal["time of day", "day of week", "time of year"]
CALENDAR: dict[Cycle, float] = {"time of day": DAY, "day of week": WEEK, "time of year": YEAR}
_STEPS, _SEASONS, _HORIZONS = 96, 12, 4  # a window is the longest of these, if the series allow
_STEPS_WITH_COVARIATES = 750  # so that a daily window has seen each holiday twice
_MOST_SEASONAL_STEPS = 4_500


class Layout(Schema):
    horizon: int = Field(ge=1, le=10_000)
    seasons: Seasons
    width: int = Field(ge=2, le=100_000, description="Of a window: a whole number of seasons.")
    calendar: list[Cycle] = Field(max_length=len(CALENDAR))
    covariates: list[Covariate]
    usual_change: float = Field(ge=0, le=2, description="Of a step, as a share of the level.")

    @property
    def reach(self) -> int:
        """How many steps back a row reads."""
        period = self.seasons.period
        return max([self.width, *(cycle + 2 * period for cycle in self.seasons.others)])

    @model_validator(mode="after")
    def _holds_its_seasons(self) -> Self:
        period = self.seasons.period
        if self.width % period or self.width < 2 * max(period, self.seasons.naive):
            raise ValueError("the window does not fit the season")
        return self


def lay_out(panel: Panel, horizon: int, covariates: list[Covariate]) -> Layout:
    seasons, steps = find_seasons(panel), _STEPS_WITH_COVARIATES if covariates else _STEPS
    wanted = max(steps, min(_SEASONS * seasons.period, _MOST_SEASONAL_STEPS), _HORIZONS * horizon)
    cycles = max(2, -(-min(wanted, panel.longest) // seasons.period))
    step, span = panel.clock.seconds or np.inf, np.ptp(panel.times[~np.isnan(panel.target)])
    sizes = np.abs(panel.target[1:]) + np.abs(panel.target[:-1])
    changes = 2 * np.abs(np.diff(panel.target))[sizes > 0] / sizes[sizes > 0]
    return Layout(
        horizon=horizon,
        seasons=seasons,
        width=cycles * seasons.period,
        # The steps must resolve a cycle, and the rows cover it twice.
        calendar=[name for name, cycle in CALENDAR.items() if 1.9 * step < cycle < span / 1.9],
        covariates=covariates,
        usual_change=min(changes.mean(), 2) if len(changes) else 0,
    )
