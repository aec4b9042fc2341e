"""A network that loses replies must never make the client do anything twice."""

import pytest

from keynodes_client import ApiError, Client, NotFound, Unavailable, Unreachable
from tests.support.data import regression_csv
from tests.support.script import HELD

BUSY, AWAY = (429, {"Retry-After": "5"}), (503, {})


@pytest.fixture
def shaky(gateway, pauses):
    with Client(gateway.url) as client:
        yield client


def test_a_job_whose_reply_is_lost_is_made_once(client, shaky, gateway):
    dataset = client.upload(regression_csv())
    gateway.faults += ["lose", AWAY, "cut"]
    job = shaky.submit(dataset, "y", model="once", effort="fast")
    assert len(gateway.seen) == 4
    assert [one["id"] for one in client.jobs(model="once")] == [job["id"]]


@pytest.mark.parametrize("fault", ["lose", "cut"])
def test_an_upload_whose_reply_is_lost_is_stored_once(client, shaky, gateway, fault):
    gateway.faults.append(fault)
    assert shaky.upload(regression_csv(), name=fault)["name"] == fault and len(gateway.seen) == 2
    assert [one["name"] for one in client.datasets()].count(fault) == 1


@pytest.mark.parametrize("fault", ["lose", (504, {})])
def test_a_deletion_is_not_sent_again(client, shaky, gateway, fault):
    gateway.faults.append(fault)
    with pytest.raises((Unreachable, Unavailable)):
        shaky.delete_dataset(client.upload(regression_csv()))
    assert len(gateway.seen) == 1


def test_a_refused_upload_is_sent_whole_after_the_pause_asked_for(shaky, gateway, pauses, tmp_path):
    (tmp_path / "table.csv").write_bytes(regression_csv(rows=40))
    gateway.faults.append(BUSY)
    assert shaky.upload(tmp_path / "table.csv")["rows"] == 40
    assert pauses == [5]


def test_a_prediction_is_asked_for_again(client, shaky, gateway, model):
    row = {"a": 0.5, "b": 0.5, "noise1": 0.5, "noise2": 0.5, "site": "north"}
    gateway.faults += ["lose", AWAY]
    assert shaky.predict(model, row) == client.predict(model, row)


def test_pauses_grow_and_tries_end(closed_url, pauses):
    with Client(closed_url) as client, pytest.raises(Unreachable, match="refused") as caught:
        client.upload(b"x\n1\n")
    assert "may have acted" not in str(caught.value)
    assert len(pauses) == 3
    assert pauses == sorted(pauses)


def test_a_mistake_is_not_tried_again(shaky, gateway):
    with pytest.raises(NotFound):
        shaky.job("unknown")
    assert len(gateway.seen) == 1


def test_a_wait_outlasts_an_outage(client, shaky, gateway, script):
    job = client.start(regression_csv(), "y", model="patient", effort="fast", seed=HELD)
    gateway.faults += ["lose", AWAY] * 5
    model = shaky.wait(job, progress=lambda _: gateway.faults or script.release())
    assert (model["name"], model["version"]) == ("patient", 1)


def test_a_download_that_is_cut_leaves_the_old_file(shaky, gateway, model, tmp_path):
    saved = tmp_path / "model.keynodes"
    saved.write_bytes(b"old")
    gateway.faults.append("cut")
    with pytest.raises(Unreachable):
        shaky.export(model, saved)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((500, {}), "answered 500 Internal Server Error"),
        ((200, {}), "not JSON"),
        ((308, {"Location": "/elsewhere"}), "pointing to /elsewhere"),
    ],
)
def test_a_reply_from_something_else_is_explained(shaky, gateway, fault, message):
    gateway.faults.append(fault)
    with pytest.raises(ApiError, match=message):
        shaky.job("any")
    assert len(gateway.seen) == 1


def test_a_proxy_sees_nothing_meant_for_this_machine(api, gateway, monkeypatch):
    monkeypatch.setenv("http_proxy", gateway.url)
    monkeypatch.setenv("no_proxy", "")
    with Client(api.url) as client:
        client.upload(regression_csv())
    assert gateway.seen == []
