import json

from standardwebhooks import Webhook

from keynodes_service.monitoring import drift as checks
from keynodes_service.monitoring import metrics
from keynodes_service.monitoring.counts import HourlyCounts
from keynodes_service.store.tables import drift_states
from tests.monitoring.support import actions, ask, metric, rows, store
from tests.support.api import eventually, refusal
from tests.support.receiver import SECRET
from tests.support.service import running
from tests.support.store import query

WEBHOOK = "/v1/models/m/drift/webhook"


def stuck(count, *names):
    return rows(count) | {name: rows(count)[name] * 0 + rows(1)[name] for name in names}


def checked(api, count):
    eventually(lambda: query(api.context.database, "SELECT rows FROM drift_states") == [(count,)])


def alerts(api):
    return api.ok("GET", "/v1/models/m/drift/alerts")["items"]


def test_the_webhook_hears_once_of_each_input_that_begins_to_drift(
    database_url, start_api, receiver
):
    api, other = (start_api(database_url=database_url, **receiver.settings) for _ in range(2))
    store(api, "m", "good")
    api.ok("PUT", WEBHOOK, json={"url": receiver.url})
    assert api.ok("GET", WEBHOOK) == {"url": receiver.url}
    ask(api, "m", rows(300)), checked(api, 300)
    assert metric(api, "keynodes_model_drifted_inputs", model="m") == 0 and not alerts(api)

    receiver.status = 500
    ask(api, "m", stuck(350, "heat")), ask(other, "m", stuck(350, "heat"))
    headers, body = eventually(lambda: receiver.requests)[0]
    message = Webhook(SECRET).verify(body, headers)
    assert message["type"] == "drift.began" and message["data"]["finding"].startswith("'heat' ")
    assert (message["data"]["model"], message["data"]["inputs"]) == ("m@1", ["heat"])
    assert metric(api, "keynodes_webhooks_pending") == 1
    receiver.status = 204
    eventually(lambda: alerts(api)[0]["webhook_status"] == "delivered")

    ask(other, "m", stuck(100, "heat")), checked(api, 1_100)
    assert len(alerts(api)) == 1
    ask(api, "m", stuck(900, "heat", "load"))
    eventually(lambda: json.loads(receiver.requests[-1][1])["data"]["inputs"] == ["load"])
    assert len({headers["webhook-id"] for headers, _ in receiver.requests}) == 2
    assert metric(other, "keynodes_model_drifted_inputs", model="m") == 2
    assert metric(other, "keynodes_model_drifted_prediction", model="m") == 1

    api.ok("DELETE", WEBHOOK)
    refusal(api.get(WEBHOOK), 404)
    assert actions(api, "m") == ["drift_webhook.set", "drift_webhook.deleted"]
    assert "in-the-url" not in api.get("/v1/audit").text


def test_drift_ends_when_its_hours_leave_the_window_and_can_begin_again(start_api, monkeypatch):
    api, hours, real = start_api(), [0], HourlyCounts._hour
    monkeypatch.setattr(HourlyCounts, "_hour", lambda counts: real(counts) + hours[0])

    def change(**values):
        with api.context.database.write() as connection:
            connection.execute(drift_states.update().values(values))

    store(api, "m", "good")
    ask(api, "m", stuck(300, "heat")), checked(api, 300)
    for is_long_ago in (False, True):
        hours[0] += 26
        change(due_at=0), checked(api, 0)
        assert metric(api, "keynodes_model_drifted_inputs") is None
        if is_long_ago:
            change(drifted={"heat": 1})
        ask(api, "m", stuck(300, "heat")), checked(api, 300)
        assert len(alerts(api)) == 1 + is_long_ago


def test_a_version_that_no_server_holds_is_judged_too(tmp_path, monkeypatch):
    monkeypatch.setattr(checks, "_PATIENCE_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(checks, "POLL_SECONDS", 3600)
        with running(tmp_path) as api:
            store(api, "m", "good"), store(api, "newer", "good")
            ask(api, "m", stuck(300, "heat"))
    with running(tmp_path) as api:
        assert eventually(lambda: alerts(api))[0]["webhook_status"] is None


def test_a_webhook_needs_an_allowed_host(api, receiver):
    store(api, "m", "good")
    assert "KEYNODES_WEBHOOK_HOSTS" in refusal(api.put(WEBHOOK, json={"url": receiver.url}), 422)


def test_traffic_is_counted_by_name_under_few_labels(start_api, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_NAMES", 2)
    api = start_api()
    for name in "abcd":
        store(api, name, "good", "twin")
        ask(api, f"{name}@1", rows(10))
        ask(api, f"{name}@2", rows(5) | {"stranger": range(5)}, "score")
    for label, names in ("a", 1), ("(other)", 2):
        assert metric(api, "keynodes_model_rows_total", model=label) == 15 * names
        assert metric(api, "keynodes_model_warnings_total", model=label) == names
        latency = "keynodes_model_request_duration_seconds_count"
        assert metric(api, latency, model=label) == 2 * names
    eventually(lambda: metric(api, "keynodes_model_drifted_inputs", model="(other)") == 0)
    assert 'model="c"' not in api.get("/metrics").text
    assert metric(api, "keynodes_cache_models") == metric(api, "keynodes_cache_loads_total") == 8
