"""Workers and servers that die, freeze or are told to stop, in each mode."""

import signal

import psutil
import pytest

from tests.support import script as fate
from tests.support.api import eventually
from tests.support.store import assert_consistent, database_of

# So long that a test which passes cannot have waited for it.
LONG_LEASE = 3600


def assert_resumed(site, script, api, job, attempt):
    """The held job ends with one model, having run each round and kept each point just once."""
    script.release()
    job = api.finish(job)
    assert (job["status"], job["attempt"]) == ("succeeded", attempt)
    assert [note for note in script.notes if "round" in note] == ["round 0", "round 1"]
    assert [point["epoch"] for point in api.history(job)["points"]] == [0, 1, 2, 3]
    with database_of(site) as database:
        assert_consistent(database)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_worker_is_replaced_and_its_job_resumes(site, script):
    server, _ = site.serve_with_workers(1, lease_seconds=LONG_LEASE)
    job = server.api.under_way(server.api.submit(seed=fate.HELD))
    site.worker_of(job).kill()
    server.api.under_way(job, attempt=2)
    assert_resumed(site, script, server.api, job, attempt=2)


def test_a_frozen_worker_loses_its_job_and_writes_nothing_when_it_thaws(site, script):
    server, _ = site.serve_with_workers(2, lease_seconds=3)
    api = server.api
    job = api.under_way(api.submit(seed=fate.HELD))
    frozen = site.worker_of(job)
    # Inside a transaction of our own, so that the worker is not caught inside one of its.
    with database_of(site) as database, database.write():
        frozen.suspend()
    api.under_way(job, attempt=2)
    script.release()
    api.finish(job)
    frozen.resume()
    eventually(lambda: site.logged("job dropped"))
    assert_resumed(site, script, api, job, attempt=2)


@pytest.mark.slow
def test_a_worker_that_freezes_inside_sqlite_is_killed(deployment, script):
    server = script.install(deployment).serve("--workers", 1)
    job = server.api.submit(seed=fate.FREEZES)
    eventually(lambda: server.logged("process died"))
    job = server.api.finish(job)
    assert (job["status"], job["attempt"]) == ("succeeded", 2)


def test_sigterm_hands_jobs_back_at_once_and_costs_no_attempt(site, script):
    server, workers = site.serve_with_workers(2, lease_seconds=LONG_LEASE)
    jobs = [server.api.under_way(server.api.submit(seed=seed)) for seed in (fate.HELD, fate.DEAF)]
    children = workers.children()
    with server.api.stream("GET", f"/v1/jobs/{jobs[0]['id']}/events") as open_stream:
        assert (workers.stop(), server.stop()) == (0, 0)
        assert b"event: job" in open_stream.read()
    assert len(site.logged("job handed back")) == 2
    assert all(map(has_ended, children))

    server, _ = site.serve_with_workers(1, lease_seconds=LONG_LEASE)
    script.release()
    assert server.api.finish(jobs[1])["status"] == "succeeded"
    assert_resumed(site, script, server.api, jobs[0], attempt=2)
    assert site.logged("attempt lost") == []


def test_killing_every_process_loses_no_accepted_job(site, script):
    server, workers = site.serve_with_workers(1, lease_seconds=LONG_LEASE)
    running = server.api.under_way(server.api.submit(seed=fate.HELD))
    queued = server.api.submit()
    workers.kill()
    server.kill()

    server, _ = site.serve_with_workers(1, lease_seconds=LONG_LEASE)
    script.release()
    assert server.api.finish(queued)["status"] == "succeeded"
    assert_resumed(site, script, server.api, running, attempt=2)


def test_embedded_workers_hand_back_and_exit_when_their_server_is_killed(deployment, script):
    server = script.install(deployment).serve("--workers", 2, "--processes", 2)
    server.api.under_way(server.api.submit(seed=fate.HELD))
    children = server.children()
    server.popen.send_signal(signal.SIGKILL)
    eventually(lambda: all(map(has_ended, children)))
    assert len(server.logged("job handed back")) == 1


def test_a_job_that_always_kills_its_worker_fails_on_the_third_attempt(site):
    server, _ = site.serve_with_workers(1, lease_seconds=LONG_LEASE)
    seed, cause = (
        (fate.KILLED, "memory") if "broker_url" in site.settings else (fate.SEGFAULT, "signal 11")
    )
    job = server.api.finish(server.api.submit(seed=seed))
    assert (job["status"], job["attempt"]) == ("failed", 3)
    assert cause in job["error"]
    server.api.train()


def test_a_long_job_shares_the_cores_starves_nobody_and_can_be_cancelled(site, script):
    server, _ = site.serve_with_workers(2, cores=8)
    api = server.api
    first = api.under_way(api.submit(seed=fate.HELD))
    assert script.notes[-1] == "threads 8"
    second = api.under_way(api.submit(seed=fate.HELD))
    eventually(lambda: script.notes.count("threads 4") == 2)
    api.ok("POST", f"/v1/jobs/{second['id']}/cancel")
    eventually(lambda: "stopped" in script.notes and script.notes.count("threads 8") == 2)
    for _ in range(4):
        api.train()
    assert (api.job(first)["status"], api.job(first)["attempt"]) == ("running", 1)


@pytest.mark.slow
def test_a_worker_whose_training_does_not_stop_is_replaced(site):
    api = site.serve_with_workers(1)[0].api
    deaf = api.under_way(api.submit(seed=fate.DEAF))
    api.ok("POST", f"/v1/jobs/{deaf['id']}/cancel")
    assert api.train() == "y@1"
    assert len(site.logged("training did not stop")) == 1
