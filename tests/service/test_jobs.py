import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import keynodes
from keynodes_service.jobs.schemas import MODEL_NAME
from keynodes_service.models.naming import default_model_name
from tests.support import script as fate
from tests.support.api import eventually, refusal
from tests.support.data import classification_csv, csv_of, regression_csv
from tests.support.store import assert_consistent


def test_a_job_is_accepted_runs_and_names_its_model(each_api):
    dataset = each_api.upload(classification_csv(), name="Pets 2024.csv")
    body = {"dataset_id": dataset["id"], "target": "animal", "effort": "fast"}
    # As `curl -d` sends it.
    headers = {"content-type": "application/x-www-form-urlencoded"}
    reply = each_api.post("/v1/jobs", content=json.dumps(body), headers=headers)
    job = reply.json()
    assert (reply.status_code, reply.headers["location"]) == (202, f"/v1/jobs/{job['id']}")
    assert (job["status"], job["task"], job["model"]) == ("queued", "classification", None)

    job = each_api.finish(job)
    assert (job["status"], job["attempt"], job["progress"]) == ("succeeded", 1, 1.0)
    assert job["model"] == {"name": "pets-2024-animal", "version": 1}
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]
    assert each_api.history(job)["points"][0]["stage"] == "full"


def test_a_version_number_is_never_used_twice(each_api):
    assert [each_api.train(model="twice") for _ in range(2)] == ["twice@1", "twice@2"]
    each_api.ok("DELETE", "/v1/models/twice@2")
    assert each_api.train(model="twice") == "twice@3"


@pytest.mark.parametrize(
    ("table", "fields", "status", "cause"),
    [
        (None, {"target": "why"}, 422, "why"),
        (None, {"target": None}, 422, "target"),
        (None, {"efort": "fast"}, 422, "efort: there is no such field"),
        (None, {"key_nodes": {"threshold": 2}}, 422, "key_nodes.threshold"),
        (None, {"model": "a/b"}, 422, "model"),
        (None, {"ignore": ["nothing"]}, 422, "nothing"),
        (None, {"dataset_id": "gone\0"}, 404, "gone"),
        (None, {"continue_from": "nobody@2"}, 404, "nobody@2"),
        (None, {"webhook_url": "http://127.0.0.1/"}, 422, "KEYNODES_WEBHOOK_HOSTS"),
        (csv_of({"a": [i % 7 for i in range(50)], "y": ["same"] * 50}), {}, 422, "'y'"),
        (regression_csv(rows=3), {}, 422, "rows"),
    ],
    ids=range(11),
)
def test_a_mistake_is_refused_now_and_leaves_no_job(each_api, table, fields, status, cause):
    dataset = each_api.upload(table)
    reply = each_api.post("/v1/jobs", json={"dataset_id": dataset["id"], "target": "y"} | fields)
    assert cause in refusal(reply, status)
    assert each_api.ok("GET", f"/v1/jobs?dataset_id={dataset['id']}")["items"] == []


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{",
        b"[]",
        b"null",
        b"\xff\xfe\x00",
        b'{"target": "\\ud800"}',
        b'{"dataset_id": "a", "target": "y", "time_limit_seconds": NaN}',
        b'{"dataset_id": "a", "target": "y", "time_limit_seconds": 1e999}',
    ],
)
def test_a_malformed_body_is_a_422(api, body):
    assert refusal(api.post("/v1/jobs", content=body), 422)


def test_a_huge_or_deep_body_is_a_413(api):
    assert "bytes" in refusal(api.post("/v1/jobs", content=b" " * 5_000_000), 413)
    assert "32" in refusal(api.post("/v1/jobs", content=b"[" * 100 + b"]" * 100), 413)


def test_an_idempotency_key_gives_one_job_even_in_a_race(each_api):
    dataset = each_api.upload()
    body = {"dataset_id": dataset["id"], "target": "y", "effort": "fast"}

    def post(body):
        return each_api.post("/v1/jobs", json=body, headers={"Idempotency-Key": "order-17"})

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(post, [body] * 8))
    assert {reply.status_code for reply in replies} == {202}
    (job,) = each_api.ok("GET", f"/v1/jobs?dataset_id={dataset['id']}")["items"]
    assert {reply.json()["id"] for reply in replies} == {job["id"]}
    assert "another body" in refusal(post(body | {"seed": 1}), 422)

    job = each_api.finish(job)
    each_api.ok("DELETE", f"/v1/datasets/{dataset['id']}")
    assert post(dict(reversed(body.items()))).json() == job


def test_cancel_stops_a_running_and_a_queued_job(start_api, database_url, script):
    api = start_api(database_url=database_url)
    running = api.under_way(api.submit(seed=fate.HELD))
    queued = api.submit()
    assert api.ok("GET", f"/v1/jobs/{running['id']}?wait=0.05")["status"] == "running"
    assert "Cancel it first" in refusal(api.delete(f"/v1/jobs/{running['id']}"), 409)

    for job in (queued, running, running):
        assert api.ok("POST", f"/v1/jobs/{job['id']}/cancel")["status"] == "cancelled"
    eventually(lambda: "stopped" in script.notes)
    done = api.finish(api.submit())
    assert (done["model"]["version"], api.job(queued)["attempt"]) == (1, 0)
    assert "already succeeded" in refusal(api.post(f"/v1/jobs/{done['id']}/cancel"), 409)
    assert_consistent(api.context.database)

    cancelled = api.ok("GET", "/v1/jobs?status=cancelled")["items"]
    assert [job["id"] for job in cancelled] == [queued["id"], running["id"]]
    api.ok("DELETE", f"/v1/jobs/{running['id']}")
    for path in ("", "?wait=5", "/history", "/events"):
        assert running["id"] in refusal(api.get(f"/v1/jobs/{running['id']}{path}"), 404)


def test_a_full_queue_is_a_429_until_there_is_room(start_api, script):
    api = start_api(limits={"queued_jobs": 1})
    api.under_way(api.submit(seed=fate.HELD))
    queued = api.submit()
    reply = api.post("/v1/jobs", json=queued["request"])
    assert "limit of 1 queued" in refusal(reply, 429)
    assert reply.headers["retry-after"]
    api.ok("POST", f"/v1/jobs/{queued['id']}/cancel")
    api.ok("POST", "/v1/jobs", json=queued["request"])


@pytest.mark.parametrize(
    ("seed", "attempts", "cause"),
    [
        (fate.DIVERGES, 1, "diverged"),
        (fate.NO_MEMORY, 3, "out of memory"),
        (fate.BUG, 3, "KeyError"),
    ],
)
def test_a_failure_has_a_reason_and_only_a_crash_is_retried(
    each_api, script, seed, attempts, cause
):
    job = each_api.finish(each_api.submit(seed=seed))
    assert (job["status"], job["attempt"], job["model"]) == ("failed", attempts, None)
    assert cause in job["error"]


def test_history_is_live_and_can_be_fetched_in_parts(each_api, script):
    job = each_api.under_way(each_api.submit(seed=fate.HELD))
    start = each_api.history(job)
    assert [point["epoch"] for point in start["points"]] == [0, 1, 2]
    assert [event["kind"] for event in start["events"]] == ["round", "round"]
    assert each_api.history(job, after=start["cursor"])["points"] == []

    script.release()
    each_api.finish(job)
    rest = each_api.history(job, after=start["cursor"])
    assert (start["reset"], rest["reset"]) == (True, False)
    assert start["points"] + rest["points"] == each_api.history(job)["points"]
    assert [point["epoch"] for point in rest["points"]] == [3]


def read_events(api, job, headers=None):
    with api.stream("GET", f"/v1/jobs/{job['id']}/events", headers=headers) as reply:
        assert reply.headers["content-type"].startswith("text/event-stream")
        fields = {}
        for line in reply.iter_lines():
            name, _, value = line.partition(": ")
            fields[name] = value
            if not line and "data" in fields:
                yield fields["event"], json.loads(fields["data"]), fields.get("id")
                fields = {}


def test_events_follow_a_job_to_its_end_and_resume(each_api, script):
    job = each_api.submit(seed=fate.HELD)
    epochs, statuses, ids = [], [], []
    for kind, data, event_id in read_events(each_api, job):
        if kind == "history":
            epochs += [point["epoch"] for point in data["points"]]
            ids.append(event_id)
        else:
            statuses.append((data["status"], data["progress"]))
            if data["progress"]:
                script.release()
    assert epochs == [0, 1, 2, 3]
    assert statuses[-2:] == [("running", 0.5), ("succeeded", 1.0)]

    (_, history, _), (_, ended, _) = read_events(each_api, job, {"Last-Event-ID": ids[-2]})
    assert [point["epoch"] for point in history["points"]] == [3]
    assert ended == each_api.job(job)


@pytest.mark.parametrize("told_by", ["wait", "list", "events"])
def test_a_name_means_the_new_version_as_soon_as_its_job_is_seen_to_end(api, told_by):
    row = {"a": 0.5, "b": 0.25, "noise1": 0.5, "noise2": 0.5, "site": "north"}
    for version in (1, 2, 3):
        job = api.submit(model=told_by)
        if told_by == "wait":
            api.finish(job)
        elif told_by == "list":
            eventually(lambda: api.ok("GET", "/v1/jobs?limit=1")["items"][0]["model"])
        else:
            list(read_events(api, job))
        answer = api.ok("POST", f"/v1/models/{told_by}/predict", json={"rows": [row]})
        assert answer["model"] == f"{told_by}@{version}"


def test_continuing_is_fixed_at_submission_and_gets_the_earlier_tables(
    each_api, script, monkeypatch
):
    datasets = [each_api.upload(regression_csv(rows, seed=rows)) for rows in (200, 210, 220, 230)]
    each_api.train(datasets[0], model="line")
    assert each_api.train(datasets[1], continue_from="line") == "line@2"
    assert each_api.train(datasets[2], continue_from="line") == "line@3"
    each_api.ok("DELETE", f"/v1/datasets/{datasets[1]['id']}")

    each_api.under_way(each_api.submit(model="line", seed=fate.HELD))
    job = each_api.submit(datasets[3], continue_from="line")
    assert job["request"]["continue_from"] == "line@3"
    for needed in (f"datasets/{datasets[0]['id']}", "models/line@3"):
        assert job["id"] in refusal(each_api.delete(f"/v1/{needed}"), 409)

    train, seen = keynodes.train, {}
    monkeypatch.setattr(
        keynodes, "train", lambda *a, **rest: seen.update(rest) or train(*a, **rest)
    )
    script.release()
    assert each_api.finish(job)["model"] == {"name": "line", "version": 5}
    assert [table.rows for table in seen["earlier_tables"]] == [200, 220]
    assert seen["previous"].description.rows == each_api.ok("GET", "/v1/models/line@3")["rows"]


@pytest.mark.parametrize(
    ("dataset", "target", "name"),
    [
        (None, "strength", "strength"),
        ("data/Béton.csv.gz", "Strength (MPa)", "beton-strength-mpa"),
        ("2024.01 north.csv", "y", "2024-01-north-y"),
        ("price.csv", "Price", "price"),
        (None, ["heating_load", "cooling_load"], "heating_load-cooling_load"),
    ],
)
def test_the_default_name_reads_well(dataset, target, name):
    assert default_model_name(dataset, target) == name


def test_targets_in_other_scripts_get_names_of_their_own():
    assert default_model_name("a.csv", "强度") != default_model_name("a.csv", "温度")


@settings(derandomize=True)
@given(st.none() | st.text(), st.text(max_size=100))
def test_the_default_name_is_always_a_valid_name(dataset, target):
    assert re.fullmatch(MODEL_NAME, default_model_name(dataset, target))
