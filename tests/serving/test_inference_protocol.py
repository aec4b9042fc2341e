import json
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from keynodes_service.inference_protocol.tensors import read_tensors
from tests.serving.models import point, predict

COLUMNS = {"a": [0.5, 0.25, np.nan], "b": [0.25, 1.0, 0.5], "site": ["north", "south", ""]}
ROWS = [
    {"a": 0.5, "b": 0.25, "site": "north"},
    {"a": 0.25, "b": 1.0, "site": "south"},
    {"a": None, "b": 0.5, "site": None},
]


@pytest.fixture
def client(served):
    with closing(triton.InferenceServerClient(served.url.removeprefix("http://"))) as client:
        yield client


def tensor(name, values, dtype=None, binary=True):
    array = np.asarray(values, dtype)
    array = array.astype(object) if array.dtype.kind == "U" else array
    given = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return given.set_data_from_numpy(array, binary_data=binary)


def test_health_and_metadata(client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert client.is_model_ready("line") and client.is_model_ready("line", "1")
    assert not client.is_model_ready("line", "2")
    line = client.get_model_metadata("line", "1", query_params={"variant": "key"})
    assert (line["name"], line["versions"]) == ("line", ["1"])
    assert [tuple(one.values()) for one in line["inputs"] + line["outputs"]] == [
        ("a", "FP64", [-1]),
        ("b", "FP64", [-1]),
        ("site", "BYTES", [-1]),
        ("prediction", "FP64", [-1]),
    ]
    assert [tuple(one.values()) for one in client.get_model_metadata("grades")["outputs"]] == [
        ("prediction", "INT64", [-1]),
        ("probabilities", "FP64", [-1, 3]),
    ]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("rows", [1, 3])
def test_inference_agrees_with_predict(served, client, binary, shape, rows):
    inputs = [tensor(k, np.reshape(v[:rows], shape), binary=binary) for k, v in COLUMNS.items()]
    outputs = None if binary else [triton.InferRequestedOutput("prediction", binary_data=False)]
    result = client.infer("line", inputs, request_id="r-1", outputs=outputs)
    expected, reply = predict(served, "line", ROWS[:rows]), result.get_response()
    assert result.as_numpy("prediction").tolist() == expected["predictions"]
    assert (reply["id"], reply["model_name"], reply["model_version"]) == ("r-1", "line", "1")
    assert reply["parameters"]["variant"] == "key"
    assert json.loads(reply["parameters"].get("warnings", "[]")) == expected["warnings"]
    assert ("data" in reply["outputs"][0]) is not binary


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int8, np.uint64])
@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
def test_any_type_of_number_compressed_or_not(client, dtype, compression):
    inputs = [tensor("a", [1, 1], dtype), tensor("b", [0, 1], dtype)]
    result = client.infer("pair", inputs, request_compression_algorithm=compression)
    assert result.as_numpy("prediction") == pytest.approx(np.array([[1, 1], [2, 0]]), abs=0.1)


def test_labels_and_probabilities(client):
    inputs = [tensor("a", [0.9, 0.1]), tensor("b", [0.1, 0.9]), tensor("noise1", [0.5, 0.5])]
    result = client.infer("animals", inputs)
    assert result.as_numpy("prediction").tolist() == [b"cat", b"dog"]
    assert result.as_numpy("probabilities") == pytest.approx(np.eye(2), abs=0.1)
    assert json.loads(result.get_response()["parameters"]["classes"]) == ["cat", "dog"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("doses", [[0.7], [0.1, 0.2, 0.7]])
def test_a_level_that_is_a_number_survives_fp32(client, doses, binary):
    inputs = [tensor(name, doses, np.float32, binary) for name in ("a", "dose")]
    result = client.infer("grades", inputs)
    assert result.as_numpy("prediction").tolist() == [1, 2, 3][-len(doses) :]
    assert "warnings" not in result.get_response()["parameters"]


def test_parameters_and_warnings(client):
    inputs = [tensor(name, values) for name, values in (COLUMNS | {"site": ["east"] * 3}).items()]
    parameters = {"variant": "key", "interval": 0.9, "explain": True}
    result = client.infer("line", inputs, parameters=parameters, priority=1, timeout=1000)
    value, lower, effects, baseline = map(
        result.as_numpy, ["prediction", "lower", "effects", "baseline"]
    )
    assert (lower < value).all()
    assert baseline + effects.sum(axis=1) == pytest.approx(value, abs=1e-4)
    assert json.loads(result.get_response()["parameters"]["inputs"]) == list(COLUMNS)
    assert "'east'" in result.get_response()["parameters"]["warnings"]


@pytest.mark.parametrize("binary", [True, False])
def test_one_matrix_is_taken_only_for_a_numbered_version(served, client, binary):
    matrix = [tensor("x", [[0.6, 0.2], [0.1, 0.5]], binary=binary)]
    expected = predict(served, "pair", [{"a": 0.6, "b": 0.2}, {"a": 0.1, "b": 0.5}])
    assert (
        client.infer("pair", matrix, "1").as_numpy("prediction").tolist() == expected["predictions"]
    )
    point(served, "pair", "live", 1)
    for name, version in [("pair", ""), ("pair", "live"), ("pair@live", "")]:
        with pytest.raises(InferenceServerException, match="numbered version"):
            client.infer(name, matrix, version)
    with pytest.raises(InferenceServerException, match="takes 3: 'a', 'b', 'noise1'"):
        client.infer("animals", matrix, "1")
    with pytest.raises(InferenceServerException, match="'site' holds words"):
        client.infer("line", [tensor("x", [[0.5, 0.5, 1]])], "1", parameters={"variant": "key"})


def test_json_data_may_be_nested(served):
    def infer(data):
        inputs = [{"name": "x", "datatype": "FP32", "shape": [2, 2], "data": data}]
        return served.post("/v2/models/pair/versions/1/infer", json={"inputs": inputs})

    assert infer([[1, 0], [0, 1]]).json() == infer([1, 0, 0, 1]).json()
    assert infer([1, 0, 0, 1]).json()["outputs"][0]["shape"] == [2, 2]
    assert "shape" in infer([[1, 0, 0], [1]]).json()["error"]


B = {"name": "b", "datatype": "FP64", "shape": [1], "data": [0.5]}
A = B | {"name": "a"}


def raw(datatype, size):
    return {
        "name": "a",
        "datatype": datatype,
        "shape": [1],
        "parameters": {"binary_data_size": size},
    }


@pytest.mark.parametrize(
    ("request_", "tail", "cause"),
    [
        ([], b"", "JSON object"),
        ({"inputs": []}, b"", "needs `inputs`"),
        ({"inputs": [A]}, b"", "lacks 'b'"),
        ({"inputs": [A, A, B]}, b"", "two inputs named 'a'"),
        ({"inputs": [A | {"shape": [2]}, B]}, b"", "not its shape [2]"),
        ({"inputs": [A | {"shape": [-1]}, B]}, b"", "[rows] or [rows, columns]"),
        ({"inputs": [A | {"shape": [2], "data": [1, 2]}, B]}, b"", "differ in length"),
        ({"inputs": [A | {"shape": [2**70, 0], "data": []}]}, b"", "shape"),
        ({"inputs": [A | {"datatype": ["FP64"]}, B]}, b"", "datatype"),
        ({"inputs": [A | {"data": ["abc"]}, B]}, b"", "Row 1, column 'a'"),
        ({"inputs": [A, B], "parameters": {"varient": "key"}}, b"", "varient: there is no such"),
        ({"inputs": [A, B], "parameters": {"variant": ["key"]}}, b"", "Each parameter"),
        ({"inputs": [A, B], "outputs": [{"name": "y"}]}, b"", "no output 'y'"),
        ({"inputs": [A, B], "outputs": ["prediction"]}, b"", "list of objects"),
        ({"inputs": [A, B], "output": []}, b"", "unknown 'output'"),
        ({"inputs": [A, B]}, b"12", "2 bytes that no input declares"),
        ({"inputs": [raw("FP64", 8), B]}, b"1234", "4 are left"),
        ({"inputs": [raw("FP64", 7), B]}, b"1234567", "not whole FP64"),
        ({"inputs": [raw("FP64", -8), B]}, b"", "binary_data_size"),
        ({"inputs": [raw("FP64", 8), B]}, np.float64("inf").tobytes(), "Row 1, column 'a'"),
        ({"inputs": [raw("BYTES", 5), B]}, b"\x09\0\0\x001", "cut short"),
        ({"inputs": [raw("BYTES", 5), B]}, b"\x01\0\0\0\xff", "not UTF-8"),
    ],
)
def test_a_mistake_is_named_in_the_protocol_s_shape(served, request_, tail, cause):
    head = json.dumps(request_).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = served.post("/v2/models/pair/infer", content=head + tail, headers=headers)
    assert (reply.status_code, list(reply.json())) == (422, ["error"])
    assert cause in reply.json()["error"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.text("a\0\x01é", max_size=3) | st.sampled_from(["a" * 256, "b" * 300]), min_size=1)
)
def test_strings_are_read_as_they_were_framed(words):
    words = ["first"] * 150 + words
    data = b"".join(len(word.encode()).to_bytes(4, "little") + word.encode() for word in words)
    given = raw("BYTES", len(data)) | {"shape": [len(words)]}
    assert read_tensors([given], memoryview(data))[0].values == words


def test_base64_text_is_decoded(served):
    def ask(site, **parameters):
        inputs = [
            {"name": name, "datatype": "FP64", "shape": [1], "data": [0.5]} for name in ("a", "b")
        ]
        words = {"name": "site", "datatype": "BYTES", "shape": [1], "data": [site]}
        body = {"inputs": [*inputs, words | {"parameters": parameters}]}
        return served.post("/v2/models/line/infer", json=body).json()

    assert (
        ask("bm9ydGg=", content_type="base64") == ask("north", content_type="str") != ask("south")
    )
    assert "not the base64" in ask("north!", content_type="base64")["error"]
