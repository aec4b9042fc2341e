"""Which rows each member of the committee learns from, and which score it."""

from typing import NamedTuple

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.planning import Plan

_MOST_STOPPING_ROWS = 10_000
_MOST_HELD_OUT_ROWS = 50_000


class Fold(NamedTuple):
    training: Indices  # in shuffled order
    held_out: Indices

    @property
    def stopping(self) -> Indices:
        """The held-out rows that decide when training stops."""
        return self.held_out[:_MOST_STOPPING_ROWS]


class WatchedFold(Fold):
    """A fold that stops by other rows than those that score it."""

    watched: Indices

    @classmethod
    def of(cls, training: Indices, held_out: Indices, watched: Indices) -> Fold:
        fold = cls(training, held_out)
        fold.watched = watched
        return fold

    @property
    def stopping(self) -> Indices:
        return self.watched


def split(plan: Plan, count: int, random: np.random.Generator) -> Indices:
    """Each row's part. Groups, equal times and copies stay together."""
    if plan.groups is not None:
        return group_parts(plan.groups, count, random)
    if plan.times is not None:
        return time_parts(plan.times, count)
    strata = plan.targets[0].values
    if plan.originals is None:
        return shuffled_parts(strata, count, random)
    distinct, place_of = np.unique(plan.originals, return_inverse=True)
    return shuffled_parts(strata[distinct], min(count, len(distinct)), random)[place_of]


def shuffled_parts(strata: Doubles, count: int, random: np.random.Generator) -> Indices:
    """Each row's part, dealt so that every part has its share of each class or range of values."""
    order = random.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    hands = random.permuted(np.tile(np.arange(count), (-(-len(order) // count), 1)), axis=1)
    parts = np.empty(len(order), np.intp)
    parts[order] = hands.ravel()[: len(order)]
    return parts


def group_parts(groups: Doubles, count: int, random: np.random.Generator) -> Indices:
    """Whole groups, largest first, each to the part with the fewest rows so far."""
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order = random.permutation(len(sizes))
    filled, part_of = [0] * count, np.empty(len(sizes), np.intp)
    for group in order[np.argsort(-sizes[order], kind="stable")].tolist():
        part_of[group] = part = filled.index(min(filled))
        filled[part] += int(sizes[group])
    return part_of[group_of]


def time_parts(times: Doubles, count: int) -> Indices:
    """Stretches of time with about equal rows, none empty. Equal times stay together."""
    _, moment_of, sizes = np.unique(times, return_inverse=True, return_counts=True)
    part_of = (np.cumsum(sizes) - sizes) * count // len(times)
    return np.unique(part_of, return_inverse=True)[1][moment_of]


def rotating_folds(parts: Indices, members: int, random: np.random.Generator) -> list[Fold]:
    """Each member is scored on one part and learns from the rest."""
    order, count = random.permutation(len(parts)), parts.max() + 1
    folds = []
    for member in range(members):
        held = parts[order] == count - 1 - member % count
        held &= np.cumsum(held) <= _MOST_HELD_OUT_ROWS
        folds.append(Fold(order[~held], order[held]))
    return folds


def forward_folds(times: Doubles, members: int, random: np.random.Generator) -> list[Fold]:
    """Each member is scored on a stretch of the later half, and learns from all before it."""
    parts, order = time_parts(times, 2 * max(members, 2)), random.permutation(len(times))
    last, scored = parts.max(), (parts.max() + 1) // 2
    return [
        Fold(order[parts[order] < part], order[parts[order] == part][:_MOST_HELD_OUT_ROWS])
        for part in last - np.arange(members) % scored
    ]
