"""`kernels.derive` as ONNX nodes. Every tensor is `[rows, 1]`."""

import numpy as np
from onnx import TensorProto

from keynodes.encoding.derivations import Arithmetic, Lookup
from keynodes.encoding.features import NumberFeature
from keynodes.export.builder import Builder, Tensor
from keynodes.export.time_level import level_at
from keynodes.kernels.derive import MISSING_KEY

_OPERATORS = {"difference": "Sub", "ratio": "Div", "product": "Mul"}


def derived_number(op: Builder, feature: NumberFeature, first: Tensor, second: Tensor) -> Tensor:
    if isinstance(feature.derivation, Arithmetic):
        return _arithmetic(op, feature.derivation, first, second)
    if isinstance(feature.derivation, Lookup):
        return _lookup(op, feature.derivation, first, second)
    if feature.time_level:
        return level_at(op, first, feature.time_level)
    if feature.effects is not None:
        codes = op("Cast", op("Where", op("IsNaN", first), -1.0, first), to=TensorProto.INT64)
        return op("Gather", np.append(feature.effects, 0.0), codes)
    rest = op("Mod", first, feature.period, fmod=1)
    return op("Where", op("Less", rest, 0.0), op("Add", rest, feature.period), rest)


def _arithmetic(op: Builder, how: Arithmetic, first: Tensor, second: Tensor) -> Tensor:
    """By comparisons, since runtimes differ on what Min and Max make of NaN."""
    if how.operation == "ratio":  # -0.0 is 0.0
        second = op("Where", op("Equal", second, 0.0), op("Abs", second), second)
    value = op(_OPERATORS[how.operation], first, second)
    value = op("Where", op("Less", value, how.low), how.low, value)
    return op("Where", op("Greater", value, how.high), how.high, value)


def _lookup(op: Builder, how: Lookup, first: Tensor, second: Tensor) -> Tensor:
    """A binary search, unrolled."""
    a, b = (op("Where", op("IsNaN", one), MISSING_KEY, one) for one in (first, second))
    firsts, seconds = op.constant(how.first_keys), op.constant(how.second_keys)
    at = op("Cast", op("IsNaN", a), to=TensorProto.INT64)  # zeros
    left = len(how.effects)
    while left > 1:
        middle = op("Add", at, np.int64(left // 2))
        key, other = op("Gather", firsts, middle), op("Gather", seconds, middle)
        is_tie = op("And", op("Equal", key, a), op("LessOrEqual", other, b))
        at, left = op("Where", op("Or", op("Less", key, a), is_tie), middle, at), left - left // 2
    matches = (op("Equal", op("Gather", keys, at), x) for keys, x in ((firsts, a), (seconds, b)))
    return op("Where", op("And", *matches), op("Gather", how.effects, at), 0.0)
