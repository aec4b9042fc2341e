"""What training saw of each column, and where a request goes beyond that."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.encoding.encoder import Encoder
from keynodes.errors import InputError
from keynodes.inference.kernels import are_familiar
from keynodes.results.description import InputDescription
from keynodes.tables import Cells, Rule
from keynodes.tables.names import counted, fold

_MARGIN = 0.2  # of the range, on each side: new rows often lie a little outside it
_FEWEST_MISSING, _SMALL_SHARE = 10, 0.1  # fewer rows than both teach nothing about being missing
_FAR_PERCENTAGE = 3  # times the largest in training


class TrainingRange:
    """For the columns that one request reads, of which the network's come first."""

    def __init__(
        self, inputs: Sequence[InputDescription], rules: Sequence[Rule], encoder: Encoder, rows: int
    ) -> None:
        self.inputs, self.rules, self.used = inputs, rules, len(encoder.columns)
        enough = min(_FEWEST_MISSING / rows, _SMALL_SHARE)
        taught = {
            feature.column
            for feature in encoder.levels
            if feature.indicators[0] >= 0 and feature.masses[feature.indicators[0]] >= enough
        }
        ends = np.array([(one.minimum or 0, one.maximum or 0) for one in inputs], float)
        margins = _MARGIN * (ends[:, 1] - ends[:, 0])
        may_miss = [one.name in taught or i >= self.used for i, one in enumerate(inputs)]
        self.bounds = np.column_stack([ends[:, 0] - margins, ends[:, 1] + margins, may_miss])
        self.is_category = np.array([one.type == "category" for one in inputs])
        self.bounds[self.is_category, :2] = 0, np.inf
        self.seen = self.bounds.copy()  # the same with no margin
        self.seen[~self.is_category, :2] = ends[~self.is_category]

    def gaps(self, values: Doubles) -> Mask:
        """The cells that the network cannot read: unknown levels, and nulls it never learned."""
        gaps: Mask = np.isnan(values) & (self.bounds[:, 2:] == 0)
        gaps[: self.used] |= (self.is_category[:, None] & (values < 0))[: self.used]
        return gaps

    def excess(self, values: Doubles) -> Doubles:
        """How far each number lies past its range and the margin, in its own units."""
        past = np.fmax(self.bounds[:, :1] - values, values - self.bounds[:, 1:2])
        return np.where(self.is_category[:, None], 0, np.fmax(past, 0))


class RangeWarnings:
    """Counts strange cells over the slices of a request, to warn once for each column."""

    def __init__(self, training_range: TrainingRange) -> None:
        self.training_range = training_range
        self._found: dict[tuple[bool, int], tuple[str, float, int]] = {}
        self._clipped: list[str] = []

    def note(self, cells: Cells, values: Doubles) -> None:
        if are_familiar(values, self.training_range.bounds):
            return
        self._check_percentages(cells, values)
        had_none = np.array([[not one.had_missing] for one in self.training_range.inputs])
        nulls = self.training_range.gaps(values) & np.isnan(values) & had_none
        for is_null, marks in (True, nulls), (False, self.training_range.excess(values) > 0):
            for column in np.flatnonzero(marks.any(axis=1)).tolist():
                at = int(marks[column].argmax())
                name = self.training_range.inputs[column].name
                first = cells.where(at, name), float(values[column, at]), 0
                where, value, count = self._found.get((is_null, column), first)
                self._found[is_null, column] = where, value, count + int(marks[column].sum())

    def note_clipped(
        self, cells: Cells, values: Doubles, answers: Doubles, limits: Doubles | None
    ) -> None:
        """Past the training range, a bound may be all that stops an answer.

        `limits` is `[2, targets]`, with NaN for a bound that needs no warning.
        """
        seen, used = self.training_range.seen, self.training_range.used
        if limits is None or self._clipped:
            return
        at_limit = (answers == limits[0]) | (answers == limits[1])
        if not at_limit.any():
            return
        rows = np.flatnonzero(at_limit.any(axis=1))
        own = values[:used, rows]
        beyond = (own < seen[:used, :1]) | (own > seen[:used, 1:2])
        beyond[self.training_range.is_category[:used]] = False
        if beyond.any():
            place, column = np.argwhere(beyond.T)[0]
            row, name = int(rows[place]), self.training_range.inputs[column].name
            self._clipped.append(
                f"{cells.where(row, name)}: the value is beyond the training range, and the answer "
                f"was held at the model's bound of {answers[row][at_limit[row]][0]:g}. If the "
                "target can pass that, train again with `bounds`."
            )

    def warnings(self) -> list[str]:
        found = self._found.items()
        said = [self._word(is_null, column, *first) for (is_null, column), first in found]
        return said + self._clipped

    def _check_percentages(self, cells: Cells, values: Doubles) -> None:
        """Refuses a column that fits training only with the percent signs that it lacks."""
        known = self.training_range
        for column, rule in enumerate(known.rules[: known.used]):
            if not rule.checks_percentages:
                continue
            own, (low, high, _) = values[column], known.bounds[column]
            is_far = np.abs(own) > _FAR_PERCENTAGE * np.abs(known.seen[column, :2]).max()
            rows = np.flatnonzero(is_far & (low <= own / 100) & (own / 100 <= high))
            if 2 * len(rows) <= np.count_nonzero(np.abs(own) > 0):
                continue
            row, value = int(rows[0]), own[rows[0]]
            sent = (cells.value(row, name) for name in cells.names if fold(name) == fold(rule.name))
            if not any("%" in str(cell) for cell in sent):
                raise InputError(
                    f"{cells.where(row, rule.name)}: {value:g} could be {value:g}% or "
                    f"{100 * value:g}%, since training had percentages. Send it with its % sign, "
                    f"or send {value / 100:g} for {value:g}%."
                )

    def _word(self, is_null: bool, column: int, where: str, value: float, count: int) -> str:
        one, rule = self.training_range.inputs[column], self.training_range.rules[column]
        more = f", like {counted(count - 1, 'more row')}" if count > 1 else ""
        if is_null:
            return (
                f"{where}: the value is missing{more}, and none was in training. The answer is "
                "the average over plausible values, and is less sure."
            )
        shown, low, high = (_show(rule, x or 0) for x in (value, one.minimum, one.maximum))
        is_used = column < self.training_range.used
        return f"{where}: {shown} is outside the training range, {low} to {high}{more}. " + (
            "The answer is an extrapolation." if is_used else "This variant does not use it."
        )


def _show(rule: Rule, value: float) -> str:
    if rule.kind == "datetime":
        with suppress(OverflowError):
            return rule.write_time(value)
    return f"{value:.10g}"
