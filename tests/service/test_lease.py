"""The lease protocol, step by step, on each database."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import update

from keynodes.monitor import Event
from keynodes_service.jobs.history import Stretch, read_checkpoints
from keynodes_service.jobs.lease import LeaseLostError, claim, requeue
from keynodes_service.jobs.sweeper import Sweeper, reclaim
from keynodes_service.store.tables import jobs
from keynodes_workers.inline import InlineWorker


@pytest.fixture
def api(start_api, database_url, monkeypatch):
    """A service whose jobs nobody runs or sweeps but the test."""
    monkeypatch.setattr(InlineWorker, "wake", lambda *_: None)
    monkeypatch.setattr(Sweeper, "sweep", lambda *_: None)
    return start_api(database_url=database_url)


def lapse(database):
    with database.write() as connection:
        connection.execute(update(jobs).values(lease_ends_at=0))


def stretch(position, checkpoint=None):
    event = Event(kind="grow", stage="full", epoch=position, detail="")
    return Stretch(position, events=[event], checkpoint=checkpoint)


def test_racing_workers_take_each_job_once_oldest_first(api):
    dataset, database = api.upload(), api.context.database
    ids = [api.submit(dataset)["id"] for _ in range(12)]
    assert claim(database, 60).job.id == ids[0]
    with ThreadPoolExecutor(8) as pool:
        leases = list(pool.map(lambda _: claim(database, 60), range(24)))
    assert sorted(lease.job.id for lease in leases if lease) == sorted(ids[1:])


def test_an_old_attempt_can_write_nothing(api):
    job, database = api.submit(), api.context.database
    old = claim(database, 60)
    assert reclaim(database, {}) == 0
    lapse(database)
    assert reclaim(database, {}) == 1
    new = claim(database, 60)
    with pytest.raises(LeaseLostError), old.fenced([stretch(0)], progress=0.9):
        pass
    with new.fenced(progress=0.1):
        pass
    assert (api.job(job)["progress"], api.history(job)["events"]) == (0.1, [])


def test_the_third_lost_attempt_fails_the_job_and_a_hand_back_does_not_count(api):
    job, database = api.submit(), api.context.database
    statuses = []
    for _ in range(3):
        with claim(database, 60).fenced() as connection:
            requeue(connection, job["id"])
        claim(database, 60)
        lapse(database)
        reclaim(database, {})
        statuses.append(api.job(job)["status"])
    assert statuses == ["queued", "queued", "failed"]
    assert "fell silent" in api.job(job)["error"]


def test_a_dead_worker_loses_its_job_at_once_but_not_before_we_know_why(api):
    job, database = api.submit(), api.context.database
    with subprocess.Popen(["true"]) as dead, claim(database, 60).fenced() as connection:
        connection.execute(update(jobs).values(worker_pid=dead.pid, lost_attempts=2))
    assert reclaim(database, {dead.pid: None}) == 0
    assert reclaim(database, {dead.pid: -11}) == 1
    assert "signal 11" in api.job(job)["error"]


def test_history_is_neither_doubled_nor_lost(api):
    job, database = api.submit(), api.context.database
    lease, stretches = claim(database, 60), [stretch(0, (0, b"round")), stretch(1)]
    for _ in range(2):  # As after a commit whose answer never arrived.
        with lease.fenced(stretches):
            pass
    before = api.history(job)
    assert [event["epoch"] for event in before["events"]] == [0, 1]

    lapse(database)
    reclaim(database, {})
    lease = claim(database, 60)
    with lease.fenced([stretch(lease.history_length), stretch(2)]) as connection:
        assert read_checkpoints(connection, job["id"]) == [b"round"]
    after = api.history(job, after=before["cursor"])
    assert ([event["epoch"] for event in after["events"]], after["reset"]) == ([0, 1, 2], True)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_worker_frozen_in_a_transaction_does_not_hold_up_the_sweeper(api):
    database = api.context.database
    frozen, other = api.submit(), api.submit()
    lease, _ = claim(database, 60), claim(database, 60)
    lapse(database)
    with lease.fenced() as connection:
        assert reclaim(database, {}) == 1
        timeout = connection.exec_driver_sql("SHOW idle_in_transaction_session_timeout").scalar()
    assert (api.job(frozen)["status"], api.job(other)["status"]) == ("running", "queued")
    assert timeout == "10s"
