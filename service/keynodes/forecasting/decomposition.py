"""Takes the season out of windows of history. Every array is `[windows, steps]`, newest last."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask

_MEMORY = 0.7  # a cycle's weight beside the next one's
_RELATIVE_PREFERENCE = (
    1.2  # a positive series' season grows with its level, unless that fits this much worse
)


class Season(NamedTuple):
    profile: Doubles  # [windows, period], from the step after the window
    is_relative: Mask  # whether the profile is a share of the level, or is added to it
    adjusted: Doubles  # the window without it

    def effect(self, levels: Doubles, steps: Indices) -> Doubles:
        """What it adds to `levels`, at `steps` ahead. Both have a row for each window."""
        deviations = np.take_along_axis(self.profile, (steps - 1) % self.profile.shape[1], axis=1)
        return deviations * np.where(self.is_relative[:, None], levels, 1)


def steps_for_season(period: int) -> int:
    """With fewer, a season cannot be told from trend and noise."""
    return period + (period + 1) // 2 + 1


def decompose(values: Doubles, seen: Mask, period: int) -> Season:
    """A window holds whole cycles. Before its series began, it repeats the first value."""
    count, width = values.shape
    if period == 1:
        return Season(np.zeros((count, 1)), np.zeros(count, bool), values)
    trend = _centred_average(values, seen, period)
    is_positive = (values.min(axis=1) > 0) & (trend.min(axis=1) > 0)
    deviations, cycles = values - trend, width // period
    weights = np.where(seen, np.repeat(_MEMORY ** np.arange(cycles)[::-1], period), 0)
    added, added_misfit = _profile(deviations, np.ones((1, 1)), weights, period)
    shares, shares_misfit = _profile(
        deviations, np.where(is_positive[:, None], trend, 1), weights, period
    )
    is_relative = (
        is_positive
        & (shares_misfit < _RELATIVE_PREFERENCE * added_misfit)
        & (shares.min(axis=1) > -0.95)
    )
    profile = np.where(is_relative[:, None], shares, added)
    profile[seen.sum(axis=1) < steps_for_season(period)] = 0
    repeated = np.tile(profile, cycles)
    adjusted = np.where(
        is_relative[:, None], values / np.maximum(1 + repeated, 0.05), values - repeated
    )
    return Season(profile, is_relative, adjusted)


def _centred_average(values: Doubles, seen: Mask, period: int) -> Doubles:
    """Over one cycle. Within half a cycle of either end, it goes on at the slope nearby."""
    (count, width), half = values.shape, period // 2
    sums = np.zeros((count, width + 1))
    np.cumsum(values, axis=1, out=sums[:, 1:])
    means = (sums[:, period:] - sums[:, :-period]) / period
    means = means if period % 2 else (means[:, 1:] + means[:, :-1]) / 2
    last = means.shape[1] - 1
    first = np.minimum(width - seen.sum(axis=1), last)[:, None]
    places, reach = np.arange(width) - half, np.minimum(period, last - first)
    at = np.take_along_axis
    opening = (at(means, first + reach, 1) - at(means, first, 1)) / reach.clip(1)
    closing = (means[:, -1:] - at(means, last - reach, 1)) / reach.clip(1)
    trend: Doubles = at(means, places.clip(first, last), 1)
    trend += opening * (places - first).clip(-half, 0) + closing * (places - last).clip(0)
    return trend


def _profile(
    deviations: Doubles, sizes: Doubles, weights: Doubles, period: int
) -> tuple[Doubles, Doubles]:
    """Each step's average deviation, each harmonic shrunk by its share of noise; and the misfit."""
    shape = len(deviations), -1, period
    relative, weights = (deviations / sizes).reshape(shape), weights.reshape(shape)
    totals = weights.sum(axis=1, keepdims=True).clip(1e-12)
    shares = weights / totals
    profile = (shares * relative).sum(axis=1)
    left = relative - profile[:, None]
    misfit = (weights * np.abs(left) * (sizes.reshape(shape) if sizes.size > 1 else 1)).sum(
        axis=(1, 2)
    )

    overlap = (shares**2).sum(axis=1).mean(axis=1)[:, None]  # one over the number of cycles
    noise = (np.abs(np.fft.rfft(left * np.sqrt(shares))) ** 2).sum(axis=1)[:, 1:]
    noise *= overlap / (1 - overlap).clip(1e-3)
    noise = (noise + noise.mean(axis=1, keepdims=True)) / 2
    harmonics = np.fft.rfft(profile)
    power = np.abs(harmonics[:, 1:]) ** 2 + 1e-12 * noise + 1e-300
    each = (1 - noise / power).clip(0)
    whole = (1 - noise.sum(axis=1) / power.sum(axis=1)).clip(0)[:, None]
    harmonics[:, 0] = 0
    harmonics[:, 1:] *= (each + whole) / 2
    return np.fft.irfft(harmonics, period), misfit
