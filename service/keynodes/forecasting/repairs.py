"""Mends what would mislead smoothing: gaps, and lone wild values."""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.forecasting.panel import Panel

_WILD = 5  # times the largest ordinary change
_MOST_WILD_CHANGES = 4  # in a window; a spike makes two
_FEWEST_STEPS = 12  # of a window, to know what is ordinary
_RECENT_CYCLES, _RECENT_STEPS = 8, 48
_STEADY = 2.5  # the largest value over the mean


def bridged(panel: Panel, period: int) -> Doubles:
    """The target with a line across each gap, bent as the series was whole seasons before."""
    is_blank = np.isnan(panel.target)
    values, cells = np.where(is_blank, 0, panel.target), np.flatnonzero(is_blank)
    gaps, known = cells[cells < panel.lasts[panel.owners[cells]]], np.flatnonzero(~is_blank)
    places = np.searchsorted(known, gaps)
    before, after = known[places - 1], known[places]
    share = (gaps - before) / (after - before)

    def line(back: Indices | int) -> Doubles:
        return np.asarray(values[before - back] * (1 - share) + values[after - back] * share)

    values[gaps] = line(0)
    if period > 1:
        back = -((before - after) // period) * period
        back *= before - back >= panel.starts[panel.owners[gaps]]
        values[gaps] += values[gaps - back] - line(back)
    return values


def recent_spikes(windows: Doubles, seen: Mask, period: int) -> Doubles:
    """As `spikes`, but in the latest cycles less their season, where it finds more of them."""
    found, cycles = np.zeros_like(windows), max(_RECENT_CYCLES, -(-_RECENT_STEPS // period))
    latest = slice(-cycles * period, None)
    if len(rows := np.flatnonzero(seen.sum(axis=1) >= cycles * period)):
        rest = windows[rows, latest].reshape(len(rows), cycles, period)
        rest -= median(rest - median(rest.swapaxes(1, 2))[:, :, None])[:, None]
        found[rows, latest] = spikes(rest.reshape(len(rows), -1), seen[rows, latest], period, 8)
    return found


def median(values: Doubles) -> Doubles:
    """Along the second axis. Sorting a few values is quicker than `np.median`."""
    ordered, count = np.sort(values, axis=1), values.shape[1]
    return np.asarray((ordered[:, (count - 1) // 2] + ordered[:, count // 2]) / 2)


def wild_ends(series: Indices, values: Doubles) -> Indices:
    """The last values that dwarf a steady series, as after a slipped decimal point."""
    _, firsts, counts = np.unique(series, return_index=True, return_counts=True)
    lasts, others = firsts + counts - 1, np.abs(values)
    others[lasts] = 0
    largest, total = np.maximum.reduceat(others, firsts), np.add.reduceat(others, firsts)
    is_steady = (counts > _FEWEST_STEPS) & (largest * (counts - 1) < _STEADY * total)
    return np.asarray(lasts[is_steady & (np.abs(values[lasts]) > _WILD * largest)])


def spikes(windows: Doubles, seen: Mask, period: int, rarity: int = 50) -> Doubles:
    """How far each lone wild value stands out, such as a 9999 for "broken"; 0 for the others.

    One that recurs each season is the season. The last value may be a new level, so it stays.
    A few changes may be wild, and one more in every `rarity` steps.
    """
    changes, found = np.diff(windows, axis=1), np.zeros_like(windows)
    sizes, counts = np.abs(changes), seen.sum(axis=1)
    rank = _MOST_WILD_CHANGES + 1 + windows.shape[1] // rarity
    if windows.shape[1] < max(_FEWEST_STEPS, rank + 1):
        return found
    ordinary = np.partition(sizes, -rank, axis=1)[:, -rank, None]
    rows = (sizes.max(axis=1) > _WILD * ordinary[:, 0]) & (counts >= max(_FEWEST_STEPS, 2 * rank))
    rises, falls = changes[rows, :-1], -changes[rows, 1:]
    peaks = np.pad(np.clip(0, np.minimum(rises, falls), np.maximum(rises, falls)), [(0, 0), (1, 1)])
    is_wild = np.abs(peaks) > _WILD * ordinary[rows]
    if period > 1:
        inside = seen[rows] & (np.arange(windows.shape[1]) < windows.shape[1] - 1)
        around = np.pad(
            np.where(inside, np.abs(peaks), -1), [(0, 0), (period, period)], constant_values=-1
        )
        echoes = np.maximum(around[:, : -2 * period], around[:, 2 * period :])
        is_wild &= (echoes >= 0) & (echoes < np.abs(peaks) / 4)
    found[rows] = peaks * is_wild
    return found
