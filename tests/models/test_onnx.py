import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import numpy as np
import onnx
import onnxruntime
import pytest

from keynodes.options.algorithm import TransferFunction
from keynodes.tables.cells import as_text
from tests.models.support import (
    fit,
    pair_model,
    pets,
    pets_model,
    plant,
    plant_model,
    shop,
    shop_model,
)
from tests.support.backends import missing

FUNCTIONS = list(get_args(TransferFunction))
OLD_RUNTIME = Path(sys.prefix, "old-onnxruntime", "bin", "python")  # `make test` installs it
ASK_OLD_RUNTIME = """
import json, sys, numpy, onnxruntime
feed = {k: numpy.array(v, object if type(v[0]) is str else float) for k, v in json.load(sys.stdin)}
print(json.dumps(onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0].tolist()))
"""


def feed_for(data, columns):
    feed = {}
    for port in onnx.load_from_string(data).graph.input:
        cells = np.asarray(columns[port.name])
        if port.type.tensor_type.elem_type == onnx.TensorProto.STRING:
            feed[port.name] = np.array([as_text(cell) or "" for cell in cells.tolist()], object)
        elif cells.dtype.kind == "U":
            feed[port.name] = cells.astype("datetime64[s]").astype(float)
        else:
            feed[port.name] = cells.astype(float)
    return feed


def run(model, columns, variant=None):
    data = model.to_onnx(variant)
    onnx.checker.check_model(data, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data, options)
    names = [port.name for port in session.get_outputs()]
    return dict(zip(names, session.run(None, feed_for(data, columns)), strict=True))


def check(model, columns, variant=None):
    found, expected = run(model, columns, variant), model.predict(columns, variant=variant)
    if expected.classes:
        np.testing.assert_allclose(found["probabilities"], expected.probabilities, atol=2e-5)
        assert found["prediction"].tolist() == expected.predictions
    else:
        assert list(found) == ["prediction"]
        assert found["prediction"].shape == expected.predictions.shape
        scales = model.loss.scales
        pair = found["prediction"] / scales, expected.predictions / scales
        np.testing.assert_allclose(*pair, rtol=2e-5, atol=2e-5)


def spoilt(columns):
    """With nulls, unknown levels and wild values, alone and together."""
    random, result = np.random.default_rng(0), {}
    for name, column in columns.items():
        cells = np.asarray(column).tolist()
        is_number = isinstance(cells[0], float)
        for odd in [] if name == "when" else [None, 40.0 if is_number else "new"]:
            for row in random.choice(len(cells), len(cells) // 10):
                cells[row] = odd
        result[name] = np.array(cells, float if is_number else None if name == "when" else object)
    return result


@pytest.mark.parametrize("variant", [None, "auto", "full", "key", "top-1"])
def test_each_variant(variant):
    check(plant_model(), spoilt(plant(300, seed=1)), variant)


def test_a_named_variant_takes_only_its_columns():
    inputs = onnx.load_from_string(plant_model().to_onnx("key")).graph.input
    kinds = [(one.name, one.type.tensor_type.elem_type) for one in inputs]
    double, string = onnx.TensorProto.DOUBLE, onnx.TensorProto.STRING
    assert kinds == [("a", double), ("b", double), ("size", string)]


@pytest.mark.parametrize("rows", [1, 50])
def test_rows_with_no_gaps(rows):
    check(plant_model(), plant(rows, seed=1))


@pytest.mark.parametrize("spoil", [dict, spoilt])
def test_an_old_runtime_answers_with_and_without_gaps(spoil, tmp_path):
    if not OLD_RUNTIME.exists():
        missing("needs an old onnxruntime: run `make old-onnxruntime`, which takes Python 3.11")
    model, columns, file = shop_model(), spoil(shop(30, seed=1)), tmp_path / "model.onnx"
    if spoil is dict:
        model, columns = plant_model(), plant(30, seed=1)
    file.write_bytes(model.to_onnx())
    feed = [(name, cells.tolist()) for name, cells in feed_for(file.read_bytes(), columns).items()]
    command = [OLD_RUNTIME, "-I", "-c", ASK_OLD_RUNTIME, file]
    printed = subprocess.check_output(command, input=json.dumps(feed), text=True)
    expected = model.predict(columns).predictions
    assert json.loads(printed) == pytest.approx(expected, abs=1e-4 * model.loss.scales[0])


@pytest.mark.parametrize(
    "job",
    [
        {"loss": "poisson", "exposure": "years"},
        {"loss": "tweedie"},
        {"loss": "quantile", "quantile": 0.1},
        {"loss": "squared"},
    ],
    ids=str,
)
def test_links_bounds_and_exposures(job):
    columns = plant(300) | {"years": np.resize([0.5, 1, 4], 300)}
    model = fit(columns | {"y": np.maximum(columns["y"], 0).round()}, **job)
    new = spoilt(plant(200, seed=1)) | {"years": np.resize([0, 1, 2.5], 200)}
    check(model, new)
    assert run(model, new)["prediction"].min() >= 0


@pytest.mark.parametrize("positive", [False, True])
def test_labels_follow_the_threshold(positive):
    columns = pets(300)
    decision = {"positive": positive, "threshold": 0.1}
    check(fit(columns | {"y": columns["y"] == "cat"}, decision=decision), spoilt(pets(200, seed=1)))


def test_a_code_for_missing_is_a_gap():
    columns = plant(300)
    columns["a"][::12] = -999
    model = fit(columns)
    check(model, columns)
    coded, blank = (run(model, columns | {"a": np.full(300, cell)}) for cell in (-999, np.nan))
    assert (coded["prediction"] == blank["prediction"]).all()


def test_dates_gaps_and_long_categories():
    features = shop_model().networks["full"].encoder.numbers
    assert any(one.period for one in features) and any(one.effects for one in features)
    check(shop_model(), spoilt(shop(300, seed=1)))


def test_several_targets():
    check(pair_model(), spoilt(plant(100, seed=1)))


def test_three_classes():
    check(pets_model(), spoilt(pets(200, seed=1)))


@pytest.mark.parametrize("labels", [(False, True), (3, 7), (0.5, 1.5)])
def test_two_classes_keep_their_labels(labels):
    columns = pets(200)
    model = fit(columns | {"y": np.array(labels)[(columns["y"] == "cat") * 1]})
    check(model, spoilt(columns))
    assert run(model, columns)["prediction"].dtype == np.array(labels).dtype


@pytest.mark.parametrize("links", [{}, {"segments": 0}, {"segments": 0, "soft_clip": False}])
def test_every_function_in_both_layers(links):
    columns = plant(200)
    targets = {f"y{i}": columns["y"] * (i + 1) for i in range(6)}
    algorithm = {"hidden_functions": FUNCTIONS, "output_functions": FUNCTIONS, "hidden_nodes": 12}
    model = fit(columns | targets, list(targets), ignore=["y"], algorithm=algorithm | links)
    check(model, spoilt(plant(100, seed=1)))


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_from_sigmoid_outputs(classes):
    columns = pets(200)
    columns["y"] = columns["y"] if classes == 3 else columns["y"] == "cat"
    check(fit(columns, algorithm={"output_functions": ["sigmoid"]}), spoilt(pets(100, seed=1)))


def test_only_categories_and_numbers_as_levels():
    random = np.random.default_rng(0)
    columns = {"grade": random.integers(1, 4, 200), "dose": random.choice([0.125, 2.0], 200)}
    model = fit(columns | {"y": columns["grade"] * columns["dose"]}, categorical=list(columns))
    check(model, {"grade": [1, 3, None, 9], "dose": [0.125, 2.0, 2.0, None]})


def test_a_column_may_have_any_name():
    x = np.random.default_rng(0).normal(size=(3, 100))
    columns = {"prediction": x[0], "constant_1": x[1], "Länge (m)": x[2]}
    model = fit(columns | {"y": x.sum(axis=0)})
    found = run(model, columns | {"prediction_": x[0]})["prediction"]
    assert found == pytest.approx(model.predict(columns).predictions, abs=1e-4)
