"""`Filler.draw` as ONNX nodes."""

import numpy as np
from onnx import TensorProto

from keynodes.answers.experience import Experience
from keynodes.answers.filling import DRAWS, FARTHEST, Filler
from keynodes.export.builder import Builder, Tensor


def gaps(op: Builder, values: Tensor, experience: Experience) -> Tensor:
    is_used = np.arange(len(experience.bounds)) < experience.used
    nulls = op("And", op("IsNaN", values), experience.bounds[:, 2] == 0)
    return op("Or", nulls, op("And", op("Less", values, 0.0), experience.is_category & is_used))


def draws(op: Builder, values: Tensor, gaps: Tensor, filler: Filler) -> Tensor:
    """From `[rows, columns]` to `[rows × DRAWS, columns]`."""

    def doubles(flags: Tensor) -> Tensor:
        return op("Cast", flags, to=TensorProto.DOUBLE)

    def for_each_draw(tensor: Tensor) -> Tensor:
        return op("Unsqueeze", tensor, [1])

    cells, is_number = op.take(values, filler.sources), np.isnan(filler.levels)
    is_unknown = op("Or", op("IsNaN", cells), op("And", op("Less", cells, 0.0), ~is_number))
    raw = op("Where", is_number, cells, doubles(op("Equal", cells, filler.levels)))
    z = op("Div", op("Sub", raw, filler.centres), filler.scales)
    z = op.clip(op("Where", is_unknown, 0.0, z), -FARTHEST, FARTHEST)
    known = doubles(op("Not", is_unknown))

    wanted = op("MatMul", doubles(op.take(gaps, filler.related)), filler.weights)
    weights, traits = op("Mul", wanted, known), op.constant(filler.traits)
    turned = op("Transpose", traits)
    squares = op("MatMul", weights, op("Mul", turned, turned))
    crossed = op("MatMul", op("Mul", op("Mul", weights, z), 2.0), turned)
    distances = op("Add", op("Sub", squares, crossed), filler.setbacks)
    _, donors = op.several(2, "TopK", distances, [DRAWS], axis=1, largest=0)

    differences = op("Sub", for_each_draw(z), op("Gather", traits, donors))
    shifts = op("MatMul", op("Mul", differences, for_each_draw(known)), filler.slopes)
    filled = op("Add", op("Gather", filler.reference.T, donors), op.take(shifts, filler.places, 2))
    drawn = op("Where", for_each_draw(gaps), filled, for_each_draw(values))
    return op("Reshape", drawn, [-1, len(filler.reference)])
