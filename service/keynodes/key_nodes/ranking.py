"""Ranks the inputs of some trained members, from the rows that those may use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from threading import Lock

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.key_nodes.additive import AdditiveLosses, Design, Moments
from keynodes.key_nodes.contribution import plain_contribution_rates
from keynodes.key_nodes.elimination import Losses, Purchases, Ranking, eliminate, rank_by_worth
from keynodes.key_nodes.redundancy import Redundancy
from keynodes.key_nodes.sensitivity import (
    ROWS,
    NetworkLosses,
    Shuffles,
    are_unconfirmed,
    gains_of_adding,
    measure_shuffles,
    pass_on,
)
from keynodes.network.network import Network
from keynodes.options import KeyNodeOptions
from keynodes.training.association import ASSOCIATED, association_scores
from keynodes.training.auto import all_rows
from keynodes.training.committee import Member
from keynodes.training.problem import Problem

_BLOCKS, _COMMITTEE_SHARE = 3, 0.75  # of rows that the whole committee is measured on; its weight
_MEMORY = 0.6  # of a round's sensitivity, the share that is passed on from the rounds before
_MOST_ADDITIVE = 128  # inputs
# In rows' worth of error: what a useless input can seem to gain, and what is too little to count.
_CHANCE, _NOISE = 15, 4
_NEGLIGIBLE = 0.001  # of the mean row error, on any number of rows
_LEAST_CLASS_ERROR = 0.15  # of a constant's: classes can be fitted exactly, but for a few mistakes


@dataclass(frozen=True, eq=False)
class Evidence:
    """Members that read the same columns, and what is known of their sensitivity to those."""

    members: list[Member]
    sensitivity: Doubles  # under the papers' presets, the contribution rates

    @property
    def columns(self) -> tuple[str, ...]:
        return self.members[0].columns


class Sample:
    """The rows whose targets one ranking may read, and what has been worked out from them."""

    def __init__(self, rows: Indices, associations: dict[str, float], *, is_nested: bool) -> None:
        """A nested ranking may not read the targets of its members' held-out rows."""
        self.rows, self.associations, self.is_nested = rows, associations, is_nested
        self.moments: dict[Design, Moments] = {}


class Ranker:
    """Ranks by what the answers would lose, or under the papers' presets by the paper's rate."""

    def __init__(
        self, problem: Problem, options: KeyNodeOptions, score: float, *, by_paper: bool
    ) -> None:
        """`score` is the mean row error on all the inputs."""
        self._problem, self._options, self.by_paper = problem, options, by_paper
        self.redundancy, self.rows = Redundancy(problem), all_rows(problem).training
        targets, self._score, self._lock = problem.targets, score, Lock()
        self._designs: dict[tuple[str, ...], Design] = {}
        self._measured: dict[Member, Shuffles] = {}
        if targets.classes:
            score = max(score, _LEAST_CLASS_ERROR * targets.constant_error(self.rows))
        self._chance = score * max(_CHANCE / len(self.rows), _NEGLIGIBLE)
        self.noise = self._score * max(_NOISE / len(self.rows), _NEGLIGIBLE)

    def sample(self, rows: Indices, *, is_nested: bool) -> Sample:
        examples = self._problem.examples(self._problem.encoder.columns)
        scores = association_scores(examples, rows).tolist()
        return Sample(
            rows, dict(zip(examples.encoder.columns, scores, strict=True)), is_nested=is_nested
        )

    def observe(
        self,
        members: list[Member],
        before: Evidence | None = None,
        served: Sequence[Member] = (),
        whole: Network | None = None,
    ) -> Evidence:
        """Pool what these members show with that of wider ones, or of the `whole` committee.

        That is measured as one network, in which its members' quirks cancel. The paper's rate is
        read from the `served` members.
        """
        if self.by_paper:
            rates = [plain_contribution_rates(one.network) for one in served or members]
            return Evidence(members, np.mean(rates, axis=0))
        sensitivity = np.mean([self._shuffles(one).sensitivity for one in members], axis=0)
        if whole is not None:
            blocks = np.array_split(
                self.rows[: _BLOCKS * ROWS], min(_BLOCKS, -(-len(self.rows) // ROWS))
            )
            seen = [self._measure(replace(members[0], network=whole), rows) for rows in blocks]
            own = np.mean([one.sensitivity for one in seen], axis=0)
            sensitivity += _COMMITTEE_SHARE * (own - sensitivity)
        if before and before.sensitivity.ndim == 2:
            passed = self._passed_on(before, members[0].columns)
            sensitivity += _MEMORY * (passed - sensitivity)
        return Evidence(members, sensitivity)

    def rank(self, evidence: Evidence, sample: Sample, down_to: int = 0) -> Ranking:
        """The first `down_to` inputs are left in any order."""
        return self._rank(evidence, evidence.columns, sample, self._options.keep, down_to)

    def rank_some(
        self, evidence: Evidence, sample: Sample, columns: Collection[str], pinned: Collection[str]
    ) -> Ranking:
        """Rank some of the evidence's inputs, as if the others had gone."""
        some = tuple(name for name in evidence.columns if name in columns)
        return self._rank(evidence, some, sample, {*pinned, *self._options.keep}, 0)

    def trim(self, evidence: Evidence, sample: Sample, columns: Collection[str]) -> frozenset[str]:
        """These inputs without those that add nothing to the rest, whatever they cost."""
        some = tuple(name for name in evidence.columns if name in columns)
        unpriced = Purchases(some, KeyNodeOptions(), self._options.keep)
        losses = self._losses(some, self._passed_on(evidence, some), sample)
        chances = 2 * self._chances(
            evidence, some, sample
        )  # validation is asked before such a set is key
        ranking = eliminate(some, losses, unpriced, chances, self.noise)
        needed = np.flatnonzero(ranking.prices > self.noise)
        return frozenset(ranking.order[: needed.max(initial=0) + 1])

    def gains(self, evidence: Evidence, kept: Collection[str]) -> dict[str, float]:
        """What each of the evidence's other inputs would add to these."""
        columns = evidence.columns
        places = np.flatnonzero([name in kept for name in columns])
        gains = gains_of_adding(evidence.sensitivity, self.redundancy.among(columns), places)
        return {name: float(gains[i]) for i, name in enumerate(columns) if name not in kept}

    def affordable(self, evidence: Evidence) -> Doubles:
        """By input: the share of what it alone knows that could be lost without harm."""
        columns, sensitivity = evidence.columns, evidence.sensitivity
        if sensitivity.ndim == 1:
            return np.zeros(len(columns))
        losses = NetworkLosses(sensitivity, self.redundancy.among(columns))
        harmless = 2 * self._options.tolerance * self._score + self.noise
        return np.asarray(harmless / (losses.each(np.arange(len(columns))) + 1e-300))

    def _rank(
        self,
        evidence: Evidence,
        columns: tuple[str, ...],
        sample: Sample,
        pinned: Collection[str],
        down_to: int,
    ) -> Ranking:
        purchases = Purchases(columns, self._options, pinned)
        sensitivity = self._passed_on(evidence, columns)
        if sensitivity.ndim == 1:
            return rank_by_worth(columns, sensitivity, purchases)
        losses = self._losses(columns, sensitivity, sample)
        chances = self._chances(evidence, columns, sample)
        return eliminate(columns, losses, purchases, chances, self.noise, down_to)

    def _chances(self, evidence: Evidence, columns: Sequence[str], sample: Sample) -> Doubles:
        """By input, the loss that chance could explain: none unless alone it says nothing."""
        chances = np.full(len(evidence.columns), self._chance)
        if not sample.is_nested:
            chances[are_unconfirmed([self._shuffles(one) for one in evidence.members])] = np.inf
        is_idle = [sample.associations[name] < ASSOCIATED for name in columns]
        return np.where(is_idle, chances[np.isin(evidence.columns, columns)], -np.inf)

    def _losses(self, columns: tuple[str, ...], sensitivity: Doubles, sample: Sample) -> Losses:
        loss, additive = self._problem.targets.loss, None
        networks = NetworkLosses(sensitivity, self.redundancy.among(columns))
        if loss.error_power == 0.5 and len(columns) <= _MOST_ADDITIVE:  # it fits squared errors
            design = self._design(columns)
            if design not in sample.moments:
                sample.moments[design] = design.moments(sample.rows)
            additive = AdditiveLosses(sample.moments[design], [design.places[c] for c in columns])
        miss = np.eye(1, loss.size, dtype=np.float32)
        return Losses(networks, additive, self._score, float(loss.distances(miss, 0 * miss)[0]))

    def _design(self, columns: tuple[str, ...]) -> Design:
        """One for all the columns, unless they are too many."""
        if len(self._problem.encoder.columns) <= _MOST_ADDITIVE:
            columns = self._problem.encoder.columns
        with self._lock:
            if columns not in self._designs:
                self._designs[columns] = Design(self._problem.examples(columns), self.rows)
            return self._designs[columns]

    def _passed_on(self, evidence: Evidence, columns: Collection[str]) -> Doubles:
        if len(columns) == len(evidence.columns):
            return evidence.sensitivity
        kept = np.flatnonzero(np.isin(evidence.columns, [*columns]))
        if evidence.sensitivity.ndim == 1:
            return evidence.sensitivity[kept]
        return pass_on(evidence.sensitivity, self.redundancy.among(evidence.columns), kept)

    def _shuffles(self, member: Member) -> Shuffles:
        if member not in self._measured:
            self._measured[member] = self._measure(member)
        return self._measured[member]

    def _measure(self, member: Member, rows: Indices | None = None) -> Shuffles:
        examples = self._problem.examples(member.columns)
        summaries = self.redundancy.summaries(member.columns)
        return measure_shuffles(member, examples, self._score, summaries, rows)
