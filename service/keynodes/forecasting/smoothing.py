"""Exponential smoothing of windows without their season: many smoothers, weighted by their fit."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask

P = dict(temp=1.5, ft=0.33, pn=1, pt=1.5, pd=2, pf=1, pl=0.3, edecay=0.99, last=72, beta=0.35, phi=0.92, hub=99)

_GAINS = np.array([0.03, 0.1, 0.25, 0.45, 0.7, 1], np.float32)[:, None]
# Five kinds of trend. Three keep none, half (the theta method) and all of the slope of a line
# through the window. Two start from that slope and learn their own, and one of them damps it.
_SHARES_OF_LINE = np.array([0, 0.5, 1, 1, 1])[:, None, None]
_DAMPED = 3


class Smoothed(NamedTuple):
    """Each is `[windows, 1]`, or `[windows, steps ahead]`."""

    level: Doubles
    trend: Doubles  # what the slopes add to the level
    line: Doubles  # what the line through the window would add
    damped: Doubles  # the part of `trend` that fades
    gain: Doubles  # the share of a surprise that stays in the level
    noise: Doubles  # the mean absolute one-step error


def smooth(values: Doubles, seen: Mask, steps: Indices) -> Smoothed:
    """`values` is `[windows, steps]`, newest last, and of about unit size."""
    line = _line_slope(values, seen)
    levels, slopes, errors, count = _run(values[:, -P["last"] :], seen[:, -P["last"] :], line)

    # The fit chooses sharply among gains, but only leans towards a kind of trend.
    fits = -P["temp"] * count * np.log(errors + 1e-6, dtype=float)
    best = fits.max(axis=1, keepdims=True)
    weights = np.exp(fits - best)
    totals = weights.sum(axis=1, keepdims=True)
    kinds = P["ft"] * (np.log(totals) + best)
    kinds = np.exp(kinds - kinds.max(axis=0)) * np.array([P[k] for k in "pn pt pd pf pl".split()])[:, None, None]
    weights *= kinds / (totals * kinds.sum(axis=0))

    def mean(states: Floats) -> Doubles:
        return np.asarray((weights * states).sum(axis=(0, 1)))[:, None]

    fading = (weights[_DAMPED] * slopes[_DAMPED]).sum(axis=0)[:, None]
    damped = fading * P["phi"] * (1 - P["phi"] ** steps) / (1 - P["phi"])
    trend = (mean(slopes) - fading) * steps + damped
    noise = mean(errors / count.clip(1e-6))
    return Smoothed(mean(levels), trend, line[:, None] * steps, damped, mean(_GAINS), noise)


def _run(values: Doubles, seen: Mask, line: Doubles) -> tuple[Floats, Floats, Floats, Floats]:
    """Levels, slopes and summed errors, each `[kinds, gains, windows]`, and the steps summed."""
    by_step, first = values.T.astype(np.float32, order="C"), np.argmax(seen, axis=1)
    ages = np.cumsum(seen.T, axis=0, dtype=np.float32)
    is_running = (ages > 1).astype(np.float32)
    slopes = (_SHARES_OF_LINE * line).astype(np.float32).repeat(len(_GAINS), axis=1)
    levels = np.broadcast_to(by_step[first, np.arange(len(seen))], slopes.shape).copy()
    errors, memory = np.zeros_like(levels), np.float32(P["edecay"])
    slope_gains = _GAINS * np.array([P["beta"], 0.1], np.float32)[:, None, None]
    dampings = 1 - np.float32(1 - P["phi"]) * is_running
    # Until a gain has enough steps behind it, the level is their plain average.
    gains = np.maximum(_GAINS, 1 / ages.clip(1)[:, None])
    for at in range(int(first.min()) + 1, len(by_step)):
        slopes[_DAMPED] *= dampings[at]
        levels += slopes * is_running[at]
        surprises = by_step[at] - levels
        levels += gains[at] * surprises
        slopes[_DAMPED:] += slope_gains * surprises[_DAMPED:]
        errors += np.abs(surprises, out=surprises)
        errors *= memory
    return levels, slopes, errors, memory ** np.arange(len(by_step), 0, -1, dtype=np.float32) @ is_running


def _line_slope(values: Doubles, seen: Mask) -> Doubles:
    counts, width = seen.sum(axis=1), values.shape[1]
    places = seen * (np.arange(width) - (width - (counts[:, None] + 1) / 2))
    slopes = np.einsum("ws,ws->w", places, values) / (counts * (counts**2 - 1.0) / 12).clip(1e-9)
    return np.asarray(slopes * np.minimum(1, (counts - 1) / 5))  # a few points are no trend yet
