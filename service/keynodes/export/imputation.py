"""`Imputer.draw` as ONNX nodes."""

import numpy as np
from onnx import TensorProto

from keynodes.export.builder import Builder, Tensor
from keynodes.inference.imputation import DRAWS, FARTHEST, Imputer
from keynodes.inference.training_range import TrainingRange


def gaps(op: Builder, values: Tensor, training_range: TrainingRange) -> Tensor:
    is_used = np.arange(len(training_range.bounds)) < training_range.used
    nulls = op("And", op("IsNaN", values), training_range.bounds[:, 2] == 0)
    return op("Or", nulls, op("And", op("Less", values, 0.0), training_range.is_category & is_used))


def draws(op: Builder, values: Tensor, gaps: Tensor, imputer: Imputer) -> Tensor:
    """From `[rows, columns]` to `[rows × DRAWS, columns]`."""

    def doubles(flags: Tensor) -> Tensor:
        return op("Cast", flags, to=TensorProto.DOUBLE)

    def for_each_draw(tensor: Tensor) -> Tensor:
        return op("Unsqueeze", tensor, [1])

    cells, is_number = op.take(values, imputer.sources), np.isnan(imputer.levels)
    is_unknown = op("Or", op("IsNaN", cells), op("And", op("Less", cells, 0.0), ~is_number))
    raw = op("Where", is_number, cells, doubles(op("Equal", cells, imputer.levels)))
    z = op("Div", op("Sub", raw, imputer.centres), imputer.scales)
    z = op.clip(op("Where", is_unknown, 0.0, z), -FARTHEST, FARTHEST)
    known = doubles(op("Not", is_unknown))

    wanted = op("MatMul", doubles(op.take(gaps, imputer.related)), imputer.weights)
    weights, traits = op("Mul", wanted, known), op.constant(imputer.traits)
    turned = op("Transpose", traits)
    squares = op("MatMul", weights, op("Mul", turned, turned))
    crossed = op("MatMul", op("Mul", op("Mul", weights, z), 2.0), turned)
    distances = op("Add", op("Sub", squares, crossed), imputer.setbacks)
    _, donors = op.several(2, "TopK", distances, [DRAWS], axis=1, largest=0)

    differences = op("Sub", for_each_draw(z), op("Gather", traits, donors))
    shifts = op("MatMul", op("Mul", differences, for_each_draw(known)), imputer.slopes)
    filled = op(
        "Add", op("Gather", imputer.reference.T, donors), op.take(shifts, imputer.places, 2)
    )
    drawn = op("Where", for_each_draw(gaps), filled, for_each_draw(values))
    return op("Reshape", drawn, [-1, len(imputer.reference)])
