"""Exponential smoothing of windows without their season: many smoothers, weighted by their fit."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask

P = dict(
    temp=1.5, ft=0.4, prior=[1, 1, 2, 1, 0.3], edecay=0.99, steps=72, beta=0.3, phi=0.92, huber=0
)

_GAINS = np.array([0.03, 0.1, 0.25, 0.45, 0.7, 1], np.float32)[:, None]


class Smoothed(NamedTuple):
    """One entry for each window."""

    level: Doubles
    slope: Doubles  # a step, that lasts
    fading_slope: Doubles  # that is damped at each step
    line: Doubles  # the slope of a straight line through the window
    gain: Doubles  # the share of a surprise that moves the level
    noise: Doubles  # the mean absolute one-step error

    def trend(self, steps: Indices) -> Doubles:
        """`[windows, steps]`: what the slopes add to the level."""
        return self.slope[:, None] * steps + self.fading_slope[:, None] * faded(steps)


def faded(steps: Indices) -> Doubles:
    return P["phi"] * (1 - P["phi"] ** steps) / (1 - P["phi"])


def smooth(values: Doubles, seen: Mask) -> Smoothed:
    """`values` is `[windows, steps]`, newest last, and scaled to be near 1."""
    # The kinds of trend: none, half the line's (the theta method), the line's, damped, local.
    drifts, slope_gains, dampings = np.array(
        [[0, 0.5, 1, 0, 0], [0, 0, 0, P["beta"], 0.1], [0, 0, 0, P["phi"], 1]], np.float32
    )[:, :, None, None]
    line = _line_slope(values, seen)
    recent, seen = values[:, -P["steps"] :].T.astype(np.float32, order="C"), seen[:, -P["steps"] :]
    ages = np.cumsum(seen.T, axis=0, dtype=np.float32)
    is_on, first = (ages > 1).astype(np.float32), len(recent) - seen.sum(axis=1)

    shape = len(drifts), len(_GAINS), len(values)
    levels = np.broadcast_to(recent[first, np.arange(len(values))], shape).copy()
    slopes = np.broadcast_to((drifts + (slope_gains > 0)) * line, shape).astype(np.float32)
    errors, count = np.zeros(shape, np.float32), np.zeros(len(values), np.float32)
    local = slopes[3:]
    for at in range(int(first.min()) + 1, len(recent)):
        on = is_on[at]
        local[0] *= 1 - (1 - dampings[3]) * on
        levels += slopes * on
        surprises = recent[at] - levels
        surprises *= on
        # Until a gain has enough steps behind it, the level is their plain average.
        levels += np.maximum(_GAINS, 1 / np.maximum(ages[at], 1)) * surprises
        local += _GAINS * slope_gains[3:] * surprises[3:]
        errors += np.abs(surprises, out=surprises)
        errors *= np.float32(P["edecay"])
        count = (count + on) * np.float32(P["edecay"])

    fits = -P["temp"] * count * np.log(errors + 1e-6, dtype=float)
    best = fits.max(axis=1, keepdims=True)
    weights = np.exp(fits - best)
    totals = weights.sum(axis=1, keepdims=True)
    kinds = P["ft"] * (np.log(totals) + best)
    kinds = np.exp(kinds - kinds.max(axis=0)) * np.array(P["prior"])[:, None, None]
    weights *= kinds / (totals * kinds.sum(axis=0))
    by_kind = (weights * slopes).sum(axis=1)
    return Smoothed(
        level=(weights * levels).sum(axis=(0, 1)),
        slope=by_kind.sum(axis=0) - by_kind[3],
        fading_slope=by_kind[3],
        line=line,
        gain=(weights * _GAINS).sum(axis=(0, 1)),
        noise=(weights * errors).sum(axis=(0, 1)) / count.clip(1e-6),
    )


def _line_slope(values: Doubles, seen: Mask) -> Doubles:
    counts, width = seen.sum(axis=1), values.shape[1]
    places = seen * (np.arange(width) - (width - (counts[:, None] + 1) / 2))
    slopes = np.einsum("ws,ws->w", places, values) / (counts * (counts**2 - 1.0) / 12).clip(1e-9)
    return np.asarray(slopes * np.minimum(1, (counts - 1) / 5))  # a few points are no trend yet
