"""Redis, PostgreSQL and the disk failing under the service. Each test has servers of its own."""

import gzip
import shutil
import signal
import subprocess
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.serving.models import predict, upload
from tests.support.api import eventually, refusal
from tests.support.backends import scratch_queue
from tests.support.data import regression_csv
from tests.support.private import PrivatePostgres, PrivateRedis
from tests.support.processes import Server
from tests.support.script import HELD
from tests.support.store import assert_consistent, database_of, query


def assert_each_ran_once(deployment, api, jobs):
    ended = [api.finish(job) for job in jobs]
    assert {(job["status"], job["attempt"]) for job in ended} == {("succeeded", 1)}
    with database_of(deployment) as database:
        assert_consistent(database)


def test_redis_may_be_wiped_doubled_stopped_or_frozen(deployment, postgres_url, script, tmp_path):
    with closing(PrivateRedis(tmp_path)) as redis:
        deployment.settings |= {"database_url": postgres_url, "broker_url": redis.url}
        api = script.install(deployment).serve().api
        dataset = api.upload()

        # Wiped before any worker has read the message: it is sent again, but does not pile up.
        held = api.submit(dataset, seed=HELD)
        message = eventually(lambda: redis.client.lindex("keynodes", 0))
        redis.client.flushall()
        assert eventually(lambda: redis.client.llen("keynodes")) == 1
        deployment.worker("--workers", 2)
        api.under_way(held)

        redis.client.lpush("keynodes", *[message] * 20)
        eventually(lambda: redis.client.llen("keynodes") == 0)
        script.release()
        assert_each_ran_once(deployment, api, [held])

        redis.close()
        while_down = api.submit(dataset)
        assert api.get("/health/ready").status_code == 200
        eventually(lambda: deployment.logged("broker unavailable"))
        redis.start()
        assert_each_ran_once(deployment, api, [while_down])

        redis.process.send_signal(signal.SIGSTOP)
        while_frozen = [api.submit(dataset) for _ in range(3)]
        redis.process.send_signal(signal.SIGCONT)
        assert_each_ran_once(deployment, api, while_frozen)


def test_a_model_that_is_finished_while_postgresql_is_down_is_kept(deployment, script):
    with closing(PrivatePostgres()) as postgres, scratch_queue() as queue:
        deployment.settings |= {"database_url": postgres.url, **queue}
        server, _ = script.install(deployment).serve_with_workers(1)
        api = server.api
        jobs = [api.under_way(api.submit(seed=HELD)), api.submit()]

        postgres.crash()
        assert "unavailable" in refusal(api.get("/health/ready"), 503)
        assert "unavailable" in refusal(api.post("/v1/jobs", json=jobs[1]["request"]), 503)
        assert api.get("/health/live").status_code == 200
        assert "keynodes_database_up 0" in api.get("/metrics").text
        eventually(lambda: deployment.logged("heartbeat failed"))
        script.release()
        eventually(lambda: deployment.logged("waiting for the database"))

        postgres.start()
        assert api.get("/health/ready").status_code == 200
        assert_each_ran_once(deployment, api, jobs)
        assert [point["epoch"] for point in api.history(jobs[0])["points"]] == [0, 1, 2, 3]


@pytest.mark.slow
def test_a_server_waits_for_postgresql_and_stays_ready_while_it_is_frozen_or_down(deployment):
    with closing(PrivatePostgres()) as postgres:
        postgres.crash()
        command = ["serve", "--port", 0, "--workers", 0]
        server = deployment.start(*command, kind=Server, database_url=postgres.url)
        eventually(lambda: server.logged("waiting for the database"))
        postgres.start()
        api = server.wait_until_ready().api
        predict(api, upload(api, "line"))

        def assert_serves_what_it_can():
            assert "unavailable" in refusal(api.get("/v1/jobs"), 503)
            api.ok("GET", "/health/ready"), api.ok("GET", "/v2/health/ready")
            predict(api, "line@1")

        with postgres.frozen():
            assert_serves_what_it_can()
        api.ok("GET", "/v1/jobs")
        postgres.crash()
        assert_serves_what_it_can()


def test_a_wrong_database_name_is_no_reason_to_wait(deployment, postgres_url):
    result = deployment.run("serve", database_url=f"{postgres_url}_x", database_wait_seconds=600)
    assert (result.returncode, "does not exist" in result.stderr) == (1, True)


def test_deleting_makes_room_on_a_full_disk(deployment):
    folder = deployment.settings["data_dir"]
    folder.mkdir()
    # A small disk that only this server sees.
    own_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=52m x "$0" && exec "$@"',
        folder,
    ]
    if not shutil.which("unshare") or subprocess.run([*own_disk, "true"]).returncode:
        pytest.skip("needs the right to mount a file system in a namespace")
    deployment.prefix = own_disk
    server = deployment.serve("--workers", 0)
    api, wide = server.api, b"a,b,c,d,e,f,g,h\n" + b"1,2,3,4,5,6,7,8\n2,3,4,5,6,7,8,9\n" * 160_000
    large, small = api.upload(wide), api.upload()
    assert "disk is full" in refusal(api.post("/v1/datasets", content=wide), 507)
    api.upload(wide[: len(wide) // 4 + 12])  # The failed upload left nothing.
    with pytest.raises(OSError, match="No space"):
        Path(f"/proc/{server.pid}/root{folder}/another-program").write_bytes(bytes(52 * 2**20))
    # A write-ahead log has some room left within its file.
    eventually(lambda: api.post("/v1/datasets", content=wide[: 16 * 10_000]).status_code == 507)
    for dataset in (small, large):
        api.ok("DELETE", f"/v1/datasets/{dataset['id']}")
    api.upload(wide[: len(wide) // 2 + 8])


def test_servers_may_all_migrate_at_once(deployment, database_url):
    key = "one-key-for-all-of-them"
    deployment.settings |= {"database_url": database_url, "admin_key": key}
    command = ["serve", "--port", 0, "--workers", 0]
    servers = [deployment.start(*command, kind=Server) for _ in range(3)]
    for server in servers:
        assert len(server.wait_until_ready(key).api.ok("GET", "/v1/keys")["items"]) == 1
        assert key not in server.output


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs Linux")
def test_a_full_disk_is_named_and_corrupts_nothing(deployment, script):
    server = script.install(deployment).serve("--workers", 1, lease_seconds=2)
    api = server.api
    dataset = api.upload()
    job = api.under_way(
        api.submit(dataset, seed=HELD, algorithm={"hidden_nodes": 2000, "epochs": 1})
    )
    processes = [psutil.Process(server.pid), deployment.worker_of(job)]

    with database_of(deployment) as database:  # an empty write-ahead log has room for small writes
        eventually(lambda: query(database, "PRAGMA wal_checkpoint(TRUNCATE)")[0][0] == 0)
    size = (deployment.settings["data_dir"] / "keynodes.db").stat().st_size
    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (size + 8192, psutil.RLIM_INFINITY))
    header, rows = regression_csv(200).split(b"\n", 1)
    body = gzip.compress(b"\n".join([header, *[rows] * 300]))  # too small to need a temporary file
    assert "disk is full" in refusal(api.post("/v1/datasets", content=body), 507)
    script.release()
    job = api.finish(job)
    assert (job["status"], "disk was full" in job["error"]) == ("failed", True)

    for process in processes:
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    assert api.train(dataset) == "y@1"
    with database_of(deployment) as database:
        assert query(database, "PRAGMA integrity_check") == [("ok",)]
        assert_consistent(database)


def test_a_webhook_survives_a_restart(deployment, receiver):
    receiver.status = 503
    server = deployment.serve("--workers", 0, **receiver.settings)
    job = server.api.submit(webhook_url=receiver.url)
    server.api.ok("POST", f"/v1/jobs/{job['id']}/cancel")
    eventually(lambda: server.logged("webhook pending"))
    server.kill()

    receiver.status = 200
    api = deployment.serve("--workers", 0, **receiver.settings).api
    eventually(lambda: api.job(job)["webhook"]["status"] == "delivered")
    assert len({headers["webhook-id"] for headers, _ in receiver.requests}) == 1
    assert "in-the-url" not in server.output
