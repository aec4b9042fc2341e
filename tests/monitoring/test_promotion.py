"""Track records, gates, and an alias's history."""

import pytest

from keynodes_service.models import routes
from tests.monitoring.support import actions, ask, drift, model_of, rows, store
from tests.serving.models import point, upload
from tests.support.api import Api, refusal
from tests.support.data import csv_of


@pytest.fixture
def api(each_api):
    return each_api


def gate_of(api, count=500, **fields):
    return {"dataset_id": api.upload(csv_of(rows(count)))["id"], **fields}


def history(api, name):
    return api.ok("GET", f"/v1/models/{name}/aliases/live/history")


def roll_back(api, name, **body):
    return api.post(f"/v1/models/{name}/aliases/live/rollback", json=body or None)


def live(api, name):
    return ask(api, f"{name}@live", rows(1), monitor=False).json()["model"]


def test_the_track_record_shows_each_error_beside_the_promise(api):
    store(api, "t", "good")
    path, promised = "/v1/models/t/track-record", model_of("good").description.variants
    assert ask(api, "t", rows(400), "evaluate").json()["recorded"] is None
    for _ in range(2):
        reply = ask(api, "t", rows(400), "evaluate", record=True, label="May").json()
    ask(api, "t", rows(400, noise=1.5), "evaluate", record=True, variant="key")
    bad, good = api.ok("GET", path)["items"]
    assert good == reply["recorded"] and good["label"] == "May"
    measured = {one["name"]: one["error"] for one in reply["variants"]}
    assert good["error"] == pytest.approx(measured[good["variant"]])
    assert bad["promised_error"] == next(one.error for one in promised if one.name == "key")
    assert (good["worse"], bad["worse"]) == (False, True) and bad["lower"] < 1.5 < bad["upper"]
    api.ok("DELETE", f"{path}/{bad['id']}")
    refusal(api.delete(f"{path}/{bad['id']}"), 404)
    assert api.ok("GET", path)["items"] == [good]
    assert actions(api, "t@1")[1:] == ["outcome.recorded"] * 2 + ["outcome.deleted"]
    refusal(api.post("/v1/models/t/evaluate?label=May", content=csv_of(rows(5))), 422)


def test_a_gate_stops_a_worse_version_and_passes_an_equal_one(api):
    store(api, "g", "good", "biased", "twin")
    gate = gate_of(api)
    assert "no version to compare" in point(api, "g", "live", 1, gate=gate).json()["warnings"][0]
    detail = refusal(point(api, "g", "live", 2, gate=gate, force=True), 409)
    assert "g@2 is worse than g@1" in detail and live(api, "g") == "g@1"
    query = {"previous": "g@live", **gate}
    assert api.ok("GET", "/v1/models/g@2/comparison", params=query)["finding"] in detail

    moved = point(api, "g", "live", 3, gate=gate).json()
    assert not moved["gate"]["worse"] and moved["gate"]["previous_model"] == "g@1"
    assert history(api, "g")["items"][0]["gate"] == moved["gate"]
    assert point(api, "g", "live", 2, gate=gate | {"tolerance": 0.6}).status_code == 200
    assert actions(api, "g@live") == ["alias.moved", "alias.refused"] + ["alias.moved"] * 2
    assert drift(api, "g@2")["rows"] == 0


def test_a_gate_that_cannot_judge_moves_nothing(api):
    store(api, "n", "good", "twin", "sign"), upload(api, "sales", "n")
    point(api, "n", "live", 1)
    untold = api.upload(csv_of({name: v for name, v in rows(50).items() if name != "y"}))
    for version, gate, status, words in [
        (2, {"dataset_id": "none"}, 404, "no dataset"),
        (2, gate_of(api, 20), 422, "takes 30"),
        (2, {"dataset_id": untold["id"]}, 422, "lacks the target"),
        (2, gate_of(api, variant="top-9"), 422, "no variant"),
        (3, gate_of(api), 422, "cannot be compared"),
        (4, gate_of(api), 422, "Forecasting"),
    ]:
        assert words in refusal(point(api, "n", "live", version, gate=gate, force=True), status)
    assert live(api, "n") == "n@1"


def test_rows_that_a_version_learned_from_vouch_for_nothing(api):
    store(api, "seen", "good"), point(api, "seen", "live", 1)
    gate = gate_of(api)
    api.train({"id": gate["dataset_id"]}, model="seen")
    assert "learned from" in refusal(point(api, "seen", "live", 2, gate=gate, force=True), 422)
    assert "learned from" in refusal(api.post("/v1/models/seen/evaluate?record=1", json=gate), 422)


def test_a_gate_does_not_hold_if_the_alias_moves_meanwhile(api, monkeypatch):
    store(api, "race", "biased", "good", "biased"), point(api, "race", "live", 1)
    real = routes.pass_gate

    async def overtaken(*given):
        found = await real(*given)
        await routes.run_in_threadpool(point, api, "race", "live", 2)
        return found

    monkeypatch.setattr(routes, "pass_gate", overtaken)
    assert "Try again" in refusal(point(api, "race", "live", 3, gate=gate_of(api)), 409)
    assert live(api, "race") == "race@2"


def test_rollbacks_undo_moves_one_by_one(api):
    store(api, "r", *["good"] * 4)
    refusal(roll_back(api, "r"), 404)
    for version in (1, 2, 2, 3):
        point(api, "r", "live", version)
    assert history(api, "r")["rollback_version"] == 2
    assert roll_back(api, "r", from_version=3).json()["version"] == 2 and live(api, "r") == "r@2"
    refusal(roll_back(api, "r", from_version=3), 409)
    point(api, "r", "live", 4)
    api.ok("DELETE", "/v1/models/r/aliases/live")
    assert [roll_back(api, "r").json()["version"] for _ in range(3)] == [4, 2, 1]
    assert "no earlier" in refusal(roll_back(api, "r"), 409)
    moves = history(api, "r")["items"][::-1]
    assert [one["version"] for one in moves] == [1, 2, 3, 2, 4, None, 4, 2, 1]
    assert [one["previous_version"] for one in moves] == [None, 1, 2, 3, 2, 4, None, 4, 2]
    assert [f"alias.{one['action']}" for one in moves] == actions(api, "r@live")


def test_a_rollback_breaks_no_caller_unasked_and_needs_its_version(api):
    store(api, "b", "twin", "good", "heat-only")
    for version in (1, 2, 3):
        point(api, "b", "live", version, force=True)
    assert "'load'" in refusal(roll_back(api, "b"), 409)
    assert roll_back(api, "b", force=True).json()["version"] == 2
    api.ok("DELETE", "/v1/models/b@1")
    assert "has been deleted" in refusal(roll_back(api, "b"), 409)
    api.ok("DELETE", "/v1/models/b/aliases/live"), api.ok("DELETE", "/v1/models/b")
    refusal(api.get("/v1/models/b/aliases/live/history"), 404)


def test_a_predict_key_may_look_but_not_change(start_api):
    api = start_api()
    store(api, "m", "good", "twin"), point(api, "m", "live", 1)
    api.ok("PUT", "/v1/models/m/aliases/live/shadow", json={"version": 2})
    admin = Api(api.url, api.ok("POST", "/v1/keys", json={"name": "a", "role": "admin"})["key"])
    user = Api(api.url, admin.ok("POST", "/v1/keys", json={"name": "u", "role": "predict"})["key"])
    for path in ("drift", "drift/alerts", "track-record", "aliases/live/shadow"):
        user.ok("GET", f"/v1/models/m/{path}")
    for call in (
        "POST evaluate?record=true",
        "DELETE track-record/any",
        "GET comparison",
        "GET aliases/live/history",
        "POST aliases/live/rollback",
        *(f"{method} aliases/live/shadow" for method in ("PUT", "DELETE")),
        *(f"{method} drift/webhook" for method in ("GET", "PUT", "DELETE")),
    ):
        method, path = call.split()
        refusal(user.request(method, f"/v1/models/m/{path}", json={}), 403)
    point(admin, "m", "live", 2)
    assert [one["key_name"] for one in history(admin, "m")["items"]] == ["a", None]
