"""A round of extraction, and the rules that choose the next one and the last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from keynodes.key_nodes.contribution import (
    threshold_count,
)
from keynodes.key_nodes.ranking import Ranker
from keynodes.options import KeyNodeOptions
from keynodes.training.committee import HeldOut, Member

_KEPT = 0.72  # of the inputs, in an ordinary round
_ONE_AT_A_TIME = 8  # inputs
_WIDE = 100  # inputs, above which half go in each round
_HOPELESS = 1.05  # times the best error
_FINEST = 0.125  # of the key nodes: a gap below them that is not worth another round


@dataclass(frozen=True, eq=False)
class Round:
    """Choosing inputs flatters the rows that chose them, so a round has two committees.

    Each cross-validation member follows its own path, and its held-out rows only score it. The
    served members share the inputs that they voted for. Where the two agree they are the same.
    """

    cv_members: list[Member]
    members: list[Member]
    held_out: HeldOut  # by the cross-validation members

    @property
    def columns(self) -> tuple[str, ...]:
        return self.members[0].columns

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def error(self) -> float:
        return self.held_out.error


def cost_of(columns: Sequence[str], options: KeyNodeOptions) -> float | None:
    return sum(options.costs.get(name, 1.0) for name in columns) if options.costs else None


def key_round(rounds: Sequence[Round], options: KeyNodeOptions, floor: float) -> Round:
    """The cheapest, then smallest, within tolerance of the best. Under `floor` is rounding."""
    allowed = max(min(round_.error for round_ in rounds) * (1 + options.tolerance), floor)
    good = [round_ for round_ in rounds if round_.error <= allowed]
    return min(good, key=lambda round_: (cost_of(round_.columns, options) or 0, round_.size))


def main_rounds(rounds: Sequence[Round], options: KeyNodeOptions, floor: float) -> list[Round]:
    """Those that will be asked most, largest first: full, the best, key and named sizes."""
    best, key = min(rounds, key=lambda round_: round_.error), key_round(rounds, options, floor)
    sizes = {rounds[0].size, best.size, key.size, *options.sizes}
    return sorted((one for one in rounds if one.size in sizes), key=lambda one: -one.size)


def is_hopeless(round_: Round, rounds: Sequence[Round]) -> bool:
    """Whether so much has been lost that no round below this one will be the key round."""
    best = min(rounds, key=lambda one: one.error)
    return round_.size < best.size and round_.error > _HOPELESS * best.error


def paper_cut(round_: Round, ranker: Ranker, options: KeyNodeOptions) -> int:
    """How many inputs the θ rule keeps: the fewest from the top whose rates add up to θ."""
    rates = ranker.rates(round_.members).mean(axis=0)
    rate_of = dict(zip(round_.columns, rates, strict=True))
    ranked = np.array([rate_of[name] for name in ranker.rank(round_.members)])
    return max(threshold_count(ranked, options.threshold), len(options.keep))


def next_size(
    rounds: Sequence[Round], ranker: Ranker, options: KeyNodeOptions, floor: float
) -> int | None:
    """How many inputs the next round has. The rounds so far decide it, so a run can resume."""
    done = {round_.size for round_ in rounds}
    asked = max(set(options.sizes) - done, default=None)
    if ranker.by_paper:
        last = rounds[0]
        for round_ in rounds[1:]:
            last = round_ if round_.size == paper_cut(last, ranker, options) else last
        cut = paper_cut(last, ranker, options)
        return cut if cut < last.size else asked

    last, fewest = min(rounds, key=lambda round_: round_.size), max(1, len(options.keep))
    if last.size > fewest:
        if last.size <= _ONE_AT_A_TIME:
            return last.size - 1
        deepest = max(last.size // 2, asked or 0, fewest, _ONE_AT_A_TIME - 1)
        if last.size > _WIDE or is_hopeless(last, rounds):
            return deepest
        return max(deepest, min(paper_cut(last, ranker, options), round(_KEPT * last.size)))
    # A cut may have stepped over the smallest good size: halve the gap below the key nodes.
    key = key_round(rounds, options, floor).size
    gap = key - max((size for size in done if size < key), default=key)
    return key - gap // 2 if gap > max(1, _FINEST * key) else None
