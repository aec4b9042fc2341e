"""What training saw of each column, and where a request goes beyond that."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.encoding.encoder import Encoder
from keynodes.inference.kernels import are_familiar
from keynodes.results.description import InputDescription
from keynodes.tables import Cells, Rule
from keynodes.tables.names import counted

_MARGIN = 0.2  # of the range, on each side: new rows often lie a little outside it
_FEWEST_MISSING, _SMALL_SHARE = 10, 0.1  # fewer rows than both teach nothing about being missing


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

    def note(self, cells: Cells, values: Doubles) -> None:
        if are_familiar(values, self.training_range.bounds):
            return
        had_none = np.array([[not one.had_missing] for one in self.training_range.inputs])
        nulls = self.training_range.gaps(values) & np.isnan(values) & had_none
        for is_null, marks in (True, nulls), (False, self.training_range.excess(values) > 0):
            for column in np.flatnonzero(marks.any(axis=1)).tolist():
                at = int(marks[column].argmax())
                name = self.training_range.inputs[column].name
                first = cells.where(at, name), float(values[column, at]), 0
                where, value, count = self._found.get((is_null, column), first)
                self._found[is_null, column] = where, value, count + int(marks[column].sum())

    def warnings(self) -> list[str]:
        found = self._found.items()
        return [self._word(is_null, column, *first) for (is_null, column), first in found]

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
