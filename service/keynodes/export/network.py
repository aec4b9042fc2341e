"""The encoder, the network and the outputs as ONNX nodes, in the precision that the kernels use."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from keynodes.arrays import Floats
from keynodes.encoding.encoder import Encoder
from keynodes.export.builder import Builder, Tensor
from keynodes.export.derived import derived_number
from keynodes.kernels.encode import FARTHEST, SOFT_LIMIT
from keynodes.kernels.layout import BIAS, BLANK
from keynodes.losses import Loss, RegressionLoss
from keynodes.losses.tweedie import FARTHEST_LOG
from keynodes.network.network import Network
from keynodes.options.algorithm import TransferFunction
from keynodes.transfer import TRANSFER_FUNCTIONS

_ZERO, _ONE = np.float32(0), np.float32(1)


def answers(op: Builder, values: Tensor, network: Network, loss: Loss) -> Tensor:
    """From `[rows, columns]` of doubles to `[rows, targets or classes]`."""
    encoder, outputs = network.encoder, loss.size
    links = np.hstack([network.direct_links.T, network.links])  # outputs, then hidden nodes
    sums = op.constant(links[BIAS])
    if encoder.numbers:
        z = _standardised(op, values, encoder)
        sums = op("Add", sums, _number_sums(op, z, encoder, links))
    if encoder.levels:
        sums = op("Add", sums, _level_sums(op, values, encoder, links))
    result = op.take(sums, range(outputs))
    if encoder.numbers:
        result = op("Add", result, op("MatMul", z, network.trend.T))
    for code in np.unique(network.functions).tolist():
        nodes = np.flatnonzero(network.functions == code)
        hidden = _transfer(op, TRANSFER_FUNCTIONS[code], op.take(sums, outputs + nodes))
        result = op("Add", result, op("MatMul", hidden, network.outgoing[:, nodes].T))
    return _decoded(op, result, loss)


def _standardised(op: Builder, values: Tensor, encoder: Encoder) -> Tensor:
    numbers, count = encoder.numbers, len(encoder.columns)
    sources = encoder.feature_owners[: len(numbers)].copy()
    if encoder.derived:
        sources[[feature.is_derived for feature in numbers]] = count + np.arange(
            len(encoder.derived)
        )
        derived = [
            derived_number(op, feature, op.take(values, [first]), op.take(values, [second]))
            for feature, (first, second) in zip(numbers, encoder.feature_columns, strict=False)
            if feature.is_derived
        ]
        values = op("Concat", op.take(values, range(count)), *derived, axis=1)
    medians, means, deviations = np.array([(f.median, f.mean, f.deviation) for f in numbers]).T
    x = op.take(values, sources)
    z = op("Div", op("Sub", op("Where", op("IsNaN", x), medians, x), means), deviations)
    return op("Cast", op.clip(z, -FARTHEST, FARTHEST), to=TensorProto.FLOAT)


def _number_sums(op: Builder, z: Tensor, encoder: Encoder, links: Floats) -> Tensor:
    count, positions = len(encoder.numbers), encoder.spans.positions
    if encoder.clip:
        bend = op("Add", op("Mul", op("Mul", z, z), np.float32(SOFT_LIMIT**-2)), _ONE)
        z = op("Div", z, op("Sqrt", bend))
    if not encoder.piecewise:
        return op("MatMul", z, links[encoder.layout.numbers])
    # A piecewise link is its first knot's weight plus a ramp for each segment.
    bounds = encoder.bounds[: count + 1]
    starts = np.setdiff1d(np.arange(bounds[0], bounds[-1]), bounds[1:] - 1)
    past = op("Sub", op.take(z, np.searchsorted(bounds, starts, "right") - 1), positions[starts])
    ramps = op.clip(op("Div", past, positions[starts + 1] - positions[starts]), _ZERO, _ONE)
    rises = op("MatMul", ramps, links[starts + 1] - links[starts])
    return op("Add", rises, links[bounds[:-1]].sum(axis=0))


def _level_sums(op: Builder, values: Tensor, encoder: Encoder, links: Floats) -> Tensor:
    count, first = len(encoder.numbers), encoder.layout.levels.start
    table = np.vstack([links[first:], links[BLANK]])
    lists = [
        np.where(np.array(feature.indicators) < 0, -1, bound - first + np.array(feature.indicators))
        for bound, feature in zip(encoder.bounds[count:], encoder.levels, strict=False)
    ]
    sizes = np.array([len(one) for one in lists], float)
    x = op.take(values, encoder.feature_owners[count:])
    entries = op("Where", op("IsNaN", x), 0.0, op.clip(op("Add", x, 2.0), 1.0, sizes - 1))
    places = op("Cast", op("Add", entries, np.cumsum(sizes) - sizes), to=TensorProto.INT64)
    rows = op("Gather", np.concatenate(lists).astype(np.int64), places)
    return op("ReduceSum", op("Gather", table, rows), [1], keepdims=0)


def _transfer(op: Builder, function: TransferFunction, z: Tensor) -> Tensor:
    if function == "threshold":
        return op("Cast", op("Greater", z, _ZERO), to=TensorProto.FLOAT)
    if function == "bell":
        return op("Exp", op("Neg", op("Mul", z, z)))
    names = {
        "sigmoid": "Sigmoid",
        "piecewise_linear": "Relu",
        "identity": "Identity",
        "sine": "Sin",
    }
    return op(names[function], z)


def _respond(op: Builder, sums: Tensor, functions: Sequence[TransferFunction]) -> Tensor:
    values = sums
    for function in sorted(set(functions) - {"identity"}):
        has_it = np.array([own == function for own in functions])
        values = op("Where", has_it, _transfer(op, function, sums), values)
    return values


def _decoded(op: Builder, sums: Tensor, loss: Loss) -> Tensor:
    if loss.link == "logit":
        if loss.size == 1:
            sums = op("Concat", op("Mul", sums, _ZERO), sums, axis=1)
        values = op("Softmax", op("Cast", sums, to=TensorProto.DOUBLE), axis=1)
    else:
        values = op("Cast", _respond(op, sums, loss.functions), to=TensorProto.DOUBLE)
        if isinstance(loss, RegressionLoss):
            if loss.link == "log":
                values = op("Exp", op.clip(values, -FARTHEST_LOG, FARTHEST_LOG))
            values = op("Add", op("Mul", values, loss.scales), loss.offsets)
            return op.clip(values, *loss.limits) if loss.bounds else values
        if loss.size == 1:
            values = op("Concat", op("Sub", 1.0, values), values, axis=1)
    values = op.clip(values, 1e-9, 1.0)
    return op("Div", values, op("ReduceSum", values, [1]))
