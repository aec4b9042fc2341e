"""Every answered row is counted once, whatever becomes of the cache, the server or the database."""

import gc
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from sqlalchemy import exc

from keynodes_service.monitoring import counts
from keynodes_service.monitoring.counts import HOUR, HourlyCounts, Subject
from keynodes_service.predictions import score
from keynodes_service.store.database import Database
from keynodes_service.web.budget import Cost, Turn
from tests.monitoring.support import ask, drift, metric, model_of, rows, store
from tests.released.record import mixes
from tests.released.test_released import released_service
from tests.serving.models import point, upload
from tests.support.api import eventually, refusal
from tests.support.data import csv_of
from tests.support.private import PrivatePostgres
from tests.support.service import running
from tests.support.store import query

ROW = {"heat": 21, "load": 0, "idle": 0}
TURN = SimpleNamespace(expect=lambda _: None, check=lambda: None)


def test_the_report_is_the_library_s_on_the_rows_of_every_route(each_api):
    api, new, model = each_api, rows(1_000), model_of("good")
    store(api, "all", "good")
    new["heat"] += 0.4 * 5
    first, second, third = ({n: v[s] for n, v in new.items()} for s in np.s_[:1, 1:500, 500:])
    api.ok("POST", "/v1/models/all/predict", json=[{n: v[0] for n, v in first.items()}])
    ask(api, "all@1", second, "score")
    tensors = [
        {"name": name, "datatype": "FP64", "shape": [500], "data": third[name].tolist()}
        for name in ROW
    ]
    api.ok("POST", "/v2/models/all/infer", json={"inputs": tensors})
    # None of these are traffic.
    ask(api, "all", new, "evaluate")
    api.ok("GET", "/v1/models/all/curves")
    for route in ("predict", "score"):
        ask(api, "all", new, route, monitor=False)

    model.predict(new, counter=(counter := model.drift_counter()))
    expected, found = model.drift(counter.take()).model_dump(mode="json"), drift(api, "all")
    assert expected.items() <= found.items() and found["rows"] == 1_000
    assert [one["name"] for one in found["inputs"] if one["drifted"]] == ["heat"]
    assert (found["model"], found["supported"]) == ("all@1", True)
    refusal(api.get("/v1/models/all/drift?hours=0"), 422)
    refusal(api.get("/v1/models/all/drift?hour=3"), 422)


def test_settled_stepwise_rows_are_counted(each_api):
    store(each_api, "steps", "good")
    ask(each_api, "steps", rows(40), stepwise=True)
    assert drift(each_api, "steps")["rows"] == 40


def test_a_file_that_fails_half_way_counts_for_nothing(each_api, monkeypatch):
    store(each_api, "half", "good")
    monkeypatch.setattr(score, "_SLICE_VALUES", 40)
    broken = csv_of(rows(100)) + b"\nwarm,0,0,0\n"
    refusal(each_api.post("/v1/models/half/score", content=broken), 422)
    ask(each_api, "half", rows(7), "score")
    assert drift(each_api, "half")["rows"] == 7


def test_work_that_starts_again_is_counted_once(each_api, monkeypatch):
    store(each_api, "again", "good")
    monkeypatch.setattr(score, "_SLICE_VALUES", 40)
    real, checks = Turn.check, iter(range(10**6))

    def check(turn):
        if next(checks) == 8:
            turn.expect(Cost(seconds=3))
        real(turn)

    monkeypatch.setattr(Turn, "check", check)
    ask(each_api, "again", rows(100), "score")
    assert next(checks) > 18 and drift(each_api, "again")["rows"] == 100


def test_counts_add_up_over_servers_and_outlast_evictions_and_restarts(
    tmp_path, database_url, monkeypatch
):
    with running(tmp_path, database_url=database_url) as reader:
        with monkeypatch.context() as patch:
            patch.setattr(counts, "WRITE_SECONDS", 3600)  # So only the shutdown writes.
            with running(tmp_path, database_url=database_url, model_cache_bytes=1) as small:
                store(small, "m", "good", "twin")
                for _ in range(3):
                    ask(small, "m@1", rows(10)), ask(small, "m@2", rows(5))
                    gc.collect(0)
                assert metric(small, "keynodes_cache_evictions_total") >= 5
                assert metric(small, "keynodes_cache_models") == 1
        ask(reader, "m@1", rows(4))
        assert [drift(reader, ref)["rows"] for ref in ("m@1", "m@2")] == [34, 15]
        reader.ok("DELETE", "/v1/models/m")
        assert query(reader.context.database, "SELECT count(*) FROM hourly_counts") == [(0,)]


def test_an_outage_costs_no_prediction_and_no_count(tmp_path):
    with (
        closing(PrivatePostgres()) as postgres,
        running(tmp_path, database_url=postgres.url) as api,
    ):
        store(api, "m", "good")
        ask(api, "m", rows(10))
        postgres.crash()
        for _ in range(20):
            api.ok("POST", "/v1/models/m/predict", json=[ROW])
        refusal(api.get("/v1/models/m/drift"), 503)
        postgres.start()
        with running(tmp_path, database_url=postgres.url) as other:
            eventually(lambda: drift(other, "m")["rows"] == 30)


@pytest.fixture
def hourly(each_api, request, monkeypatch):
    """Counts of a stored version, with no thread, on a clock that the test moves."""
    store(each_api, name := request.node.originalname[:60], "good")
    database = each_api.context.database
    ((version_id,),) = query(database, f"SELECT id FROM model_versions WHERE name = '{name}'")
    own, subject = HourlyCounts(database, keep_days=2), Subject(version_id, "a shadow")

    def wait(hours):
        own._clock_offset += hours * HOUR

    def stored(hours=48):
        other = HourlyCounts(database, keep_days=2)
        return other.read(subject, own.first_hour(hours), TURN).get("n", [0])[0]

    def add(count):
        own.add(subject, {"n": np.full(100, count)})

    return SimpleNamespace(own=own, add=add, wait=wait, stored=stored)


def test_counts_are_read_by_the_hour_and_expire(hourly):
    hourly.wait(-60)
    for count in (1000, 100, 10, 1):  # 60, 40, 20 and 0 hours ago
        hourly.add(count)
        hourly.wait(20 * (count > 1))
    hourly.own.write()
    assert [hourly.stored(hours) for hours in (1, 24, 48, 1000)] == [1, 11, 111, 111]
    hourly.own.expire()
    hourly.wait(-30)
    assert hourly.stored() == 111


def test_a_write_whose_reply_is_lost_is_not_doubled(hourly, monkeypatch):
    real = Database.write

    @contextmanager
    def unanswered(database):
        with real(database) as connection:
            yield connection
        raise exc.OperationalError("COMMIT", None, OSError())

    hourly.add(5)
    with monkeypatch.context() as patch, pytest.raises(exc.OperationalError):
        patch.setattr(hourly.own._database, "write", lambda: unanswered(hourly.own._database))
        hourly.own.write()
    hourly.add(2)
    hourly.own.write()
    assert hourly.stored() == 7


def test_a_long_outage_takes_bounded_memory_and_loses_nothing(hourly, monkeypatch):
    monkeypatch.setattr(counts, "_MOST_BYTES", 5_000)
    hourly.wait(-40)
    with monkeypatch.context() as patch:
        patch.setattr(hourly.own, "_write_rows", lambda _: None)
        for _ in range(40):
            hourly.add(1), hourly.own.write(), hourly.wait(1)
    assert len(hourly.own._unwritten()) < 6
    hourly.own.write()
    assert hourly.stored() == 40


def test_a_forecast_says_why_it_has_no_drift(each_api):
    found = drift(each_api, upload(each_api, "sales"))
    assert not found["supported"] and "forecasting" in found["finding"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_released_store_says_what_it_lacks_and_has_the_rest(tmp_path, database):
    with released_service(tmp_path, database) as api:
        new = mixes(200, 6)
        ask(api, "strength@production", new)
        found = drift(api, "strength@production")
        assert not found["supported"] and "train or continue it again" in found["finding"]
        assert (
            ask(api, "strength@1", new, "evaluate", record=True).json()["recorded"]["rows"] == 200
        )
        gate = {"dataset_id": api.upload(csv_of(new))["id"], "tolerance": 1}
        assert point(api, "strength", "production", 2, gate=gate, force=True).status_code == 200
        path = "/v1/models/strength/aliases/production/rollback"
        assert api.ok("POST", path, json={"force": True})["version"] == 1


@pytest.mark.slow
def test_processes_share_their_counts_and_metrics(deployment):
    server = deployment.serve("--processes", 2, "--workers", 1)
    store(server.api, "m", "good")
    for _ in range(20):
        server.api.ok("POST", "/v1/models/m/predict", json=[ROW], headers={"Connection": "close"})
    eventually(lambda: drift(server.api, "m")["rows"] == 20)
    eventually(lambda: metric(server.api, "keynodes_workers_live") == 1)
    assert metric(server.api, "keynodes_model_rows_total", model="m") == 20
    assert metric(server.api, "keynodes_cache_models") in (1, 2)
