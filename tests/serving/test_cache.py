"""Models in memory: loaded once, bounded, never stale for long, and not needing the database."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import event

import keynodes
from keynodes_service.models import cache
from keynodes_service.models.references import References
from tests.serving.models import ROW, point, predict, trained, upload
from tests.support.api import Api, eventually, refusal
from tests.support.private import PrivatePostgres


@pytest.fixture
def no_refresh(monkeypatch):
    """What still passes then does not rely on the periodic refresh."""
    monkeypatch.setattr(cache, "_REFRESH_SECONDS", 3600)


@pytest.fixture
def loads(monkeypatch):
    """The id of each model that is read from the database."""
    ids, real = [], cache.load_model

    def load(connection, version_id, limits):
        ids.append(version_id)
        time.sleep(0.05)
        return real(connection, version_id, limits)

    monkeypatch.setattr(cache, "load_model", load)
    return ids


def answering(api, reference):
    reply = api.post(f"/v1/models/{reference}/predict", json=[ROW])
    return reply.json().get("model", reply.status_code)


def test_a_model_is_loaded_once_and_then_needs_no_sql(no_refresh, start_api, loads):
    api = start_api()
    upload(api, "line")
    keyed = Api(api.url, api.ok("POST", "/v1/keys", json={"name": "x", "role": "predict"})["key"])
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda ref: answering(keyed, ref), ["line", "line@1"] * 4)) == {
            "line@1"
        }
    assert len(loads) == 1
    statements = []
    event.listen(
        api.context.database.engine, "before_cursor_execute", lambda *a: statements.append(a[2])
    )
    for _ in range(20):
        predict(keyed, "line")
    assert [sql for sql in statements if "model" in sql or "blobs" in sql] == []
    assert len(statements) < 20, "only the periodic reading of keys and jobs"


def test_the_least_recently_used_model_makes_room(no_refresh, start_api, loads):
    size = keynodes.Model.from_bytes(trained("line").to_bytes()).nbytes
    api = start_api(model_cache_bytes=int(2.5 * size))
    for name in "abc":
        upload(api, "line", name)
    counts = []
    for name in "abacab":
        assert answering(api, name) == f"{name}@1"
        counts.append(len(loads))
    assert counts == [1, 2, 2, 3, 3, 4]


def test_a_change_reaches_another_server(start_api, database_url):
    here, there = start_api(database_url=database_url), start_api(database_url=database_url)
    upload(here, "line")
    point(here, "line", "live", 1)
    references = ("line", "line@live", "line@1")
    assert [answering(there, one) for one in references] == ["line@1"] * 3
    upload(here, "line")
    point(here, "line", "live", 2)
    here.ok("DELETE", "/v1/models/line@1")
    eventually(lambda: [answering(there, one) for one in references] == ["line@2", "line@2", 404])


def test_a_name_means_a_job_s_model_as_soon_as_the_job_is_seen_to_end(no_refresh, start_api):
    api = start_api()
    upload(api, "line")
    assert answering(api, "line") == "line@1"
    assert api.train(model="line") == answering(api, "line") == "line@2"
    api.get(f"/v1/jobs/{api.submit(model='line')['id']}/events")
    assert answering(api, "line") == "line@3"
    api.submit(model="line")
    eventually(lambda: api.ok("GET", "/v1/jobs")["items"][0]["model"])
    assert answering(api, "line") == "line@4"


def test_processes_on_one_port_see_each_other_s_changes_at_once(
    no_refresh, start_api, tmp_path, monkeypatch
):
    monkeypatch.setitem(os.environ, "PROMETHEUS_MULTIPROC_DIR", str(tmp_path))
    first, second = start_api(), start_api()
    for version in (1, 2):
        upload(first, "line")
        point(first, "line", "live", version)
        assert answering(second, "line@live") == answering(second, "line") == f"line@{version}"


def test_a_request_that_is_loading_a_deleted_version_follows_its_alias(
    no_refresh, start_api, monkeypatch
):
    api, entered, release, real = (
        start_api(),
        threading.Event(),
        threading.Event(),
        cache.load_model,
    )
    upload(api, "line"), upload(api, "line")
    point(api, "line", "live", 1)
    monkeypatch.setattr(
        cache, "load_model", lambda *given: entered.set() or (release.wait(60) and real(*given))
    )
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(answering, api, "line@live")
        assert entered.wait(60)
        point(api, "line", "live", 2)
        api.ok("DELETE", "/v1/models/line@1")
        release.set()
        assert answer.result() == "line@2"


def test_loaded_models_answer_while_the_database_is_down(start_api, monkeypatch):
    refreshes, real = [], References.refresh
    monkeypatch.setattr(References, "refresh", lambda *a: refreshes.append(1) or real(*a))
    monkeypatch.setattr(cache, "_REFRESH_SECONDS", 0.05)
    with closing(PrivatePostgres()) as postgres:
        api = start_api(database_url=postgres.url)
        upload(api, "pair"), upload(api, "line")
        point(api, "line", "live", 1)
        assert answering(api, "line") == answering(api, "line@live") == "line@1"
        point(api, "line", "other", 1)  # So the next request tries the database first.
        postgres.crash()
        refreshes.clear()
        eventually(lambda: len(refreshes) > 2)
        assert {answering(api, one) for one in ("line", "line@live", "line@1")} == {"line@1"}
        refusal(api.post("/v1/models/unheard-of/predict", json=[ROW]), 503)
        postgres.start()
        elsewhere = start_api(database_url=postgres.url)
        upload(elsewhere, "line")
        eventually(lambda: answering(api, "line") == "line@2")
