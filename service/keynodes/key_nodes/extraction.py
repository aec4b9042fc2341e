"""Repeated extraction: train, rank the inputs, drop the weakest, and train again."""

import math
from collections.abc import Sequence
from dataclasses import replace

from keynodes.encoding.encoder import MOST_PIECEWISE
from keynodes.key_nodes.checkpoint import load_round, save_round
from keynodes.key_nodes.ranking import Ranker
from keynodes.key_nodes.report import Verification
from keynodes.key_nodes.rounds import Round, key_round, next_size
from keynodes.network.network import Network
from keynodes.options import KeyNodeOptions
from keynodes.tables.names import counted
from keynodes.training.committee import HeldOut, Member
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.learner import Examples
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import retrain

_ROUNDING = 1e-5  # of the target's deviation: float32 cannot tell smaller errors apart
_FULL_PROGRESS, _LAST_PROGRESS = 0.45, 0.85
_FULL, _ROUND, _REINFORCEMENT, _VERIFICATION = range(4)  # what a stream of random numbers is for
# The time that a warm start gets, as a share of a fit from nothing.
_WARM, _HOPELESS_WARM = 0.3, 0.1
_HOPELESS = 1.05  # times the best error: no round below this one will be the key round
_FEW_HELD_OUT = 250


class Extraction:
    """`recipes` has one for each fold, then as many again for each further style of network.

    Only the first style walks the path. The others join the rounds that will be asked most.
    """

    def __init__(
        self, problem: Problem, recipes: Sequence[Recipe], options: KeyNodeOptions, run: Run
    ) -> None:
        self.problem, self.options, self._recipes, self._run = problem, options, recipes, run
        self.ranker = Ranker(problem, options, by_paper=recipes[0].algorithm.preset != "auto")
        self.rounds = [load_round(saved, problem, recipes) for saved in run.monitor.saved_rounds()]
        self.is_cut_short = False
        self.floor = _ROUNDING * problem.targets.error(1.0)

    @property
    def key(self) -> Round:
        return key_round(self.rounds, self.options, self.floor)

    @property
    def best(self) -> Round:
        return min(self.rounds, key=lambda round_: round_.error)

    def run(self) -> None:
        if not self.rounds:
            self._finish(self._full_round())
        while self.options.extract and not self.is_cut_short:
            size = next_size(self.rounds, self.ranker, self.options, self.floor)
            if size is None:
                self._reinforce()
                return
            self._finish(self._smaller_round(size))

    def verify(self) -> Verification | None:
        """The paper's two checks. Each scout zeroes what its own path had dropped."""
        full, key, problem = self.rounds[0], self.key, self.problem
        examples = problem.examples(full.columns)

        def check(index: int) -> tuple[Member, Member]:
            scout = full.scouts[index]
            dropped = set(scout.columns) - set(key.scouts[index].columns)
            if not dropped:
                return scout, scout
            zeroed = replace(examples, inputs=examples.encoder.zero(examples.inputs, dropped))
            at_test = Member.scored(scout.network, scout.recipe, scout.fold, zeroed)
            return at_test, self._refit(scout, zeroed, _WARM, Log(self._run), _VERIFICATION, index)

        at_test, in_training = zip(*self._run.map(check, range(len(key.scouts))), strict=True)
        if self._run.is_out_of_time:
            return None
        return Verification(
            original=full.error,
            zeroed_at_test=HeldOut.of(problem, at_test).error,
            zeroed_in_training=HeldOut.of(problem, in_training).error,
            retrained=key.error,
        )

    def _full_round(self) -> Round:
        problem, run, count = self.problem, self._run, len(self.problem.folds)
        examples = problem.examples(problem.encoder.columns)
        seats = [
            (recipe, problem.serving_folds[i % count]) for i, recipe in enumerate(self._recipes)
        ]
        own_scouts = 0 if problem.serving_folds is problem.folds else count
        seats = [*zip(self._recipes, problem.folds[:own_scouts], strict=False), *seats]
        end = _FULL_PROGRESS if self.options.extract else _LAST_PROGRESS

        def fit(index: int) -> Member | None:
            if index not in (0, own_scouts) and run.is_out_of_time:
                return None
            part = end * index / len(seats), end * (index + 1) / len(seats)
            log = Log(run, "full" if index == 0 else None, part)
            return self._fit(None, *seats[index], examples, log, _FULL, index)

        fitted = run.map(fit, range(len(seats)))
        scouts, members = (
            list(filter(None, fitted[:count])),
            list(filter(None, fitted[own_scouts:])),
        )
        return Round(scouts, members, HeldOut.of(problem, scouts))

    def _smaller_round(self, size: int) -> Round:
        run, ranker, count = self._run, self.ranker, len(self.problem.folds)
        parent = min((round_ for round_ in self.rounds if round_.size > size), key=lambda r: r.size)
        if not ranker.by_paper:
            run.map(ranker.influence, list(dict.fromkeys(parent.members + parent.scouts)))
        voted = frozenset(ranker.rank(parent.members)[:size])
        fits = [(scout, frozenset(ranker.rank([scout])[:size])) for scout in parent.scouts]
        places = []
        for index, member in enumerate(parent.members[:count]):
            # A member whose scout chose the same inputs, on the same rows, needs no fit of its own.
            is_scout = fits[index][1] == voted and fits[index][0].fold is member.fold
            places.append(index if is_scout else len(fits))
            fits += [] if is_scout else [(member, voted)]
        is_hopeless = parent.error > _HOPELESS * self.best.error and parent.size < self.best.size
        share = _HOPELESS_WARM if is_hopeless and size not in self.options.sizes else _WARM

        def fit(index: int) -> Member:
            (source, columns), log = fits[index], Log(run, None if index else f"top-{size}")
            return self._refit(
                source, self.problem.examples(columns), share, log, _ROUND, size, index
            )

        fitted = run.map(fit, range(len(fits)))
        scouts = fitted[:count]
        return Round(scouts, [fitted[place] for place in places], HeldOut.of(self.problem, scouts))

    def _reinforce(self) -> None:
        """Carry the other styles' members from the full round to the best one, then the key one."""
        run, count = self._run, len(self.problem.folds)
        others = self.rounds[0].members[count:]
        for round_ in dict.fromkeys([self.best, self.key]):
            if round_ is self.rounds[0] or not others:
                continue
            examples = self.problem.examples(round_.columns)

            def fit(seat: tuple[int, Member], examples: Examples = examples) -> Member:
                purpose = _REINFORCEMENT, len(examples.encoder.columns), seat[0]
                return self._refit(seat[1], examples, _WARM, Log(run), *purpose)

            if not set(round_.columns) <= set(others[0].columns):
                others = self.rounds[0].members[count:]
            others = run.map(fit, list(enumerate(others)))
            if run.is_out_of_time:
                return
            self.rounds[self.rounds.index(round_)] = replace(
                round_, members=round_.members + others
            )

    def _refit(
        self, source: Member, examples: Examples, share: float, log: Log, *purpose: int
    ) -> Member:
        """Train a member's successor: from its weights, or afresh as the papers do.

        Afresh too where weights fitted to a great many useless inputs are a bad start, and where
        stopping again and again by the same few held-out rows would fit those rows.
        """
        recipe, fold, columns = source.recipe, source.fold, examples.encoder.columns
        if self.ranker.by_paper:
            return self._fit(None, recipe, fold, examples, log, *purpose)
        left = len(columns) / len(self.problem.encoder.columns)  # and as much less to weed out
        eased = replace(recipe, group_shrinkage=recipe.group_shrinkage * math.sqrt(left))
        if len(source.columns) > MOST_PIECEWISE or (
            len(fold.held_out) < _FEW_HELD_OUT and share == _WARM
        ):
            member = self._fit(None, eased, fold, examples, log, *purpose)
        else:
            brief = replace(eased, epochs=max(1, round(recipe.epochs * share)))
            member = self._fit(
                source.network.take_columns(columns), brief, fold, examples, log, *purpose
            )
        return replace(member, recipe=recipe)

    def _fit(
        self,
        start: Network | None,
        recipe: Recipe,
        fold: Fold,
        examples: Examples,
        log: Log,
        *purpose: int,
    ) -> Member:
        lesson = examples, fold, recipe, self._run.random(*purpose), log
        network = retrain(start, *lesson) if start else grow(*lesson)
        return Member.scored(network, recipe, fold, examples)

    def _finish(self, round_: Round) -> None:
        run, self.is_cut_short = self._run, self._run.is_out_of_time
        if self.is_cut_short and self.rounds:
            return  # a round that was stopped half-trained would misjudge its inputs
        self.rounds.append(round_)
        stage = "full" if len(self.rounds) == 1 else f"top-{round_.size}"
        detail = f"{counted(round_.size, 'input')}: the validation error is {round_.error:.4g}."
        Log(run, stage).event("round", detail)
        if self.options.extract and not self.is_cut_short:
            run.monitor.save_round(len(self.rounds) - 1, save_round(round_))
            smallest = min(one.size for one in self.rounds)
            left = math.log(smallest) / math.log(self.rounds[0].size + 1)
            run.monitor.progress(_LAST_PROGRESS - (_LAST_PROGRESS - _FULL_PROGRESS) * left)
