"""Trains the networks of a round."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from keynodes.key_nodes.elimination import Ranking
from keynodes.key_nodes.exchange import fit_afresh
from keynodes.key_nodes.ranking import Ranker, Sample
from keynodes.key_nodes.rounds import Round, row_errors
from keynodes.options import KeyNodeOptions
from keynodes.training.committee import Committee, HeldOut, Member
from keynodes.training.examples import Examples
from keynodes.training.problem import Problem
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import successor

_LATEST = 2  # members that serve a round, where those that score it may not see the latest rows
_NEAR = 8  # cuts
_CHECKED_ROWS, _THROWN_OFF = 500, 2  # the second is times the error of the best constant
_ROUND, _AFRESH = 1, 2  # name the streams of random numbers


class RoundTrainer:
    def __init__(
        self, problem: Problem, options: KeyNodeOptions, committee: Committee, run: Run
    ) -> None:
        self.problem, self._options, self._committee, self._run = problem, options, committee, run
        members = committee.cv_members
        score = float(row_errors(problem, HeldOut.of(problem, members)).mean(dtype=float))
        by_paper = members[0].spec.recipe.algorithm.extraction == "threshold"
        self.ranker = ranker = Ranker(problem, options, score, by_paper=by_paper)
        self.sample = ranker.sample(ranker.rows, is_nested=False)
        self.fold_samples: list[Sample] = [
            ranker.sample(m.spec.fold.training, is_nested=True) for m in members
        ]
        self._rankings: dict[Round, Ranking] = {}

    @cached_property
    def full(self) -> Round:
        committee, ranker = self._committee, self.ranker
        nested = self._run.map(lambda member: ranker.observe([member]), committee.cv_members)
        pooled = ranker.observe(
            committee.cv_members, served=committee.members, whole=committee.network()
        )
        round_ = Round.of(self.problem, pooled, nested, committee.members)
        return round_.served_by(self.problem, committee)

    @cached_property
    def latest(self) -> list[Member]:
        """Starts for members that see the latest rows, if the cross-validation members may not."""
        problem, committee = self.problem, self._committee
        if problem.serving_folds is problem.folds:
            return []
        if not committee.selection:
            return committee.members[-_LATEST:]
        first, folds = committee.cv_members[0], problem.serving_folds[-_LATEST:]
        specs = [
            replace(first.spec, number=number, fold=fold)
            for number, fold in enumerate(folds, len(problem.folds))
        ]
        return [replace(first, spec=spec) for spec in specs]

    def ranking(self, round_: Round) -> Ranking:
        if round_ not in self._rankings:
            self._rankings[round_] = self.ranker.rank(round_.pooled, self.sample)
        return self._rankings[round_]

    def narrow(self, parent: Round, size: int, *, is_brief: bool = False) -> Round:
        """The round on the best `size` of the parent's inputs, by all rows and by each fold's."""
        chosen = frozenset(self.ranking(parent).order[:size])

        def choose(fold: int) -> frozenset[str]:
            evidence, sample, bill = (
                parent.nested[fold],
                self.fold_samples[fold],
                self._options.bill,
            )
            if not self._options.is_priced or size in self._options.sizes:
                return frozenset(self.ranker.rank(evidence, sample, size).order[:size])
            # The like of a priced set is one with about its bill.
            ranking, wanted = self.ranker.rank(evidence, sample), bill(chosen)
            near = ranking.sizes[np.argsort(abs(ranking.sizes - size), kind="stable")[:_NEAR]]
            cuts = [frozenset(ranking.order[:one]) for one in near]
            return min(cuts, key=lambda cut: abs(bill(cut) - wanted))

        own = self._run.map(choose, range(len(parent.nested)))
        return self._train(parent, chosen, own, is_brief=is_brief, optimism=parent.optimism)

    def afresh(
        self, columns: Collection[str], own: Sequence[Collection[str]] = (), optimism: float = 1.0
    ) -> Round:
        """A round off the path. `own` is each fold's choice, or else `optimism` is assumed."""
        return self._train(None, frozenset(columns), [*map(frozenset, own)], optimism=optimism)

    def _train(
        self,
        parent: Round | None,
        chosen: frozenset[str],
        own: list[frozenset[str]],
        *,
        is_brief: bool = False,
        optimism: float = 1.0,
    ) -> Round:
        problem, run, ranker, source = self.problem, self._run, self.ranker, parent or self.full
        latest = self.latest if source is self.full or not self.latest else source.committee.members
        fits = [(member, chosen) for member in source.pooled.members + latest]
        differing = [fold for fold, columns in enumerate(own) if columns != chosen]
        fits += [(source.nested[fold].members[0], own[fold]) for fold in differing]

        def fit(index: int) -> Member:
            start, columns = fits[index]
            examples = problem.examples(columns)
            random = run.random(_ROUND if parent else _AFRESH, len(columns), start.spec.number)
            log = Log(run, f"top-{len(chosen)}") if parent and not index else Log(run)
            if parent is None or _is_thrown_off(start, examples):
                return fit_afresh(problem, examples, start.spec, random, log)
            width = len(columns) / len(problem.encoder.columns)
            member = successor(start, examples, width, random, log, is_brief=is_brief)
            ranker.observe([member])  # measured here, while its rows are encoded
            return member

        fitted, count = run.map(fit, range(len(fits))), len(source.pooled.members)
        members, served = fitted[:count], fitted[count : count + len(latest)]
        others = dict(zip(differing, fitted[count + len(latest) :], strict=True))
        pooled = ranker.observe(members, parent.pooled if parent else None, served)
        nested = [
            ranker.observe(
                [others.get(fold, members[fold])], parent.nested[fold] if parent else None
            )
            for fold in range(len(own))
        ]
        return Round.of(problem, pooled, nested, served or members, optimism)


def _is_thrown_off(member: Member, examples: Examples) -> bool:
    """Whether large weights on near copies no longer cancel, which makes them a bad start."""
    if not member.spec.recipe.algorithm.warm_start:
        return False
    targets, rows = examples.targets, member.spec.fold.training[:_CHECKED_ROWS]
    raw = member.network.take_columns(examples.encoder.columns).forward(examples.inputs.take(rows))
    return bool(targets.row_errors(raw, rows).mean() > _THROWN_OFF * targets.constant_error(rows))
