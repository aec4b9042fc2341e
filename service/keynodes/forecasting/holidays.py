"""Finds the days on which a series is unusual every year. No country's calendar is assumed.

A candidate holiday is a rule that picks a day a year: a date, a weekday near a date (the last
Monday of May), or a distance from Easter. Those that explain most are taken one by one.
"""

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.forecasting.dates import DAY, easter, months_of, weekdays, year_starts

_DAYS = 366
_BEFORE_EASTER, _AFTER_EASTER = 50, 61  # from Carnival to Corpus Christi
_RULES = 7 * _DAYS  # the most in one family
_LEAST_GAIN = 6  # in log-likelihood: there are thousands of candidates
_PASSES = 3  # a later pass finds what adds to a holiday, such as its falling on a Monday


def candidate_rules(starts: Doubles, days: int) -> Indices:
    """`[families, steps]`: the rules that pick each step of so many `days`, or -1."""
    years = months_of(starts) // 12 + 1970
    distinct, which = np.unique(years, return_inverse=True)
    first = year_starts(distinct)
    is_common = (year_starts(distinct + 1) - first < _DAYS * DAY)[which]
    date = (starts - first[which]) // DAY
    date += is_common & (date >= 59)  # so that 1 March is the same day in every year
    from_easter = (starts - easter(distinct)[which]) // DAY + _BEFORE_EASTER

    def near_easter(day: Doubles) -> Doubles:
        return np.where(day <= _BEFORE_EASTER + _AFTER_EASTER, day, -1)

    if days > 1:
        families = [[(date + i) % _DAYS for i in range(days)]]
        families.append([near_easter(from_easter + i) for i in range(days)])
    else:
        weekday = weekdays(starts)
        families = [
            [date],
            [np.where(weekday < 5, date, -1)],
            [np.where(weekday < 5, -1, date)],
            [near_easter(from_easter)],
            [(date - i) % _DAYS * 7 + weekday for i in range(7)],
            [date * 7 + weekday],
        ]
    rules = [
        np.where(own < 0, -1, own + at * _RULES)
        for at, family in enumerate(families)
        for own in family
    ]
    return np.array(rules, np.intp)


def holiday_effects(residuals: Doubles, rules: Indices) -> Doubles:
    """For every step of `rules`, from the first steps' `residuals`, which are NaN in gaps."""
    effects, known = np.zeros(rules.shape[1]), np.flatnonzero(~np.isnan(residuals))
    sizes = np.abs(residuals[known])
    sizes = sizes[sizes > 0]  # a running median matches many values exactly
    if not len(sizes):
        return effects
    # Where there is next to no noise, the median size is that of the holidays themselves.
    noise = max(1.48 * float(np.median(sizes)) * len(sizes) / len(known), 1e-9 * sizes.max())
    standard, past = residuals[known] / noise, rules[:, known]
    for _ in range(_PASSES):
        is_taken = np.zeros(len(effects), bool)
        found = _promising(standard - effects[known], past)
        for rule, effect in found:
            is_picked = (rules == rule).any(axis=0)
            if not (is_taken & is_picked)[known].any():
                is_taken |= is_picked
                effects[is_picked] += effect
        if not found:
            break
    return effects * noise


def _promising(residuals: Doubles, rules: Indices) -> list[tuple[int, float]]:
    """The rules that gain enough, the best first, each with its median residual."""
    keys, values = rules.ravel() + 1, np.tile(residuals, len(rules))
    counts = np.bincount(keys)
    # A quick test of the mean spares sorting all the others.
    is_likely = (counts >= 2) & (np.bincount(keys, values.clip(-4, 4)) ** 2 > 9 * counts)
    is_likely[0] = False
    kept = np.flatnonzero(is_likely[keys])
    kept = kept[np.lexsort((values[kept], keys[kept]))]
    values, likely = values[kept], np.flatnonzero(is_likely)
    counts = counts[likely]
    firsts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(likely)), counts)
    medians = (values[firsts + (counts - 1) // 2] + values[firsts + counts // 2]) / 2
    gains = np.bincount(owners, _loss(values) - _loss(values - medians[owners]), len(likely))
    order = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains >= _LEAST_GAIN)]
    return list(zip((likely[order] - 1).tolist(), medians[order].tolist(), strict=True))


def _loss(residuals: Doubles) -> Doubles:
    """Of Student's t with four degrees of freedom, under which one storm is no holiday."""
    return 2.5 * np.log1p(residuals**2 / 4)
