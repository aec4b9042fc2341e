import threading

import numpy as np
import pytest

from keynodes_service.monitoring import mirror
from tests.monitoring.support import actions, ask, drift, metric, model_of, rows, store
from tests.serving.models import point
from tests.support.api import eventually, refusal


def shadowed(api, name, *kinds, share=1):
    store(api, name, *kinds), point(api, name, "live", 1)
    path = f"/v1/models/{name}/aliases/live/shadow"
    api.ok("PUT", path, json={"version": 2, "share": share})
    return path


def settled(api, path, requests):
    def report():
        found = api.ok("GET", path)
        seen = found["requests"] + found["failed_requests"] + found["skipped_requests"]
        return seen >= requests and found

    return eventually(report)


def test_a_shadow_answers_the_alias_s_requests_and_callers_see_nothing_of_it(each_api):
    api, new = each_api, rows(200)
    path = shadowed(api, "s", "good", "biased")
    given, other = (model_of(kind).predict(new).predictions for kind in ("good", "biased"))
    ask(api, "s@1", rows(9)), ask(api, "s@live", rows(9), monitor=False)
    assert ask(api, "s@live", new).json()["predictions"] == pytest.approx(given)
    tensors = [
        {"name": name, "datatype": "FP64", "shape": [200], "data": new[name].tolist()}
        for name in ("heat", "load", "idle")
    ]
    api.ok("POST", "/v2/models/s/versions/live/infer", json={"inputs": tensors})
    found = settled(api, path, 2)
    assert (found["requests"], found["rows"], found["agreement"]) == (2, 400, None)
    (difference,) = found["differences"]
    assert difference["mean_difference"] == pytest.approx((other - given).mean())
    assert difference["mean_absolute_difference"] == pytest.approx(np.abs(other - given).mean())
    assert [drift(api, ref)["rows"] for ref in ("s@1", "s@2")] == [409, 0]
    assert metric(api, "keynodes_model_rows_total", model="s") == 418

    assert api.ok("PUT", path, json={"version": 2, "share": 0.5})["rows"] == 400
    point(api, "s", "live", 2)
    refusal(api.get(path), 404)
    assert actions(api, "s@live")[1:] == ["shadow.set", "shadow.set", "alias.moved", "shadow.ended"]


def test_classes_are_compared_by_agreement_on_every_server(database_url, start_api):
    api, new = start_api(database_url=database_url), rows(300)
    path = shadowed(api, "c", "sign", "sign-biased")
    ask(start_api(database_url=database_url), "c@live", new)
    given, other = (model_of(kind).predict(new) for kind in ("sign", "sign-biased"))
    found = settled(api, path, 1)
    assert found["agreement"] == np.mean(np.array(given.predictions) == other.predictions) < 0.9
    gaps = np.abs(given.probabilities - other.probabilities)
    assert found["probability_difference"] == pytest.approx(gaps.mean())


def test_a_shadow_s_refusals_are_counted_and_explained(each_api):
    path = shadowed(each_api, "f", "heat-only", "good", "twin")
    ask(each_api, "f@live", {"heat": [20.5, 21.5]})
    found = settled(each_api, path, 1)
    assert (found["failed_requests"], found["rows"]) == (1, 0) and "'load'" in found["warnings"][0]
    point(each_api, "f", "live", 3, force=True)
    assert each_api.ok("GET", path)["failed_requests"] == 0
    each_api.ok("DELETE", "/v1/models/f@2")
    refusal(each_api.get(path), 404)


def test_only_its_share_reaches_a_shadow(each_api, monkeypatch):
    path = shadowed(each_api, "share", "good", "twin", share=0.25)
    monkeypatch.setattr(mirror, "random", iter(np.arange(20) / 20).__next__)
    for count in range(1, 21):
        ask(each_api, "share@live", rows(count))
    assert settled(each_api, path, 5)["rows"] == 1 + 2 + 3 + 4 + 5


def test_a_slow_shadow_delays_nobody_and_holds_few_requests(each_api, monkeypatch):
    path = shadowed(each_api, "slow", "good", "twin")
    started, release, real = threading.Event(), threading.Event(), mirror._compare
    monkeypatch.setattr(mirror, "_MOST_REQUESTS", 4)
    monkeypatch.setattr(mirror, "_compare", lambda *a: (started.set(), release.wait(), real(*a))[2])
    try:
        ask(each_api, "slow@live", rows(1))
        assert started.wait(60)
        for _ in range(10):
            ask(each_api, "slow@live", rows(1))
    finally:
        release.set()
    found = settled(each_api, path, 11)
    assert (found["requests"], found["skipped_requests"]) == (5, 6)


def test_a_shadow_must_be_another_version_of_the_same_task(each_api):
    path = shadowed(each_api, "bad", "good", "twin", "sign")
    for body, status in ({"version": 1}, 409), ({"version": 3}, 422), ({"version": 9}, 404):
        refusal(each_api.put(path, json=body), status)
    refusal(each_api.put(path, json={"version": 2, "share": 0}), 422)
    each_api.ok("DELETE", path)
    refusal(each_api.delete(path), 404)
