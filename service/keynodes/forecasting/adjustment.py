"""The target as windows read it: without gaps, closures, the yearly pattern and holidays."""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting.annual import Annual, fit_annual
from keynodes.forecasting.closures import as_if_open, closed_cells, closed_in_season
from keynodes.forecasting.inputs import LongLags, cycle_back
from keynodes.forecasting.layout import Layout
from keynodes.forecasting.panel import Panel
from keynodes.forecasting.repairs import bridged, recent_spikes, spikes

_FEW_ZEROS, _MANY_ZEROS = 0.05, 0.2  # shares of a window


class AdjustedSeries:
    """A series' yearly pattern comes from its values up to the first of its `origins`."""

    def __init__(self, layout: Layout, panel: Panel, origins: Indices) -> None:
        self._layout, period = layout, layout.seasons.period
        self.observed = bridged(panel, period)
        self._is_closed = closed_cells(panel, layout.covariates)
        self.values = self._if_open = as_if_open(self.observed, self._is_closed, panel, period)
        self.annual: Annual | None = None
        if layout.annual_steps:
            self.annual = fit_annual(
                panel, self.values, origins, layout.annual_steps, layout.covariates, period
            )
            self.values = (self.values - self.annual.shift) / self.annual.gain
        self.long_lags = LongLags(panel, self.values, layout)

    def zeros(
        self, cells: Indices, seen: Mask, ahead: Indices, phases: Indices
    ) -> tuple[Mask, Doubles]:
        """Which cells `ahead` are closed, and how intermittent each window is otherwise, 0 to 1."""
        window, period = self._if_open[cells], self._layout.seasons.period
        if not self._layout.finds_closures or window.all():
            return self._is_closed[ahead], np.zeros((len(cells), 1))
        places = closed_in_season(window, seen, period)
        is_closed = self._is_closed[ahead] | np.take_along_axis(
            places, cycle_back(phases, period), 1
        )
        counted = seen & ~np.tile(places, cells.shape[1] // period)
        shares = ((window == 0) & counted).sum(axis=1) / counted.sum(axis=1).clip(1)
        return is_closed, np.interp(shares, [_FEW_ZEROS, _MANY_ZEROS], [0, 1])[:, None]

    def outliers(self, window: Doubles, seen: Mask, intermittence: Doubles) -> Doubles:
        found, period = np.zeros_like(window), self._layout.seasons.period
        if self._layout.finds_many_spikes:  # but not among zeros, where every sale would be one
            found = recent_spikes(window, seen & (intermittence == 0), period)
        return found + spikes(window - found, seen, period)
