"""Repeated extraction: train, rank the inputs, drop the weakest, and train again."""

import math
from collections.abc import Sequence
from dataclasses import replace

from keynodes.key_nodes.checkpoint import load_round, save_round
from keynodes.key_nodes.ranking import Ranker
from keynodes.key_nodes.report import Verification
from keynodes.key_nodes.rounds import Round, key_round, next_size
from keynodes.options import KeyNodeOptions
from keynodes.training.auto import warm
from keynodes.training.committee import HeldOut, Member
from keynodes.training.folds import Fold
from keynodes.training.growth import grow
from keynodes.training.learner import Examples
from keynodes.training.problem import Problem
from keynodes.training.recipe import Recipe
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import retrain

_ROUNDING = 1e-5  # of the target's deviation: float32 cannot tell smaller errors apart
_FULL_PROGRESS, _LAST_PROGRESS = 0.35, 0.9
_FULL, _ROUND, _VERIFICATION = range(3)  # what a stream of random numbers is for


class Extraction:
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

    def run(self) -> None:
        if not self.rounds:
            self._finish(self._full_round())
        while self.options.extract and not self.is_cut_short:
            size = next_size(self.rounds, self.ranker, self.options, self.floor)
            if size is None:
                return
            self._finish(self._smaller_round(size))

    def verify(self) -> Verification | None:
        """The paper's two checks. Each scout zeroes what its own path had dropped."""
        full, key, problem = self.rounds[0], self.key, self.problem
        examples = problem.examples(full.columns)

        def check(index: int) -> tuple[Member, Member]:
            scout = full.scouts[index]
            dropped = set(scout.columns) - set(key.scouts[index].columns)
            zeroed = replace(examples, inputs=examples.encoder.zero(examples.inputs, dropped))
            at_test = Member.scored(scout.network, scout.recipe, scout.fold, zeroed)
            if not dropped:
                return at_test, at_test
            return at_test, self._fit(scout, zeroed, Log(self._run), _VERIFICATION, index)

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
        problem, run = self.problem, self._run
        examples, count = problem.examples(problem.encoder.columns), len(self._recipes)
        is_shared = problem.serving_folds is problem.folds
        folds = problem.folds if is_shared else [*problem.folds, *problem.serving_folds]
        end = _FULL_PROGRESS if self.options.extract else _LAST_PROGRESS

        def fit(index: int) -> Member | None:
            if index % count and run.is_out_of_time:
                return None
            part = end * index / len(folds), end * (index + 1) / len(folds)
            log = Log(run, "full" if index == 0 else None, part)
            return self._grow(
                examples, folds[index], self._recipes[index % count], log, _FULL, index
            )

        fitted = run.map(fit, range(len(folds)))
        scouts, members = (list(filter(None, part)) for part in (fitted[:count], fitted[-count:]))
        return Round(scouts, members, HeldOut.of(problem, scouts))

    def _smaller_round(self, size: int) -> Round:
        run, stage = self._run, f"top-{size}"
        parent = min((round_ for round_ in self.rounds if round_.size > size), key=lambda r: r.size)
        run.map(
            self.ranker.influence,
            [] if self.ranker.by_paper else list(dict.fromkeys(parent.members + parent.scouts)),
        )
        voted = frozenset(self.ranker.rank(parent.members)[:size])
        own = [frozenset(self.ranker.rank([scout])[:size]) for scout in parent.scouts]
        # A member whose scout chose the same inputs on the same rows needs no fit of its own.
        fits = {
            (scout.fold.held_out.ctypes.data, i, columns): scout
            for i, (scout, columns) in enumerate(zip(parent.scouts, own, strict=True))
        }
        scout_keys = list(fits)
        member_keys = [
            (member.fold.held_out.ctypes.data, i, voted) for i, member in enumerate(parent.members)
        ]
        for key, member in zip(member_keys, parent.members, strict=True):
            fits.setdefault(key, member)

        def fit(index: int) -> Member:
            key = list(fits)[index]
            log = Log(run, stage if index == 0 else None)
            return self._fit(fits[key], self.problem.examples(key[2]), log, _ROUND, size, index)

        fitted = dict(zip(fits, run.map(fit, range(len(fits))), strict=True))
        scouts = [fitted[key] for key in scout_keys]
        return Round(scouts, [fitted[key] for key in member_keys], HeldOut.of(self.problem, scouts))

    def _fit(self, parent: Member, examples: Examples, log: Log, *purpose: int) -> Member:
        """Train a member's successor: from its weights, or afresh as the papers do."""
        recipe, fold = parent.recipe, parent.fold
        if self.ranker.by_paper:
            return self._grow(examples, fold, recipe, log, *purpose)
        start = parent.network.take_columns(examples.encoder.columns)
        network = retrain(start, examples, fold, warm(recipe), self._run.random(*purpose), log)
        return Member.scored(network, recipe, fold, examples)

    def _grow(
        self, examples: Examples, fold: Fold, recipe: Recipe, log: Log, *purpose: int
    ) -> Member:
        network = grow(examples, fold, recipe, self._run.random(*purpose), log)
        return Member.scored(network, recipe, fold, examples)

    def _finish(self, round_: Round) -> None:
        run, self.is_cut_short = self._run, self._run.is_out_of_time
        if self.is_cut_short and self.rounds:
            return  # a round that was stopped half-trained would misjudge its inputs
        self.rounds.append(round_)
        stage = "full" if len(self.rounds) == 1 else f"top-{round_.size}"
        Log(run, stage).event(
            "round", f"{round_.size} inputs: validation error {round_.error:.4g}."
        )
        if self.options.extract and not self.is_cut_short:
            run.monitor.save_round(len(self.rounds) - 1, save_round(round_))
            left = math.log(min(r.size for r in self.rounds) + 1) / math.log(
                self.rounds[0].size + 1
            )
            run.monitor.progress(_LAST_PROGRESS - (_LAST_PROGRESS - _FULL_PROGRESS) * left)
