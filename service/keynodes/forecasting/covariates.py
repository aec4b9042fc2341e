"""What the covariates did to each window, by regression, so that smoothing sees the rest."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.schema import Schema
from keynodes.tables import Column, Rule

_MOST_LEVELS = 12  # of a category, that get a term each; the network reads more
_DOUBT = 3.0  # a slope keeps the share of its square that exceeds this many of its variances


class Covariate(Schema):
    rule: Rule
    common_levels: list[int]  # of a category, less the commonest

    @classmethod
    def of(cls, column: Column) -> "Covariate":
        if column.rule.kind != "category":
            return cls(rule=column.rule, common_levels=[])
        counts = np.bincount(column.values[~np.isnan(column.values)].astype(np.intp))
        order = np.argsort(-counts, kind="stable")
        return cls(rule=column.rule, common_levels=order[1 : _MOST_LEVELS + 1].tolist())

    @property
    def size(self) -> int:
        return len(self.common_levels) if self.rule.kind == "category" else 1

    def terms(self, values: Doubles) -> Doubles:
        """`[windows, steps]` becomes `[windows, terms, steps]`."""
        if self.rule.kind != "category":
            return values[:, None]
        indicators = values[:, None] == np.array(self.common_levels)[:, None]
        return np.where(np.isnan(values[:, None]), np.nan, indicators)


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
    usual = np.where(is_known, x, 0).sum(axis=2) / is_known.sum(axis=2).clip(1)
    x = np.where(is_known, x - usual[:, :, None], 0)
    sizes = np.abs(x).max(axis=2, keepdims=True)
    sizes[sizes <= 1e-12 * np.abs(usual[:, :, None])] = np.inf
    x /= sizes

    is_paired, changes = seen[:, None, :-lag], x[:, :, lag:] - x[:, :, :-lag]
    design = np.concatenate([changes * is_paired, is_paired], axis=1)
    wanted = (values[:, lag:] - values[:, :-lag]) * seen[:, :-lag]
    inverse = np.linalg.inv(design @ design.transpose(0, 2, 1) + 1e-3 * np.eye(design.shape[1]))
    slopes = (inverse @ (design @ wanted[:, :, None]))[:, :, 0]
    left = wanted - (slopes[:, None] @ design)[:, 0]
    freedom = is_paired.sum(axis=2) - design.shape[1]
    variances = (left**2).sum(axis=1, keepdims=True) / freedom.clip(1) * inverse.diagonal(0, 1, 2)
    slopes *= (1 - _DOUBT * variances / (slopes**2 + 1e-300)).clip(0) * (freedom > 2)

    slopes = slopes[:, :-1, None]
    by_term = slopes * np.nan_to_num((future - usual[:, :, None]) / sizes)
    ends: Indices = np.cumsum([one.size for one in covariates])
    each = [part.sum(axis=1) for part in np.split(by_term, ends[:-1], axis=1)]
    return Effects((slopes * x).sum(axis=1), np.array(each))
