"""What the covariates did to each window, by regression, so that smoothing sees the rest."""

from typing import NamedTuple

import numpy as np
from pydantic import Field

from keynodes.arrays import Doubles, Mask
from keynodes.schema import Schema
from keynodes.tables import Column, Rule

_MOST_LEVELS = 12  # of a category, that get a term each; the network reads more
_DOUBT = 1.5  # repeated shrinking ends a slope that is under twice the root of this, in its errors
_SHRINKINGS = 3


class Covariate(Schema):
    rule: Rule
    common_levels: list[int] = Field([], max_length=_MOST_LEVELS)  # less the commonest
    bend: tuple[float, float] | None = None  # a number's mean and deviation, if it has many values
    is_blank_a_level: bool = False  # as in a tick box, or a column that names the holidays

    @classmethod
    def of(cls, column: Column) -> "Covariate":
        is_blank, levels = np.isnan(column.values), len(column.rule.levels)
        known = column.values[~is_blank]
        if column.rule.kind == "category":
            is_level = bool(is_blank.mean() > (0 if levels == 1 else 0.5))
            codes = np.nan_to_num(column.values, nan=levels) if is_level else known
            order = np.argsort(-np.bincount(codes.astype(np.intp)), kind="stable")
            common = order[1 : _MOST_LEVELS + 1].tolist()
            return cls(rule=column.rule, common_levels=common, is_blank_a_level=is_level)
        is_graded = len(np.unique(known[:10_000])) > 4 and known.std() > 0
        return cls(rule=column.rule, bend=(known.mean(), known.std()) if is_graded else None)

    @property
    def size(self) -> int:
        return len(self.common_levels) if self.rule.kind == "category" else 1 + bool(self.bend)

    @property
    def levels(self) -> int:
        return len(self.rule.levels) + self.is_blank_a_level

    def filled(self, values: Doubles) -> Doubles:
        """A column's cells, with blanks given their level if they have one."""
        return np.nan_to_num(values, nan=self.levels - 1) if self.is_blank_a_level else values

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


class Effects(NamedTuple):
    past: Doubles  # [windows, steps]: of all covariates together
    ahead: Doubles  # [covariates, windows, steps ahead]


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
        return Effects(np.zeros((1, 1)), ahead)
    x, future = (
        np.concatenate([one.terms(own) for one, own in zip(covariates, both, strict=True)], axis=1)
        for both in (past, ahead)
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
    by_term = slopes * np.nan_to_num((future - usual) / sizes)
    ends = np.cumsum([one.size for one in covariates])
    each = [part.sum(axis=1) for part in np.split(by_term, ends[:-1], axis=1)]
    return Effects((slopes * x).sum(axis=1), np.array(each))


def _shrunken_slopes(design: Doubles, wanted: Doubles, counts: Doubles) -> Doubles:
    """Ridge regression in which a term's penalty grows as its slope sinks into the noise."""
    terms, products = design.shape[1], design @ design.transpose(0, 2, 1)
    pulls = design @ wanted[:, :, None]

    def solve(penalties: Doubles) -> Doubles:
        penalised = products + penalties[:, :, None] * np.eye(terms)
        return np.asarray(np.linalg.solve(penalised, pulls)[:, :, 0], float)

    slopes = solve(np.full((1, 1), 1e-6))
    left = wanted - (slopes[:, None] @ design)[:, 0]
    noise = (left**2).sum(axis=1, keepdims=True) / (counts - terms).clip(1)
    for _ in range(_SHRINKINGS):
        slopes = solve(1e-6 + _DOUBT * noise / (slopes**2 + 1e-12 * noise + 1e-300))
    return np.asarray(slopes * (counts > terms + 2))
