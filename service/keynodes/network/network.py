"""A trained network, and the ways to cut and join networks without training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Floats, Indices, Slots
from keynodes.encoding.encoder import Encoder, Inputs
from keynodes.kernels.forward import add_hidden, set_direct
from keynodes.kernels.lanes import LANES
from keynodes.kernels.layout import BIAS
from keynodes.network.blocks import function_blocks, to_blocks, workspace

_NOT_WANTED = np.empty((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class Network:
    encoder: Encoder
    links: Floats  # [encoder.height, nodes]: into the hidden layer, biases included
    functions: Slots  # [nodes]: indices into TRANSFER_FUNCTIONS
    outgoing: Floats  # [outputs, nodes]
    direct_links: Floats  # [outputs, encoder.height]: output biases included
    trend: Floats  # [outputs, numbers]: direct links from the unclipped numbers

    @classmethod
    def empty(cls, encoder: Encoder, outputs: int) -> Network:
        return cls(
            encoder,
            np.zeros((encoder.height, 0), np.float32),
            np.zeros(0, np.int32),
            np.zeros((outputs, 0), np.float32),
            np.zeros((outputs, encoder.height), np.float32),
            np.zeros((outputs, len(encoder.numbers)), np.float32),
        )

    @property
    def hidden_nodes(self) -> int:
        return len(self.functions)

    @property
    def output_biases(self) -> Floats:
        return self.direct_links[:, BIAS]

    @property
    def is_finite(self) -> bool:
        arrays = self.links, self.outgoing, self.direct_links, self.trend
        return all(np.isfinite(array).all() for array in arrays)

    def forward(self, inputs: Inputs) -> Floats:
        """`[rows, outputs]`: the raw predictions, before the link."""
        raw = self.direct_outputs(inputs)
        self._add_hidden(inputs, raw, _NOT_WANTED)
        return raw

    def direct_outputs(self, inputs: Inputs) -> Floats:
        raw = np.empty((len(inputs.slots), len(self.outgoing)), np.float32)
        set_direct(self.direct_links, self.trend, *inputs, raw)
        return raw

    def node_values(self, inputs: Inputs) -> Floats:
        """`[rows, nodes]`: what each hidden node puts out."""
        rows = len(inputs.slots)
        values = np.empty((rows, len(self.blocks[0]) * LANES), np.float32)
        self._add_hidden(inputs, np.zeros((rows, len(self.outgoing)), np.float32), values)
        return values[:, : self.hidden_nodes]

    def with_biases_added(self, change: Floats | Doubles | float) -> Network:
        direct_links = self.direct_links.copy()
        direct_links[:, BIAS] += change
        return replace(self, direct_links=direct_links)

    def scaled(self, scale: float) -> Network:
        """The same network with its raw predictions multiplied by `scale`."""
        factor = np.float32(scale)
        return replace(
            self,
            outgoing=self.outgoing * factor,
            direct_links=self.direct_links * factor,
            trend=self.trend * factor,
        )

    def take_nodes(self, nodes: Indices) -> Network:
        return replace(
            self,
            links=self.links[:, nodes],
            functions=self.functions[nodes],
            outgoing=self.outgoing[:, nodes],
        )

    def take_columns(self, columns: Collection[str]) -> Network:
        """The network on fewer columns, answering as if the others were zeroed."""
        old, new = self.encoder, self.encoder.select(columns)
        kept = old.features_within(columns)
        rows, scale = np.flatnonzero(old.layout.by_row(kept, True)), np.ones(new.height, np.float32)
        if new.piecewise != old.piecewise:
            # Few enough numbers remain for knots: each plain link becomes a straight line of them.
            knots, numbers = new.layout.numbers, len(new.numbers)
            repeats = np.ones(len(rows), np.intp)
            repeats[knots.start : knots.start + numbers] = new.layout.sizes[:numbers]
            rows, scale[knots] = np.repeat(rows, repeats), new.spans.positions[knots]
        return replace(
            self,
            encoder=new,
            links=(self.links[rows].T * scale).T,
            direct_links=self.direct_links.take(rows, axis=1) * scale,
            trend=self.trend.compress(kept[: len(old.numbers)], axis=1),
        )

    @cached_property
    def blocks(self) -> tuple[Floats, Floats]:
        """The weights and the functions, as the kernels take them."""
        return to_blocks(self.links, self.outgoing), function_blocks(self.functions)

    def _add_hidden(self, inputs: Inputs, raw: Floats, values: Floats) -> None:
        weights, functions = self.blocks
        work = workspace(len(weights), len(self.outgoing))
        add_hidden(weights, functions, *inputs[:3], work, raw, values)


def join(networks: Sequence[Network], weights: Sequence[float] | None = None) -> Network:
    """One wider network, whose outputs are the weighted sum of these on the same encoder."""
    pairs = list(zip(np.array(weights or [1] * len(networks), np.float32), networks, strict=True))
    return Network(
        networks[0].encoder,
        np.hstack([network.links for network in networks]),
        np.concatenate([network.functions for network in networks]),
        np.hstack([weight * network.outgoing for weight, network in pairs]),
        np.sum([weight * network.direct_links for weight, network in pairs], axis=0),
        np.sum([weight * network.trend for weight, network in pairs], axis=0),
    )
