"""What the service costs around training: start, idling, each job, cancel, and long listings.

    python benchmarks/job_queue.py
    python benchmarks/job_queue.py --database-url postgresql://…/empty --broker-url redis://…

It fills the database with 100,000 jobs, so give it an empty one.
"""

import argparse
import asyncio
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from statistics import median, quantiles
from types import SimpleNamespace
from typing import Any

import httpx
import numpy as np
import psutil
from sqlalchemy import insert, select

import keynodes
from keynodes.options import TrainingOptions
from keynodes.tables import read_table, write_csv
from keynodes_service.operations.metrics import RequestMetrics
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import jobs
from keynodes_service.web.edge import ROUTE, Edge

JOBS = 100
STORED_JOBS = 100_000


def table_of(rows: int) -> bytes:
    x = np.random.default_rng(0).uniform(size=(8, rows)).round(4)
    return write_csv({**{f"x{i}": x[i] for i in range(8)}, "y": np.sin(3 * x[0]) + x[1] * x[2]})


def seconds_of(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def cpu_seconds(roots: list[psutil.Process]) -> float:
    family = [member for root in roots for member in (root, *root.children(recursive=True))]
    return sum(sum(member.cpu_times()[:4]) for member in family)


@contextmanager
def started(*arguments: str) -> Iterator[psutil.Process]:
    with subprocess.Popen(["keynodes", *arguments], stderr=subprocess.DEVNULL) as process:
        try:
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def wait_until_ready(http: httpx.Client) -> None:
    for _ in range(3000):
        with suppress(httpx.TransportError):
            if http.get("/health/ready").is_success:
                return
        time.sleep(0.02)
    raise SystemExit("The service did not start.")


def submit(http: httpx.Client, table: bytes, effort: str) -> Callable[[], str]:
    dataset = http.post("/v1/datasets", content=table).json()
    body = {"dataset_id": dataset["id"], "target": "y", "effort": effort}
    return lambda: http.post("/v1/jobs", json=body).headers["location"]


def measure_jobs(http: httpx.Client, processes: list[psutil.Process]) -> None:
    data = table_of(300)
    new_job = submit(http, data, "fast")

    def through_service() -> None:
        assert http.get(new_job(), params={"wait": 120}).json()["status"] == "succeeded"

    table, options = read_table(data), TrainingOptions(target="y", effort="fast")
    for _ in range(10):
        through_service()
        keynodes.train(table, options)
    time.sleep(3)
    before = cpu_seconds(processes)
    time.sleep(10)
    print(f"idle                  {(cpu_seconds(processes) - before) * 10:6.2f} % of a core")

    before, own_cpu, served, alone = cpu_seconds(processes), 0.0, [], []
    for _ in range(JOBS):
        served.append(seconds_of(through_service))
        own_cpu -= time.process_time()
        alone.append(seconds_of(lambda: keynodes.train(table, options)))
        own_cpu += time.process_time()
    extra_cpu = (cpu_seconds(processes) - before - own_cpu) / JOBS
    extra = [seconds - median(alone) for seconds in served]
    print(f"training alone        {median(alone) * 1e3:6.1f} ms")
    print(f"overhead, median      {median(extra) * 1e3:6.1f} ms a job, submission to answer")
    print(f"overhead, p95         {quantiles(extra, n=20)[-1] * 1e3:6.1f} ms")
    print(f"overhead, CPU         {extra_cpu * 1e3:6.1f} ms a job, all processes")


def measure_cancel(http: httpx.Client, processes: list[psutil.Process]) -> None:
    job = submit(http, table_of(100_000), "best")()
    while not http.get(f"{job}/history").json()["points"]:
        time.sleep(0.1)

    def cancel_and_see_the_cores_go_quiet() -> None:
        http.post(f"{job}/cancel").raise_for_status()
        used = -1.0
        while used + 0.015 < (used := cpu_seconds(processes)):
            time.sleep(0.2)

    print(f"cancel, until idle    {seconds_of(cancel_and_see_the_cores_go_quiet):6.2f} s")


def measure_listing(http: httpx.Client) -> None:
    with Database(Settings()).write() as connection:
        job = connection.execute(select(jobs).limit(1)).one()._asdict()
        del job["number"]
        copies = [job | {"id": new_id(), "model_name": f"m{n % 500}"} for n in range(STORED_JOBS)]
        connection.execute(insert(jobs), copies)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # As autovacuum soon would.
    for path in (
        "/v1/jobs",
        "/v1/jobs?cursor=500",
        "/v1/jobs?status=cancelled",
        "/v1/jobs?model=m7",
        "/v1/jobs?model=m7&status=succeeded",
        "/metrics",
    ):
        times = [seconds_of(lambda path=path: http.get(path).raise_for_status()) for _ in range(20)]
        print(f"at {STORED_JOBS:,} jobs       {median(times) * 1e3:6.1f} ms  {path}")


async def measure_edge() -> None:
    async def app(scope: Any, receive: Any, send: Any) -> None:
        scope[ROUTE] = "/v1/models/{ref}/predict"
        await send({"type": "http.response.start", "status": 200, "headers": []})
        await send({"type": "http.response.body", "body": b"{}"})

    async def ignore(message: object) -> None:
        pass

    headers = [(b"host", b"127.0.0.1:8000"), (b"accept", b"*/*"), (b"content-length", b"99")]
    scope = {"type": "http", "method": "POST", "path": "/", "headers": headers}
    edge = Edge(app, SimpleNamespace(needs_key=False), RequestMetrics(), log_all=False)
    costs = []
    for layer in (app, edge):
        began = time.process_time()
        for _ in range(100_000):
            await layer(scope, None, ignore)
        costs.append((time.process_time() - began) * 10)
    print(f"outer layer           {costs[1] - costs[0]:6.1f} µs a request")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database-url", default="")
    parser.add_argument("--broker-url", default="")
    options = parser.parse_args()
    keynodes.compile_kernels()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with ExitStack() as stack:
        os.environ.update(
            KEYNODES_DATA_DIR=stack.enter_context(tempfile.TemporaryDirectory()),
            KEYNODES_DATABASE_URL=options.database_url,
            KEYNODES_BROKER_URL=options.broker_url,
            KEYNODES_BROKER_QUEUE=f"benchmark-{secrets.token_hex(4)}",
        )
        Database(Settings()).migrate()
        http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=150, trust_env=False)
        processes = [stack.enter_context(started("serve", "--port", str(port)))]
        print(f"warm start            {seconds_of(lambda: wait_until_ready(http)):6.2f} s")
        if options.broker_url:
            processes.append(stack.enter_context(started("worker")))
        measure_jobs(http, processes)
        measure_cancel(http, processes)
        measure_listing(http)
        print(f"again, with {STORED_JOBS:,} jobs stored:")
        measure_jobs(http, processes)
    asyncio.run(measure_edge())


if __name__ == "__main__":
    main()
