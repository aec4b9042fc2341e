"""Repeated extraction: train, rank the inputs, drop the weakest, and train again."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from keynodes.key_nodes.checkpoint import load_full, save_full
from keynodes.key_nodes.descent import FULL_PROGRESS, announce, descend
from keynodes.key_nodes.optimism import discount
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.ranking import Evidence
from keynodes.key_nodes.round_trainer import RoundTrainer
from keynodes.key_nodes.rounds import Round
from keynodes.key_nodes.search import OutOfTime, Search
from keynodes.key_nodes.stability import selection_frequencies
from keynodes.key_nodes.verification import verify
from keynodes.options import KeyNodeOptions
from keynodes.training.auto import refit_committee
from keynodes.training.committee import Committee
from keynodes.training.problem import Problem
from keynodes.training.run import Run

_LAST_PROGRESS = 0.85


def extract(
    problem: Problem, train: Callable[[float], Committee], options: KeyNodeOptions, run: Run
) -> EliminationPath:
    """`train` gives the committee on all the inputs, and is told its share of the run."""
    saved = list(run.monitor.saved_rounds())
    if saved and (loaded := load_full(saved[0], problem)):
        committee, run.epoch = loaded
    else:
        committee, saved = train(FULL_PROGRESS if options.extract else _LAST_PROGRESS), []
        announce(run, "full", len(committee.columns), committee.held_out.error)
    if not options.extract or run.is_out_of_time:
        return _without_rounds(problem, committee, options, run)
    if not saved:
        run.monitor.save_round(0, save_full(committee, problem, run.epoch))

    trainer = RoundTrainer(problem, options, committee, run)
    descent = descend(trainer, saved[1:], options, run)
    search = Search(trainer, descent, options, run)
    if not run.is_out_of_time:
        with suppress(OutOfTime):
            search.run()
    key, redundancy, budget = search.key, trainer.ranker.redundancy, options.budget
    path = EliminationPath(
        problem,
        options,
        search.rounds,
        key,
        is_cut_short=committee.is_cut_short or run.is_out_of_time,
        budget=search.budget or (None if budget is None else search.best_within(budget)),
        substitutes=redundancy.substitutes(key.columns, trainer.ranker.affordable(key.pooled)),
        stand_ins=redundancy.stand_ins(key.columns),
    )
    if not run.is_out_of_time:
        frequencies = selection_frequencies(trainer, descent, search, options, run)
        path = _serve_main_rounds(replace(path, frequencies=frequencies), run)
    run.monitor.progress(_LAST_PROGRESS)
    return replace(path, verification=verify(problem, path.rounds[0], path.key, run))


def _without_rounds(
    problem: Problem, committee: Committee, options: KeyNodeOptions, run: Run
) -> EliminationPath:
    full = Round.of(problem, Evidence(committee.cv_members, np.zeros(0)), [], committee.members)
    full = full.served_by(problem, committee)
    is_affordable = options.budget is not None and options.bill(full.columns) <= options.budget
    is_cut_short = committee.is_cut_short or run.is_out_of_time
    budget = full if is_affordable else None
    return EliminationPath(problem, options, (full,), full, is_cut_short, budget)


def _serve_main_rounds(path: EliminationPath, run: Run) -> EliminationPath:
    """Give the rounds that will be asked most the whole committee."""
    problem, (full, *smaller) = path.problem, path.main_rounds
    if full.committee.members == full.committee.cv_members:
        return path
    for round_ in smaller:
        committee = refit_committee(full.committee, problem, round_.columns, run)
        if run.is_out_of_time:
            return replace(path, is_cut_short=True)
        optimism = round_.optimism_of(problem, committee, full, is_key=round_ is path.key)
        held_out = discount(problem, committee.held_out, optimism)
        path = path.served_by(round_, replace(committee, held_out=held_out))
        path = replace(path, is_cut_short=path.is_cut_short or committee.is_cut_short)
    return path
