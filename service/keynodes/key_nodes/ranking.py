"""The order in which inputs are given up."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Doubles, Mask
from keynodes.key_nodes.contribution import contribution_rates, falling, plain_contribution_rates
from keynodes.key_nodes.influence import Influence, measure_influence
from keynodes.key_nodes.redundancy import Redundancy
from keynodes.options import KeyNodeOptions
from keynodes.training.committee import Member
from keynodes.training.problem import Problem

_MOST_CORRELATED = 200  # inputs; among more, sample correlations are mostly chance
_NEGLIGIBLE = 0.002  # of the squared error: an input worth less goes first, however cheap


class Ranker:
    """Ranks by what the answers would lose, or under the papers' presets by the paper's rate.

    Neither looks at a held-out row's target, so those rows still score the choice honestly.
    """

    def __init__(self, problem: Problem, options: KeyNodeOptions, *, by_paper: bool) -> None:
        self._problem, self._options, self.by_paper = problem, options, by_paper
        self.redundancy = Redundancy(problem)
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
        columns, influences = members[0].columns, [self.influence(member) for member in members]
        variance = np.mean([influence.variance for influence in influences], axis=0)
        if len(columns) > _MOST_CORRELATED:
            worth: Doubles = variance / costs
            return worth
        slopes = np.mean([influence.slopes for influence in influences], axis=0)
        fold, targets = members[0].seat.fold, self._problem.targets
        fitted = members[0].network.forward(
            self._problem.examples(columns).inputs.take(fold.training[:500])
        )
        error = targets.row_errors(fitted, self._problem.wanted[fold.training[:500]]).mean()
        correlations = self.redundancy.correlations(columns, columns)
        return eliminate(slopes, variance, correlations, costs, is_pinned, _NEGLIGIBLE * error)


def eliminate(
    slopes: Doubles,
    variance: Doubles,
    correlations: Doubles,
    costs: Doubles,
    is_pinned: Mask,
    negligible: float,
) -> Doubles:
    """Each input's turn, when the one that loses least for its cost goes at every turn.

    Only the part of an input that the remaining ones cannot predict is lost with it. The rest of
    its influence passes to them, so of two near copies one goes early and the other late.
    """
    count = len(variance)
    precision = np.linalg.inv(correlations + 1e-5 * np.eye(count))
    slopes, curved = slopes.copy(), np.maximum(variance - (slopes**2).sum(axis=1), 0)
    turns = np.full(count, np.inf)
    remaining = np.flatnonzero(~is_pinned)
    for turn in range(len(remaining)):
        losses = ((slopes[remaining] ** 2).sum(axis=1) + curved[remaining]) / precision.diagonal()[
            remaining
        ]
        prices = np.where(losses < negligible, costs.max(), costs[remaining])
        gone = remaining[np.argmin(losses / prices)]
        regression = -precision[:, gone] / precision[gone, gone]
        slopes += regression[:, None] * slopes[gone]
        curved += regression**2 * curved[gone]
        precision += regression[:, None] * precision[gone]
        turns[gone], remaining = turn, remaining[remaining != gone]
    return turns
