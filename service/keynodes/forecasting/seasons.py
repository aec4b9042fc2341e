"""Finds the season: the calendar proposes, and the data may know better."""

from typing import Annotated

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles
from keynodes.forecasting.panel import Panel
from keynodes.schema import Schema

_LONGEST = 1_500  # steps, of a season that is averaged over its cycles
_MOST_SERIES, _MOST_STEPS = 200, 20_000  # that are searched
_CLEAR, _FAINT = 0.6, 0.85  # change over a season, against the average change within one


class Seasons(Schema):
    """All in steps, and 1 for none."""

    period: int = Field(ge=1, description="Of the profile that is averaged over past cycles.")
    naive: int = Field(ge=1, description="Of the seasonal naive forecast, and so of the MASE.")
    others: list[Annotated[int, Field(ge=2, lt=2**40)]] = Field(
        max_length=3, description="Further cycles, read as lags."
    )


def find_seasons(panel: Panel) -> Seasons:
    longest = panel.longest
    cycles = [steps for steps in panel.clock.cycles if steps + 2 < longest]
    period = naive = cycles[0] if cycles and cycles[0] <= _LONGEST else 1
    scores = _scores(panel, min(longest // 3, _LONGEST))
    if len(cycles) > 1 and period > 7 and cycles[1] <= min(longest / 4, _LONGEST):
        period = cycles[1]  # a week of hours holds the day's profile too
    elif len(scores) > 2 and scores.min() < _CLEAR:
        found = int(np.argmax(scores <= scores.min() * 1.1 + 0.03))
        found += int(scores[found : found + found // 3 + 1].argmin())  # a long dip's bottom
        is_calendar = any(abs(found - steps) <= 0.05 * steps for steps in cycles)
        is_faint = period >= len(scores) or scores[period] > max(_FAINT, 1.5 * scores[found])
        if period == 1 or (is_faint and not is_calendar):
            period = naive = found
    return Seasons(
        period=period,
        naive=naive,
        others=[one for one in cycles if one != period and 1.5 * one < longest],
    )


def _scores(panel: Panel, most: int) -> Doubles:
    """The squared change over each lag and its multiples, against that over shorter ones."""
    totals, counts = np.zeros((2, 3 * most + 1))
    for series in np.argsort(panel.starts - panel.lasts, kind="stable")[:_MOST_SERIES]:
        values = panel.target[panel.starts[series] : panel.lasts[series] + 1][-_MOST_STEPS:]
        changes = _changes(values)[: min(len(totals), 2 * len(values) // 3)]
        totals[: len(changes)] += changes
        counts[: len(changes)] += changes.any()
    changes, scores = totals[counts > 0] / counts[counts > 0], np.ones(most + 1)
    within = np.cumsum(changes)
    for lag in range(2, min(most, len(changes) - 2) + 1):
        is_dip = changes[lag] <= min(changes[lag - 1], changes[lag + 1]) or lag > 20
        ahead = np.arange(lag, min(3 * lag + 1, len(changes)), lag)
        around = (within[ahead - 1] - within[ahead - lag]) / (lag - 1)
        # Among many lags of a short series, some dip by chance.
        chance = 3 / np.sqrt(panel.known.sum())
        scores[lag] = changes[ahead].sum() / (around.sum() + 1e-12) + chance if is_dip else 1
    return scores


def _changes(values: Doubles) -> Doubles:
    """The mean squared change over each lag, about a smooth trend, for a variance of one."""
    known, size = ~np.isnan(values), len(values)
    if known.sum() < 8:
        return np.zeros(1)
    steps, y = np.linspace(-1, 1, size)[known], values[known] / (np.abs(values[known]).max() or 1)
    left = np.zeros(size)
    left[known] = y - np.polyval(np.polyfit(steps, y, 1), steps)
    if left.std() < 1e-9:
        return np.zeros(1)
    left, seen, squares = np.fft.rfft(
        [left / left.std(), known, (left / left.std()) ** 2], 2 * size
    )
    sums = np.fft.irfft(2 * ((squares * seen.conj()).real - np.abs(left) ** 2))[:size]
    pairs = np.fft.irfft(np.abs(seen) ** 2)[:size]
    return np.where(pairs > 0.5, sums.clip(0) / pairs.clip(1), 2)
