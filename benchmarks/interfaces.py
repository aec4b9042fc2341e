"""Every feature through every interface, on a small input and on one ten times as large.

    python benchmarks/interfaces.py [--database-url postgresql://…/empty] [FEATURE…]

Times are CPU milliseconds, summed over the processes that do the work: the servers, their workers
and a local PostgreSQL, and in the columns `Client` and `Command` the caller too. `Peak` is the most
memory that a process of the SQLite service held during the request. It needs Linux.
"""

import argparse
import io
import json
import os
import socket
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson
import polars as pl
import psutil
import psycopg
from threadpoolctl import threadpool_limits

import keynodes
from job_queue import started, wait_until_ready
from keynodes.options import TrainingOptions
from keynodes.tables import read_table, write_csv
from keynodes_client import Client

Action = Callable[[], object]
COLUMNS = ("Floor", "Library", "SQLite", "PostgreSQL", "`/v2`", "Client", "Command")
ENOUGH_SECONDS = 0.15  # Quicker actions are repeated.


@dataclass
class Service:
    http: httpx.Client
    root: psutil.Process
    database_url: str | None

    def family(self) -> list[psutil.Process]:
        return [self.root, *self.root.children()]

    def processes(self) -> list[psutil.Process]:
        found = self.family()
        if self.database_url:
            query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
            with psycopg.connect(self.database_url) as connection:
                pids = connection.execute(f"{query} AND pid <> pg_backend_pid()").fetchall()
            found += [psutil.Process(pid) for (pid,) in pids if psutil.pid_exists(pid)]
        return found

    def ask(self, path: str, body: bytes | None = None, **headers: str) -> httpx.Response:
        method = "GET" if body is None else "POST"
        return self.http.request(method, path, content=body, headers=headers).raise_for_status()

    def train(self, table: bytes, options: dict[str, Any]) -> str:
        dataset = self.ask("/v1/datasets", table).json()["id"]
        job = self.ask("/v1/jobs", orjson.dumps({"dataset_id": dataset, **options})).json()
        assert self.ask(f"/v1/jobs/{job['id']}?wait=600").json()["status"] == "succeeded"
        return str(job["id"])


@dataclass
class Case:
    feature: str
    size: str
    floor: Action | None = None
    library: Action | None = None
    http: Callable[[Service], object] | None = None
    v2: Callable[[Service], object] | None = None
    client: Callable[[Client], object] | None = None
    command: list[object] = field(default_factory=list)
    is_long: bool = False  # It is run once, with no warming up.
    on_postgresql: bool = True


@contextmanager
def service(folder: Path, database_url: str | None) -> Iterator[Service]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    os.environ |= {"KEYNODES_DATABASE_URL": database_url or "", "KEYNODES_CORES": "1"}
    arguments = ("serve", "--port", str(port), "--data-dir", str(folder), "--workers", "1")
    with (
        started(*arguments) as root,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as http,
    ):
        del os.environ["KEYNODES_DATABASE_URL"]
        wait_until_ready(http)
        yield Service(http, root, database_url)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(OSError, psutil.Error):
            # The clock that clock_getcpuclockid(3) names, which is finer than the scheduler's tick.
            total += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
    return total


def cost(action: Action, processes: list[psutil.Process], is_long: bool) -> float:
    if not is_long:
        action()
    runs, before, began = 0, cpu_seconds(processes), time.perf_counter()
    while not runs or (not is_long and time.perf_counter() - began < ENOUGH_SECONDS):
        action()
        runs += 1
    return (cpu_seconds(processes) - before) / runs


def peak_mib(processes: list[psutil.Process]) -> float:
    """Since the last call."""
    peaks = []
    for process in processes:
        with suppress(OSError):
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks.append(int(status.partition("VmHWM:")[2].split()[0]) / 1024)
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
    return max(peaks)


def measure(case: Case, sqlite: Service, postgresql: Service | None, client: Client) -> str:
    me, url, cells = [psutil.Process()], str(sqlite.http.base_url), list[str]()
    command = ["keynodes", *map(str, case.command), "--url", url]
    run = partial(subprocess.run, command, check=True, capture_output=True)
    other = postgresql if case.on_postgresql else None
    roads = [
        (case.floor, lambda: me),
        (case.library, lambda: me),
        (case.http and partial(case.http, sqlite), sqlite.processes),
        (case.http and other and partial(case.http, other), other and other.processes),
        (case.v2 and partial(case.v2, sqlite), sqlite.processes),
        (case.client and partial(case.client, client), lambda: me + sqlite.processes()),
        (case.command and run, lambda: me + sqlite.processes()),
    ]
    for column, (action, processes) in zip(COLUMNS, roads, strict=True):
        peak_mib(sqlite.family())
        once = case.is_long or column == "Command"
        ms = 1000 * cost(action, processes(), once) if action else None
        cells.append("" if ms is None else f"{ms:,.0f}" if ms >= 100 else f"{ms:.3g}")
        if column == "SQLite":
            peak = peak_mib(sqlite.family())
    return f"| {' | '.join([case.feature, case.size, *cells])} | {peak:.0f} |"


def frame_of(rows: int) -> pl.DataFrame:
    """Friedman's first function of five inputs, four useless ones and a category."""
    random = np.random.default_rng(rows)
    x, site = random.uniform(size=(9, rows)).round(4), random.integers(3, size=rows)
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + site
    columns = {f"x{i}": x[i] for i in range(9)}
    columns["site"] = pl.Series(["north", "south", "east"]).gather(site)
    return pl.DataFrame({**columns, "y": (y + random.normal(size=rows)).round(3)})


def series_of(count: int) -> pl.DataFrame:
    months = pl.date_range(pl.date(2015, 1, 1), pl.date(2024, 12, 1), "1mo", eager=True)
    steps, noise = np.arange(120), np.random.default_rng(count).normal(size=(count, 120))
    sales = (100 + steps / 2 + 10 * np.sin(steps * np.pi / 6) + 2 * noise).round(2)
    return pl.concat(
        pl.DataFrame({"shop": f"s{i}", "month": months, "y": sales[i]}) for i in range(count)
    )


def saved(frame: pl.DataFrame, folder: Path) -> tuple[Path, bytes]:
    frame.write_csv(path := folder / "table.csv")
    return path, path.read_bytes()


def train(table: bytes, options: dict[str, Any]) -> keynodes.Model:
    return keynodes.train(read_table(table), TrainingOptions.model_validate(options), threads=1)


def get(path: str, body: bytes | None = None, **headers: str) -> Callable[[Service], object]:
    return lambda service: service.ask(path, body, **headers)


def uploads(folder: Path, scale: int) -> Iterator[Case]:
    frame = frame_of(20_000 * scale)
    (path, table), size = saved(frame, folder), f"{frame.height:,} rows"
    rows, parquet = orjson.dumps({"rows": frame.to_dicts()}), io.BytesIO()
    frame.write_parquet(parquet)
    for form, data, floor in (
        ("CSV", table, pl.read_csv),
        ("JSON", rows, orjson.loads),
        ("Parquet", parquet.getvalue(), pl.read_parquet),
    ):
        yield Case(
            f"upload {form}",
            size,
            floor=partial(floor, data),
            library=partial(read_table, data),
            http=get("/v1/datasets", data),
            client=partial(Client.upload, data=path if form == "CSV" else data),
        )


def trainings(folder: Path, scale: int) -> Iterator[Case]:
    frame = frame_of(400 * scale).with_columns(pl.col("y").abs())
    classes = frame.select(pl.exclude("y"), high=pl.col("y") > 20).write_csv().encode()
    path, numbers = saved(frame, folder)
    for name, choice in {
        "`fast`": {"effort": "fast"},
        "`balanced`, no extraction": {"key_nodes": {"extract": False}},
        "`balanced`": {},
        "`best`": {"effort": "best"},
        "`fast`, weighted": {"effort": "fast", "weight": "x8"},
        "`fast`, a quantile": {"effort": "fast", "loss": "quantile", "quantile": 0.9},
        "`fast`, Tweedie": {"effort": "fast", "loss": "tweedie"},
        "`fast`, a decision": {"effort": "fast", "target": "high", "decision": {"precision": 0.9}},
        "`fast`, a budget": {"effort": "fast", "key_nodes": {"budget": 3}},
        **{
            f"`{preset}`, `fast`": {"effort": "fast", "algorithm": {"preset": preset}}
            for preset in ("classic", "improved", "self_adjusting")
        },
    }.items():
        options, table = {"target": "y", **choice}, classes if "decision" in choice else numbers
        case = Case(f"train {name}", f"{400 * scale:,} rows", is_long=True, on_postgresql=False)
        case.library = partial(train, table, options)
        case.http = partial(Service.train, table=table, options=options)
        if name in ("`fast`", "`balanced`"):
            effort, case.on_postgresql = name.strip("`"), True
            case.client = partial(Client.train, data=path, target="y", effort=effort)
            case.command = ["train", path, "--target", "y", "--effort", effort]
        yield case


def tensors(frame: pl.DataFrame, parameters: dict[str, object]) -> Callable[[Service], object]:
    """A request in the binary extension."""
    inputs, blobs = [], []
    for column in frame:
        is_text = column.dtype == pl.String
        words = (len(word).to_bytes(4, "little") + word.encode() for word in column)
        blobs.append(b"".join(words) if is_text else column.to_numpy().tobytes())
        about = {"datatype": "BYTES" if is_text else "FP64", "shape": [len(column)]}
        inputs.append(
            {"name": column.name, **about, "parameters": {"binary_data_size": len(blobs[-1])}}
        )
    head = orjson.dumps({"inputs": inputs, "parameters": parameters | {"binary_data_output": True}})
    length = {"Inference-Header-Content-Length": str(len(head))}
    return get("/v2/models/m/infer", head + b"".join(blobs), **length)


def forward_pass(model: keynodes.Model, rows: int) -> Action:
    """Plain NumPy on a network of the size that answers, from inputs that are already encoded."""
    network = model.networks[model.predict(frame_of(1).drop("y")).variant]
    inputs = np.ones((min(rows, 1000), network.encoder.height), np.float32)
    links = np.ones((network.encoder.height, network.hidden_nodes), np.float32)
    return lambda: [np.maximum(inputs @ links, 0) @ links[0] for _ in range(0, rows, 1000)]


def predictions(folder: Path, scale: int, model: keynodes.Model) -> Iterator[Case]:
    for name, rows, asked, flags in (
        ("predict", 1, {}, []),
        ("predict", 1000 * scale, {}, []),
        ("intervals", 1000 * scale, {"interval": 0.9}, ["--interval", 0.9]),
        ("explain", 100 * scale, {"explain": True}, ["--explain"]),
        ("stepwise", 1000 * scale, {"stepwise": True}, ["--stepwise"]),
    )[scale > 1 :]:
        frame = frame_of(rows).drop("y")
        if name == "stepwise":
            frame = frame.select(model.report.key_nodes[:2])
        body = orjson.dumps({"columns": frame.to_dict(as_series=False)})
        forward = forward_pass(model, rows)
        yield Case(
            name,
            f"{rows:,} row{'s' * (rows > 1)}",
            floor=lambda body=body, forward=forward: (orjson.loads(body), forward()),
            library=partial(model.predict, body, **asked),
            http=get(f"/v1/models/m/predict?{httpx.QueryParams(asked)}", body),
            v2=None if name == "stepwise" else tensors(frame, asked),
            client=partial(Client.predict, model="m", data=frame, **asked),
            command=["predict", "m", saved(frame, folder)[0], *flags],
        )


def scorings(folder: Path, scale: int, model: keynodes.Model) -> Iterator[Case]:
    frame = frame_of(100_000 * scale).drop("y")
    (path, table), forward = saved(frame, folder), forward_pass(model, frame.height)
    yield Case(
        "score CSV",
        f"{frame.height:,} rows",
        floor=lambda: (pl.read_csv(table).select("x0").write_csv(), forward()),
        library=lambda: write_csv(model.predict(table).to_columns()),
        http=get("/v1/models/m/score", table),
        client=partial(Client.score, model="m", data=path, to=folder / "scores.csv"),
        command=["predict", "m", path, "-o", folder / "scores.csv"],
        is_long=True,
    )


def monitoring(
    folder: Path, scale: int, model: keynodes.Model, services: list[Service]
) -> Iterator[Case]:
    """The floor of a drift report is to parse and write its JSON."""
    frame = frame_of(10_000 * scale + 1).head(-1)
    (path, table), forward = saved(frame, folder), forward_pass(model, frame.height)
    size, datasets = f"{frame.height:,} rows", {}
    for one in services:
        one.ask("/v1/models/m/score", table)
        one.ask("/v1/models/import?name=m", model.to_bytes())
        datasets[id(one)] = one.ask("/v1/datasets", table).json()["id"]
    counter, reply = model.drift_counter(), services[0].ask("/v1/models/m@1/drift").content
    model.predict(table, counter=counter)
    yield Case(
        "drift report",
        size,
        floor=lambda: json.dumps(json.loads(reply)),
        library=partial(model.drift, counter.take()),
        http=get("/v1/models/m@1/drift"),
        client=partial(Client.drift, model="m@1"),
        command=["models", "drift", "m@1"],
    )
    yield Case(
        "record an outcome",
        size,
        floor=lambda: (pl.read_csv(table), forward()),
        library=partial(model.outcome, table),
        http=get("/v1/models/m@1/evaluate?record=true", table),
        client=partial(Client.evaluate, model="m@1", data=path, record=True),
        command=["models", "evaluate", "m@1", path, "--record"],
    )
    comparison = "/v1/models/m@2/comparison?previous=m@1&dataset_id="
    yield Case(
        "gate",
        size,
        floor=lambda: (pl.read_csv(table), forward(), forward()),
        library=partial(model.compare, model, table),
        http=lambda one: one.ask(comparison + datasets[id(one)]),
        client=lambda client: client.compare("m@2", "m@1", datasets[id(services[0])]),
        command=["models", "compare", "m@2", "m@1", path],
    )


def forecasts(folder: Path, scale: int, services: list[Service]) -> Iterator[Case]:
    table, size = saved(series_of(5 * scale), folder)[1], f"{5 * scale} series"
    setup = {"target": "y", "forecast": {"time": "month", "horizon": 12, "series": "shop"}}
    http = partial(Service.train, table=table, options=setup | {"model": "f"})
    yield Case("train a forecast", size, None, partial(train, table, setup), http, is_long=True)
    model = keynodes.Model.from_bytes(services[0].ask("/v1/models/f/export").content)
    yield Case(
        "forecast",
        size,
        library=model.forecast,
        http=get("/v1/models/f/forecast", b"{}"),
        client=partial(Client.forecast, model="f"),
        command=["forecast", "f"],
    )


def readings(folder: Path, scale: int, services: list[Service]) -> Iterator[Case]:
    """Of stored replies. Their floor is to parse and write the same JSON."""
    size, first = f"{400 * scale:,} rows", services[0]
    table = saved(frame_of(400 * scale), folder)[1]
    jobs = {id(one): one.train(table, {"target": "y", "model": "r"}) for one in services}
    model = keynodes.Model.from_bytes(first.ask("/v1/models/r/export").content)

    def floor(path: str) -> Action:
        reply = first.ask(path).content
        return lambda: json.dumps(json.loads(reply))

    yield Case(
        "history",
        size,
        floor=floor(f"/v1/jobs/{jobs[id(first)]}/history"),
        http=lambda one: one.ask(f"/v1/jobs/{jobs[id(one)]}/history"),
        client=partial(Client.history, job=jobs[id(first)]),
    )
    yield Case(
        "report",
        size,
        floor=floor("/v1/models/r/key-nodes"),
        http=get("/v1/models/r/key-nodes"),
        client=partial(Client.key_nodes, model="r"),
        command=["models", "show", "r"],
    )
    for form, export in (("keynodes", model.to_bytes), ("onnx", model.to_onnx)):
        yield Case(
            f"export `{form}`",
            size,
            library=export,
            http=get(f"/v1/models/r/export?format={form}"),
            client=partial(Client.export, model="r", to=folder / f"r.{form}"),
            command=["export", "r", "-o", folder / f"r.{form}"],
        )
    for one in services:
        for _ in range(10 * scale):
            one.ask("/v1/datasets", b"a,b\n1,2\n")
    page = f"/v1/datasets?limit={10 * scale}"
    command = ["datasets", "--limit", 10 * scale]
    yield Case("list", f"{10 * scale} items", floor(page), http=get(page), command=command)


def main() -> None:
    # A process keeps memory that it once needed, so the hungriest come last.
    groups = ["predict", "score", "monitor", "read", "forecast", "train", "upload"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database-url", help="an empty PostgreSQL database")
    parser.add_argument("features", nargs="*", choices=[[], *groups], help="default: all")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        urls = dict.fromkeys([None, arguments.database_url])
        services = [stack.enter_context(service(folder / "data", url)) for url in urls]
        sqlite, postgresql = services[0], services[1] if arguments.database_url else None
        client = stack.enter_context(Client(str(sqlite.http.base_url), ""))
        keynodes.compile_kernels()
        for one in services:
            one.train(saved(frame_of(1000), folder)[1], {"target": "y", "model": "m"})
            one.ask("/v2/models/m/ready")
        model = keynodes.Model.from_bytes(sqlite.ask("/v1/models/m/export").content)
        makers = [
            partial(predictions, model=model),
            partial(scorings, model=model),
            partial(monitoring, model=model, services=services),
            partial(readings, services=services),
            partial(forecasts, services=services),
            trainings,
            uploads,
        ]
        print(f"| Feature | Input | {' | '.join(COLUMNS)} | Peak MiB |\n|---|---{'|--:' * 8}|")
        empty = Case("an empty request", "", http=get("/health/live"), v2=get("/v2/health/live"))
        empty.command = ["jobs", "--limit", 1]
        print(measure(empty, sqlite, postgresql, client), flush=True)
        for group, make in zip(groups, makers, strict=True):
            if group in (arguments.features or groups):
                cases = (case for scale in (1, 10) for case in make(folder, scale))
                lines = [measure(case, sqlite, postgresql, client) for case in cases]
                print(*sorted(lines, key=lambda line: line.split("|")[1]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
