"""Each input's effect on one prediction: its Shapley value, against the reference rows."""

from collections.abc import Iterator

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Slots, aligned_zeros
from keynodes.inference.decoding import decode
from keynodes.kernels.lanes import LANES
from keynodes.kernels.layout import BIAS
from keynodes.kernels.walk import credit_steps, walk
from keynodes.losses import Loss
from keynodes.network.network import Network
from keynodes.transfer import function_codes

_MOST_CELLS = 4_000_000  # of any one array
_FEWEST_ROWS, _MOST_ROWS = 4, 64  # of the reference rows, that are walked from


class Explainer:
    """Walks from a reference row to the asked one, and credits each step to the input it changed.

    Each order is also walked backwards, which splits the joint effect of any two inputs evenly.
    A step adds one column's part to the sums at the nodes, so a walk costs about one forward pass.
    A number that is derived from two columns changes at the step of each.
    """

    def __init__(self, network: Network, loss: Loss, reference: Doubles) -> None:
        """`reference` is `[columns, rows]`, typical rows first."""
        self.network, self.loss, encoder, outputs = network, loss, network.encoder, loss.size
        # Direct links become identity nodes, one for each output.
        codes = np.append(network.functions, function_codes(["identity"], outputs))
        self.functions, places = _blocks_by_function(codes)
        nodes, self.direct = len(self.functions) * LANES, slice(places[-outputs], places[-1] + 1)
        self.outgoing = aligned_zeros(outputs, nodes)
        self.outgoing[:, places] = np.hstack([network.outgoing, np.eye(outputs)])
        trends = network.trend.T[encoder.pairs]  # these follow the links, a row for each pair
        self.links = aligned_zeros(encoder.height + len(trends), nodes)
        self.links[: encoder.height, places] = np.hstack([network.links, network.direct_links.T])
        self.links[encoder.height :, self.direct] = trends

        self.row_cells = len(encoder.features) * nodes
        # How many rows are walked from is part of a stored model's answers: it ignores the padding.
        packed_cells = len(encoder.features) * -(-len(codes) // LANES) * LANES
        count = min(max(_MOST_CELLS // packed_cells, _FEWEST_ROWS), _MOST_ROWS)
        self.theirs = self._sent(reference[:, :count].copy())
        # Centred on all the reference rows, the few that are walked get linear effects right.
        self.theirs += self._mean_sent(reference) - self.theirs.mean(axis=0)
        count, columns = self.theirs.shape[:2]
        self.origins = reference[:, :count].repeat(2, axis=1)  # [columns, walks]
        starts = np.repeat(self.theirs.sum(axis=1) + self.links[BIAS], 2, axis=0)
        self.ends = ends = encoder.feature_columns[encoder.pairs].T  # [2, pairs]
        if encoder.has_pairs:
            read, amounts = self._pair_terms(*self.origins[ends])
            starts += np.einsum("wpt,wptn->wn", amounts, self.links[read])
        self.starts = starts
        forwards = np.random.default_rng(0).random((count, columns)).argsort(axis=1)
        orders = np.stack([forwards, forwards[:, ::-1]], axis=1).reshape(-1, columns)
        self.orders = orders.astype(np.int32)  # [walks, steps]
        turns = orders.argsort(axis=1).T[ends]  # [2, pairs, walks]: the step that changes each
        self.is_lead = turns < turns[::-1]
        by_column = np.argsort(ends.ravel(), kind="stable")
        self.pairs: tuple[Indices, Indices, Indices] = (
            np.searchsorted(ends.ravel()[by_column], np.arange(columns + 1)),
            np.tile(np.arange(ends.shape[1]), 2)[by_column],
            np.ascontiguousarray(np.where(self.is_lead[0].T, ends[0], ends[1]), np.intp),
        )

    def explain(self, values: Doubles, classes: Indices | None) -> tuple[Doubles, Doubles]:
        """`[rows, targets]` of baselines and `[rows, columns, targets]` of effects.

        For classes there is one target: the probability of each row's entry in `classes`.
        """
        size = max(self.row_cells, 4 * self.orders.size * self.loss.size)
        size = max(size, 12 * self.origins.shape[1] * len(self.network.encoder.derived))
        step = max(1, min(_MOST_CELLS // size, 64))
        baselines, effects = zip(*self._slices(values, classes, step), strict=True)
        return np.concatenate(baselines), np.concatenate(effects)

    def _slices(
        self, values: Doubles, classes: Indices | None, step: int
    ) -> Iterator[tuple[Doubles, Doubles]]:
        (walks, columns), outputs = self.orders.shape, self.loss.size
        scratch = aligned_zeros(columns + 2, self.links.shape[1])
        for start in range(0, values.shape[1], step):
            asked = values[:, start : start + step].copy()
            rows, own = asked.shape[1], self._sent(asked)
            read, amounts = self._pair_states(asked)
            raw = np.empty((rows, walks, columns + 1, outputs), np.float32)
            network = self.functions, self.outgoing, self.links
            sums = self.starts, self.theirs, own
            walk(*network, *sums, *self.pairs, read, amounts, self.orders, scratch, raw)
            path = decode(self.loss, raw.reshape(-1, outputs)).reshape(*raw.shape[:3], -1)
            targets = np.tile(np.arange(outputs), (rows, 1))
            if classes is not None:
                targets = classes[start : start + step, None].copy()
            effects = np.zeros((rows, columns, targets.shape[1]))
            credit_steps(path, self.orders, targets, effects)
            yield path[0, :, 0].mean(axis=0)[targets], effects

    def _pair_states(self, values: Doubles) -> tuple[Slots, Floats]:
        """The pairs before, after and between their two steps, as `walk` takes them."""
        if not self.network.encoder.has_pairs:
            return np.empty((0, 0, 0), np.int32), np.empty((0, 0, 0), np.float32)
        asked, origins = values[self.ends], self.origins[self.ends]
        halfway = np.where(self.is_lead[:, :, None], asked[..., None], origins[:, :, None])
        return self._pair_terms(*np.dstack([origins, asked, halfway.reshape(*asked.shape[:2], -1)]))

    def _pair_terms(self, first: Doubles, second: Doubles) -> tuple[Slots, Floats]:
        """`[rows, pairs, 3]`: the rows of `links` that each pair reads, and how much of each."""
        encoder, count = self.network.encoder, len(first)
        inputs = encoder.encode_pairs(first.reshape(count, -1), second.reshape(count, -1))
        read = np.empty((*inputs.unclipped.shape, 3), np.int32)
        read[:, :, 2] = encoder.height + np.arange(count)
        if encoder.piecewise:
            read[:, :, 0], read[:, :, 1] = inputs.slots, inputs.slots + 1
            return read, np.dstack([1 - inputs.shares, inputs.shares, inputs.unclipped])
        read[:, :, :2] = encoder.bounds[encoder.pairs, None]
        return read, np.dstack([inputs.plain, np.zeros_like(inputs.plain), inputs.unclipped])

    def _sent(self, values: Doubles) -> Floats:
        """`[rows, columns, nodes]`: what each column's links carry to each node, pairs aside."""
        encoder, links = self.network.encoder, self.links
        plain, slots, shares, unclipped = encoder.encode(values)
        count, numbers = encoder.plain_count, len(encoder.numbers)
        parts = aligned_zeros(len(slots), len(encoder.features), links.shape[1])
        np.multiply(plain[:, :, None], links[encoder.bounds[:count]], parts[:, :count])
        parts[:, count:] = links[slots]
        if encoder.piecewise:
            rises = links[slots[:, :numbers] + 1] - parts[:, :numbers]
            parts[:, :numbers] += shares[:, :, None] * rises
        return self._by_column(parts, unclipped)

    def _mean_sent(self, values: Doubles) -> Floats:
        """`_sent`, averaged over the rows without being worked out for each."""
        encoder = self.network.encoder
        plain, slots, shares, unclipped = encoder.encode(values)
        lower = slots[:, : shares.shape[1]].ravel()
        reads = np.bincount(slots.ravel(), minlength=encoder.height).astype(np.float32)
        moved = np.bincount(lower, shares.ravel(), encoder.height)
        reads += np.roll(moved, 1) - moved
        reads[encoder.bounds[: encoder.plain_count]] = plain.sum(axis=0)
        sent = self.links[: encoder.height] * (reads / len(slots))[:, None]
        parts = np.add.reduceat(sent, encoder.bounds[:-1])
        return self._by_column(parts[None], unclipped.mean(axis=0, keepdims=True))

    def _by_column(self, parts: Floats, unclipped: Floats) -> Floats:
        """Add the trends to `[rows, features, nodes]`, and sum each column's features."""
        network, encoder = self.network, self.network.encoder
        parts[:, : len(encoder.numbers), self.direct] += unclipped[:, :, None] * network.trend.T
        parts[:, encoder.pairs] = 0
        owners, columns = encoder.feature_owners, len(encoder.columns)
        if np.array_equal(owners, range(columns)):
            return parts
        sent = aligned_zeros(len(parts), columns, parts.shape[2])
        for feature, owner in enumerate(owners.tolist()):
            sent[:, owner] += parts[:, feature]
        return sent


def _blocks_by_function(codes: Slots) -> tuple[Slots, Indices]:
    """Blocks of one transfer function each: that of each block, and each node's place in them."""
    functions: list[int] = []
    places = np.empty(len(codes), np.intp)
    for code in np.unique(codes).tolist():
        nodes = np.flatnonzero(codes == code)
        places[nodes] = len(functions) * LANES + np.arange(len(nodes))
        functions += [code] * -(-len(nodes) // LANES)
    return np.array(functions, np.int32), places


def settle(effects: Doubles, distances: Doubles) -> Doubles:
    """Share out what float32 rounding left, so that the effects add up exactly. Zero stays zero."""
    sizes = np.abs(effects)
    shares = sizes / sizes.sum(axis=1, keepdims=True).clip(1e-300)
    settled: Doubles = effects + shares * (distances - effects.sum(axis=1))[:, None]
    return settled
