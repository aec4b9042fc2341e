"""Calendar arithmetic on arrays of Unix seconds. Months are counted from January 1970."""

import numpy as np

from keynodes.arrays import Doubles

HOUR = 3600.0
DAY = 24 * HOUR
WEEK, YEAR = 7 * DAY, 365.2425 * DAY
MONDAY = 4 * DAY  # the first one in Unix time


def months_of(seconds: Doubles) -> Doubles:
    days = np.nan_to_num(seconds // DAY).astype(np.int64).astype("M8[D]")
    return np.where(np.isnan(seconds), np.nan, days.astype("M8[M]").astype(float))


def month_starts(months: Doubles) -> Doubles:
    return np.asarray(months.astype(np.int64).astype("M8[M]").astype("M8[s]").astype(float))


def year_starts(years: Doubles) -> Doubles:
    return month_starts((years - 1970) * 12)


def weekdays(seconds: Doubles) -> Doubles:
    """0 is Monday."""
    return (seconds - MONDAY) % WEEK // DAY


def days_of_month(seconds: Doubles) -> Doubles:
    """From 1. A month's last day counts as the 31st."""
    months = months_of(seconds)
    is_last = months_of(seconds + DAY) > months
    return np.where(is_last, 31, (seconds - month_starts(months)) // DAY + 1)


def easter(years: Doubles) -> Doubles:
    """Western Easter Sunday, by Lichtenberg's form of Gauss's rule."""
    century, golden = years // 100, years % 19
    solar = (3 * century + 3) // 4
    moon = (19 * golden + 15 + solar - (8 * century + 13) // 25) % 30
    full_moon = (
        month_starts((years - 1970) * 12 + 2) + (20 + moon - (moon + golden // 11) // 29) * DAY
    )
    return np.asarray(full_moon + (7 - (weekdays(full_moon) + 1) % 7) * DAY)
