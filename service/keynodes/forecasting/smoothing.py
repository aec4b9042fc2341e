"""Exponential smoothing of windows without their season: many smoothers, weighted by their fit."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask

_STEPS, _MEMORY = 72, 0.99  # of a window that are smoothed, and an error's weight a step later
_GAINS = np.array([0.03, 0.1, 0.25, 0.45, 0.7, 1], np.float32)[:, None]
# Five kinds of trend. Three keep none, half (the theta method) and all of the slope of a line
# through the window. Two start from that slope and learn their own, and one of them damps it.
_SHARES_OF_LINE = np.array([0, 0.5, 1, 1, 1])[:, None, None]
_DAMPED, _DAMPING = 3, 0.92
_SLOPE_GAINS = _GAINS * np.array([0.35, 0.1], np.float32)[:, None, None]
_PRIOR_ODDS = np.array([1, 1.5, 2, 1, 0.3])[:, None, None]
_MEAN_STEPS, _MEAN_GAINS = 200, np.array([0.005, 0.02, 0.06, 0.15, 0.4])[:, None]


class Smoothed(NamedTuple):
    """Each is `[windows, 1]`, or `[windows, steps ahead]`."""

    level: Doubles
    trend: Doubles  # what the slopes add to the level
    line: Doubles  # what the line through the window would add
    damped: Doubles  # the part of `trend` that fades
    gain: Doubles  # the share of an error that stays in the level
    noise: Doubles  # the mean absolute one-step error


def smooth(values: Doubles, seen: Mask, steps: Indices) -> Smoothed:
    """`values` is `[windows, steps]`, newest last, and of about unit size."""
    line = _line_slope(values, seen)
    levels, slopes, errors, count = _run(values[:, -_STEPS:], seen[:, -_STEPS:], line)

    # The fit chooses sharply among gains, but only leans towards a kind of trend.
    fits = -1.5 * count * np.log(errors + 1e-6, dtype=float)
    best = fits.max(axis=1, keepdims=True)
    weights = np.exp(fits - best)
    totals = weights.sum(axis=1, keepdims=True)
    kinds = (np.log(totals) + best) / 3
    kinds = np.exp(kinds - kinds.max(axis=0)) * _PRIOR_ODDS
    weights *= kinds / (totals * kinds.sum(axis=0))

    def mean(states: Floats) -> Doubles:
        return np.asarray((weights * states).sum(axis=(0, 1)))[:, None]

    fading = (weights[_DAMPED] * slopes[_DAMPED]).sum(axis=0)[:, None]
    damped = fading * _DAMPING * (1 - _DAMPING**steps) / (1 - _DAMPING)
    trend = (mean(slopes) - fading) * steps + damped
    noise = mean(errors / count.clip(1e-6))
    return Smoothed(mean(levels), trend, line[:, None] * steps, damped, mean(_GAINS), noise)


def running_mean(values: Doubles, seen: Mask) -> Doubles:
    """`[windows, 1]`. Its gain is chosen by squared error, which suits the mean of rare events."""
    values, seen = values[:, -_MEAN_STEPS:], seen[:, -_MEAN_STEPS:]
    ages = np.cumsum(seen, axis=1)
    means, errors = np.zeros((2, len(_MEAN_GAINS), len(values)))
    for value, age in zip(values.T, ages.T, strict=True):
        innovations = value - means
        means += np.maximum(_MEAN_GAINS, 1 / age.clip(1)) * innovations
        errors += innovations**2 * (age > 1)
    weights = ((errors + 1e-12) / (errors.min(axis=0) + 1e-12)) ** (ages[:, -1] / -2)
    return np.asarray((weights * means).sum(axis=0) / weights.sum(axis=0))[:, None]


def _run(values: Doubles, seen: Mask, line: Doubles) -> tuple[Floats, Floats, Floats, Floats]:
    """Levels, slopes and summed errors, each `[kinds, gains, windows]`, and the steps summed."""
    by_step, first = values.T.astype(np.float32, order="C"), np.argmax(seen, axis=1)
    ages = np.cumsum(seen.T, axis=0, dtype=np.float32)
    is_running = (ages > 1).astype(np.float32)
    slopes = (_SHARES_OF_LINE * line).astype(np.float32).repeat(len(_GAINS), axis=1)
    levels = np.broadcast_to(by_step[first, np.arange(len(seen))], slopes.shape).copy()
    errors, memory = np.zeros_like(levels), np.float32(_MEMORY)
    dampings = 1 - np.float32(1 - _DAMPING) * is_running
    # Until a gain has enough steps behind it, the level is their plain average.
    gains = np.maximum(_GAINS, 1 / ages.clip(1)[:, None])
    for at in range(int(first.min()) + 1, len(by_step)):
        slopes[_DAMPED] *= dampings[at]
        levels += slopes * is_running[at]
        innovations = by_step[at] - levels
        levels += gains[at] * innovations
        slopes[_DAMPED:] += _SLOPE_GAINS * innovations[_DAMPED:]
        errors += np.abs(innovations, out=innovations)
        errors *= memory
    return (
        levels,
        slopes,
        errors,
        memory ** np.arange(len(by_step), 0, -1, dtype=np.float32) @ is_running,
    )


def _line_slope(values: Doubles, seen: Mask) -> Doubles:
    counts, width = seen.sum(axis=1), values.shape[1]
    places = seen * (np.arange(width) - (width - (counts[:, None] + 1) / 2))
    slopes = np.einsum("ws,ws->w", places, values) / (counts * (counts**2 - 1.0) / 12).clip(1e-9)
    return np.asarray(slopes * np.minimum(1, (counts - 1) / 5))  # a few points are no trend yet
