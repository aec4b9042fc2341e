"""The old networks learn briefly from all the rows, and join the committees that are served."""

from dataclasses import replace

import numpy as np

from keynodes.algorithm import Algorithm
from keynodes.continuing.rehearsal import Rehearsal
from keynodes.continuing.transplant import transplant
from keynodes.key_nodes.extraction import Extraction
from keynodes.key_nodes.rounds import Round
from keynodes.models.model import Model
from keynodes.network.network import join
from keynodes.training.committee import Member, Seat
from keynodes.training.folds import Fold
from keynodes.training.initial_weights import new_nodes
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import retrain, shortened

_EPOCHS = 0.3  # as a share of those of a fit from nothing
_FEWEST_STOPPING = 20  # rows
_HEIR = 98  # names the streams of random numbers


def can_inherit(previous: Model, algorithm: Algorithm) -> bool:
    """Not where the job fixes the committee, nor across output functions, which bend the scale."""
    is_free = algorithm.preset == "auto" and not (algorithm.hidden_nodes or algorithm.committee)
    return is_free and {*algorithm.output_functions, *previous.targets.functions} == {"identity"}


def seat_heirs(extraction: Extraction, rehearsal: Rehearsal, run: Run) -> None:
    for round_ in extraction.main_rounds:
        if not run.is_out_of_time and (heir := _heir(round_, extraction, rehearsal, run)):
            place = extraction.rounds.index(round_)
            extraction.rounds[place] = replace(round_, members=[*round_.members, heir])


def _heir(round_: Round, extraction: Extraction, rehearsal: Rehearsal, run: Run) -> Member | None:
    """None if it spoils a fresh member's answers, on rows that neither has learned from."""
    previous, problem, rival = rehearsal.previous, extraction.problem, round_.members[0]
    examples = problem.examples(round_.columns)
    training, watched = rival.seat.fold.training, rival.seat.fold.stopping
    is_old = watched < rehearsal.new_rows.start
    if np.count_nonzero(~is_old) < _FEWEST_STOPPING:
        is_old[:] = False
    random = run.random(_HEIR, round_.size)
    fold = Fold(random.permutation(np.append(training, watched[is_old])), watched[~is_old])

    needed = set(round_.columns) & set(previous.networks["full"].encoder.columns)
    able = [one for one in previous.description.variants if needed <= set(one.inputs)]
    source = min(able, key=lambda one: (one.name not in ("full", "key"), len(one.inputs)))
    network = transplant(previous, source.name, rehearsal.plan, examples.encoder, problem.targets)
    if not network.is_finite:
        return None
    recipe = shortened(rival.seat.recipe, _EPOCHS)
    if (room := recipe.node_batches[0] - network.hidden_nodes) > 0:  # for what is new to it
        network = join([network, new_nodes(room, examples, fold.training, recipe, random)])
    network = retrain(network, examples, fold, recipe, random, Log(run))

    # A member's weight is its width: the heir counts for as much as all the others.
    width = sum(member.seat.recipe.node_batches[0] for member in round_.members)
    heir = Member.scored(network, Seat(-1, replace(recipe, node_batches=(width,)), fold), examples)
    alone = Member.scored(rival.network, heir.seat, examples).held_out_sums
    sums = np.array([alone, (alone + heir.held_out_sums) / 2])
    errors = problem.targets.row_errors(sums, problem.wanted[fold.held_out])
    gains = errors[0] - errors[1]
    return heir if gains.mean() > -gains.std() / np.sqrt(len(gains)) else None
