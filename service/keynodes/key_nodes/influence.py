"""A network's outputs with each input column shuffled in turn."""

from collections.abc import Iterator

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Slots, aligned_zeros
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.forward import CHUNK
from keynodes.kernels.lanes import LANES
from keynodes.kernels.shuffling import shuffle_columns
from keynodes.network.blocks import workspace
from keynodes.network.network import Network


def shuffled_outputs(
    network: Network, inputs: Inputs, partners: Indices, values: Doubles | None = None
) -> Floats:
    """`[columns, rows, outputs]`: the outputs with each column in turn taken from `partners`.

    An encoder with pairs needs the `values` that `inputs` were encoded from.
    """
    encoder, (weights, functions) = network.encoder, network.blocks
    outputs, other = len(network.outgoing), inputs.take(partners)
    raw = np.empty((len(encoder.columns), len(partners), outputs), np.float32)
    work, scratch = workspace(len(weights), outputs), aligned_zeros(len(weights), CHUNK, LANES)
    terms = _terms(encoder, inputs, other)
    shuffle_columns(
        weights, functions, network.direct_links, *inputs[:3], *terms, work, scratch, raw
    )
    raw += network.direct_outputs(inputs)
    for number in np.flatnonzero(network.trend.any(axis=0)).tolist():
        move = other.unclipped[:, number] - inputs.unclipped[:, number]
        raw[encoder.feature_owners[number]] += move[:, None] * network.trend[:, number]
    if values is not None:
        for column, own in _shuffled_pairs(network, values, partners):
            raw[column] = own
    return raw


def _shuffled_pairs(
    network: Network, values: Doubles, partners: Indices
) -> Iterator[tuple[int, Floats]]:
    """The outputs for each column that is in a pair, whose number must be derived again."""
    encoder = network.encoder
    ends, pairs = encoder.feature_columns[encoder.pairs], encoder.numbers[encoder.pairs]
    first_pair = len(values) - len(pairs)
    for column in np.unique(ends).tolist():
        own, moved = encoder.values_within([encoder.columns[column]]), values.copy()
        moved[own] = values[own][:, partners]
        # A row that keeps its value keeps what training read, which its target has not touched.
        old, new = values[column], moved[column]
        rows = np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
        for at in np.flatnonzero((ends == column).any(axis=1)).tolist():
            moved[first_pair + at, rows] = pairs[at].formula.apply(*moved[ends[at]][:, rows])
        yield column, network.forward(encoder.encode_derived(moved))


def _terms(encoder: Encoder, own: Inputs, other: Inputs) -> tuple[Indices, Slots, Floats]:
    """Swapping a value adds the weight rows that the other one reads, and takes away its own."""
    plain, piecewise, owners = encoder.plain_count, encoder.spans.piecewise, encoder.feature_owners
    read: list[Slots] = [np.broadcast_to(encoder.bounds[:plain], own.plain.shape)]
    amounts, whose = [other.plain - own.plain], [owners[:plain]]
    for sign, inputs in (1, other), (-1, own):
        lower = np.ones(inputs.slots.shape, np.float32)
        lower[:, :piecewise] -= inputs.shares
        read += [inputs.slots, inputs.slots[:, :piecewise] + 1]
        amounts += [sign * lower, sign * inputs.shares]
        whose += [owners[plain:], owners[:piecewise]]
    columns = np.concatenate(whose)
    order = np.argsort(columns, kind="stable")
    starts = np.searchsorted(columns[order], np.arange(len(encoder.columns) + 1))
    return starts, np.hstack(read).T.take(order, axis=0), np.hstack(amounts).T.take(order, axis=0)
