"""The order in which inputs are given up."""

from collections.abc import Callable, Sequence

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.key_nodes.contribution import contribution_rates, falling, plain_contribution_rates
from keynodes.key_nodes.influence import Influence, measure_influence
from keynodes.key_nodes.redundancy import Redundancy
from keynodes.options import KeyNodeOptions
from keynodes.training.association import ASSOCIATED, association_scores
from keynodes.training.committee import Member, MemberSpec
from keynodes.training.problem import Problem

_MOST_CORRELATED = 200  # inputs; among more, sample correlations are mostly chance
_CHANCE = 25  # rows' worth of squared error that a network can fit to a useless input
_LEAST_CLASS_ERROR = 0.15  # of the classes' variance
_NEGLIGIBLE = 0.002  # of the squared error


class Ranker:
    """Ranks by what the answers would lose, or under the papers' presets by the paper's rate.

    Neither looks at a held-out row's target, so those rows still score the choice honestly.
    """

    def __init__(self, problem: Problem, options: KeyNodeOptions, *, by_paper: bool) -> None:
        self._problem, self._options, self.by_paper = problem, options, by_paper
        self.redundancy = Redundancy(problem)
        self._associations: dict[MemberSpec, dict[str, float]] = {}
        self._influences: dict[Member, Influence] = {}

    def influence(self, member: Member) -> Influence:
        if member not in self._influences:
            examples, summaries = (
                self._problem.examples(member.columns),
                self.redundancy.summaries(member.columns),
            )
            self._influences[member] = measure_influence(member, examples, summaries)
        return self._influences[member]

    def rates(self, members: Sequence[Member]) -> Doubles:
        """`[members, inputs]`: contribution rates, the paper's own under its presets."""
        if self.by_paper:
            return np.array([plain_contribution_rates(member.network) for member in members])
        return contribution_rates([self.influence(member) for member in members])

    def rank(self, members: Sequence[Member]) -> list[str]:
        """These members' inputs, the most worth keeping first."""
        columns, pinned = members[0].columns, set(self._options.keep)
        is_pinned = np.array([name in pinned for name in columns])
        costs = np.array([self._options.costs.get(name, 1.0) for name in columns])
        costs = np.maximum(costs, 1e-6 * costs.max() or 1)
        if self.by_paper:
            worth = self.rates(members).mean(axis=0) / costs
        else:
            worth = self._worth(members, costs, is_pinned)
        return [columns[i] for i in falling(np.where(is_pinned, np.inf, worth))]

    def _worth(self, members: Sequence[Member], costs: Doubles, is_pinned: Mask) -> Doubles:
        problem, columns = self._problem, members[0].columns
        influences = [self.influence(member) for member in members]
        variance = np.mean([influence.variance for influence in influences], axis=0)
        if len(columns) > _MOST_CORRELATED:
            return np.asarray(variance / costs)
        fold, raw = members[0].spec.fold, members[0].held_out_raw
        error = problem.targets.row_errors(raw, fold.held_out).mean()
        if problem.targets.classes:  # they can be fitted exactly, whatever few mistakes are left
            error = max(error, _LEAST_CLASS_ERROR * problem.y[fold.held_out].var(axis=0).sum())
        chance = error * max(_CHANCE / len(fold.training), _NEGLIGIBLE)
        scores = np.mean([self._association(member) for member in members], axis=0)

        def price(losses: Doubles, inputs: Indices) -> Doubles:
            """An input that chance could explain goes before any that is merely redundant."""
            is_doubtful = (losses < chance) & (scores[inputs] < ASSOCIATED)
            return np.where(is_doubtful, -chance / (losses + 1e-30), losses / costs[inputs])

        slopes = np.mean([influence.slopes for influence in influences], axis=0)
        correlations = self.redundancy.correlations(columns, columns)
        return eliminate(slopes, variance, correlations, is_pinned, price)

    def _association(self, member: Member) -> list[float]:
        if member.spec not in self._associations:
            examples = self._problem.examples(self._problem.encoder.columns)
            scores = association_scores(examples, member.spec.fold.training).tolist()
            self._associations[member.spec] = dict(
                zip(examples.encoder.columns, scores, strict=True)
            )
        return [self._associations[member.spec][name] for name in member.columns]


def eliminate(
    slopes: Doubles,
    variance: Doubles,
    correlations: Doubles,
    is_pinned: Mask,
    price: Callable[[Doubles, Indices], Doubles],
) -> Doubles:
    """Each input's turn, when the one whose loss has the lowest `price` goes at every turn.

    Only the part of an input that the remaining ones cannot predict is lost with it. The rest of
    its influence passes to them, so of two near copies one goes early and the other late.
    """
    count = len(variance)
    precision = np.linalg.inv(correlations + 1e-5 * np.eye(count))
    slopes, curved = slopes.copy(), np.maximum(variance - (slopes**2).sum(axis=1), 0)
    turns, remaining = np.full(count, np.inf), np.flatnonzero(~is_pinned)
    for turn in range(len(remaining)):
        influence = (slopes[remaining] ** 2).sum(axis=1) + curved[remaining]
        gone = remaining[price(influence / precision.diagonal()[remaining], remaining).argmin()]
        regression = -precision[:, gone] / precision[gone, gone]
        slopes += regression[:, None] * slopes[gone]
        curved += regression**2 * curved[gone]
        precision += regression[:, None] * precision[gone]
        turns[gone], remaining = turn, remaining[remaining != gone]
    return turns
