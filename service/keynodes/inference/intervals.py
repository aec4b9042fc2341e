"""Conformal intervals: a row's expected miss, times a quantile of how held-out misses compared."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from keynodes.arrays import Doubles, Floats
from keynodes.encoding.encoder import Inputs
from keynodes.network.network import Network
from keynodes.weighted import weighted_quantiles

_MOST_NODES, _MOST_NUMBERS, _MOST_LEVELS = 64, 8, 12
_ROWS_A_NODE = 12
_COMMON = 0.05  # the share of the rows that a level needs, to have a width of its own
_FEWEST_FOR_TWO_TAILS = 50  # held-out rows
_PENALTY = 200  # in rows
_WILDEST, _NARROWEST = 6.0, 0.3  # times the mean miss


class ResidualFeatures:
    """What a miss is regressed on: hidden nodes, outputs, and the most important inputs.

    The inputs are there for noise that varies where the answer does not, which no node has learned.
    """

    def __init__(self, network: Network, importance: Mapping[str, float], rows: int) -> None:
        encoder, numbers = network.encoder, len(network.encoder.numbers)
        self.network = network
        self.nodes = min(network.hidden_nodes, _MOST_NODES, rows // _ROWS_A_NODE)
        rates = np.array([importance[name] for name in encoder.columns])
        order = np.argsort(-rates[encoder.feature_owners], kind="stable")
        self.numbers = order[order < numbers][:_MOST_NUMBERS]
        levels = [
            (feature - encoder.plain_count, encoder.bounds[feature] + indicator)
            for feature in order[order >= numbers][:_MOST_LEVELS].tolist()
            for indicator, mass in enumerate(encoder.features[feature].masses)
            if mass >= _COMMON
        ]
        self.places, self.slots = np.array(levels[:_MOST_LEVELS], np.intp).reshape(-1, 2).T
        self.count = self.nodes + 2 * len(self.numbers) + len(self.slots) + len(network.outgoing)

    def read(self, inputs: Inputs) -> Floats:
        """`[rows, features]`."""
        network = self.network
        values, raw = network.node_values(inputs), network.direct_outputs(inputs)
        raw += np.einsum("rn,on->ro", values, network.outgoing)
        z = inputs.unclipped[:, self.numbers].clip(-3, 3)
        levels = inputs.slots[:, self.places] == self.slots
        return np.concatenate([values[:, : self.nodes], raw, z, np.abs(z), levels], axis=1)


@dataclass(frozen=True, eq=False)
class ConformalScale:
    """Misses are in units of the loss's `noise_scale`. Each array has a row for each target."""

    weights: Doubles  # [targets, features + 2]: the slopes, the intercept, the least expected miss
    scores: Floats  # [targets, rows], rising: held-out misses over what the other rows expected
    is_signed: bool = False  # if not, the scores are sizes and a band is symmetric

    @classmethod
    def fit(
        cls,
        features: Floats,
        misses: Floats,
        row_weights: Doubles | None = None,
        groups: Doubles | None = None,
    ) -> ConformalScale:
        """Ridge regression, whose leave-one-out answers come with the fit.

        A miss is the actual value less the predicted one. A group's rows are left out together.
        """
        (rows, count), centres = features.shape, features.mean(axis=0)
        x = (features - centres).astype(float)
        usual = np.abs(misses).mean(axis=0, dtype=float).clip(1e-9)
        y = np.minimum(np.abs(misses), _WILDEST * usual)
        means, products = y.mean(axis=0), x.T @ x
        sizes = products.diagonal() + 1e-8 * rows * (1 + centres.astype(float) ** 2)
        group_of = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        products.flat[:: count + 1] += sizes * (_PENALTY / max(group_of.max() + 1, rows / 5))
        projected = x @ np.linalg.inv(products)
        slopes = projected.T @ (y - means)

        def from_group(values: Doubles) -> Doubles:
            """What each row's own group adds to its fit."""
            terms = np.column_stack([x, np.ones(rows)]) * values[:, None]
            sums = np.zeros_like(terms)
            np.add.at(sums, group_of, terms)
            own = sums[group_of]
            slopes = np.einsum("rs,rs->r", projected, own[:, :-1])
            return np.asarray(slopes + 0.99 * own[:, -1] / rows)

        leverages = from_group(np.ones(rows)).clip(max=0.99)[:, None]
        left_out = (x @ slopes + means - np.column_stack([*map(from_group, y.T)])) / (1 - leverages)
        floors = (_NARROWEST * means).clip(1e-9)
        is_signed = rows >= _FEWEST_FOR_TWO_TAILS
        ratios = (misses if is_signed else np.abs(misses)) / np.maximum(left_out, floors)
        if row_weights is not None:
            levels = (np.arange(rows) + 0.5) / rows
            ratios = np.column_stack([weighted_quantiles(r, levels, row_weights) for r in ratios.T])
        scores = np.sort(ratios.T.astype(np.float32, order="C"))
        weights = np.column_stack([slopes.T, means - centres @ slopes, floors])
        # Contiguous as a loaded model's, so that sums match.
        return cls(np.ascontiguousarray(weights), scores, is_signed)

    @property
    def highest_level(self) -> float:
        """The most that this many rows can vouch for."""
        rows = len(self.scores[0])
        return (rows - self.is_signed) / (rows + 1)

    def expected_misses(self, features: Floats) -> Doubles:
        """`[rows, targets]`, which a band's width is in proportion to."""
        weights = self.weights
        expected = np.einsum("rs,ts->rt", features.astype(float), weights[:, :-2]) + weights[:, -2]
        return np.asarray(np.maximum(expected, weights[:, -1]))

    def reaches(self, features: Floats, level: float) -> Doubles:
        """`[2, rows, targets]`: how far a band reaches below the prediction, and above it."""
        quantiles = self._quantiles(min(level, self.highest_level))
        if level > self.highest_level:  # past the last score, follow a normal tail
            quantiles *= normal_reach(level) / normal_reach(self.highest_level)
        return np.asarray(self.expected_misses(features) * quantiles[:, None, :])

    def _quantiles(self, level: float) -> Doubles:
        """`[2, targets]`. The tails are equal, unless the band must move to hold the prediction."""
        scores, rows = self.scores, self.scores.shape[1]
        span = max(math.ceil(level * (rows + 1) - 1e-9), 1)  # in gaps between scores
        if not self.is_signed:
            return np.tile(scores[:, span - 1].astype(float), (2, 1))
        zero, each = np.array([np.searchsorted(own, 0) for own in scores]), range(len(scores))
        first = np.clip((rows - 1 - span) // 2, zero - span, zero - 1).clip(0, rows - 1 - span)
        return np.array([-scores[each, first], scores[each, first + span]], float).clip(0)


def normal_reach(level: float) -> float:
    """How many deviations to each side hold this share of a normal distribution."""
    return -NormalDist().inv_cdf((1 - level) / 2)
