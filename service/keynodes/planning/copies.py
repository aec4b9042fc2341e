"""Finds rows that are copies of one another, as opposed to rows that are alike by chance."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.tables import Column

_COMMON = 0.5  # rows that chance would add to a pattern: from here on, new rows will have it too
_MOST_COLUMNS = 64  # that chance is estimated on
_FEWEST_PATTERNS = 12


def hash_rows(columns: Sequence[Column]) -> NDArray[np.uint64]:
    frame = pl.DataFrame({str(i): column.values for i, column in enumerate(columns)})
    return frame.hash_rows().to_numpy()


def find_originals(
    inputs: Sequence[Column], targets: Sequence[Column], exposure: Column | None
) -> Indices:
    """For each row, the first row that it is a copy of, or else itself."""
    rows = np.arange(len(targets[0].values))
    inputs = [column for column in inputs if not could_number_rows(column)]
    inputs += [exposure] if exposure else []
    if not inputs:
        return rows
    hashes = hash_rows([*inputs, *targets])
    if np.diff(np.sort(hashes)).all():
        return rows
    _, firsts, pattern_of, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) < _FEWEST_PATTERNS:
        return rows
    codes = [_codes(column, firsts) for column in inputs[:: -(-len(inputs) // _MOST_COLUMNS)]]
    codes.sort(key=np.max)
    outcomes = [_codes(column, firsts) for column in targets]
    multiples = _multiples(counts, codes, outcomes[0], targets[0].rule.kind == "category")
    counts = counts // multiples
    orders = [*codes, *outcomes], [*outcomes, *codes[::-1]]
    expected = np.maximum(*(_expected_matches(order, counts) for order in orders))
    sizes = multiples * np.where(_beyond_chance(counts, expected), counts, 1)

    # Each pattern's rows are dealt, in turn, to as many originals as it has.
    order, totals = np.argsort(pattern_of, kind="stable"), counts * multiples
    starts = np.repeat(np.cumsum(totals) - totals, totals)
    originals = np.empty_like(rows)
    originals[order] = order[starts + (rows - starts) % np.repeat(totals // sizes, totals)]
    return originals


def rows_of(columns: Sequence[Column], rows: Indices) -> list[Column]:
    """`rows` rise, so that all of them need no copying."""
    return [one if len(rows) == len(one.values) else one.take(rows) for one in columns]


def could_number_rows(column: Column) -> bool:
    """Whether it holds distinct whole numbers with few gaps, which a copy may have been given."""
    values = column.values
    if column.rule.kind != "number" or values[0] % 1 or values[0] in values[1:100]:
        return False
    is_dense = len(values) - 1 <= np.ptp(values) < 2 * len(values)
    return bool(is_dense and not (values % 1).any() and np.diff(np.sort(values)).all())


def join_groups(groups: Doubles, originals: Indices) -> Doubles:
    """Groups that share a copied row become one."""
    labels = np.unique(groups, return_inverse=True)[1]
    while (labels != labels[originals]).any():
        ends, parents = np.sort([labels, labels[originals]], axis=0), np.arange(labels.max() + 1)
        np.minimum.at(parents, ends[1], ends[0])
        while (parents != parents[parents]).any():
            parents = parents[parents]
        labels = parents[labels]
    return labels.astype(float)


def earliest_times(times: Doubles, originals: Indices) -> Doubles:
    """A copy counts as being as old as its oldest twin."""
    earliest = times.copy()
    np.minimum.at(earliest, originals, times)
    return earliest[originals]


def _multiples(
    counts: Indices, inputs: Sequence[Indices], target: Indices, is_class: bool
) -> Indices:
    """By pattern, how many times over the whole table, or its whole class, is there."""
    combinations = np.log([one.max() + 1 for one in inputs]).sum()
    if target.max() < _FEWEST_PATTERNS and combinations < np.log(2 * len(counts)):  # a full design
        return np.ones_like(counts)
    classes = target if is_class else np.zeros_like(target)
    divisors = np.zeros(classes.max() + 1, np.intp)
    np.gcd.at(divisors, classes, counts)
    return np.where(np.bincount(classes) >= _FEWEST_PATTERNS, divisors, 1)[classes]


def _expected_matches(codes: Sequence[Indices], counts: Indices) -> Doubles:
    """For each pattern of values, how many other rows would have it by chance.

    Rows that share its first few columns would match it in the rest, as often as those values
    occur. Taking the most over every such start allows for columns that go together.
    """
    total = counts.sum()
    # A pattern's own copies do not make its values common.
    shares = [(np.bincount(one, counts)[one] - counts + 1) / (total - counts + 1) for one in codes]
    rests = np.cumprod(shares[::-1], axis=0)[::-1].clip(max=1 - 1 / total)

    expected = np.zeros(len(counts))
    kept, starts = np.arange(len(counts)), np.zeros(len(counts), np.intp)
    for column, rest in zip(codes, rests, strict=True):
        neighbours = np.bincount(starts, counts[kept])[starts] - counts[kept]
        expected[kept] = np.maximum(expected[kept], neighbours * rest[kept] / (1 - rest[kept]))
        kept, starts = kept[neighbours > 0], starts[neighbours > 0]
        starts = np.unique(starts * len(counts) + column[kept], return_inverse=True)[1]
    return expected


def _codes(column: Column, rows: Indices) -> Indices:
    return np.unique(column.values[rows], return_inverse=True)[1]


def _beyond_chance(counts: Indices, expected: Doubles) -> Mask:
    """The least likely repeats, down to where chance would explain a good part of them."""
    is_rare = (counts > 1) & (expected * counts < _COMMON)
    p_values = np.where(is_rare, expected, 1)
    ordered = np.sort(p_values[is_rare])
    by_chance = ordered * len(counts)
    passed = ordered[np.arange(1, len(ordered) + 1) > 3 * by_chance + 8 * np.sqrt(by_chance)]
    return np.asarray(p_values <= passed.max(initial=-1))
