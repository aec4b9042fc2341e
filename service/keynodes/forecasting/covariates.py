"""What the covariates did to each window, by regression, so that smoothing sees the rest."""

import math
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Mask
from keynodes.schema import Schema
from keynodes.tables import Column, Label, Rule

_MOST_LEVELS = 12  # of a category, that get a term each; the network reads more
_SHRINKAGE = (
    1.5  # repeated shrinking ends a slope that is under twice the root of this, in its errors
)
_SHRINKINGS = 3
_MOST_EXCESS = 5
_MARGIN = 0.2  # of the range, on each side: new values often lie a little outside it


class Covariate(Schema):
    rule: Rule
    common_levels: list[int] = Field([], max_length=_MOST_LEVELS)  # less the commonest
    bend: tuple[float, float] | None = None  # a number's mean and deviation, if it has many values
    is_blank_a_level: bool = False  # as in a tick box, or a column that names the holidays
    # Models of the first release have neither of these.
    range: tuple[float, float] | None = None  # of a number, in training
    closing_values: list[float] | None = None  # at which the target was always zero

    @classmethod
    def of(cls, column: Column) -> Covariate:
        is_blank, levels = np.isnan(column.values), len(column.rule.levels)
        known = column.values[~is_blank]
        if column.rule.kind == "category":
            is_level = bool(is_blank.mean() > (0 if levels == 1 else 0.5))
            codes = np.nan_to_num(column.values, nan=levels) if is_level else known
            order = np.argsort(-np.bincount(codes.astype(np.intp)), kind="stable")
            common = order[1 : _MOST_LEVELS + 1].tolist()
            return cls(rule=column.rule, common_levels=common, is_blank_a_level=is_level)
        is_graded = len(np.unique(known[:10_000])) > 4 and known.std() > 0
        bend = (known.mean(), known.std()) if is_graded else None
        return cls(rule=column.rule, bend=bend, range=(known.min(), known.max()))

    @property
    def size(self) -> int:
        return len(self.common_levels) if self.rule.kind == "category" else 1 + bool(self.bend)

    @property
    def levels(self) -> int:
        return len(self.rule.levels) + self.is_blank_a_level

    def filled(self, values: Doubles) -> Doubles:
        """A column's cells, with blanks given their level if they have one."""
        return np.nan_to_num(values, nan=self.levels - 1) if self.is_blank_a_level else values

    def write(self, value: float) -> Label | None:
        """As a request would give it."""
        if math.isnan(value):
            return None
        if self.rule.kind == "category":
            return self.rule.levels[int(value)] if 0 <= value < len(self.rule.levels) else None
        if self.rule.kind == "datetime":
            return self.rule.write_time(value)
        return int(value) if abs(value) < 1e15 and value % 1 == 0 else float(value)

    def excess(self, values: Doubles) -> Doubles:
        """How far each lies past the training range and its margin, in ranges, up to a few."""
        if self.range is None:
            return np.zeros(values.shape)
        low, high = _with_margin(*self.range)
        past = np.fmax(np.fmax(low - values, values - high), 0)
        return np.asarray(past / np.maximum(high - low, past / _MOST_EXCESS).clip(1e-300))

    def within_range(self, past: Doubles, ahead: Doubles) -> Doubles:
        """A slope is trusted only near the values that each window's regression saw."""
        if self.range is None:
            return ahead
        ends = (pick.reduce(past, axis=1, keepdims=True) for pick in (np.fmin, np.fmax))
        low, high = _with_margin(*ends)
        return np.where(np.isnan(low), ahead, np.clip(ahead, low, high))

    def terms(self, values: Doubles) -> Doubles:
        """`[windows, steps]` becomes `[windows, terms, steps]`."""
        if self.rule.kind == "category":
            indicators = values[:, None] == np.array(self.common_levels)[:, None]
            return np.where(np.isnan(values[:, None]), np.nan, indicators)
        if self.bend is None:
            return values[:, None]
        # Demand rises with both heat and cold. A hyperbola bends so, and has straight ends.
        mean, deviation = self.bend
        return np.stack([values, np.hypot(values - mean, 2 * deviation)], axis=1)


def _with_margin(low: Any, high: Any) -> tuple[Any, Any]:
    return low - _MARGIN * (high - low), high + _MARGIN * (high - low)


class Effects(NamedTuple):
    past: Doubles  # [windows, steps]: of all covariates together
    ahead: Doubles  # [covariates, windows, steps ahead]
    beyond: Doubles  # the size of what `ahead` leaves out, had the slopes held outside the range


def regress(
    covariates: list[Covariate],
    past: Doubles,
    ahead: Doubles,
    values: Doubles,
    seen: Mask,
    lag: int,
) -> Effects:
    """Changes over `lag` steps are regressed on one another, which sets trend and season aside."""
    if not covariates:
        return Effects(np.zeros((1, 1)), ahead, ahead)
    within = [one.within_range(*own) for one, *own in zip(covariates, past, ahead, strict=True)]
    x, future, unclipped = (
        np.concatenate([one.terms(own) for one, own in zip(covariates, each, strict=True)], axis=1)
        for each in (past, within, ahead)
    )
    is_known = ~np.isnan(x) & seen[:, None]
    usual = np.where(is_known, x, 0).sum(axis=2, keepdims=True)
    usual /= is_known.sum(axis=2, keepdims=True).clip(1)
    x = np.where(is_known, x - usual, 0)
    sizes = np.abs(x).max(axis=2, keepdims=True)
    sizes[sizes <= 1e-12 * np.abs(usual)] = np.inf
    x /= sizes

    is_paired = seen[:, None, :-lag].astype(float)
    design = np.concatenate([(x[:, :, lag:] - x[:, :, :-lag]) * is_paired, is_paired], axis=1)
    changes = (values[:, lag:] - values[:, :-lag]) * seen[:, :-lag]
    slopes = _shrunken_slopes(design, changes, is_paired.sum(axis=2))[:, :-1, None]
    ends = np.cumsum([one.size for one in covariates])

    def effects(changes: Doubles) -> Doubles:
        by_term = slopes * np.nan_to_num(changes / sizes)
        return np.array([part.sum(axis=1) for part in np.split(by_term, ends[:-1], axis=1)])

    beyond = np.abs(effects(unclipped - future))
    return Effects((slopes * x).sum(axis=1), effects(future - usual), beyond)


def _shrunken_slopes(design: Doubles, y: Doubles, counts: Doubles) -> Doubles:
    """Ridge regression in which a term's penalty grows as its slope sinks into the noise."""
    terms, products = design.shape[1], design @ design.transpose(0, 2, 1)
    moments = design @ y[:, :, None]

    def solve(penalties: Doubles) -> Doubles:
        penalised = products + penalties[:, :, None] * np.eye(terms)
        return np.asarray(np.linalg.solve(penalised, moments)[:, :, 0], float)

    slopes = solve(np.full((1, 1), 1e-6))
    left = y - (slopes[:, None] @ design)[:, 0]
    noise = (left**2).sum(axis=1, keepdims=True) / (counts - terms).clip(1)
    for _ in range(_SHRINKINGS):
        slopes = solve(1e-6 + _SHRINKAGE * noise / (slopes**2 + 1e-12 * noise + 1e-300))
    return np.asarray(slopes * (counts > terms + 2))
