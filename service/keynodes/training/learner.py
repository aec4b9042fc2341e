"""Hidden nodes in training: their weights, their gradient, and the steps that move them."""

from dataclasses import replace

import numpy as np

from keynodes.arrays import Floats, Indices, aligned_zeros
from keynodes.encoding.encoder import Encoder
from keynodes.kernels.backward import Noise, Objective, Rows
from keynodes.kernels.forward import CHUNK
from keynodes.kernels.knots import build
from keynodes.kernels.layout import BlockLayout
from keynodes.kernels.steps import NO_STEPS, Constants, Layer, OptimizerState, take_steps
from keynodes.network.blocks import from_blocks, function_blocks, to_blocks, workspace
from keynodes.network.network import Network
from keynodes.training.examples import Examples
from keynodes.transfer import function_codes

_NONE = np.zeros(0, np.float32)
_QUIET = Noise(aligned_zeros(0, 0), np.zeros((0, 3), np.int32), 0.0)


class Learner:
    """Trains a network's hidden nodes and output biases. Its direct links stay as they are.

    `offset` is what everything that is not being trained adds to each row's outputs.
    """

    def __init__(self, network: Network, examples: Examples, offset: Floats) -> None:
        self.examples, self._start = examples, network
        targets, inputs, spans = examples.targets, examples.inputs, network.encoder.spans
        self.learned = to_blocks(_to_rises(network.encoder, network.links), network.outgoing)
        self.gradient = aligned_zeros(*self.learned.shape)
        weights = aligned_zeros(*self.learned.shape) if len(spans.bounds) > 1 else self.learned
        block = BlockLayout(network.encoder.height, targets.size)
        spans = spans._replace(masses=block.padded(spans.masses, 0))
        functions = function_blocks(network.functions)
        self._layer = Layer(self.learned, weights, self.gradient, functions, spans)
        self._trial = self._layer._replace(weights=aligned_zeros(*self.learned.shape))
        self.rebuild()

        # By row, as last computed.
        self.losses, self.errors = np.zeros((2, len(offset)), np.float32)
        self._rows = Rows(
            inputs.plain,
            inputs.slots,
            inputs.shares,
            examples.y,
            offset,
            _NONE if targets.sample_weight is None else targets.sample_weight,
            targets.saturated,
            self.losses,
            self.errors,
        )
        self._chunk = Rows(
            np.zeros((CHUNK, inputs.plain.shape[1]), np.float32),
            np.zeros((CHUNK, inputs.slots.shape[1]), np.int32),
            np.zeros((CHUNK, inputs.shares.shape[1]), np.float32),
            aligned_zeros(targets.size, CHUNK),
            offset[:0],
            _NONE,
            _NONE,
            aligned_zeros(CHUNK),
            aligned_zeros(CHUNK),
        )
        self.noise = _QUIET  # for steps alone
        loss, codes = targets.loss, function_codes(targets.loss.functions, targets.size)
        self.objective = Objective(loss.kernel, loss.parameter, codes, loss.y_bounds, 0.0, _QUIET)

    @property
    def hidden_nodes(self) -> int:
        return self._start.hidden_nodes

    def rebuild(self) -> None:
        """Call this after changing `learned`."""
        build(self.learned, self._layer.spans, self._layer.weights)

    def measure(self, rows: Indices, learned: Floats | None = None) -> float:
        """The rows' mean loss, under the current weights or under others of the same shape."""
        if learned is not None:
            build(learned, self._layer.spans, self._trial.weights)
        return self._measure(self._layer if learned is None else self._trial, rows, 1.0, False)

    def differentiate(self, rows: Indices, scale: float = 1.0) -> float:
        """The rows' mean loss. `gradient` becomes that of `scale` times it."""
        return self._measure(self._layer, rows, scale / len(rows), True)

    def take_steps(
        self,
        order: Indices,
        rates: Floats,
        state: OptimizerState,
        constants: Constants,
        steps_before: int,
        scale: float = 1.0,
    ) -> None:
        """One step for each of `rates`, on equal batches of `order`."""
        work = workspace(len(self.learned), self.examples.targets.size)
        objective = self.objective._replace(noise=self.noise)
        batches = (self._rows, order, objective, float(scale), self._chunk, work)
        take_steps(self._layer, *batches, state, constants, rates, steps_before, True)

    def network(self, learned: Floats | None = None) -> Network:
        build(self.learned if learned is None else learned, self._layer.spans, self._trial.weights)
        outputs = self.examples.targets.size
        links, outgoing, biases = from_blocks(self._trial.weights, self.hidden_nodes, outputs)
        return replace(self._start, links=links, outgoing=outgoing).with_biases_added(biases)

    def _measure(self, layer: Layer, rows: Indices, scale: float, with_gradient: bool) -> float:
        work = workspace(len(self.learned), self.examples.targets.size)
        batch = (self._rows, rows, self.objective, scale, self._chunk, work)
        take_steps(layer, *batch, *NO_STEPS, 0, with_gradient)
        return float(self.losses[rows].mean(dtype=float))


def _to_rises(encoder: Encoder, links: Floats) -> Floats:
    """Split each piecewise link into its best straight line and its segments' rises beyond it."""
    bounds, piecewise, positions, masses = encoder.spans
    learned = links.copy()
    for first, stop in zip(bounds[:piecewise].tolist(), bounds[1:].tolist(), strict=False):
        knots, mass = positions[first:stop], masses[first:stop]
        centred = knots - mass @ knots
        slopes = (mass * centred) @ links[first:stop] / (mass @ centred**2)
        learned[first] = slopes
        learned[first + 1 : stop] = np.diff(links[first:stop] - knots[:, None] * slopes, axis=0)
    return learned
