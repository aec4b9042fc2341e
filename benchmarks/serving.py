"""Server CPU for one request, beside MLServer and plain FastAPI, and latency under other work.

    python -m venv peer && peer/bin/pip install mlserver mlserver-sklearn httptools
    python benchmarks/serving.py --mlserver peer/bin/mlserver [cost] [latency] [score]

It needs wrk and scikit-learn. Every server is one process with one BLAS thread and no access log.
Keynodes checks an API key. The servers take turns, and each figure is the median of its rounds.
"""

import argparse
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import joblib
import numpy as np
import psutil
from sklearn.neural_network import MLPRegressor

from keynodes.tables import write_csv

KEY = secrets.token_hex(16)
HEADERS = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
PARTS = ("cost", "latency", "score")
# Request, peer's request, and the largest ratio that is aimed for.
TARGETS = [
    ("8x100, 1 row, JSON", "MLServer, 1 row", 1 / 4),
    ("8x100, 1,000 rows, JSON columns", "MLServer, 1,000 rows", 0.8),
    ("8x100, 1,000 rows, JSON columns", "plain FastAPI, 1,000 rows", 1 / 5),
    ("8x100, 1,000 rows, JSON columns", "tuned FastAPI, 1,000 rows", None),
    ("8x100, 1,000 rows, binary /v2", "MLServer, 1,000 rows", 1 / 3),
]
SCRIPT = """
wrk.method, wrk.body = "POST", io.open("{body}", "rb"):read("*a")
{headers}
function done(summary, latency)
  local failed = summary.errors.status + summary.errors.read + summary.errors.timeout
  print("RESULT", summary.requests, failed, latency:percentile(50), latency:percentile(99))
end
"""


@dataclass
class Server:
    http: httpx.Client
    process: psutil.Process

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:2])


@dataclass
class Case:
    server: Server
    path: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)

    def send(self) -> httpx.Response:
        reply = self.server.http.post(self.path, content=self.body, headers=self.headers)
        assert reply.is_success, reply.text
        return reply

    def run(self, seconds: int, connections: int = 4) -> tuple[float, float, float]:
        """Server CPU a request, and the median and 99th percentile of latency, in µs."""
        with tempfile.TemporaryDirectory() as folder:
            body, script = Path(folder, "body"), Path(folder, "post.lua")
            body.write_bytes(self.body)
            lines = (f'wrk.headers["{k}"] = "{v}"' for k, v in (HEADERS | self.headers).items())
            script.write_text(SCRIPT.format(body=body, headers="\n".join(lines)))
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s"]
            command += [str(script), f"{self.server.http.base_url}{self.path}"]
            before = self.server.cpu_seconds()
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            used = self.server.cpu_seconds() - before
        requests, failed, p50, p99 = map(float, re.findall(r"RESULT(.*)", output)[0].split())
        assert requests and not failed, output
        return used / requests * 1e6, p50, p99


def columns_of(rows: int, *, categories: bool = False, target: bool = False) -> dict[str, Any]:
    random = np.random.default_rng(rows)
    x = random.uniform(size=(8, rows)).round(4)
    columns = {f"x{i}": x[i] for i in range(8)}
    if categories:
        words = np.array([f"level {i}" for i in range(12)])
        columns |= {f"x{i}": words[(x[i] * 11.99).astype(int)] for i in (5, 6, 7)}
    if target:
        y = np.sin(4 * x[0]) + 2 * x[1] * x[2] + (x[3:] ** 2).sum(axis=0) / 2
        columns["y"] = (y + random.normal(0, 0.05, rows)).round(4)
    return columns


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def started(command: list[Any], port: int, probe: str, **variables: str) -> Iterator[Server]:
    environment, quiet = os.environ | ONE_THREAD | variables, subprocess.DEVNULL
    url = f"http://127.0.0.1:{port}"
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            list(map(str, command)), cwd=scratch, env=environment, stdout=quiet, stderr=quiet
        ) as process,
        httpx.Client(base_url=url, headers=HEADERS, timeout=600, trust_env=False) as http,
    ):
        try:
            while True:
                assert process.poll() is None, f"{command[0]} did not start"
                with suppress(httpx.TransportError):
                    if http.get(probe).is_success:
                        break
                time.sleep(0.1)
            yield Server(http, psutil.Process(process.pid))
        finally:
            process.terminate()


def submit(server: Server, columns: dict[str, Any], **options: Any) -> str:
    dataset = server.http.post("/v1/datasets", content=write_csv(columns)).json()
    body = {"dataset_id": dataset["id"], "target": "y", **options}
    return server.http.post("/v1/jobs", json=body).raise_for_status().headers["location"]


def train(server: Server, name: str, *, categories: bool = False, **options: Any) -> None:
    columns = columns_of(2000, categories=categories, target=True)
    job = server.http.get(submit(server, columns, model=name, **options), params={"wait": 590})
    assert job.json()["status"] == "succeeded", job.text


def compact(document: object) -> bytes:
    return json.dumps(document, separators=(",", ":"), default=np.ndarray.tolist).encode()


def our_cases(server: Server, model: str, *, categories: bool = False) -> dict[str, Case]:
    many, path = columns_of(1000, categories=categories), f"/v1/models/{model}/predict"
    rows = [dict(zip(many, row, strict=True)) for row in zip(*many.values(), strict=True)]
    tensors, parts = [], []
    for name, column in many.items():
        is_text = column.dtype.kind == "U"
        words = (len(word).to_bytes(4, "little") + word.encode() for word in column)
        parts.append(b"".join(words) if is_text else column.tobytes())
        kind, size = "BYTES" if is_text else "FP64", {"binary_data_size": len(parts[-1])}
        tensors.append({"name": name, "datatype": kind, "shape": [1000], "parameters": size})
    head = compact({"inputs": tensors, "parameters": {"binary_data_output": True}})
    binary = b"".join([head, *parts]), {"Inference-Header-Content-Length": str(len(head))}
    cases = {
        "1 row, JSON": Case(server, path, compact({"rows": rows[:1]})),
        "1,000 rows, JSON columns": Case(server, path, compact({"columns": many})),
        "1,000 rows, JSON rows": Case(server, path, compact({"rows": rows})),
        "1,000 rows, binary /v2": Case(server, f"/v2/models/{model}/infer", *binary),
    }
    return {f"{model}, {name}": case for name, case in cases.items()}


def peer_cases(stack: ExitStack, mlserver: str | None) -> dict[str, Case]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    *x, y = columns_of(2000, target=True).values()
    with warnings.catch_warnings(action="ignore"):
        network = MLPRegressor(hidden_layer_sizes=100, max_iter=20).fit(np.transpose(x), y)
    joblib.dump(network, folder / "model.joblib")
    matrix = np.transpose(list(columns_of(1000).values()))
    sizes = {"1 row": matrix[:1], "1,000 rows": matrix}

    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "serving_peer:app", "--no-access-log"]
    command += ["--app-dir", Path(__file__).parent.absolute(), "--port", port]
    model_file = str(folder / "model.joblib")
    fastapi = stack.enter_context(started(command, port, "/docs", MODEL_FILE=model_file))
    cases = {}
    for size, rows in sizes.items():
        named = [{f"x{i}": value for i, value in enumerate(row)} for row in rows.tolist()]
        cases[f"plain FastAPI, {size}"] = Case(fastapi, "/plain", compact({"rows": named}))
        cases[f"tuned FastAPI, {size}"] = Case(fastapi, "/tuned", compact({"rows": rows}))
    if mlserver:
        ports = {f"{kind}_port": free_port() for kind in ("http", "grpc", "metrics")}
        settings = {"host": "127.0.0.1", "debug": False, "parallel_workers": 0, **ports}
        model = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}
        (folder / "settings.json").write_bytes(compact(settings))
        (folder / "model-settings.json").write_bytes(
            compact(model | {"parameters": {"uri": model_file}})
        )
        command = [Path(mlserver).absolute(), "start", folder]
        server = stack.enter_context(started(command, ports["http_port"], "/v2/models/m/ready"))
        for size, rows in sizes.items():
            tensor = {"name": "x", "datatype": "FP64", "shape": rows.shape, "data": rows.ravel()}
            body = compact({"inputs": [tensor]})
            cases[f"MLServer, {size}"] = Case(server, "/v2/models/m/infer", body)
    return cases


def measure_cost(server: Server, options: argparse.Namespace) -> None:
    train(server, "balanced")
    train(server, "categories", categories=True)
    with ExitStack() as stack:
        cases = peer_cases(stack, options.mlserver) | our_cases(server, "8x100")
        cases |= our_cases(server, "balanced") | our_cases(server, "categories", categories=True)
        for case in cases.values():
            case.send()
        rounds = [
            {name: case.run(options.seconds)[0] for name, case in cases.items()}
            for _ in range(options.rounds)
        ]
        costs = {name: median(one[name] for one in rounds) for name in cases}
        for name, case in cases.items():
            memory = case.server.process.memory_info().rss / 2**20
            print(f"{name:42}{costs[name]:8.0f} µs of CPU {memory:6.0f} MiB")
    for model in ("8x100", "balanced", "categories"):
        answering = cases[f"{model}, 1 row, JSON"].send().json()["variant"]
        variants = server.http.get(f"/v1/models/{model}").json()["variants"]
        (used,) = (one for one in variants if one["name"] == answering)
        print(f"{model}: {len(used['inputs'])} inputs, {used['hidden_nodes']} hidden nodes")
    for ours, peer, target in TARGETS:
        if peer in costs:
            aim = f" (target {target:.2f})" if target else ""
            print(f"{ours} / {peer}: {costs[ours] / costs[peer]:.2f}{aim}")


@contextmanager
def repeating(action: Callable[[], object]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            action()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def measure_latency(server: Server, options: argparse.Namespace) -> None:
    def report(circumstance: str) -> None:
        _, p50, p99 = small.run(options.seconds * options.rounds, connections=1)
        print(f"1 row, {circumstance:35}p50 {p50 / 1e3:6.2f} ms   p99 {p99 / 1e3:6.2f} ms")

    small, large = our_cases(server, "8x100")["8x100, 1 row, JSON"], columns_of(100_000)
    small.send()
    report("alone")
    for circumstance, route, body in [
        ("beside 100,000-row JSON requests", "predict", compact({"columns": large})),
        ("beside 100,000-row scoring", "score", write_csv(large)),
        ("beside 1,000-row explanations", "predict?explain=true", write_csv(columns_of(1000))),
    ]:
        with repeating(Case(server, f"/v1/models/8x100/{route}", body).send):
            report(circumstance)
    job = submit(server, columns_of(200_000, target=True), effort="best")
    while not server.http.get(f"{job}/history").json()["points"]:
        time.sleep(0.2)
    report("while a job trains")
    server.http.post(f"{job}/cancel").raise_for_status()  # An error if it had already ended.


def measure_score(server: Server, _: argparse.Namespace) -> None:
    rows = 1_000_000
    body = write_csv({"id": np.arange(rows), **columns_of(rows)})
    for kind in ("csv", "parquet"):
        case = Case(server, f"/v1/models/8x100/score?id_column=id&format={kind}", body)
        memory = [server.process.memory_info().rss]

        def sample(memory: list[int] = memory) -> None:
            memory.append(server.process.memory_info().rss)
            time.sleep(0.01)

        before = server.cpu_seconds()
        with repeating(sample):
            seconds = case.send().elapsed.total_seconds()
        print(
            f"{rows:,} rows ({len(body) / 2**20:.0f} MiB) to {kind:8}{seconds:5.1f} s, "
            f"{server.cpu_seconds() - before:.1f} s of CPU, "
            f"memory from {memory[0] / 2**20:.0f} to {max(memory) / 2**20:.0f} MiB"
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--mlserver", help="its program, in an environment of its own")
    parser.add_argument("--seconds", type=int, default=2, help="of each run of wrk")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    measures = dict(zip(PARTS, (measure_cost, measure_latency, measure_score), strict=True))
    port = free_port()
    command = ["keynodes", "serve", "--port", port, "--data-dir", "data"]
    with started(command, port, "/health/ready", KEYNODES_ADMIN_KEY=KEY) as server:
        train(server, "8x100", effort="fast", algorithm={"hidden_nodes": 100})
        for part in options.parts or PARTS:
            measures[part](server, options)


if __name__ == "__main__":
    main()
