"""Finds lone impossible cells, such as a slipped decimal point, and spares true heavy tails.

In any tail no heavier than a power law, the gaps between the logarithms of the largest deviations,
each times its rank, are at most exponential with one mean (Rényi's representation). So the gap
under the few largest is judged by the gaps that follow, and a heavy tail raises its own bar.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.planning.residuals import residuals, standardised
from keynodes.tables import Column

_FEWEST_ROWS = 20
_GAPS = 30  # that measure the tail
_LIGHTEST_TAIL = 0.15  # a normal distribution's mean gap; ties would make it 0
_LEAST_RATIO = 3.0  # of a deviation to the next
# False alarms a column, if its tail is a pure power law; and where the target belies an input.
_FALSE_ALARMS, _FALSE_ALARMS_IF_BELIED = 1e-3, 0.03
_FALSE_ALARMS_IN_TAIL = 1e-5
_BEYOND_NORMAL = 10  # standard deviations
_RELATED, _FAR = 0.3, 5.0  # a correlation; standard deviations
_ROWS_A_SLIP, _FEWEST_SLIPS = 40, 4  # fewer slips are found as lone cells
_NARROW = 4  # a high value over a low one, where a factor of ten cannot be mistaken
_MOST_ROWS = 2_000  # to measure those on


class _Extremes(NamedTuple):
    rows: Indices
    p_value: float


_NONE = _Extremes(np.zeros(0, np.intp), 1.0)


def find_outliers(
    inputs: Sequence[Column], targets: Sequence[Column], is_tail_wanted: bool
) -> dict[str, Indices]:
    """The rows of the impossible cells, by column. A job may say that its target has a tail."""
    numbers = [column for column in (*inputs, *targets) if column.rule.kind != "category"]
    extremes = {}
    for column in numbers:
        known = _sorted(column.values)
        slips = _decimal_slips(column.values, known)
        beside = (other for other in (*inputs, *targets) if other is not column)
        if slips.size and not any(_singles_out(other.values, slips) for other in beside):
            extremes[column] = _Extremes(slips, 0.0)
        elif (found := _extremes(column.values, known)).rows.size:
            extremes[column] = found
    if not extremes:
        return {}
    related, outliers = _Related(numbers, extremes), {}
    for column, (rows, p_value) in extremes.items():
        others = related.to(column)
        if column in targets:
            allowed = _FALSE_ALARMS_IN_TAIL if is_tail_wanted else _FALSE_ALARMS
            if p_value > allowed:
                p_value = _p_value_given_inputs(column, rows, inputs)
        else:
            is_belied = any(target in others for target in targets)
            allowed = _FALSE_ALARMS_IF_BELIED if is_belied else _FALSE_ALARMS
        if p_value <= allowed and len(lone := rows[~related.are_far(others, rows)]):
            outliers[column.name] = np.sort(lone)
    return outliers


def _sorted(values: Doubles) -> Doubles:
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, np.nan)]


def _decimal_slips(values: Doubles, known: Doubles) -> Indices:
    """The rows of several far values, if a power of ten would make each of them ordinary."""
    if (most := len(known) // _ROWS_A_SLIP) < _FEWEST_SLIPS:
        return _NONE.rows
    low, median, high = known[[most, len(known) // 2, -1 - most]]
    width = high - low
    if not 0 < low < high < _NARROW * low or max(known[-1] - high, low - known[0]) <= width:
        return _NONE.rows
    rows = np.flatnonzero((np.abs(values - median) > 1.5 * width) & (values > 0))
    if not _FEWEST_SLIPS <= len(rows) <= most:
        return _NONE.rows
    far, rest = values[rows], known[np.abs(known - median) <= 1.5 * width]
    powers = np.log10(far / median)
    mended = median * 10 ** (powers - powers.round())
    are_slips = (np.abs(mended - median) <= width).all()
    return rows if are_slips and _is_beyond_normal(rest, np.abs(far - median).min()) else _NONE.rows


def _singles_out(values: Doubles, rows: Indices) -> bool:
    """Whether this column sets the rows apart, as a rare kind of customer would."""
    own = values[rows]
    alike = (
        np.isnan(values) if np.isnan(own).all() else (values >= own.min()) & (values <= own.max())
    )
    return bool(0 < np.count_nonzero(alike) <= 2 * len(rows))


def _extremes(values: Doubles, known: Doubles) -> _Extremes:
    """The few values that stand apart from the rest, and how likely such a gap is by chance."""
    if len(known) < _FEWEST_ROWS:
        return _NONE
    most = min(3 + len(known) // 1_000, len(known) // _FEWEST_ROWS, 20)
    median, count = known[len(known) // 2], most + _GAPS + 1
    ends = known if len(known) < 2 * count else np.append(known[:count], known[-count:])
    deviations = np.sort(np.abs(ends - median))[::-1][: min(count, len(known) // 2)]
    deviations = deviations[deviations > 0]
    if not (deviations[:-1] > _LEAST_RATIO * deviations[1:])[:most].any():
        return _NONE
    # Whole numbers and rounded values may lie a step farther out than they show.
    steps = np.diff(known[most:-most])
    step = steps[steps > 0].min(initial=deviations[-1])
    ratios = (deviations[:-1] + step / 2) / (deviations[1:] + step / 2)
    gaps = np.log(ratios) * np.arange(1, len(deviations))
    found = _NONE
    for last in np.flatnonzero(ratios[:most] > _LEAST_RATIO).tolist():
        if len(after := gaps[last + 1 : last + 1 + _GAPS]) < 5:
            break
        rows = np.flatnonzero(np.abs(values - median) >= deviations[last])
        rows = rows if np.count_nonzero(values[rows] == 0) < 2 else rows[values[rows] != 0]
        tail = max(after.mean(), _LIGHTEST_TAIL)
        p_value = (1 + gaps[last] / tail / len(after)) ** -len(after)
        if _is_beyond_normal(known[np.abs(known - median) < deviations[last]], deviations[last]):
            p_value = 0
        if p_value < max(found.p_value, _FALSE_ALARMS):
            found = _Extremes(rows, p_value)
    return found


def _is_beyond_normal(rest: Doubles, deviation: float) -> bool:
    """Few rows say little of a tail's gaps, but may show that it is no heavier than a normal's."""
    z = standardised(rest)
    return bool(
        (z**4).mean() < 3.5 and abs((z**3).mean()) < 0.6 and deviation > _BEYOND_NORMAL * rest.std()
    )


def _p_value_given_inputs(target: Column, rows: Indices, inputs: Sequence[Column]) -> float:
    """Where the inputs explain much of a target, or of its logarithm, a slip stands out more."""
    views, p_value = [target.values], 1.0
    if target.values.min() > 0:
        views.append(np.log(target.values))
    for values in views:
        tamed = values.copy()
        tamed[rows] = np.median(values)
        left = residuals(inputs, tamed[:, None])[:, 0] + values - tamed
        found = _extremes(left, _sorted(left))
        if np.isin(rows, found.rows).all():
            p_value = min(p_value, found.p_value)
    return p_value


class _Related:
    """A row that is extreme in several columns that go together is a giant, not a slip."""

    def __init__(self, columns: Sequence[Column], extremes: dict[Column, _Extremes]) -> None:
        rows = np.arange(len(columns[0].values))
        usual = np.setdiff1d(rows, np.concatenate([one.rows for one in extremes.values()]), True)
        usual = usual if len(usual) >= _FEWEST_ROWS // 2 else rows
        usual = usual[:: -(-len(usual) // _MOST_ROWS)]
        sample = np.column_stack([column.values[usual] for column in columns])
        self._places, self._z = {one: i for i, one in enumerate(columns)}, standardised(sample)
        filled = np.where(np.isnan(sample), np.nan_to_num(np.fmin.reduce(sample)), sample)
        self._centres = np.median(filled, axis=0)
        scales = np.abs(filled - self._centres).mean(axis=0) * np.sqrt(np.pi / 2)
        self._limits = np.maximum(_FAR * scales, np.ptp(filled, axis=0) / 2)

    def to(self, column: Column) -> list[Column]:
        correlations = self._z[:, self._places[column]] @ self._z / len(self._z)
        least = max(_RELATED, 3 / np.sqrt(len(self._z)))
        pairs = zip(self._places, np.abs(correlations) > least, strict=True)
        return [other for other, is_related in pairs if is_related and other is not column]

    def are_far(self, columns: Sequence[Column], rows: Indices) -> Mask:
        places = [self._places[column] for column in columns]
        values = np.array([column.values[rows] for column in columns]).reshape(-1, len(rows)).T
        are_far: Mask = (np.abs(values - self._centres[places]) > self._limits[places]).any(axis=1)
        return are_far
