"""Evaluation, curves, fit, forecasts and ONNX, and who may have each."""

import numpy as np
import onnxruntime
import polars as pl
import pytest

from tests.serving.models import KEY_ROW, ROW, monthly, predict, upload
from tests.support.api import Api, refusal
from tests.support.data import regression_csv

FORECAST = "/v1/models/sales/forecast"


def test_evaluation_of_a_dataset_or_a_file(served):
    table, path = regression_csv(seed=1), "/v1/models/line/evaluate"
    stored = served.ok("POST", path, json={"dataset_id": served.upload(table)["id"]})
    assert stored == served.ok("POST", path, content=table)
    answers = served.ok("POST", "/v1/models/line/predict?variant=key", content=table)
    misses = pl.read_csv(table)["y"].to_numpy() - answers["predictions"]
    key = next(one for one in stored["variants"] if one["name"] == "key")
    assert key["metrics"]["rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)))
    refusal(served.post(path, json={"dataset_id": "none"}), 404)
    assert "no such field" in refusal(served.post(path, json={"dataset_id": "a", "x": 1}), 422)
    assert "'y'" in refusal(served.post(path, json={"rows": [ROW]}), 422)


def test_curves_and_fit(served):
    curves = {one["input"]: one for one in served.ok("GET", "/v1/models/line/curves")["curves"]}
    assert curves.keys() == KEY_ROW.keys()
    slope = np.polyfit(curves["a"]["values"], curves["a"]["responses"][0], 1)[0]
    assert slope == pytest.approx(3, abs=0.2)
    (sample,) = served.ok("GET", "/v1/models/line/fit?variant=full")["samples"]
    assert np.corrcoef(sample["actual"], sample["predicted"])[0, 1] > 0.99
    for route in ("curves?", "fit?", "export?", "export?format=onnx&"):
        assert "no variant" in refusal(served.get(f"/v1/models/line/{route}variant=best"), 422)


def test_onnx_agrees_with_predict(served):
    reply = served.get("/v1/models/line/export?format=onnx&variant=key")
    assert reply.headers["content-disposition"] == 'attachment; filename="line-1-key.onnx"'
    session = onnxruntime.InferenceSession(reply.content)
    feeds = {name: np.array([value]) for name, value in KEY_ROW.items()}
    expected = predict(served, "line", [KEY_ROW])["predictions"]
    assert session.run(["prediction"], feeds)[0].tolist() == pytest.approx(expected, abs=1e-4)


def test_an_empty_request_continues_the_training_series(served):
    answer = served.ok("POST", FORECAST, json={})
    assert answer == served.ok("POST", FORECAST)
    assert (answer["model"], answer["interval"]) == ("sales@1", 0.9)
    assert [(step["series"], step["time"]) for step in answer["forecasts"]] == [
        (shop, f"2026-0{month}-01") for shop in ("east", "west") for month in (1, 2, 3)
    ]
    assert answer["forecasts"][0]["value"] == pytest.approx(100, rel=0.05)
    assert (
        pl.read_csv(served.post(f"{FORECAST}?format=csv").content).to_dicts() == answer["forecasts"]
    )


def test_history_in_any_form(served):
    rows = monthly(39, level=200)
    answer = served.ok("POST", FORECAST, json={"history": rows, "interval": 0.5})
    assert (answer["interval"], answer["forecasts"][0]["time"]) == (0.5, "2023-04-01")
    assert answer["forecasts"][0]["value"] == pytest.approx(220, rel=0.05)
    frame = pl.DataFrame(rows)
    for sent in (
        {"json": {"rows": rows}},
        {"json": {"history": frame.to_dict(as_series=False)}},
        {"files": {"file": frame.write_csv().encode()}},
        {"content": frame.write_ndjson()},
    ):
        assert served.ok("POST", f"{FORECAST}?interval=0.5", **sent) == answer


def test_the_future_as_rows_or_as_a_file(served):
    path = f"/v1/models/{upload(served, 'sales-by-price')}/forecast"
    assert "'price'" in refusal(served.post(path), 422)
    cheap = served.ok("POST", path, json={"future": [{"month": "2026-01-01", "price": 0.1}]})
    assert cheap == served.ok("POST", path, files={"future": b"month,price\n2026-01-01,0.1\n"})
    dear = served.ok("POST", path, files={"future": b"month,price\n2026-01-01,0.9\n"})
    assert dear["forecasts"][0]["value"] < cheap["forecasts"][0]["value"] - 15


def test_mistakes_with_forecasts(served, tmp_path):
    pl.DataFrame(monthly()).write_csv(tmp_path / "history.csv")
    for body, cause in [
        ({"histroy": monthly()}, "histroy: there is no such field"),
        ({"history": str(tmp_path / "history.csv")}, "history"),
        ({"future": str(tmp_path / "history.csv")}, "future"),
        ({"interval": 0.8}, "different values of `interval`"),
    ]:
        assert cause in refusal(served.post(f"{FORECAST}?interval=0.5", json=body), 422)
    assert "forecast" in refusal(served.post("/v1/models/line/forecast"), 422)
    assert "forecast" in refusal(served.get("/v1/models/line/fitted"), 422)


def test_a_training_series_beside_its_fit(served):
    answer = served.ok("GET", "/v1/models/sales/fitted?series=west")
    assert [step["value"] for step in answer["history"]] == pytest.approx(
        [row["sales"] for row in monthly(level=50)]
    )


@pytest.mark.parametrize("route", ["curves", "fit", "key-nodes", "export", "export?format=onnx"])
@pytest.mark.parametrize("kind", ["animals", "pair", "sales"])
def test_each_kind_of_model_answers_or_says_why_not(served, kind, route):
    reply = served.get(f"/v1/models/{kind}/{route}")
    assert reply.status_code == 200 or (kind == "sales" and "forecast" in refusal(reply, 422))


def test_a_predict_key_never_sees_training_rows_or_weights(start_api):
    api = start_api()
    upload(api, "line"), upload(api, "sales")
    dataset = api.upload()
    caller = Api(api.url, api.ok("POST", "/v1/keys", json={"name": "x", "role": "predict"})["key"])
    for route in ("line/fit", "sales/fitted", "line/export"):
        refusal(caller.get(f"/v1/models/{route}"), 403)
    refusal(caller.post("/v1/models/line/evaluate", json={"dataset_id": dataset["id"]}), 403)
    for route in ("predict", "score", "evaluate"):
        assert caller.post(f"/v1/models/line/{route}", content=regression_csv()).status_code == 200
    caller.ok("POST", FORECAST)
    for path in ("/v1/models/line/curves", "/v1/models/line/versions", "/v2/models/line"):
        caller.ok("GET", path)
