"""A variant as an ONNX model: one input for each column, and the same answers as `predict`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from onnx import TensorProto, ValueInfoProto, helper

from keynodes.export import imputation, network
from keynodes.export.builder import Builder, Tensor
from keynodes.inference.decisions import DecisionRule
from keynodes.inference.imputation import DRAWS
from keynodes.inference.variant_predictor import VariantPredictor
from keynodes.losses import TweedieDeviance
from keynodes.results.description import Label, ModelDescription
from keynodes.tables import Rule
from keynodes.tables.categories import UNKNOWN, Levels
from keynodes.tables.cells import as_text
from keynodes.tables.rule import with_float32

_OUTPUTS = ("prediction", "probabilities")
_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 3}, 8  # old enough for any runtime in use
_MISSING = -2
_NOTES = {
    "number": "A number; NaN is missing.",
    "datetime": "Seconds since 1970-01-01 UTC; NaN is missing.",
    "category": "A level, exactly as the model lists it; the empty string is missing.",
}


def export(served: VariantPredictor, description: ModelDescription) -> bytes:
    exposure = description.exposure
    names = _input_names([*served.columns, *([exposure.name] if exposure else [])])
    op = Builder({*names.values(), *_OUTPUTS})
    columns = [_column(op, names[rule.name], rule) for rule in served.rules]
    answers = _answers(op, op("Concat", *columns, axis=1), served)

    if exposure and isinstance(served.loss, TweedieDeviance):
        amounts = op("Unsqueeze", names[exposure.name], [1])
        amounts = op("Where", op("Less", amounts, 0.0), np.nan, amounts)
        answers = op("Mul", answers, op("Div", amounts, served.loss.unit_exposure))

    width = len(description.targets)
    if classes := description.classes:
        labels = _labels(classes)
        op.rename(op("Gather", labels, _classes(op, answers, served.rule)), "prediction")
        op.rename(answers, "probabilities")
        outputs = [
            _port("prediction", helper.np_dtype_to_tensor_dtype(labels.dtype)),
            _port("probabilities", TensorProto.DOUBLE, len(classes)),
        ]
    else:
        op.rename(answers if width > 1 else op.take(answers, 0), "prediction")
        outputs = [_port("prediction", TensorProto.DOUBLE, *[width] * (width > 1))]
    inputs = [
        _port(
            names[one.name],
            TensorProto.STRING if one.type == "category" else TensorProto.DOUBLE,
            note=_NOTES[one.type],
        )
        for one in description.request_columns
        if one.name in names
    ]
    model = helper.make_model(
        helper.make_graph(op.nodes, served.variant, inputs, outputs, op.constants),
        producer_name="keynodes",
        opset_imports=[helper.make_opsetid(*pair) for pair in _OPSETS.items()],
        ir_version=_IR_VERSION,
    )
    facts: dict[str, object] = {"targets": description.targets, "classes": classes}
    if served.rule and classes:
        facts |= {"positive": classes[served.rule.positive], "threshold": served.rule.threshold}
    written = {
        name: orjson.dumps(fact).decode() for name, fact in facts.items() if fact is not None
    }
    helper.set_model_props(model, written | {"variant": served.variant})
    return bytes(model.SerializeToString())


def _answers(op: Builder, values: Tensor, served: VariantPredictor) -> Tensor:
    """Only rows with gaps are drawn for. The network takes their draws after the rows."""
    gaps = imputation.gaps(op, values, served.training_range)
    counts = op("ReduceSum", op("Cast", gaps, to=TensorProto.FLOAT), [1], keepdims=0)
    holed = op("Reshape", op("NonZero", counts), [-1])
    # One row more, since onnxruntime before 1.31 dies of a division by zero in an empty `TopK`.
    spare = np.zeros((1, len(served.columns)))
    drawn = imputation.draws(
        op,
        op("Concat", op("Gather", values, holed), spare, axis=0),
        op("Concat", op("Gather", gaps, holed), spare != 0, axis=0),
        served.imputer,
    )
    loss = served.loss
    each = network.answers(op, op("Concat", values, drawn, axis=0), served.network, loss)
    sizes = op("Concat", op("Shape", values, end=1), op("Shape", drawn, end=1), axis=0)
    own, of_draws = op.several(2, "Split", each, sizes, axis=0)
    by_row = op("Reshape", of_draws, [-1, DRAWS, loss.classes or loss.size])
    means = op("Div", op("ReduceSum", by_row, [1], keepdims=0), float(DRAWS))
    return op("ScatterND", own, op("Unsqueeze", holed, [1]), op("Slice", means, [0], [-1]))


def _classes(op: Builder, probabilities: Tensor, rule: DecisionRule | None) -> Tensor:
    if rule is None:
        return op("ArgMax", probabilities, axis=1, keepdims=0)
    is_positive = op("GreaterOrEqual", op.take(probabilities, rule.positive), rule.threshold)
    return op("Where", is_positive, rule.positive, 1 - rule.positive)


def _column(op: Builder, name: str, rule: Rule) -> Tensor:
    """`[rows, 1]`, as `Reader` would read it."""
    if rule.kind == "category":
        spellings = {k: v for k, v in Levels(rule).exact.items() if isinstance(k, str)}
        for index, level in enumerate(rule.levels):  # Python's own spellings too: True, 2.0
            spellings |= {str(level): spellings.get(str(level), index), f"{as_text(level)}": index}
        codes = op(
            "LabelEncoder",
            name,
            domain="ai.onnx.ml",
            keys_strings=list(spellings),
            values_int64s=[int(code) if code == code else _MISSING for code in spellings.values()],
            default_int64=int(UNKNOWN),
        )
        doubles = op("Cast", codes, to=TensorProto.DOUBLE)
        name = op("Where", op("Equal", codes, _MISSING), np.nan, doubles)
    for code in with_float32(rule.codes) if rule.kind == "number" else ():
        name = op("Where", op("Equal", name, code), np.nan, name)
    return op("Unsqueeze", name, [1])


def _input_names(columns: Sequence[str]) -> dict[str, str]:
    """ONNX has one name space, so a column that has an output's name gains an underscore."""
    names, taken = {}, {*columns, *_OUTPUTS}
    for column in columns:
        name = column
        while column in _OUTPUTS and name in taken:
            name += "_"
        names[column] = name
    return names


def _labels(classes: list[Label]) -> NDArray[Any]:
    kinds = set(map(type, classes))
    if kinds == {bool} or kinds <= {int, float}:
        return np.array(classes)
    return np.array([as_text(label) for label in classes], object)


def _port(name: str, kind: int, *width: int, note: str = "") -> ValueInfoProto:
    return helper.make_tensor_value_info(name, kind, ["rows", *width], note)
