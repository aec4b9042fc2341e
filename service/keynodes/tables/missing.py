"""Codes such as -999 that stand for a missing value.

A value is taken as a code only if it is written like one and lies well apart from the rest of its
column. A cap or a heavy tail reaches up to its last value, so that stays a value.
"""

import math
from collections.abc import Collection

import numpy as np
import polars as pl

from keynodes.tables.cells import index_distinct
from keynodes.tables.names import fold
from keynodes.tables.rule import Floats, with_float32

# Those that a request may hold although training did not.
_USUAL = (-999999, -99999, -9999.9, -9999, -999.9, -999, -200, -99, 999, 999.9, 9999, 99999, 999999)


def _spelt(*spellings: str, digits: range) -> list[float]:
    """Each spelling with each number of its repeated digit, for which `{}` stands."""
    return [float(one.format(one.lstrip("-")[0] * count)) for one in spellings for count in digits]


_NINES = frozenset(
    with_float32(
        [
            *_spelt("9{}9", "9{}8", "9{}7", "-9{}9", "-9{}8", "-9{}7", digits=range(1, 9)),
            *_spelt("9{}.9", "9{}.99", "-9{}.9", "-9{}.99", digits=range(1, 5)),
            *(-999.25, -32768, -32767, 32767, 65535),
        ]
    )
)
# These also come by chance or by design, so they must recur.
_SHORT = frozenset(
    with_float32(
        [
            *_spelt("8{}", "7{}", "-8{}", "-7{}", "-6{}", digits=range(2, 6)),
            *(97, 98, 99, -9, -9.9, -9.99, -77, -88, -97, -98, -99, -200),
        ]
    )
)
_SUSPECTS = (
    _NINES | _SHORT | {-digit * 10.0**power for digit in range(1, 10) for power in range(2, 7)}
)
_FEWEST_OTHERS = 8
_SAMPLE = 300


def without_words(series: pl.Series, words: Collection[str]) -> pl.Series:
    """The cells, with null for those that the `missing` option names."""
    if not words or series.dtype.is_float():
        return series
    spellings, spelling_of = index_distinct(series.cast(pl.String))
    is_missing = np.array([fold(spelling) in words for spelling in spellings], bool)[spelling_of]
    return series.to_frame().select(pl.when(pl.Series(~is_missing)).then(pl.first())).to_series()


def find_codes(
    known: Floats, low: float, high: float, elsewhere: Collection[float] = ()
) -> list[float]:
    """The codes among a column's values. Those found `elsewhere` in the table need less proof."""
    if len(known) <= _FEWEST_OTHERS or (low > -9 and high < 97):
        return []
    # A recurring code shows in a sample, even if a slip of the hand lies beyond it.
    sample = np.sort(known[:: 1 + len(known) // _SAMPLE])
    ends = {low, high, *sample[:3].tolist(), *sample[-3:].tolist()}
    if _SUSPECTS.isdisjoint(ends):
        return []
    distinct, counts = np.unique(known, return_counts=True)
    outer = {*range(min(5, len(distinct))), *range(max(len(distinct) - 5, 0), len(distinct))}
    suspects = sorted(index for index in outer if distinct[index] in _SUSPECTS)
    others = np.repeat(np.delete(distinct, suspects), np.delete(counts, suspects))
    if len(others) < _FEWEST_OTHERS or others[0] == others[-1]:
        return []
    return [
        code
        for code, count in zip(distinct[suspects].tolist(), counts[suspects].tolist(), strict=True)
        if _is_code(code, count, others, is_shared=code in elsewhere)
    ]


def unseen_codes(low: float, high: float) -> list[float]:
    """The usual codes that lie far beyond a column's range."""
    width, size = high - low, max(-low, high)
    return [
        float(code)
        for code in _USUAL
        if (code > 5 * size and code > high + 5 * width)
        or code < low - 3 * width - (low < 0) * size
        or code <= -999 < 0 <= low
    ]


def _is_code(code: float, count: int, others: Floats, *, is_shared: bool) -> bool:
    """`others` are sorted."""
    if slips := min(2, count // 3, len(others) // 50):
        others = others[slips:-slips]
    low, high = others[0], others[-1]
    if low <= code <= high or low == high:
        return False
    is_sure = is_shared or code in _NINES
    if not is_sure and count < 2:
        return False
    distinct = np.unique(others)
    if code > high:
        return code > 0 and _is_far_above(code, others) and not _are_prices(distinct)
    gap = low - code
    if code > 0 or gap <= 3 * np.median(np.diff(distinct[:6])):  # It is one step of a scale.
        return False
    if is_sure or code in _SHORT:
        return bool(low >= 0 or gap > (high - low) / 2)
    return bool(gap > high - low and len(distinct) > 10)


def _is_far_above(code: float, others: Floats) -> bool:
    """On a logarithmic scale too, where a heavy tail has no gaps."""
    low, high = others[0], others[-1]
    if code - high <= high - low:
        return False
    positive = others[others > 0]
    is_tail_unseen = len(positive) < min(20, len(others) / 2)  # Among mostly zeros.
    if code > (30 if is_tail_unseen else 8) * high:
        return True
    if is_tail_unseen:
        return False
    first, third = np.quantile(positive, [0.25, 0.75])
    return math.log(code / high) > 2 * math.log(third / first)


def _are_prices(distinct: Floats) -> bool:
    """Beside 19, 49 and 9.99, 999 is one more price."""
    top = distinct[-20:]
    return sum(f"{value:g}".endswith("9") for value in top) > 0.6 * len(top)
