import logging
import re

from prometheus_client.parser import text_string_to_metric_families

from keynodes_service.datasets import queries
from keynodes_service.jobs.schemas import JobRequest
from keynodes_service.logs import _Formatter
from tests.support.api import refusal
from tests.support.script import BUG, HELD, SECRET_CELL


def metric(api, name, **labels):
    families = text_string_to_metric_families(api.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    assert samples, name
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def test_metrics_count_requests_the_queue_and_job_times(start_api, database_url, script):
    api = start_api(database_url=database_url)
    jobs = [api.under_way(api.submit(seed=HELD)), api.submit(), api.submit()]
    assert (metric(api, "keynodes_queue_depth"), metric(api, "keynodes_jobs_running")) == (2, 1)
    script.release()
    for job in jobs:
        api.ok("DELETE", f"/v1/jobs/{api.finish(job)['id']}")
    assert metric(api, "keynodes_queue_depth") == 0
    assert metric(api, "keynodes_job_run_seconds_count", status="succeeded") == 3
    assert metric(api, "keynodes_job_run_seconds_sum") >= 0.5

    deleted = {"route": "/v1/jobs/{job_id}", "method": "DELETE"}
    assert metric(api, "keynodes_http_requests_total", status="204", **deleted) == 3
    assert metric(api, "keynodes_http_request_duration_seconds_count", **deleted) == 3
    api.get("/no/such/page")
    assert "such" not in api.get("/metrics").text


def test_a_request_id_is_kept_if_it_is_plain(api):
    def echoed(given):
        return api.get("/health/live", headers={"x-request-id": given}).headers["x-request-id"]

    assert echoed("trace-17") == "trace-17"
    assert len({echoed("a b"), echoed("a b"), echoed("x" * 500), "a b", "x" * 500}) == 5


def test_unknown_routes_are_problems_too(api):
    assert "GET /v1/nothing" in refusal(api.get("/v1/nothing"), 404)
    assert "PATCH /v1/jobs" in refusal(api.patch("/v1/jobs"), 405)
    assert "limit" in refusal(api.get("/v1/jobs?limit=0"), 422)
    assert set(api.get("/v2/nothing/at/all").json()) == {"error"}


def test_a_bug_is_logged_with_its_place_but_without_its_data(api, script, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "keynodes")
    caplog.handler.setFormatter(_Formatter(plain=False, debug=False))
    monkeypatch.setattr(queries, "get_dataset", lambda *_: {}[SECRET_CELL])
    reply = api.get("/v1/datasets/1")
    assert SECRET_CELL not in refusal(reply, 500)
    job = api.finish(api.submit(seed=BUG))

    assert re.search(f"request failed.*{reply.headers['x-request-id']}.*KeyError", caplog.text)
    assert re.search(f"attempt crashed.*{job['id']}.*script.py.*KeyError", caplog.text)
    assert SECRET_CELL not in caplog.text


def test_the_docs_page_needs_no_other_host_and_has_examples(api):
    links = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(links) >= 2
    for link in links:
        assert re.match("/[^/]", link)
        assert api.get(link).status_code == 200
    spec = api.ok("GET", "/openapi.json")
    JobRequest(**spec["components"]["schemas"]["JobRequest"]["examples"][0])
    table = spec["paths"]["/v1/datasets"]["post"]["requestBody"]["content"]["application/json"]
    api.ok("POST", "/v1/datasets", json=table["example"])
