"""Improves a set by trading inputs for others, since dropping them in turn can go astray."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from keynodes.arrays import Floats
from keynodes.key_nodes.key_choice import CONVINCING
from keynodes.key_nodes.ranking import Evidence, Ranker, Sample
from keynodes.key_nodes.rounds import standard_error
from keynodes.options import KeyNodeOptions
from keynodes.training.committee import Member, MemberSpec
from keynodes.training.examples import Examples
from keynodes.training.growth import grow
from keynodes.training.problem import Problem
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import narrowed, shortened

_MOST_TRADES, _MOST_CANDIDATES = 3, 12
_SCREENING_ROWS, _SCREENING_EPOCHS = 2_000, 0.4
_SCREENING, _JUDGING = 94, 95  # name the streams of random numbers

Inputs = frozenset[str]


class Exchange:
    """Short fits pick a rival for the set. It takes over if full fits confirm the gain."""

    def __init__(
        self,
        problem: Problem,
        options: KeyNodeOptions,
        ranker: Ranker,
        pool: Evidence,
        sample: Sample,
        order: Sequence[str],
        run: Run,
    ) -> None:
        """Inputs are brought in from those of `pool`. `order` ranks them all, best first."""
        self._problem, self._options, self._run = problem, options, run
        self._ranker, self._pool, self._sample, self._order = ranker, pool, sample, order
        self._specs = specs = [member.spec for member in pool.members]
        self._few = specs[: math.ceil(_SCREENING_ROWS / len(specs[0].fold.held_out))]
        self._judged: dict[Inputs, Floats] = {}

    def at_same_size(self, start: Collection[str]) -> Inputs:
        """Add the best outsider and drop the worst input, without raising the bill."""
        bill = self._options.bill
        most = bill(start)

        def rival(kept: Inputs) -> Inputs | None:
            free = [name for name in self._order if name in kept and name not in self._options.keep]
            trades = {
                kept | {name}: affordable[-_MOST_CANDIDATES:]
                for name in self._outsiders(kept)
                if (affordable := [one for one in free if bill(kept - {one} | {name}) <= most])
            }
            wider = self._best(list(trades)[:_MOST_CANDIDATES])
            return wider and self._best([wider - {name} for name in trades[wider]])

        return self._improve(frozenset(start), rival)

    def within_budget(self, start: Collection[str], budget: float) -> Inputs:
        """Buy one more input or group, and give up what is least worth its cost to pay for it."""

        def rival(kept: Inputs) -> Inputs | None:
            sets: dict[Inputs, None] = {}
            for bought in dict.fromkeys(map(self._purchase, self._outsiders(kept))):
                if len(sets) < _MOST_CANDIDATES and (own := self._afford(kept, bought, budget)):
                    sets[own] = None
            return self._best([one for one in sets if one != kept])

        kept = frozenset(start)
        if self._options.bill(kept) > budget:  # the path ended above the budget
            first = rival(frozenset(self._options.keep))
            kept = first or frozenset([min(self._order, key=lambda c: self._options.bill([c]))])
        return self._improve(kept, rival)

    def _improve(self, kept: Inputs, rival_of: Callable[[Inputs], Inputs | None]) -> Inputs:
        for _ in range(_MOST_TRADES):
            if self._run.is_out_of_time or not (rival := rival_of(kept)):
                break
            gains = self._judge(kept) - self._judge(rival)
            doubt = standard_error(gains) * (1 if rival > kept else CONVINCING)
            if gains.mean() <= doubt or self._run.is_out_of_time:
                break
            kept = rival
        return kept

    def _outsiders(self, kept: Inputs) -> list[str]:
        """In turn, the best by its place on the path, and by what it would add to these."""
        gains = self._ranker.gains(self._pool, kept)
        by_gain = sorted(gains, key=lambda name: -gains[name])
        by_place = [name for name in self._order if name in gains]
        return list(dict.fromkeys(chain(*zip(by_place, by_gain, strict=True))))

    def _purchase(self, name: str) -> Inputs:
        group = next((one.inputs for one in self._options.groups if name in one.inputs), [name])
        return frozenset(group).intersection(self._pool.columns)

    def _afford(self, kept: Inputs, bought: Inputs, budget: float) -> Inputs | None:
        """As much of `kept` as the budget allows beside `bought`, without what adds nothing."""
        bill, pool, sample = self._options.bill, self._pool, self._sample
        if bill(bought.union(self._options.keep)) > budget:
            return None
        chosen: set[str] = set()
        for name in self._ranker.rank_some(pool, sample, kept | bought, bought).order:
            if bill({*chosen, name}) <= budget:
                chosen.add(name)
        return self._ranker.trim(pool, sample, chosen)

    def _best(self, sets: list[Inputs]) -> Inputs | None:
        def screen(columns: Inputs) -> float:
            if self._run.is_out_of_time:
                return math.inf
            examples = self._problem.examples(columns)
            fits = (self._fit(examples, spec, _SCREENING_EPOCHS, _SCREENING) for spec in self._few)
            return float(np.concatenate(list(fits)).mean())

        if len(sets) < 2:
            return sets[0] if sets else None
        return sets[int(np.argmin(self._run.map(screen, sets)))]

    def _judge(self, columns: Inputs) -> Floats:
        if columns not in self._judged:
            examples = self._problem.examples(columns)
            fits = self._run.map(lambda spec: self._fit(examples, spec, 1, _JUDGING), self._specs)
            self._judged[columns] = np.concatenate(fits)
        return self._judged[columns]

    def _fit(self, examples: Examples, spec: MemberSpec, epochs: float, purpose: int) -> Floats:
        """Each held-out row's error. Rivals get the same random numbers, which evens out luck."""
        problem, random = self._problem, self._run.random(purpose, spec.number)
        spec = replace(spec, recipe=shortened(spec.recipe, epochs))
        member = fit_afresh(problem, examples, spec, random, Log(self._run))
        return problem.targets.row_errors(member.held_out_raw, spec.fold.held_out)


def fit_afresh(
    problem: Problem, examples: Examples, spec: MemberSpec, random: np.random.Generator, log: Log
) -> Member:
    """A member for inputs that are not among those of any narrow round."""
    recipe = narrowed(spec.recipe, len(examples.encoder.columns) / len(problem.encoder.columns))
    recipe = replace(recipe, node_batches=recipe.node_batches[:1], screening=False)
    return Member.scored(grow(examples, spec.fold, recipe, random, log), spec, examples)
