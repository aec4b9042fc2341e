"""A date's wandering level as ONNX nodes."""

import numpy as np
from onnx import TensorProto

from keynodes.encoding.time_level import TimeLevel
from keynodes.export.builder import Builder, Tensor


def level_at(op: Builder, times: Tensor, level: TimeLevel) -> Tensor:
    known = op("Where", op("IsNaN", times), level.last, times)
    places = op("Add", op("Div", op("Sub", known, level.start), level.step), 0.5)
    steps = op("Cast", op.clip(places, 0.0, len(level.levels) - 1.0), to=TensorProto.INT64)
    return op("Gather", np.array(level.levels), steps)
