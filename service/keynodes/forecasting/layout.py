"""What is read from every series: settled in training, and kept with the model."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from keynodes.forecasting.annual import annual_steps
from keynodes.forecasting.covariates import Covariate
from keynodes.forecasting.dates import DAY, WEEK, YEAR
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
    # The defaults are those of the first release's models.
    annual_steps: int = Field(0, ge=0, description="That the year and holidays are learned from.")
    follows_wall_clock: bool = Field(False, description="Whether seasons move with the clocks.")
    finds_many_spikes: bool = Field(False, description="Whether several wild values are found.")
    finds_closures: bool = Field(False, description="Whether a season's steady zeros stay zeros.")

    @property
    def reach(self) -> int:
        """How many steps back a row reads."""
        period = self.seasons.period
        long_lags = (cycle + 2 * period for cycle in self.seasons.others)
        return max([self.width, self.annual_steps, *long_lags])

    @model_validator(mode="after")
    def _holds_its_seasons(self) -> Self:
        period = self.seasons.period
        if self.width % period or self.width < 2 * max(period, self.seasons.naive):
            raise ValueError("the window does not fit the season")
        return self


def choose_layout(panel: Panel, horizon: int, covariates: list[Covariate]) -> Layout:
    seasons, annual = find_seasons(panel), annual_steps(panel)
    if annual and seasons.period * (panel.clock.seconds or 0) > 0.95 * YEAR:
        # A season of 52 weeks slips by a day or two each year, and the calendar does not.
        seasons = Seasons(period=1, naive=seasons.naive, others=[seasons.period])
    least = _STEPS_WITH_COVARIATES if covariates else _STEPS
    steps = max(least, min(_SEASONS * seasons.period, _MOST_SEASONAL_STEPS), _HORIZONS * horizon)
    cycles = max(
        2 * seasons.naive // seasons.period, 2, -(-min(steps, panel.longest) // seasons.period)
    )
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
        annual_steps=annual,
        follows_wall_clock=_follows_wall_clock(panel),
        finds_many_spikes=True,
        finds_closures=True,
    )


def _follows_wall_clock(panel: Panel) -> bool:
    """People's habits do, and are assumed to. The sun does not, which a past change may show."""
    clock = panel.clock
    if clock.unit != "elapsed" or clock.rule.zone is None:
        return False
    cells, misses = np.arange(len(panel.target)), np.zeros(2)
    for cycle in clock.cycles[:2]:
        now = cells[cells - cycle >= panel.starts[panel.owners]]
        shifts = panel.clock_shift(now, now - cycle)
        now, shifts = now[shifts != 0], shifts[shifts != 0]
        then = np.array([now - cycle + shifts, now - cycle]).clip(0, now)
        changes = np.abs(panel.target[now] - panel.target[then])
        misses += np.nansum(changes / (changes.mean(axis=0) + 1e-300), axis=1)
    return bool(misses[1] >= 0.9 * misses[0])
