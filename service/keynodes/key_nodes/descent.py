"""The rounds that lead from all the inputs down to one, each a cut of the one before."""

import math
from collections.abc import Sequence

import numpy as np

from keynodes.key_nodes.checkpoint import load_round, save_round
from keynodes.key_nodes.contribution import threshold_count
from keynodes.key_nodes.elimination import Ranking
from keynodes.key_nodes.round_trainer import RoundTrainer
from keynodes.key_nodes.rounds import Round
from keynodes.options import KeyNodeOptions
from keynodes.tables.names import counted
from keynodes.training.run import Log, Run

FULL_PROGRESS, DESCENT_PROGRESS = 0.5, 0.75
_KEPT = 0.72  # of the inputs, in an ordinary round
_ONE_AT_A_TIME = 8  # inputs
_WIDE = 100  # inputs, above which half go in each round
_HARMLESS = 0.002  # of the score: inputs that are expected to lose less all go at once, up to half
_HOPELESS = 1.15  # times the best score


def descend(
    trainer: RoundTrainer, saved: Sequence[bytes], options: KeyNodeOptions, run: Run
) -> list[Round]:
    """It goes on from the `saved` rounds, and stops early at the time limit."""
    path = [trainer.full]
    for one in saved:
        if not (loaded := load_round(one, path[-1], trainer)):
            break
        round_, run.epoch = loaded
        path.append(round_)
    while not run.is_out_of_time and (size := _next_size(path, trainer, options)):
        round_ = trainer.narrow(path[-1], size, is_brief=_is_hopeless(path))
        if run.is_out_of_time:
            break  # a round that was stopped half-trained would misjudge its inputs
        path.append(round_)
        announce(run, f"top-{size}", size, round_.error)
        run.monitor.save_round(len(path) - 1, save_round(round_, path[-2], run.epoch))
        left = math.log(size) / math.log(path[0].size + 1)
        run.monitor.progress(DESCENT_PROGRESS - (DESCENT_PROGRESS - FULL_PROGRESS) * left)
    return path


def whole_ranking(path: Sequence[Round], trainer: RoundTrainer) -> Ranking:
    """All the inputs, so that each round has the first of them."""
    ranking = trainer.ranking(path[-1])
    for round_ in reversed(path[:-1]):
        ranking = ranking.then(trainer.ranking(round_))
    return ranking


def announce(run: Run, stage: str, size: int, error: float) -> None:
    Log(run, stage).event(
        "round", f"{counted(size, 'input')}: the validation error is {error:.4g}."
    )


def step_down(size: int) -> int:
    """The size after the longest step that a round may take."""
    return size - 1 if size <= _ONE_AT_A_TIME else max(size // 2, _ONE_AT_A_TIME - 1)


def _next_size(path: Sequence[Round], trainer: RoundTrainer, options: KeyNodeOptions) -> int | None:
    last, ranking = path[-1], trainer.ranking(path[-1])
    sizes = ranking.sizes[ranking.sizes < last.size]
    if not len(sizes):
        return None
    if trainer.ranker.by_paper:
        cut = max(threshold_count(ranking.losses, options.threshold), len(options.keep))
        return cut if cut < last.size else None
    wanted = step_down(last.size)
    if _ONE_AT_A_TIME < last.size <= _WIDE and not _is_hopeless(path):
        harmless = np.count_nonzero(np.cumsum(ranking.losses[::-1]) <= _HARMLESS * last.score)
        wanted = max(wanted, min(last.size - int(harmless), round(_KEPT * last.size)))
    return int(sizes[np.abs(sizes - wanted).argmin()])


def _is_hopeless(path: Sequence[Round]) -> bool:
    """Whether so much has been lost that no round below the last will be the key round."""
    return path[-1].score > _HOPELESS * min(one.score for one in path)
