import base64
import hmac
import json
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook

from keynodes_service.jobs import sweeper, webhooks
from tests.support.api import eventually, refusal
from tests.support.receiver import SECRET, Receiver
from tests.support.script import DIVERGES, HELD
from tests.support.store import query


@pytest.fixture(autouse=True)
def hurry(monkeypatch):
    monkeypatch.setattr(sweeper, "_SWEEP_SECONDS", 0.02)
    monkeypatch.setattr(webhooks, "RETRY_SECONDS", (0.01, 0.01))


def settled(api, job):
    eventually(lambda: api.job(job)["webhook"]["status"] != "pending")
    return api.job(job)["webhook"]


def test_each_kind_of_end_is_told_once_and_signed(start_api, database_url, receiver, script):
    api = start_api(database_url=database_url, **receiver.settings)
    jobs = [api.submit(seed=seed, webhook_url=receiver.url) for seed in (0, DIVERGES, HELD)]
    api.ok("POST", f"/v1/jobs/{jobs[2]['id']}/cancel")
    assert [settled(api, job) for job in jobs] == [{"status": "delivered", "attempts": 1}] * 3

    messages = [Webhook(SECRET).verify(body, headers) for headers, body in receiver.requests]
    assert sorted((message["type"], message["data"]["id"]) for message in messages) == [
        ("job.cancelled", jobs[2]["id"]),
        ("job.failed", jobs[1]["id"]),
        ("job.succeeded", jobs[0]["id"]),
    ]
    # And by the specification's own words, without the library that signed it.
    headers, body = receiver.requests[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    mac = hmac.digest(base64.b64decode(SECRET.removeprefix("whsec_")), signed, "sha256")
    assert headers["webhook-signature"] == f"v1,{base64.b64encode(mac).decode()}"


@pytest.mark.parametrize(("status", "attempts"), [(500, 3), (307, 3), (410, 1)])
def test_a_refusal_is_retried_as_the_same_message_and_no_redirect_is_followed(
    start_api, receiver, status, attempts
):
    with closing(Receiver()) as elsewhere:
        api = start_api(webhook_hosts=f"{receiver.host}, {elsewhere.host}", webhook_secret=SECRET)
        receiver.status, receiver.location = status, elsewhere.url
        job = api.submit(webhook_url=receiver.url)
        assert settled(api, job) == {"status": "failed", "attempts": attempts}
        assert elsewhere.requests == []
    assert len(receiver.requests) == attempts
    ((_, body),) = {(headers["webhook-id"], body) for headers, body in receiver.requests}
    assert json.loads(body)["data"]["model"] == api.job(job)["model"]


def test_only_allowed_hosts_are_accepted(start_api, receiver):
    api = start_api(**receiver.settings)
    body = {"dataset_id": api.upload()["id"], "target": "y"}
    with closing(Receiver()) as other:
        for url, cause in [
            (other.url, "not among"),
            (f"http://localhost:{receiver.server_port}/", "not among"),
            (f"http://{receiver.host}@{other.host}/", "password"),
            (f"http://{other.host}#@{receiver.host}/", "not among"),
            (f"ftp://{receiver.host}/", "http://"),
            (f"http://{receiver.host}/\r\nheader: 1", "not a valid"),
            ("", "not a valid"),
        ]:
            assert cause in refusal(api.post("/v1/jobs", json=body | {"webhook_url": url}), 422)
    assert api.ok("GET", "/v1/jobs")["items"] == []


def ended(api, dataset, url):
    job = api.submit(dataset, seed=HELD, webhook_url=url)
    return api.ok("POST", f"/v1/jobs/{job['id']}/cancel")


def test_a_receiver_that_hangs_holds_up_no_other(start_api, receiver, script, monkeypatch):
    monkeypatch.setattr(webhooks, "_TIMEOUT_SECONDS", 600)
    monkeypatch.setattr(webhooks, "_SENDERS", 2)
    with closing(Receiver()) as hung:
        hung.answering.clear()
        api = start_api(webhook_hosts=f"{receiver.host},{hung.host}", webhook_secret=SECRET)
        dataset = api.upload()
        stuck = [ended(api, dataset, hung.url) for _ in range(5)]
        assert settled(api, ended(api, dataset, receiver.url))["status"] == "delivered"
        eventually(lambda: len(hung.requests) == 2)
        hung.answering.set()
        assert [settled(api, job)["status"] for job in stuck] == ["delivered"] * 5


@pytest.mark.parametrize("as_date", [False, True])
def test_a_retry_waits_as_long_as_the_receiver_asks(start_api, receiver, script, as_date):
    receiver.status = 429
    receiver.retry_after = formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"
    api = start_api(**receiver.settings)
    job = ended(api, api.upload(), receiver.url)
    waits = "SELECT 1 FROM jobs WHERE webhook_due_at - finished_at BETWEEN 3400 AND 3800"
    eventually(lambda: query(api.context.database, waits))
    assert api.job(job)["webhook"] == {"status": "pending", "attempts": 1}
