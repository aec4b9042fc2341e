"""Where a library's or a server's own defaults would do harm."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from kombu.exceptions import OperationalError

import keynodes
from keynodes.cores import usable_cores
from keynodes_service.jobs.broker import TASK_NAME, celery_app, redis_client
from keynodes_service.settings import Settings
from keynodes_service.store.blobs import read_blob, storing
from tests.support.backends import scratch_database
from tests.support.private import PgBouncer, TlsRedis, free_port
from tests.support.script import HELD


def test_a_broker_s_certificate_is_verified(tmp_path):
    def send(url):
        settings = Settings(broker_url=url)
        celery_app(settings).send_task(TASK_NAME, retry=False)
        return settings

    with closing(TlsRedis(tmp_path)) as own, closing(TlsRedis(tmp_path, "127.0.0.2")) as misnamed:
        for url in (own.url, f"{misnamed.url}?ssl_ca_certs={misnamed.certificate}"):
            with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
                send(url)
        # Another database, or kombu would reuse the first attempt's connection.
        trusting = f"{own.url.removesuffix('0')}1?ssl_ca_certs={own.certificate}"
        assert redis_client(send(trusting)).llen("keynodes") == 1


@pytest.mark.slow
def test_a_spawned_worker_runs_and_hands_back_jobs_whatever_celery_s_variables(cluster, script):
    elsewhere = f"redis://127.0.0.1:{free_port()}/0"
    script.install(cluster).variables |= {
        "SCRIPT_START_METHOD": "spawn",
        "CELERY_BROKER_URL": elsewhere,
        "CELERY_BROKER_WRITE_URL": elsewhere,
        "CELERY_RESULT_BACKEND": elsewhere,
    }
    server, worker = cluster.serve_with_workers(1)
    api = server.api
    assert api.train() == "y@1"
    held = api.under_way(api.submit(seed=HELD))
    assert "spawn_main" in " ".join(cluster.worker_of(held).cmdline())
    assert worker.stop() == 0
    assert api.job(held)["status"] == "queued"


def test_everything_works_behind_pgbouncer(start_api, postgres_url):
    with closing(PgBouncer(postgres_url)) as bouncer, ThreadPoolExecutor(6) as pool:
        api = start_api(database_url=bouncer.url)
        job = api.finish(api.submit(model="m"))
        paths = [f"/v1/jobs/{job['id']}", f"/v1/datasets/{job['dataset_id']}", "/v1/models/m"]
        assert {reply.status_code for reply in pool.map(api.get, paths * 40)} == {200}


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf_8_is_refused(deployment, encoding):
    with scratch_database(f"ENCODING {encoding} LOCALE 'C' TEMPLATE template0") as url:
        result = deployment.run("serve", "--port", 0, database_url=url)
    assert (result.returncode, f"encoding is {encoding}" in result.stderr) == (2, True)


def test_a_blob_is_read_in_little_more_than_its_size(each_api):
    database, data = each_api.context.database, os.urandom(2**20) * 64
    with storing(database, "large", data):
        pass
    tracemalloc.start()
    try:
        with database.read() as connection:
            assert read_blob(connection, "large") == data
        assert tracemalloc.get_traced_memory()[1] < 1.4 * len(data)
    finally:
        tracemalloc.stop()


def test_an_install_that_cannot_be_written_never_runs_stale_kernels(tmp_path):
    kernels = tmp_path / "keynodes" / "kernels"
    kernels.mkdir(parents=True)
    for name in ("compiling.py", "lanes.py"):
        shutil.copy(Path(keynodes.__file__).with_name("kernels") / name, kernels)
    (kernels.parent / "__init__.py").touch()
    (kernels / "__pycache__").touch()  # Not even root can make a folder here.
    head = "from keynodes.kernels.compiling import kernel, piece\n"
    (kernels / "outer.py").write_text(
        f"{head}from keynodes.kernels.inner import inner\n@kernel\ndef outer(): return inner()"
    )
    script = "from keynodes.kernels.outer import outer; print(outer(), len(outer.stats.cache_hits))"

    def run(value):
        (kernels / "inner.py").write_text(f"{head}@piece\ndef inner(): return {value}")
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env={"HOME": str(tmp_path)}).split()

    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "9900000 100000"}, 16),
        ("3:cpu,cpuacct:/docker/1", {"cpu/cpu.cfs_quota_us": "4", "cpu/cpu.cfs_period_us": "1"}, 4),
        ("3:cpu:/a\n0::/", {"cpu/a/cpu.cfs_quota_us": "5", "cpu/a/cpu.cfs_period_us": "1"}, 5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_cores_are_counted_within_every_quota(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cores(tmp_path) == cores
