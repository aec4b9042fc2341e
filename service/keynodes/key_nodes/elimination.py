"""Backward elimination on predicted losses: the order in which inputs are given up."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from keynodes.arrays import Doubles, Indices, Mask
from keynodes.key_nodes.additive import AdditiveLosses
from keynodes.key_nodes.sensitivity import NetworkLosses
from keynodes.options import KeyNodeOptions

_ADDITIVE_SHARE = 1 / 3
_NEAR_TIE = 0.3  # of the least loss
_WORST_ADDITIVE = 4  # times the networks' error; a worse additive model counts for less


@dataclass(frozen=True)
class Ranking:
    """Inputs, the most worth keeping first. The arrays run over them in that order."""

    order: list[str]
    losses: Doubles  # the rise in mean row error without it, once all that follow it have gone
    prices: Doubles  # what it was ranked by: its loss, or its group's, for each unit of cost saved
    is_cut: Mask  # whether a set may end with it, which it may not within a group or among the pins

    @property
    def sizes(self) -> Indices:
        return np.flatnonzero(self.is_cut) + 1

    def then(self, wider: Ranking) -> Ranking:
        """Followed by the further inputs of the ranking that these were cut from."""
        size = len(self.order)
        return Ranking(
            self.order + wider.order[size:],
            np.append(self.losses, wider.losses[size:]),
            np.append(self.prices, wider.prices[size:]),
            np.append(self.is_cut, wider.is_cut[size:]),
        )


class Losses:
    """What the networks and the additive model together expect to lose with an input."""

    def __init__(
        self, networks: NetworkLosses, additive: AdditiveLosses | None, score: float, unit: float
    ) -> None:
        """`score` is the networks' mean row error, and `unit` the row error of a squared miss."""
        self._parts: list[tuple[float, NetworkLosses | AdditiveLosses]] = [(1.0, networks)]
        self._additive, self._trust = additive, 0.0
        if additive:
            self._trust = min(1, _WORST_ADDITIVE * score / (unit * additive.mean_error + 1e-300))
            share = _ADDITIVE_SHARE * self._trust
            self._parts = [(1 - share, networks), (share * unit, additive)]

    def each(self, inputs: Indices) -> Doubles:
        return np.asarray(sum(weight * part.each(inputs) for weight, part in self._parts))

    def weakest(self, inputs: Indices, each: Doubles, noise: float) -> int:
        """Its place in `inputs`. The additive model settles a near tie, so that no seed does."""
        least = each.min()
        tied = np.flatnonzero(each <= least + self._trust * (_NEAR_TIE * abs(least) + noise))
        if len(tied) < 2 or not self._additive:
            return int(each.argmin())
        return int(tied[self._additive.each(inputs[tied]).argmin()])

    def together(self, inputs: Indices) -> float:
        return sum(weight * part.together(inputs) for weight, part in self._parts)

    def drop(self, gone: int) -> None:
        for _, part in self._parts:
            part.drop(gone)


class Purchases:
    """What is paid for some columns: a price for each group, and for each column outside them."""

    def __init__(self, columns: Sequence[str], options: KeyNodeOptions, pinned: Collection[str]):
        count = len(columns)
        group_of = {name: i for i, group in enumerate(options.groups) for name in group.inputs}
        self.of = np.array(
            [count + group_of[name] if name in group_of else i for i, name in enumerate(columns)]
        )
        self.costs = np.array(
            [options.costs.get(name, 1.0) for name in columns] + [g.cost for g in options.groups]
        )
        self.is_pinned = np.array([name in pinned for name in columns])
        self.costs[self.of[self.is_pinned]] = 0  # paid for in any case
        self.is_priced = options.is_priced

    @property
    def shares(self) -> Doubles:
        """Each column's even share of its purchase, never zero."""
        shares = self.costs[self.of] / np.bincount(self.of)[self.of]
        return np.asarray(np.maximum(shares, 1e-6 * shares.max() or 1))


def eliminate(
    columns: Sequence[str],
    losses: Losses,
    purchases: Purchases,
    chance: Doubles,
    noise: float,
    down_to: int = 0,
) -> Ranking:
    """At each turn, what loses least for the cost that it saves goes: an input or a whole group.

    Before those goes any input whose loss is under its `chance`, even if it is free. A loss under
    `noise` counts as that much, so that of two inputs which replace each other the dearer goes.
    """
    count = len(columns)
    remaining, gone = np.flatnonzero(~purchases.is_pinned), list[int]()
    lost, prices, is_cut = np.zeros(count), np.full(count, np.inf), np.zeros(count, bool)
    while len(remaining) and count - len(gone) > down_to:
        each = losses.each(remaining)
        is_cut[count - len(gone) - 1] = True
        if (is_chance := each < chance[remaining]).any():
            going, price = remaining[[np.where(is_chance, each, np.inf).argmin()]], 0.0
        elif purchases.is_priced:
            going, price = _worst_purchase(remaining, each, losses, purchases, noise)
        else:
            weakest = losses.weakest(remaining, each, noise)
            going, price = remaining[[weakest]], float(each[weakest])
        for turn, one in enumerate(going.tolist()):
            place = count - len(gone) - 1
            loss = losses.each(going[[turn]])[0] if turn else each[remaining == one][0]
            lost[place], prices[place] = max(loss, 0) if price else 0, price
            losses.drop(one)
            gone.append(one)
        remaining = remaining[~np.isin(remaining, going)]
    if len(gone) < count:
        is_cut[count - len(gone) - 1] = True
    order = [*np.flatnonzero(purchases.is_pinned).tolist(), *remaining.tolist(), *reversed(gone)]
    return Ranking([columns[one] for one in order], lost, prices, is_cut)


def _worst_purchase(
    remaining: Indices, each: Doubles, losses: Losses, purchases: Purchases, noise: float
) -> tuple[Indices, float]:
    """Its inputs, weakest first, and its price. Once nothing can be saved, the weakest input."""
    bought, firsts, sizes = np.unique(
        purchases.of[remaining], return_index=True, return_counts=True
    )
    costs, lost = purchases.costs[bought], each[firsts]
    if not costs.any() or (len(bought) == 1 and not purchases.is_pinned.any()):
        return remaining[[each.argmin()]], np.inf
    for place in np.flatnonzero((sizes > 1) & (costs > 0)).tolist():
        lost[place] = losses.together(remaining[purchases.of[remaining] == bought[place]])
    prices = np.where(costs > 0, (lost.clip(0) + noise) / np.maximum(costs, 1e-100), np.inf)
    is_going = purchases.of[remaining] == bought[prices.argmin()]
    return remaining[is_going][np.argsort(each[is_going], kind="stable")], float(prices.min())


def rank_by_worth(columns: Sequence[str], losses: Doubles, purchases: Purchases) -> Ranking:
    """In one pass, for inputs that are too many to correlate, or are ranked by the paper's rate."""
    prices = np.where(purchases.is_pinned, np.inf, losses / purchases.shares)
    order = np.argsort(-prices, kind="stable")
    is_cut = np.arange(1, len(columns) + 1) >= np.count_nonzero(purchases.is_pinned)
    return Ranking([columns[one] for one in order], losses[order], prices[order], is_cut)
