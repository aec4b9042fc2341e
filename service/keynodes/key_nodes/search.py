"""Settles the key nodes, the named sizes and the budget's set, on the path and beyond it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from keynodes.key_nodes.descent import announce, step_down, whole_ranking
from keynodes.key_nodes.exchange import Exchange
from keynodes.key_nodes.forward import ForwardSearch
from keynodes.key_nodes.key_choice import KeyRule, is_convincingly_better
from keynodes.key_nodes.round_trainer import RoundTrainer
from keynodes.key_nodes.rounds import Round
from keynodes.options import KeyNodeOptions
from keynodes.training.run import Run

_MOST_FORWARD = 32  # inputs
_PROMISING = 0.8  # of what a regression leaves on the path's set, for the forward set to be tried
_MOST_FAILURES = 2  # in a row, of forward sets that were tried
_MOST_SAVINGS = 2  # searches for a cheaper set than the key nodes


class OutOfTime(Exception):
    """The time limit came while a round was being trained. The search's state is still whole."""


class Search:
    def __init__(
        self, trainer: RoundTrainer, path: Sequence[Round], options: KeyNodeOptions, run: Run
    ) -> None:
        self._trainer, self._path, self._options, self._run = trainer, path, options, run
        self._rule, self._full = KeyRule(trainer.problem, options, path[0]), path[0]
        self.ranking = whole_ranking(path, trainer)
        self._on_path = {one.size: one for one in path}
        self._off_path: dict[int, Round] = {}  # these replace the path's round of their size
        self.forward: list[Round] = []
        self.key = self._rule.cheapest_within_tolerance(path)
        self.path_size = self._best_size = self.key.size  # where the path itself was cut
        self.budget: Round | None = None

    @property
    def rounds(self) -> tuple[Round, ...]:
        """The best of each size, largest first."""
        best = self._on_path | self._off_path | {self.key.size: self.key}
        return tuple(best[size] for size in sorted(best, reverse=True))

    def run(self) -> None:
        """Raises `OutOfTime`. What the job named comes before what only improves a set."""
        options, selection = self._options, self._full.committee.selection
        for size in sorted(options.sizes, reverse=True):
            self._cut(size)
        if self._trainer.ranker.by_paper:
            self.key = self._rule.cheapest_within_tolerance(list(self._on_path.values()))
            self.path_size = self._best_size = self.key.size
        else:
            self._cut_at_key()
            if selection:
                self._search_forwards()
            if options.is_priced:
                self._lower_the_bill()
                self._descend_from_key()
        if options.budget is not None:
            self._spend(options.budget)
            self.budget = self.budget and self._trimmed(self.budget)
        if selection and selection.effort != "fast" and self._exchange:
            self._trade_at_named_sizes(self._exchange)

    def best_within(self, budget: float) -> Round | None:
        """Of the rounds so far."""
        known = [*self._on_path.values(), *self._off_path.values(), self.key]
        affordable = [one for one in known if self._options.bill(one.columns) <= budget]
        return min(affordable, key=lambda one: one.score * one.optimism, default=None)

    def _cut(self, size: int) -> Round:
        """The path's round of this size, trained now if the descent stepped over it."""
        if size not in self._on_path:
            parent = next(one for one in reversed(self._path) if one.size > size)
            self._on_path[size] = self._finished(self._trainer.narrow(parent, size))
            announce(self._run, f"top-{size}", size, self._on_path[size].error)
        return self._on_path[size]

    def _cut_at_key(self) -> None:
        """Where the smoothed curve says, unless validation convincingly says otherwise."""
        size, self._best_size = self._rule.smoothed_size(self._path, self.ranking)
        rounds = [self._cut(size), *(one for one in reversed(self._path) if one.size > size)]
        held = [one for one, wider in pairwise(rounds) if self._rule.holds(one, wider)]
        held = [one for one in held if self._rule.keeps_up(one, self._path)]
        within = (one for one in held if self._rule.is_within_tolerance(one, self._path))
        self.key = next(within, held[0] if held else rounds[-1])
        smaller = [one for one in self._path if one.size < self.key.size]
        better = [one for one in smaller if is_convincingly_better(one, self.key)]
        self.key = min(better, key=lambda one: one.score, default=self.key)
        self.path_size = self.key.size

    def _search_forwards(self) -> None:
        """Wherever regression prefers the forward set to the path's, let the networks judge."""
        trainer, options = self._trainer, self._options
        sizes = sorted(size for size in self._on_path if size < min(self._full.size, _MOST_FORWARD))
        if not sizes:
            return
        searches = (
            ForwardSearch(trainer.problem, trainer.ranker.redundancy, options, sample.rows)
            for sample in (trainer.sample, *trainer.fold_samples)
        )
        pooled, failures, own = next(searches), 0, list[list[str]]()
        order = pooled.order(sizes[-1])
        for size in sizes:
            rival, columns = self._on_path[size], order[:size]
            is_wanted = failures < _MOST_FAILURES and size <= self.path_size
            if not (is_wanted or size in options.sizes):
                continue
            if pooled.unexplained(columns) >= _PROMISING * pooled.unexplained(rival.columns):
                continue
            own = own or [search.order(sizes[-1]) for search in searches]
            round_ = self._finished(trainer.afresh(columns, [one[:size] for one in own]))
            failures += 1
            if round_.score < rival.score:
                self._off_path[size], failures = round_, 0
                self.forward.append(round_)
        self.key = self._rule.challenge(self.key, self.forward)

    def _lower_the_bill(self) -> None:
        """Look for as good a set at a lower cost, then drop the free inputs that add nothing."""
        bill, exchange = self._options.bill, self._exchange
        for _ in range(_MOST_SAVINGS):
            key = self.key
            budget = bill(key.columns) * (1 - 1e-9)
            if not exchange or not (start := self.best_within(budget)):
                break
            columns = exchange.within_budget(start.columns, budget)
            if columns != set(start.columns):
                self.key = self._rule.challenge(key, [self._afresh(columns, key)])
            if self.key is key:
                break
        self.key = self._trimmed(self.key)

    def _trimmed(self, round_: Round) -> Round:
        trainer = self._trainer
        if round_.pooled.sensitivity.ndim == 1:
            return round_
        columns = trainer.ranker.trim(round_.pooled, trainer.sample, round_.columns)
        trimmed = round_ if len(columns) == round_.size else self._afresh(columns, round_)
        return trimmed if self._rule.holds(trimmed, round_) else round_

    def _descend_from_key(self) -> None:
        """If the key nodes have left the path, the smaller sets follow, to be their steps."""
        trainer, parent = self._trainer, self.key
        while self.key not in self.forward:
            sizes = trainer.ranking(parent).sizes
            if not len(smaller := sizes[sizes < parent.size]):
                return
            size = int(smaller[np.abs(smaller - step_down(parent.size)).argmin()])
            known = self._on_path.get(size)
            if known and self._options.leads_to(known.columns, self.key.columns):
                return
            parent = self._finished(trainer.narrow(parent, size))
            if size not in self._options.sizes:
                self._off_path[size] = parent

    def _spend(self, budget: float) -> None:
        bill, order, exchange = self._options.bill, self.ranking.order, self._exchange
        sizes = self.ranking.sizes[self.ranking.sizes <= max(self._best_size, self.path_size)]
        affordable = int(np.searchsorted([bill(order[:size]) for size in sizes], budget, "right"))
        if affordable:
            self._cut(int(sizes[affordable - 1]))
        self.budget = start = self.best_within(budget)
        if start and (affordable == len(sizes) or not exchange):
            return  # the budget does not bind
        if exchange:
            columns = exchange.within_budget((start or self._path[-1]).columns, budget)
        else:
            columns = frozenset([next(name for name in order if bill([name]) <= budget)])
        if not start or columns != set(start.columns):
            self.budget = self._afresh(columns, start or self._path[-1])

    def _trade_at_named_sizes(self, exchange: Exchange) -> None:
        for round_ in self.rounds[1:]:
            if round_.size in self._options.sizes:
                columns = exchange.at_same_size(round_.columns)
                if columns != set(round_.columns):
                    self._off_path[round_.size] = traded = self._afresh(columns, round_)
                    self.key = traded if self.key is round_ else self.key

    def _afresh(self, columns: frozenset[str], source: Round) -> Round:
        known = [*self._on_path.values(), *self._off_path.values(), self.key]
        same = next((one for one in known if set(one.columns) == columns), None)
        return same or self._finished(self._trainer.afresh(columns, optimism=source.optimism))

    def _finished(self, round_: Round) -> Round:
        if self._run.is_out_of_time:
            raise OutOfTime
        return round_

    @cached_property
    def _exchange(self) -> Exchange | None:
        """None where no round was ranked with correlations."""
        trainer = self._trainer
        pool = next((one.pooled for one in self._path if one.pooled.sensitivity.ndim == 2), None)
        problem, order = trainer.problem, self.ranking.order
        if pool is None:
            return None
        return Exchange(
            problem, self._options, trainer.ranker, pool, trainer.sample, order, self._run
        )
