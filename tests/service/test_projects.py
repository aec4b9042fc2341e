"""Two teams on one service."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from keynodes_service.access import rates
from keynodes_service.jobs.ending import end_job
from keynodes_service.jobs.lease import claim
from keynodes_service.jobs.sweeper import Sweeper
from keynodes_workers.inline import InlineWorker
from tests.serving.models import ROW, monthly, point, predict, upload
from tests.support.api import Api, refusal
from tests.support.data import classification_csv, regression_csv
from tests.support.script import HELD


@pytest.fixture
def admin(start_api, database_url):
    api = start_api(database_url=database_url)
    admin = member(api, "default", "admin")
    admin.context = api.context
    return admin


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(InlineWorker, "wake", lambda *_: None)
    monkeypatch.setattr(Sweeper, "sweep", lambda *_: None)


def member(admin, project, role="train"):
    key = admin.ok("POST", "/v1/keys", json={"name": role, "role": role, "project": project})
    api = Api(admin.url, key["key"])
    api.key_id = key["id"]
    return api


def total(api, name, query="", **labels):
    families = text_string_to_metric_families(api.get(f"/metrics{query}").text)
    samples = [one for family in families for one in family.samples if one.name == name]
    return sum(one.value for one in samples if labels.items() <= one.labels.items())


def test_another_project_s_things_are_a_404_on_every_route(admin):
    lab, shop = member(admin, "lab"), member(admin, "shop")
    job = lab.finish(lab.submit(model="secret"))
    point(lab, "secret", "live", 1)
    for reference in ("secret", "secret@1", "secret@live"):  # So that each is in the cache.
        predict(lab, reference)
    names = {"job_id": job["id"], "dataset_id": job["dataset_id"], "version": "1", "alias": "live"}
    tried = 0
    for path, methods in lab.ok("GET", "/openapi.json")["paths"].items():
        if "{" not in path or path.startswith(("/v1/keys", "/v1/projects")):
            continue
        url = re.sub(r"{(\w+)}", lambda found: names.get(found[1], "secret"), path)
        url += "?previous=secret&dataset_id=any" * path.endswith("/comparison")
        given = {"url": "https://example.com"} if path.endswith("/webhook") else {"version": 1}
        for method in methods:
            for outsider in (shop, admin):
                reply = outsider.request(method, url, json=given if method == "put" else {})
                assert reply.status_code == 404, (method, path, reply.text)
                assert "newest" not in reply.text
            tried += 1
    assert tried > 25
    for path in ("/v1/datasets", "/v1/jobs", "/v1/models", "/v1/audit", "/v1/jobs?model=secret"):
        assert shop.ok("GET", path)["items"] == []
        assert lab.ok("GET", path)["items"]

    theirs, own = {"dataset_id": job["dataset_id"]}, {"dataset_id": shop.upload()["id"]}
    refusal(shop.post("/v1/jobs", json=theirs | {"target": "y"}), 404)
    refusal(shop.post("/v1/jobs", json=own | {"target": "y", "continue_from": "secret"}), 404)
    refusal(shop.post(f"/v1/models/{upload(shop, 'line')}/evaluate", json=theirs), 404)
    assert lab.job(job) == job
    assert predict(lab, "secret@live")["model"] == "secret@1"


def test_names_are_each_project_s_own(admin):
    lab, shop = member(admin, "lab"), member(admin, "shop")
    assert upload(lab, "line", "m") == upload(shop, "animals", "m") == "m@1"
    upload(lab, "line", "m")
    point(lab, "m", "live", 2), point(shop, "m", "live", 1)
    for _ in range(2):
        for reference in ("m", "m@1", "m@live"):
            assert "classes" not in predict(lab, reference)
            assert "classes" in predict(shop, reference)
    (listed,) = shop.ok("GET", "/v1/models")["items"]
    assert (listed["version"], listed["aliases"]) == (1, {"live": 1})
    shop.ok("DELETE", "/v1/models/m/aliases/live")
    shop.ok("DELETE", "/v1/models/m")
    assert predict(lab, "m@live")["model"] == "m@2"
    assert len(lab.ok("GET", "/v1/models/m/versions")["items"]) == 2


def test_metrics_are_each_project_s_own(admin, no_workers):
    lab, shop = member(admin, "lab"), member(admin, "shop", "predict")
    lab.submit()
    lab.ok("POST", f"/v1/jobs/{lab.submit()['id']}/cancel")
    for name, labels in {
        "keynodes_queue_depth": {},
        "keynodes_job_wait_seconds_count": {},
        "keynodes_http_requests_total": {"route": "/v1/jobs/{job_id}/cancel"},
    }.items():
        assert [total(api, name, **labels) for api in (lab, shop, admin)] == [1, 0, 0]
        assert total(admin, name, "?all_projects=true", project="lab", **labels) == 1
    assert "lab" not in shop.get("/metrics").text
    refusal(lab.get("/metrics?all_projects=true"), 403)


def test_a_key_learns_what_it_is_and_an_admin_manages_those_of_all(admin):
    lab = member(admin, "lab", "predict")
    me = lab.ok("GET", "/v1/me")
    assert (me["key_id"], me["role"], me["project"]) == (lab.key_id, "predict", "lab")
    assert [key["project"] for key in admin.ok("GET", "/v1/keys")["items"]] == ["default", "lab"]
    assert [one["name"] for one in admin.ok("GET", "/v1/projects")["items"]] == ["default", "lab"]
    refusal(lab.put("/v1/projects/lab/limits", json={}), 403)
    refusal(admin.put("/v1/projects/none/limits", json={}), 404)
    refusal(admin.post("/v1/keys", json={"name": "x", "role": "train", "project": "a/b"}), 422)
    admin.ok("DELETE", f"/v1/keys/{lab.key_id}")
    refusal(lab.get("/v1/me"), 401)


def test_projects_take_turns_and_so_do_their_keys(admin, no_workers):
    sweep, colleague, shop = member(admin, "lab"), member(admin, "lab"), member(admin, "shop")
    owners = {}
    for name, api, count in ("sweep", sweep, 5), ("colleague", colleague, 2), ("shop", shop, 2):
        dataset = api.upload()
        owners |= {api.submit(dataset)["id"]: name for _ in range(count)}
    order = []
    while lease := claim(admin.context.database, 60):
        order.append(owners[lease.job.id])
        with lease.fenced() as connection:
            end_job(connection, lease.job.id, "failed")
    assert order == ["sweep", "shop", "colleague", "shop", "sweep", "colleague", *["sweep"] * 3]


def test_a_project_with_long_jobs_does_not_gather_every_worker(admin, no_workers):
    slow, quick = member(admin, "slow"), member(admin, "quick")
    for api in (slow, slow, quick, quick):
        api.submit()
    database = admin.context.database
    assert claim(database, 60).job.project == "slow"
    for _ in range(2):
        lease = claim(database, 60)
        assert lease.job.project == "quick"
        with lease.fenced() as connection:
            end_job(connection, lease.job.id, "failed")


def test_a_project_s_limits_hold_it_and_no_other(admin, no_workers, monkeypatch):
    lab, shop = member(admin, "lab"), member(admin, "shop")
    dataset = lab.upload()
    limits = {"storage_bytes": dataset["size_bytes"] * 2 + 1, "queued_jobs": 2}
    admin.ok("PUT", "/v1/projects/lab/limits", json=limits)
    body = {"dataset_id": dataset["id"], "target": "y"}
    with ThreadPoolExecutor(4) as pool:
        uploads = pool.map(lambda _: lab.post("/v1/datasets", content=regression_csv()), range(4))
        assert sorted(reply.status_code for reply in uploads) == [201, 507, 507, 507]
        jobs = pool.map(lambda _: lab.post("/v1/jobs", json=body), range(4))
        assert sorted(reply.status_code for reply in jobs) == [202, 202, 429, 429]
    assert lab.ok("GET", "/v1/me")["usage"] == limits | {"storage_bytes": dataset["size_bytes"] * 2}
    file = shop.get(f"/v1/models/{upload(shop, 'line')}/export").content
    assert "Delete datasets" in refusal(lab.post("/v1/models/import", content=file), 507)
    shop.submit()

    clock = SimpleNamespace(now=2.0**30)
    monkeypatch.setattr(rates, "monotonic", lambda: clock.now)
    admin.ok("PUT", "/v1/projects/lab/limits", json={"requests_per_second": 4})
    replies = [lab.post("/v1/jobs", json=body) for _ in range(5)]
    assert [reply.status_code for reply in replies] == [202] * 4 + [429]
    assert replies[-1].headers["retry-after"] == "1"
    refusal(lab.post("/v1/models/line/predict", json=[ROW]), 429)
    predict(shop, "line")
    clock.now += 1
    lab.upload()


def test_the_audit_list_says_which_key_did_what(admin, script):
    ann, bob = member(admin, "lab"), member(admin, "lab")
    job = ann.finish(ann.submit(model="m"))
    point(bob, "m", "live", 1)
    refusal(bob.delete("/v1/models/m"), 409)
    held = ann.submit({"id": job["dataset_id"]}, seed=HELD)
    bob.ok("POST", f"/v1/jobs/{held['id']}/cancel")
    for path in ("models/m/aliases/live", "models/m", f"jobs/{job['id']}"):
        bob.ok("DELETE", f"/v1/{path}")
    bob.ok("DELETE", f"/v1/datasets/{job['dataset_id']}")
    events = ann.ok("GET", "/v1/audit")["items"][::-1]
    assert [(one["key_id"], one["action"], one["subject"]) for one in events] == [
        (ann.key_id, "dataset.created", job["dataset_id"]),
        (ann.key_id, "job.submitted", job["id"]),
        (ann.key_id, "model.created", "m@1"),
        (bob.key_id, "alias.moved", "m@live"),
        (ann.key_id, "job.submitted", held["id"]),
        (bob.key_id, "job.cancelled", held["id"]),
        (bob.key_id, "alias.deleted", "m@live"),
        (bob.key_id, "model.deleted", "m@1"),
        (bob.key_id, "job.deleted", job["id"]),
        (bob.key_id, "dataset.deleted", job["dataset_id"]),
    ]
    assert len(ann.ok("GET", "/v1/audit", params={"subject": "m@live"})["items"]) == 2
    admin.ok("DELETE", f"/v1/keys/{bob.key_id}")
    revoked, *others = admin.ok("GET", "/v1/audit")["items"]
    assert (revoked["action"], revoked["subject"]) == ("key.revoked", bob.key_id)
    assert (revoked["key_name"], revoked["project"]) == ("admin", "lab")
    assert [one["action"] for one in others] == ["key.created"] * 3


def test_a_repeated_upload_is_stored_once(admin):
    def send(key='a "b"', api=admin, table=None, **query):
        files = {"file": ("t.csv", table or regression_csv())}  # Each has another boundary.
        return api.post("/v1/datasets", files=files, headers={"Idempotency-Key": key}, params=query)

    with ThreadPoolExecutor(4) as pool:
        replies = [reply.json() for reply in pool.map(send, ['a "b"', r'"a \"b\""'] * 2)]
    assert replies == [replies[0]] * 4
    assert len(admin.ok("GET", "/v1/datasets")["items"]) == 1
    assert replies[0]["id"] in refusal(send(table=classification_csv()), 422)
    refusal(send(name="other"), 422)
    assert send(api=member(admin, "lab")).json()["id"] != replies[0]["id"]


def test_datasets_are_found_by_part_of_their_name(each_api):
    for name in ("Mixes 100%", "mixes 1000", "Sales"):
        each_api.upload(name=name)

    def found(text):
        page = each_api.ok("GET", "/v1/datasets", params={"search": text})
        return [one["name"] for one in page["items"]]

    assert found("MIX") == ["mixes 1000", "Mixes 100%"]
    assert (found("0%"), found("_"), found("\0")) == (["Mixes 100%"], [], [])


def test_every_answer_has_the_digest_of_the_version_s_file(api):
    name = api.train(model="digested").partition("@")[0]
    digest = hashlib.sha256(api.get(f"/v1/models/{name}/export").content).hexdigest()
    tensors = [
        {"name": k, "datatype": "BYTES", "shape": [1], "data": [str(v)]} for k, v in ROW.items()
    ]
    assert {digest} == {
        api.ok("GET", f"/v1/models/{name}")["digest"],
        api.ok("GET", f"/v1/models/{name}/versions")["items"][0]["digest"],
        predict(api, name)["digest"],
        api.post(f"/v1/models/{name}/predict?format=csv", json=[ROW]).headers["keynodes-digest"],
        api.post(f"/v1/models/{name}/score", json=[ROW]).headers["keynodes-digest"],
        api.ok("POST", f"/v2/models/{name}/infer", json={"inputs": tensors})["parameters"][
            "digest"
        ],
    }
    assert predict(api, upload(api, "line", name))["digest"] != digest


def test_an_unnamed_model_joins_only_its_own_kind(api, script):
    table = regression_csv(60)
    kinds = [
        (table, {}),
        (table.replace(b"noise1", b"other"), {}),
        (table.replace(b",y\n", b",y?\n"), {"target": "y?"}),
        (classification_csv(60).replace(b"animal", b"y"), {}),
    ]
    blocker = api.submit(seed=HELD, model="blocker")
    jobs = [api.submit(api.upload(file, name="t.csv"), **fields) for file, fields in kinds]
    names = [job["model_name"] for job in jobs]
    assert (names[0], len(set(names))) == ("t-y", 4)
    late = api.submit(api.upload(table, name="late.csv"))
    upload(api, "animals", late["model_name"])
    script.release()
    api.finish(blocker)
    assert [api.finish(job)["model"] for job in jobs] == [{"name": n, "version": 1} for n in names]
    assert api.finish(late)["model"]["name"].startswith("late-y-")
    again = [api.train(api.upload(file, name="t.csv"), **fields) for file, fields in kinds]
    assert again == [f"{name}@2" for name in names]


def test_an_unnamed_forecast_joins_its_own_kind(api):
    dataset = api.ok("POST", "/v1/datasets?name=shop", json=monthly())
    fields = {"target": "sales", "forecast": {"time": "month", "horizon": 1}}
    assert [api.train(dataset, **fields) for _ in range(2)] == ["shop-sales@1", "shop-sales@2"]
    assert api.train(dataset, target="sales").startswith("shop-sales-")
