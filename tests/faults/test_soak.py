"""Many clients at once, while busy workers are killed."""

import random
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil
import pytest

from tests.support.api import Api, eventually
from tests.support.script import BRIEF
from tests.support.store import assert_consistent, database_of, query


@pytest.mark.parametrize(
    ("jobs", "clients", "kills"),
    [(40, 10, 2), pytest.param(500, 20, None, marks=[pytest.mark.slow, pytest.mark.timeout(1800)])],
)
def test_no_job_is_lost_or_doubled(site, jobs, clients, kills):
    server, _ = site.serve_with_workers(2, lease_seconds=20)
    dataset = server.api.upload()

    def submit_twice_and_wait(number):
        body = {"dataset_id": dataset["id"], "target": "y", "effort": "fast", "seed": BRIEF}
        request = {"json": body, "headers": {"Idempotency-Key": str(number)}}
        with Api(server.url) as api:
            api.ok("POST", "/v1/jobs", **request)
            return api.finish(api.ok("POST", "/v1/jobs", **request))

    # A job's third loss rightly fails it, so a worker is spared while it holds such a job.
    busy = "SELECT worker_pid FROM jobs WHERE status = 'running' AND lost_attempts < 2"
    choose, killed = random.Random(0).choice, 0
    with ThreadPoolExecutor(clients) as pool, database_of(site) as database:
        futures = [pool.submit(submit_twice_and_wait, number) for number in range(jobs)]
        eventually(lambda: any(future.done() for future in futures))
        while killed != kills and wait(futures, timeout=2 if killed else 0).not_done:
            if pids := query(database, busy):
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(choose(pids)[0]).kill()
                    killed += 1
        ended = [future.result() for future in futures]
        assert_consistent(database)
        assert query(database, "SELECT count(*) FROM jobs") == [(jobs,)]
    assert {job["status"] for job in ended} == {"succeeded"}
    assert sorted(job["model"]["version"] for job in ended) == list(range(1, jobs + 1))
    assert killed
    print(f"{killed} workers killed, {sum(job['attempt'] > 1 for job in ended)} jobs retried")
