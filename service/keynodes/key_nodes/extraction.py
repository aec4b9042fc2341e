"""Repeated extraction: train, rank the inputs, drop the weakest, and train again."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from keynodes.key_nodes.checkpoint import load_round, save_round
from keynodes.key_nodes.exchange import Exchange
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.ranking import Ranker
from keynodes.key_nodes.rounds import Round, is_hopeless, key_round, main_rounds, next_size
from keynodes.options import KeyNodeOptions
from keynodes.results.report import Verification
from keynodes.tables.names import counted
from keynodes.training.committee import CommitteeSpec, HeldOut, Member, MemberSpec
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import successor

_ROUNDING = 1e-5  # of the target's deviation: float32 cannot tell smaller errors apart
_FULL_PROGRESS, _LAST_PROGRESS = 0.45, 0.85
_FULL, _ROUND, _REINFORCEMENT, _VERIFICATION = range(4)  # what a stream of random numbers is for
_FEWEST_MEMBERS = 2  # of a round along the path


def extract(
    problem: Problem, recipes: Sequence[Recipe], options: KeyNodeOptions, run: Run
) -> EliminationPath:
    search = _Extraction(problem, recipes, options, run)
    search.run()
    verification = search.verify() if options.extract else None
    rounds, is_cut_short = tuple(search.rounds), search.is_cut_short
    return EliminationPath(
        problem, options, search.ranker, rounds, search.floor, is_cut_short, verification
    )


class _Extraction:
    def __init__(
        self, problem: Problem, recipes: Sequence[Recipe], options: KeyNodeOptions, run: Run
    ) -> None:
        self.problem, self.options, self._run = problem, options, run
        self._specs = CommitteeSpec.of(problem, recipes)
        by_paper = recipes[0].algorithm.extraction == "threshold"
        self.ranker = Ranker(problem, options, by_paper=by_paper)
        self.rounds: list[Round] = []
        for saved in run.monitor.saved_rounds():
            round_, run.epoch = load_round(saved, problem, self._specs)
            self.rounds.append(round_)
        self.is_cut_short = False
        self.floor = _ROUNDING * problem.targets.loss.error(1.0)

    @property
    def key(self) -> Round:
        return key_round(self.rounds, self.options, self.floor)

    def run(self) -> None:
        if not self.rounds:
            self._finish(self._full_round())
        while self.options.extract and not self.is_cut_short:
            size = next_size(self.rounds, self.ranker, self.options, self.floor)
            if size is None:
                self._trade_inputs()
                self._reinforce()
                return
            self._finish(self._smaller_round(size))

    def verify(self) -> Verification | None:
        """The paper's two checks. Each member zeroes what its own path had dropped."""
        full, key, problem, run = self.rounds[0], self.key, self.problem, self._run
        examples = problem.examples(full.columns)

        def check(index: int) -> tuple[Member, Member]:
            cv_member = full.cv_members[index]
            dropped = set(cv_member.columns) - set(key.cv_members[index].columns)
            if not dropped:
                return cv_member, cv_member
            zeroed = replace(examples, inputs=examples.encoder.zero(examples.inputs, dropped))
            random, width = run.random(_VERIFICATION, index), key.size / full.size
            retrained = successor(cv_member, zeroed, width, random, Log(run), is_brief=True)
            return Member.scored(cv_member.network, cv_member.spec, zeroed), retrained

        at_test, in_training = zip(*run.map(check, range(len(key.cv_members))), strict=True)
        if run.is_out_of_time:
            return None
        return Verification(
            original=full.error,
            zeroed_at_test=HeldOut.of(problem, at_test).error,
            zeroed_in_training=HeldOut.of(problem, in_training).error,
            retrained=key.error,
        )

    def _full_round(self) -> Round:
        run, specs, count = self._run, self._specs, len(self._specs.all)
        examples = self.problem.examples(self.problem.encoder.columns)
        end = _FULL_PROGRESS if self.options.extract else _LAST_PROGRESS

        def fit(spec: MemberSpec) -> Member | None:
            if run.is_out_of_time and spec not in (specs.cv_members[0], specs.regulars[0]):
                return None
            part = end * spec.number / count, end * (spec.number + 1) / count
            log = Log(run, None if spec.number else "full", part)
            network = grow(examples, spec.fold, spec.recipe, run.random(_FULL, spec.number), log)
            return Member.scored(network, spec, examples)

        fitted = list(filter(None, run.map(fit, specs.all)))
        cv_members = [member for member in fitted if member.spec in specs.cv_members]
        members = [member for member in fitted if member.spec in specs.served]
        return Round(cv_members, members, HeldOut.of(self.problem, cv_members))

    def _smaller_round(self, size: int) -> Round:
        run, ranker = self._run, self.ranker
        parent = min((round_ for round_ in self.rounds if round_.size > size), key=lambda r: r.size)
        voted = frozenset(ranker.rank(parent.members)[:size])
        own = run.map(
            lambda cv_member: frozenset(ranker.rank([cv_member])[:size]), parent.cv_members
        )
        fits = list(zip(parent.cv_members, own, strict=True))
        # A member that chose what was voted for is served as it is.
        agreeing = [
            s.spec for s, chosen in fits if chosen == voted and s.spec in self._specs.served
        ]
        others = [member for member in parent.members if member.spec not in agreeing]
        fits += [(member, voted) for member in others[: max(0, _FEWEST_MEMBERS - len(agreeing))]]
        is_brief = is_hopeless(parent, self.rounds) and size not in self.options.sizes

        def fit(index: int) -> Member:
            log = Log(run, None if index else f"top-{size}")
            return self._refit(*fits[index], (_ROUND, index), log, is_brief=is_brief)

        fitted = run.map(fit, range(len(fits)))
        cv_members = fitted[: len(own)]
        members = [cv_member for cv_member in cv_members if cv_member.spec in agreeing] + fitted[
            len(own) :
        ]
        return Round(cv_members, members, HeldOut.of(self.problem, cv_members))

    def _trade_inputs(self) -> None:
        """Look beyond the path at each named size. The scores stay those of the path."""
        if self.ranker.by_paper or self.options.costs or not self._specs.reserves:
            return
        full, key = self.rounds[0], self.key
        exchange = Exchange(self.problem, self._specs.cv_members, self._run)
        for place, round_ in enumerate(self.rounds):
            if round_.size not in self.options.sizes:
                continue
            wider = [one for one in self.rounds if one.size >= max(2 * round_.size, key.size)]
            pool = min(wider, key=lambda one: one.size, default=full)
            ranked = [name for one in (round_, pool) for name in self.ranker.rank(one.members)]
            columns = exchange.improve(list(dict.fromkeys(ranked)), round_.size, self.options.keep)
            if columns != set(round_.columns):
                member = self._refit(full.members[0], columns, (_REINFORCEMENT,), Log(self._run))
                if not self._run.is_out_of_time:
                    self.rounds[place] = replace(round_, members=[member])

    def _reinforce(self) -> None:
        """Add the members that the main rounds lack, from the nearest round with their inputs."""
        run, (full, *smaller) = self._run, main_rounds(self.rounds, self.options, self.floor)
        whole = [full]
        for round_ in smaller:
            source = [one for one in whole if set(one.columns) >= set(round_.columns)][-1]
            present = {member.spec for member in round_.members}
            fit = partial(
                self._refit, columns=round_.columns, purpose=(_REINFORCEMENT,), log=Log(run)
            )
            added = run.map(fit, [one for one in source.members if one.spec not in present])
            if run.is_out_of_time:
                return
            whole.append(replace(round_, members=round_.members + added))
            self.rounds[self.rounds.index(round_)] = whole[-1]

    def _refit(
        self,
        source: Member,
        columns: Collection[str],
        purpose: tuple[int, ...],
        log: Log,
        *,
        is_brief: bool = False,
    ) -> Member:
        random = self._run.random(*purpose, len(columns), source.spec.number)
        width = len(columns) / len(self.problem.encoder.columns)
        return successor(
            source, self.problem.examples(columns), width, random, log, is_brief=is_brief
        )

    def _finish(self, round_: Round) -> None:
        run, self.is_cut_short = self._run, self._run.is_out_of_time
        if self.is_cut_short and self.rounds:
            return  # a round that was stopped half-trained would misjudge its inputs
        self.rounds.append(round_)
        stage = "full" if len(self.rounds) == 1 else f"top-{round_.size}"
        detail = f"{counted(round_.size, 'input')}: the validation error is {round_.error:.4g}."
        Log(run, stage).event("round", detail)
        if self.options.extract and not self.is_cut_short:
            run.monitor.save_round(len(self.rounds) - 1, save_round(round_, run.epoch))
            smallest = min(one.size for one in self.rounds)
            left = math.log(smallest) / math.log(self.rounds[0].size + 1)
            run.monitor.progress(_LAST_PROGRESS - (_LAST_PROGRESS - _FULL_PROGRESS) * left)
