"""Plausible values for a row's gaps, drawn from the reference rows that resemble the rest of it."""

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.inference.reference import centres_and_scales, standardise

DRAWS = 16
FARTHEST = 10.0  # in deviations: how far a known value can pull a gap
_MOST_RELATED = 128  # columns, among which one may stand in for another
_BINS = 8  # of a number's range, or a category's commonest levels
_MOST_HELPERS = 8
_SIGNIFICANT = 10.0  # times the share of a variance that chance explains
_TYPICAL_FIRST = 0.1  # the distance that the least typical row is set back by


class Imputer:
    """Each draw is a near row's value, shifted by regression for how the asked row differs from it.

    Nothing is solved for a pattern of gaps, so a row's draws depend on that row alone, and an
    exported graph can do the same sums. Rows are compared by traits: standardised numbers, and
    indicators of levels.
    """

    def __init__(
        self, reference: Doubles, is_category: Mask, importance: Doubles, rows: int
    ) -> None:
        """`reference` is `[columns, rows]`, typical rows first."""
        self.reference, rows = reference, min(rows, reference.shape[1])
        self.related = np.argsort(-importance, kind="stable")[:_MOST_RELATED]
        bins = [_bins(reference[column], is_category[column]) for column in self.related.tolist()]
        pairs = [
            (place, level)
            for place, column in enumerate(self.related.tolist())
            for level in (_commonest(reference[column]) if is_category[column] else [np.nan])
        ]
        owners = np.array([place for place, _ in pairs], np.intp)
        self.sources = self.related[owners]  # each trait's column
        self.levels = np.array([level for _, level in pairs])  # the one it indicates, or NaN
        self.centres, self.scales = centres_and_scales(self._raw_traits(reference))
        self.traits = self._traits(reference)[0]  # [rows, traits]

        owned = owners == np.arange(len(self.related))[:, None]
        averaging = owned / np.maximum(owned.sum(axis=1, keepdims=True), 1)
        told = np.array([_explained(self.traits, own, rows) for own in bins]) @ averaging.T
        np.fill_diagonal(told, 0)
        weights = told / (1.05 - told) * (importance / importance.max())[self.related]
        # How much each trait counts in a distance, when a related column is a gap.
        self.weights: Doubles = weights.T @ averaging
        # For each column: the place of its slopes. The last slopes are zero.
        self.places = np.full(len(reference), len(self.related))
        self.places[self.related] = range(len(self.related))
        self.slopes = np.zeros((len(owners), len(self.related) + 1))
        products = self.traits.T @ self.traits / len(self.traits)
        for trait in np.flatnonzero(np.isnan(self.levels)).tolist():
            helpers, slopes = _regress(products, trait, rows)
            self.slopes[helpers, owners[trait]] = slopes * self.scales[trait]
        self.setbacks = np.linspace(0, _TYPICAL_FIRST, reference.shape[1])

    def draw(self, values: Doubles, gaps: Mask) -> Doubles:
        """`[columns, rows × DRAWS]`: each row several times over, with its gaps filled."""
        z, is_known = self._traits(values)
        weights = gaps[self.related].T @ self.weights * is_known
        distances = weights @ (self.traits**2).T - 2 * (weights * z) @ self.traits.T
        donors = np.argpartition(distances + self.setbacks, DRAWS - 1, axis=1)[:, :DRAWS]
        donors.sort(axis=1)
        draws = np.repeat(values, DRAWS, axis=1).reshape(len(values), -1, DRAWS)
        for column in np.flatnonzero(gaps.any(axis=1)).tolist():
            rows, slopes = np.flatnonzero(gaps[column]), self.slopes[:, self.places[column]]
            filled = self.reference[column, donors[rows]]
            for helper in np.flatnonzero(slopes).tolist():
                differences = z[rows, helper, None] - self.traits[donors[rows], helper]
                filled += differences * (slopes[helper] * is_known[rows, helper, None])
            draws[column, rows] = filled
        return draws.reshape(len(values), -1)

    def _raw_traits(self, values: Doubles) -> Doubles:
        cells, levels = values[self.sources], self.levels[:, None]
        return np.where(np.isnan(levels), cells, np.where(cells >= 0, cells == levels, np.nan))

    def _traits(self, values: Doubles) -> tuple[Doubles, Mask]:
        """`[rows, traits]`, with zero for what is not known, and what is."""
        z = standardise(self._raw_traits(values), self.centres, self.scales).T
        is_known = ~np.isnan(z)
        return np.where(is_known, z.clip(-FARTHEST, FARTHEST), 0), is_known


def _commonest(codes: Doubles) -> list[float]:
    levels, counts = np.unique(codes[codes >= 0], return_counts=True)
    commonest: list[float] = levels[np.argsort(-counts, kind="stable")[:_BINS]].tolist()
    return commonest


def _bins(values: Doubles, is_category: bool) -> Indices:
    if is_category:
        is_level = values[:, None] == [np.inf, *_commonest(values)]
        return np.asarray(is_level.argmax(axis=1))
    edges = np.sort(values)[np.arange(1, _BINS) * len(values) // _BINS]
    return np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")


def _explained(traits: Doubles, bins: Indices, rows: int) -> Doubles:
    """The share of each trait's variance that lies between the bins, past what chance gives."""
    members = bins == np.unique(bins)[:, None]
    between = ((members @ traits) ** 2 / members.sum(axis=1, keepdims=True)).sum(axis=0)
    chance = min((len(members) + _SIGNIFICANT) / rows, 0.7)
    shares: Doubles = (between / (traits**2).sum(axis=0).clip(1e-9) - chance) / (1 - chance)
    return shares.clip(0, 1)


def _regress(products: Doubles, trait: int, rows: int) -> tuple[list[int], Doubles]:
    """Forward selection, while a helper explains more than chance would."""
    helpers: list[int] = []
    slopes: Doubles = np.zeros(0)
    enough = min(_SIGNIFICANT / rows, 0.7)
    left, pulls = products.diagonal(), products[trait]
    while len(helpers) < _MOST_HELPERS and left[trait] > 1e-4:
        gains = np.where(left > 0.02, pulls**2 / left.clip(0.02), 0)
        gains[trait] = 0
        if gains.max() < enough * left[trait]:
            break
        helpers.append(int(gains.argmax()))
        fits = np.linalg.solve(products[np.ix_(helpers, helpers)], products[helpers])
        left = products.diagonal() - (fits * products[helpers]).sum(axis=0)
        slopes = np.asarray(fits[:, trait], float)
        pulls = products[trait] - slopes @ products[helpers]
    return helpers, slopes
