"""How often each input is chosen from about half of the rows, as in stability selection."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np

from keynodes.arrays import Indices
from keynodes.key_nodes.forward import ForwardSearch
from keynodes.key_nodes.ranking import Sample
from keynodes.key_nodes.round_trainer import RoundTrainer
from keynodes.key_nodes.rounds import Round
from keynodes.key_nodes.search import Search
from keynodes.options import KeyNodeOptions
from keynodes.training.problem import PARTS, Problem
from keynodes.training.run import Run

_WIDEST_GAP = 25  # between two prices, as a ratio
_MANY, _MOST = 32, 100  # inputs: above the first there are half the samples; the second are ranked


def selection_frequencies(
    trainer: RoundTrainer, path: Sequence[Round], search: Search, options: KeyNodeOptions, run: Run
) -> dict[str, float]:
    """Nothing is trained: each sample is ranked with the sensitivity of one fold's network."""
    key, ranker, size = search.key, trainer.ranker, search.path_size
    start = next((one for one in path if one.size <= _MOST or one.size < 3 * size), path[0])
    start = start if start.size >= size else path[0]
    # An input is chosen where its price is nearer to the last key node's than to the next input's.
    last, following = np.append(trainer.ranking(start).prices, 0)[size - 1 : size + 1].clip(0)
    bar = np.sqrt(last * max(following, last / _WIDEST_GAP)) if last else 0
    samples = _half_samples(trainer.problem, ranker.rows)[:: 1 if start.size <= _MANY else 2]

    def choose(place: int) -> Collection[str]:
        fold = place % len(start.nested)
        if key in search.forward:
            forward = ForwardSearch(trainer.problem, ranker.redundancy, options, samples[place])
            return forward.order(key.size)
        evidence = start.nested[fold]
        sample = Sample(samples[place], trainer.fold_samples[fold].associations, is_nested=False)
        ranking = ranker.rank(evidence, sample)
        if evidence.sensitivity.ndim == 1:
            return ranking.order[:size]
        count = size
        if np.isfinite(bar):
            count = int(np.flatnonzero(ranking.prices > bar).max(initial=0)) + 1
        chosen = ranking.order[:count]
        return ranker.trim(evidence, sample, chosen) if options.is_priced else chosen

    counts = Counter(name for chosen in run.map(choose, range(len(samples))) for name in chosen)
    return {name: counts[name] / len(samples) for name in path[0].columns}


def _half_samples(problem: Problem, rows: Indices) -> list[Indices]:
    """Every two and every three of five parts. Those are the folds, which keep groups together."""
    held_out = {int(fold.held_out[0]): fold.held_out for fold in problem.serving_folds}
    parts = list(held_out.values())[:PARTS]
    if len(parts) < PARTS:
        rest = rows[~np.isin(rows, np.concatenate(parts))]
        parts += [part for part in np.array_split(rest, PARTS - len(parts)) if len(part)]
    return [
        np.concatenate(some) for count in (2, 3) for some in combinations(parts, count)
    ] or parts
