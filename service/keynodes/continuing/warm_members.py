"""The old networks learn briefly from all the rows, and join the committees that are served."""

from dataclasses import replace

import numpy as np

from keynodes.continuing.rehearsal import Rehearsal
from keynodes.continuing.transplant import transplant
from keynodes.inference.fitted import FittedTable
from keynodes.key_nodes.path import EliminationPath
from keynodes.key_nodes.rounds import Round
from keynodes.network.network import join
from keynodes.options.algorithm import Algorithm
from keynodes.training.committee import Member, MemberSpec
from keynodes.training.folds import Fold
from keynodes.training.initial_weights import new_nodes
from keynodes.training.run import Log, Run
from keynodes.training.warm_start import retrain, shortened

_EPOCHS = 0.3  # as a share of those of a fit from nothing
_FEWEST_STOPPING = 20  # rows
_WARM_MEMBER = 98  # names the streams of random numbers


def can_warm_start(previous: FittedTable, algorithm: Algorithm) -> bool:
    """Not where the job fixes the committee, nor across output functions, which bend the scale."""
    is_free = algorithm.warm_start and not (algorithm.hidden_nodes or algorithm.committee)
    return is_free and {*algorithm.output_functions, *previous.loss.functions} == {"identity"}


def add_warm_members(path: EliminationPath, rehearsal: Rehearsal, run: Run) -> EliminationPath:
    if path.problem.targets.loss.link != rehearsal.previous.loss.link:
        return path
    for round_ in path.main_rounds:
        if not run.is_out_of_time and (warm := _warm_member(round_, path, rehearsal, run)):
            # It counts for as much as all the others.
            old = round_.committee
            weights = [*(weight / 2 for weight in old.weights), 0.5]
            committee = replace(old, members=[*old.members, warm], weights=weights)
            path = path.served_by(round_, committee)
    return path


def _warm_member(
    round_: Round, path: EliminationPath, rehearsal: Rehearsal, run: Run
) -> Member | None:
    """None if it spoils a fresh member's answers, on rows that neither has learned from."""
    previous, problem, rival = rehearsal.previous, path.problem, round_.pooled.members[0]
    examples = problem.examples(round_.columns)
    training, watched = rival.spec.fold.training, rival.spec.fold.stopping
    is_old = watched < rehearsal.new_rows.start
    if np.count_nonzero(~is_old) < _FEWEST_STOPPING:
        is_old[:] = False
    random = run.random(_WARM_MEMBER, round_.size)
    fold = Fold(random.permutation(np.append(training, watched[is_old])), watched[~is_old])

    needed = set(round_.columns) & set(previous.networks["full"].encoder.columns)
    able = [one for one in previous.description.variants if needed <= set(one.inputs)]
    source = min(able, key=lambda one: (one.name not in ("full", "key"), len(one.inputs)))
    network = transplant(
        previous, source.name, rehearsal.plan, examples.encoder, problem.targets.loss
    )
    if not network.is_finite:
        return None
    recipe = shortened(rival.spec.recipe, _EPOCHS)
    if (room := recipe.node_batches[0] - network.hidden_nodes) > 0:  # for what is new to it
        network = join([network, new_nodes(room, examples, fold.training, recipe, random)])
    network = retrain(network, examples, fold, recipe, random, Log(run))

    warm = Member.scored(network, MemberSpec(-1, recipe, fold), examples)
    alone = Member.scored(rival.network, warm.spec, examples).held_out_raw
    raw = np.array([alone, (alone + warm.held_out_raw) / 2])
    errors = problem.targets.row_errors(raw, fold.held_out)
    gains = errors[0] - errors[1]
    return warm if gains.mean() > -gains.std() / np.sqrt(len(gains)) else None
