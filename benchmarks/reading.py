"""How fast tables are read, beside polars and orjson, and whether real files are read right.

python benchmarks/reading.py files [--megabytes 200]   a large CSV: time, memory, GIL stalls
python benchmarks/reading.py requests                  the serving path, a wide file, storage
python benchmarks/reading.py wild FOLDER               files against the folder's index.json
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import threading
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import psutil

from keynodes.tables import Reader, Table, parse_json, read_cells, read_table


def sample(kind: str, rows: int, width: int = 20) -> pl.DataFrame:
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.normal(50, 20, rows).round(4) for i in range(width)}
    if kind != "numbers":
        columns |= {f"x{i}": random.integers(0, 5000, rows) for i in range(4)}
        columns |= {f"x{i}": random.choice(["north", "south", "east"], rows) for i in (4, 5, 6)}
        columns["x7"] = pl.Series(columns["x7"]).scatter(np.arange(0, rows, 9), None)
    frame = pl.DataFrame(columns)
    if kind == "ids and times":
        row = pl.int_range(rows)
        frame = frame.with_columns(
            x8="order-" + row.shuffle(0).cast(pl.String),
            x9=pl.from_epoch(1_600_000_000 + 61 * row).dt.to_string("%F %T"),
        )
    return frame


def write_sample(kind: str, megabytes: int, path: Path) -> None:
    spelling = {"separator": ";", "decimal_comma": True} if kind == "decimal commas" else {}
    rows = megabytes * 10**9 // len(sample(kind, 1000).write_csv())
    sample(kind, rows).write_csv(path, **spelling)


def measure(reader: str, kind: str, path: Path) -> tuple[float, float, float]:
    """CPU seconds, peak memory over the file's size (its bytes included), and the longest stall."""
    read_table(b"a;b\n1,5;x y\n2,5;z\n")
    before, done, stall = psutil.Process().memory_info().rss, threading.Event(), [0.0]

    def watch() -> None:
        last = time.perf_counter()
        while not done.wait(0.005):
            stall[0], last = max(stall[0], time.perf_counter() - last), time.perf_counter()

    data = path.read_bytes()
    threading.Thread(target=watch).start()
    start = time.process_time()
    if reader == "keynodes":
        read_table(data)
    elif kind == "decimal commas":
        pl.read_csv(data, separator=";", decimal_comma=True)
    else:
        pl.read_csv(data, try_parse_dates=kind == "ids and times")
    seconds = time.process_time() - start
    done.set()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, (peak - before) / len(data), stall[0]


def files(megabytes: int) -> None:
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh,
    ):
        path = Path(folder, "table.csv")
        for kind in ("numbers", "mixed", "decimal commas", "ids and times"):
            fresh.submit(write_sample, kind, megabytes, path).result()
            peer, ours = (
                min(fresh.submit(measure, reader, kind, path).result() for _ in range(2))
                for reader in ("polars", "keynodes")
            )
            print(
                f"{kind:15} {ours[0]:.2f} s CPU, {ours[0] / peer[0]:.1f}x polars' {peer[0]:.2f} s; "
                f"memory {ours[1]:.1f}x the file (polars {peer[1]:.1f}x); "
                f"longest stall {ours[2] * 1e3:.0f} ms"
            )


def microseconds(work: Callable[[], object], times: int) -> float:
    return min(timeit.repeat(work, number=times, repeat=5, timer=time.process_time)) / times * 1e6


def requests() -> None:
    frame = sample("numbers", 1000, 6).with_columns(
        count=pl.int_range(1000) % 7, site=pl.Series(["north", "south"] * 500)
    )
    table = read_table(frame)
    reader, names = Reader([column.rule for column in table.columns]), table.names

    def serve(source: object) -> None:
        cells = read_cells(source)
        reader.match(cells)
        reader.read(cells, names)

    for label, document in {
        "1 row": {"rows": frame.head(1).to_dicts()},
        "1,000 as rows": {"rows": frame.to_dicts()},
        "1,000 as columns": {"columns": frame.to_dict(as_series=False)},
    }.items():
        body = orjson.dumps(document)
        times = 5000 if label == "1 row" else 100
        ours = microseconds(lambda body=body: serve(parse_json(body)), times)
        peer = microseconds(lambda body=body: orjson.loads(body), times)
        print(f"{label:22} {ours:9.1f} µs, of which orjson {peer:.1f}")
    for rows in (1, 1000):
        arrays = {column.name: column.to_numpy() for column in frame.head(rows)}
        text = frame.head(rows).write_csv().encode()
        for label, source in (("arrays", arrays), ("CSV", text)):
            cost = microseconds(lambda source=source: serve(source), 50)
            print(f"{f'{rows:,} as {label}':22} {cost:9.1f} µs")

    wide = sample("numbers", 200, 5000).write_csv().encode()
    ours, peer = (microseconds(lambda f=f: f(wide), 1) / 1e3 for f in (read_table, pl.read_csv))
    print(f"{'200 x 5,000 CSV':22} {ours:9.1f} ms, polars {peer:.1f}")
    long = read_table(sample("mixed", 1_000_000))
    stored = long.to_bytes()
    print(f"{'1M x 20 to_bytes':22} {microseconds(long.to_bytes, 1) / 1e3:9.1f} ms")
    print(f"{'1M x 20 from_bytes':22} {microseconds(lambda: Table.from_bytes(stored), 1):9.1f} µs")


def faults(table: Table, entry: dict) -> list[str]:
    header = entry["header"]
    if table.rows != entry["rows"] or len(table.columns) != len(header):
        return [f"{table.rows} rows of {len(table.columns)} columns"]
    found = []
    if table.assumed.separator != entry.get("delimiter"):
        found.append(f"separator {table.assumed.separator!r}")
    for name, column in zip(header, table.columns, strict=True):
        missing = int(np.isnan(column.values).sum())
        # Codes with leading zeros stay text, which the index allows for identifiers.
        numeric = column.rule.kind == "number" or column.type == "identifier"
        if name and column.name != name:
            found.append(f"{name!r} is named {column.name!r}")
        elif name in entry["empty_columns"]:
            found += [f"{name!r} is not empty"] * (column.type != "empty")
        elif name in entry["numeric"] and not numeric:
            found.append(f"{name!r} is {column.type}")
        elif missing != entry["missing_cells"].get(name, 0) and not column.rule.stray_words:
            found.append(f"{name!r} has {missing} missing")
    return found


def wild(folder: Path) -> None:
    failed = False
    for entry in json.loads((folder / "index.json").read_text("utf-8")):
        found = faults(read_table(folder / entry["file"]), entry)
        print(f"{entry['file']:32} {'; '.join(found) or 'as its index says'}")
        failed |= bool(found)
    sys.exit(failed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("files")
    command.add_argument("--megabytes", type=int, default=200)
    command.set_defaults(run=files)
    commands.add_parser("requests").set_defaults(run=requests)
    command = commands.add_parser("wild")
    command.add_argument("folder", type=Path)
    command.set_defaults(run=wild)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
