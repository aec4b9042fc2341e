import gzip
import io
import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from prometheus_client import CollectorRegistry

import keynodes
from keynodes.limits import DEFAULT_LIMITS
from keynodes_service import predictions
from keynodes_service.models import loaded
from keynodes_service.models.loaded import Loaded
from keynodes_service.models.schemas import Question
from keynodes_service.models.store import Version
from keynodes_service.models.wire import file_headers
from keynodes_service.monitoring.metrics import ModelMetrics
from keynodes_service.monitoring.usage import Usage
from tests.serving.models import KEY_ROW, ROW, Y, predict, trained, upload
from tests.support.api import refusal

PATH = "/v1/models/line/predict"
CSV = b"a,b,site\n0.5,0.25,north\n0.1,0.9,south\n"


def test_the_key_nodes_alone_are_enough(served):
    answer = predict(served, "line", [KEY_ROW])
    assert answer == {
        "model": "line@1",
        "digest": served.ok("GET", "/v1/models/line")["digest"],
        "variant": "key",
        "predictions": [pytest.approx(Y, abs=0.1)],
        "warnings": [],
    }


@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"rows": pl.read_csv(CSV).to_dicts()}},
        {"json": {"columns": pl.read_csv(CSV).to_dict(as_series=False)}},
        {"content": b"\n" + pl.read_csv(CSV).write_json().encode()},
        {"content": CSV, "headers": {"content-type": "application/json"}},
        {"content": gzip.compress(CSV)},
        {"files": {"file": ("new.csv", CSV)}},
        {"content": b"A;B;Site\r\n0,5;0,25;north\r\n0,1;0,9;south\r\n"},
        {"content": CSV.replace(b",", b"!"), "params": {"separator": "!"}},
    ],
)
def test_every_form_of_a_table_gives_the_library_s_answer(served, sent):
    expected = trained("line").predict(CSV).predictions
    assert served.ok("POST", PATH, **sent)["predictions"] == pytest.approx(expected, abs=1e-6)


def test_a_large_request_gives_what_small_ones_do(served):
    a = np.linspace(0, 1, 30_000).tolist()
    columns = {"a": a, "b": a[::-1], "site": ["north", "south"] * 15_000}
    large = served.ok("POST", PATH, json={"columns": columns})["predictions"]
    small = predict(served, "line", [{"a": 1, "b": 0, "site": "south"}])["predictions"]
    assert (len(large), large[-1]) == (30_000, pytest.approx(small[0], abs=1e-5))


def test_labels_come_back_as_they_were_uploaded(served):
    answer = predict(served, "animals", [{"a": 0.9, "b": 0.1, "noise1": None}])
    assert (answer["predictions"], answer["classes"]) == (["cat"], ["cat", "dog"])
    assert answer["probabilities"][0][0] > 0.9
    assert json.dumps(predict(served, "grades", [{"a": 0.5, "dose": 0.7}])["predictions"]) == "[3]"


def test_intervals_and_effects(served):
    answer = predict(served, "line", interval=0.9, explain=True, variant="full")
    (value,), (effects,) = answer["predictions"], answer["effects"]
    assert answer["lower"][0] < value < answer["upper"][0]
    assert effects.keys() == ROW.keys()
    assert answer["baseline"][0] + sum(effects.values()) == pytest.approx(value, abs=1e-4)


def test_several_targets(served):
    answer = predict(served, "pair", [{"a": 0.6, "b": 0.2}], interval=0.5)
    assert answer["targets"] == ["sum", "gap"]
    assert answer["predictions"] == [pytest.approx([0.8, 0.4], abs=0.05)]
    assert np.shape(answer["lower"]) == (1, 2)


def test_a_csv_reply_keeps_the_warnings(served):
    rows = [KEY_ROW, KEY_ROW | {"site": "öst\r\nX-Evil: 1"}]
    reply = served.post(PATH, json={"rows": rows}, headers={"accept": "text/csv"})
    answer = predict(served, "line", rows)
    assert pl.read_csv(reply.content).to_dict(as_series=False) == {
        "prediction": answer["predictions"]
    }
    assert json.loads(reply.headers["keynodes-warnings"]) == answer["warnings"] != []
    assert (reply.headers["keynodes-model"], reply.headers["keynodes-variant"]) == ("line@1", "key")


def test_warnings_never_outgrow_a_proxy_s_header_buffer():
    header = file_headers("m@1", "key", ["😀" * 2000, *["word " * 40] * 99])["Keynodes-Warnings"]
    shown = json.loads(header)
    assert len(header) < 3200
    assert shown[0].startswith("😀")
    assert shown[-1].startswith(f"{101 - len(shown)} more warnings")


@pytest.mark.parametrize(
    ("accept", "query", "kind"),
    [
        ("*/*", "?format=csv", "text/csv"),
        ("text/csv", "?format=json", "application/json"),
        ("Text/CSV; charset=utf-8, */*", "", "text/csv"),
        ("application/json, text/csv;q=0.9", "", "application/json"),
        ("application/json;q=0.25, text/csv;q=0.3", "", "text/csv"),
        ("text/csv;q=0.0", "", "application/json"),
    ],
)
def test_the_reply_s_format(served, accept, query, kind):
    reply = served.post(PATH + query, json={"rows": [ROW]}, headers={"accept": accept})
    assert reply.headers["content-type"].startswith(kind)


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("?varient=key", [ROW], "varient: there is no such field"),
        ("?variant=key&variant=full", [ROW], "'variant' twice"),
        ("?variant=top-9", [ROW], "no variant 'top-9'"),
        ("?interval=90", [ROW], "interval: Input should be less than 1"),
        ("?interval=nan", [ROW], "interval"),
        ("", [{"a": 1, "bb": 1, "site": "north"}], "lacks 'b'"),
        ("", [ROW, ROW | {"a": "abc"}], "Row 2, column 'a'"),
        ("", {"rows": [ROW], "variant": "key"}, "'variant' beside 'rows'"),
        ("", {"rows": "table.csv"}, "not a list"),
    ],
)
def test_a_mistake_is_named(served, query, body, cause):
    assert cause in refusal(served.post(PATH + query, json=body), 422)


def test_a_json_string_is_not_a_path(served, tmp_path):
    (tmp_path / "table.csv").write_bytes(CSV)
    refusal(served.post(PATH, json=str(tmp_path / "table.csv")), 422)


def test_no_rows_give_no_predictions(served):
    assert predict(served, "line", [])["predictions"] == []
    assert "lacks" in refusal(served.post(PATH, json={}), 422)


def test_no_body_no_model_and_the_wrong_kind_of_model(served):
    refusal(served.post(PATH), 422)
    assert "newest version, 1" in refusal(served.post("/v1/models/line@2/predict", json=[ROW]), 404)
    assert "/forecast" in refusal(served.post("/v1/models/sales/predict", json=[ROW]), 422)


def test_the_limit_on_rows_leaves_scoring_open(start_api):
    api = start_api(limits={"request_rows": 2})
    upload(api, "line")
    assert len(predict(api, "line", [ROW] * 2)["predictions"]) == 2
    assert "line@1/score" in refusal(api.post(PATH, json=[ROW] * 3), 413)
    unparsed = json.dumps([ROW] * 5000).replace("}]", "}, never reached]")
    assert "over 2 rows" in refusal(api.post(PATH, content=unparsed), 413)
    tensors = [{"name": k, "datatype": "FP64", "shape": [3], "data": [1] * 3} for k in "ab"]
    assert api.post("/v2/models/line/infer", json={"inputs": tensors}).status_code == 413
    assert (
        len(pl.read_csv(io.BytesIO(api.post("/v1/models/line/score", json=[ROW] * 3).content))) == 3
    )


def test_small_requests_pass_costly_ones(served, monkeypatch):
    entered, release, real = threading.Event(), threading.Event(), keynodes.Model.predict

    def slow(model, cells, **options):
        if cells.rows > 100:
            entered.set()
            release.wait(60)
        return real(model, cells, **options)

    predict(served, "line")
    monkeypatch.setattr(keynodes.Model, "predict", slow)
    many = {"columns": {name: [value] * 20_000 for name, value in KEY_ROW.items()}}
    with ThreadPoolExecutor(6) as pool:
        costly = [pool.submit(served.post, PATH, json=many) for _ in range(3)]
        costly += [pool.submit(served.post, f"{PATH}?explain=1", json=many) for _ in range(3)]
        assert entered.wait(60)
        try:
            for _ in range(10):
                assert served.post(PATH, json=[ROW], timeout=20).status_code == 200
                assert served.post(f"{PATH}?explain=1", content=CSV, timeout=20).status_code == 200
            assert not any(request.done() for request in costly)
        finally:
            release.set()
        assert [request.result().status_code for request in costly] == [200] * 6


def test_rows_that_prove_costly_leave_the_event_loop(monkeypatch):
    usage = Usage(trained("line"), ModelMetrics(CollectorRegistry()).series("default", "line"))
    model = Loaded(Version("id", "default", "line", 1, "digest"), trained("line"), usage)
    question = Question()
    cells, clock = keynodes.tables.read_cells([ROW] * 100), itertools.count(step=0.1)
    assert model.is_quick(100, explain=False)
    monkeypatch.setattr(loaded, "thread_time", clock.__next__)
    model.predict(cells, question, DEFAULT_LIMITS)
    assert model.cost(100).lane != "light" and not model.is_quick(100, explain=False)
    assert model.is_quick(1, explain=False)
    monkeypatch.setattr(loaded, "thread_time", lambda: 0)
    for _ in range(50):
        model.predict(cells, question, DEFAULT_LIMITS)
    assert model.is_quick(100, explain=False)


def test_the_described_routes_answer_as_the_fast_path_does(served, start_api, monkeypatch):
    real = predictions.fast_path
    monkeypatch.setattr(predictions, "fast_path", lambda api, context: real(api, context) and api)
    plain = start_api()
    upload(plain, "pair")
    tensors = [{"name": k, "datatype": "FP64", "shape": [1], "data": [0.5]} for k in "ab"]
    for path, body in {
        "/v1/models/pair/predict?interval=0.8": [{"a": 1, "b": 0}],
        "/v2/models/pair/infer": {"inputs": tensors},
        "/v2/models/pair/versions/1/infer": {"inputs": tensors},
    }.items():
        assert plain.ok("POST", path, json=body) == served.ok("POST", path, json=body)
    counted = served.get("/metrics").text
    for route in served.ok("GET", "/openapi.json")["paths"]:
        assert not route.endswith(("/infer", "/predict")) or f'route="{route}"' in counted


def test_a_threshold_moves_the_answer(served):
    row, path = {"a": 0.52, "b": 0.5, "noise1": 0.5}, "/v2/models/animals/infer"
    answers = [predict(served, "animals", [row], threshold=t)["predictions"] for t in (0, 1)]
    assert sorted(answers) == [["cat"], ["dog"]]
    inputs = [{"name": k, "datatype": "FP64", "shape": [1], "data": [v]} for k, v in row.items()]
    for threshold, answer in enumerate(answers):
        body = {"inputs": inputs, "parameters": {"threshold": threshold}}
        assert served.ok("POST", path, json=body)["outputs"][0]["data"] == answer
        scores = served.post(f"/v1/models/animals/score?threshold={threshold}", json=[row]).text
        assert scores.splitlines()[1].startswith(answer[0])
    refusal(served.post(f"{PATH}?threshold=0.5", json=[ROW]), 422)


def test_an_exposure_is_a_column_of_every_request(served):
    upload(served, "claims")
    one, two = predict(served, "claims", [{"a": 0.5, "years": n} for n in (1, 2)])["predictions"]
    assert two == pytest.approx(2 * one)
    assert predict(served, "claims", [])["predictions"] == []
    assert [x["name"] for x in served.ok("GET", "/v2/models/claims")["inputs"]] == ["a", "years"]
    matrix = {"name": "x", "datatype": "FP64", "shape": [1, 2], "data": [0.5, 2]}
    reply = served.ok("POST", "/v2/models/claims/versions/1/infer", json={"inputs": [matrix]})
    assert reply["outputs"][0]["data"] == [pytest.approx(two)]
    upload(served, "fewer-inputs", "claims")
    served.ok("PUT", "/v1/models/claims/aliases/live", json={"version": 2})
    back = served.put("/v1/models/claims/aliases/live", json={"version": 1})
    assert "exposure 'years'" in refusal(back, 409)


def test_stepwise_asks_for_inputs_until_the_answer_is_settled(served):
    row = {}
    while names := (answer := predict(served, "line", [row], stepwise=True))["measure_next"][0]:
        assert not row.keys() & names
        row |= {name: ROW[name] for name in names}
    assert row and answer["predictions"] == [pytest.approx(Y, abs=0.3)]
    both = predict(served, "line", [{}, row], stepwise="1")["measure_next"]
    assert [bool(names) for names in both] == [True, False]
    assert "measure_next" not in predict(served, "line", stepwise=False)
    assert "hasty" in refusal(served.post(f"{PATH}?stepwise=hasty", json=[row]), 422)
