"""A category with very many levels also enters as numbers: each level's effect, and its count."""

from collections.abc import Iterator, Sequence

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Mask, Slots

_MOST_OUTPUTS = 8


def level_effects(
    codes: Doubles, levels: int, y: Floats, parts: Indices, beyond: Sequence[Indices] = ()
) -> Iterator[tuple[list[float], Doubles]]:
    """For each main output: the effect of each level, and each row's effect from the other parts.

    Training reads the second. A row's own target, or that of a row validated with it, would
    otherwise reach the network through its level. `beyond` has each row's group in some coarser
    groupings, whose effects are taken out first.
    """
    entries = np.nan_to_num(codes, nan=levels).astype(np.intp)

    def effects(target: Doubles, rows: Mask) -> Doubles:
        left = target[rows]
        for groups in beyond:
            left -= shrunken_means(groups[rows], left, int(groups.max()) + 1)[groups[rows]]
        return shrunken_means(entries[rows], left, levels)

    for output in np.argsort(-y.var(axis=0), kind="stable")[:_MOST_OUTPUTS]:
        target, held_out = y[:, output].astype(float), np.zeros(len(entries))
        for part in np.unique(parts):
            held_out[parts == part] = effects(target, parts != part)[entries[parts == part]]
        yield effects(target, np.ones(len(entries), bool))[:-1].tolist(), held_out


def level_counts(codes: Doubles, levels: int, parts: Indices) -> tuple[list[float], Doubles]:
    """As `level_effects`, the log of a level's rows, which says how far to trust its effect."""
    entries = np.nan_to_num(codes, nan=levels).astype(np.intp)
    counts, held_out = np.bincount(entries, minlength=levels + 1), np.zeros(len(entries))
    for part in np.unique(parts):
        own = entries[parts == part]
        others = counts - np.bincount(own, minlength=levels + 1)
        held_out[parts == part] = others[own] * len(entries) / max(len(entries) - len(own), 1)
    return np.log1p(counts[:-1]).tolist(), np.log1p(held_out * (entries < levels))


def shrunken_means(entries: Indices | Slots, target: Doubles, levels: int) -> Doubles:
    """Each level's mean, drawn towards the overall one as far as its few rows warrant."""
    target = target - target.mean()
    counts = np.bincount(entries, minlength=levels + 1)
    sums = np.bincount(entries, target, levels + 1)
    seen, explained = int(np.count_nonzero(counts)), (sums**2 / np.maximum(counts, 1)).sum()
    within: float = max(float(target @ target - explained), 0) / max(len(target) - seen, 1)
    between: float = max(float(explained - seen * within) / len(target), 1e-3 * within, 1e-12)
    effects: Doubles = sums / (counts + within / between + 1e-9)
    effects[-1] = 0
    return effects
