"""Callers who ask too much, too slowly, or leave."""

import gzip
import io
import itertools
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import httpx
import numpy as np
import polars as pl
import psutil
import pytest

import keynodes
from keynodes_service.models.loaded import Loaded
from keynodes_service.predictions import predict as predict_route
from keynodes_service.store import blobs
from keynodes_service.web import bodies, budget, connections, replies
from keynodes_service.web.budget import Cost
from keynodes_workers import attempt
from tests.service.test_projects import member
from tests.serving.models import ROW, point, predict, upload
from tests.support.api import eventually, refusal
from tests.support.data import regression_csv
from tests.support.script import DEAF
from tests.support.store import assert_consistent, query

EXPLAIN = "/v1/models/line/predict?explain=true"


@contextmanager
def watching_memory(pid):
    """Yields a function: the most that the process and its children have grown, in MB."""

    def now():
        main = psutil.Process(pid)
        return sum(one.memory_info().rss for one in (main, *main.children())) / 1e6

    seen, done = [now()], threading.Event()

    def watch():
        while not done.wait(0.02):
            with suppress(psutil.NoSuchProcess):
                seen.append(now())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: max(seen) - seen[0]
    finally:
        done.set()


@pytest.fixture
def held(monkeypatch):
    """Makes explanations long work, which goes on until it is stopped or released."""
    state, real = SimpleNamespace(running=[], release=threading.Event()), Loaded.predict

    def predict(self, cells, asked, limits, turn=None, **options):
        if asked.explain:
            turn.expect(Cost(seconds=min(5, limits.request_seconds)))
            state.running.append(turn)
            try:
                while not state.release.wait(0.01):
                    turn.check()
            finally:
                state.running.remove(turn)
        return real(self, cells, asked, limits, turn, **options)

    monkeypatch.setattr(Loaded, "predict", predict)
    yield state
    state.release.set()


def test_long_work_takes_turns_and_holds_up_nobody_else(start_api, held, monkeypatch):
    monkeypatch.setattr(budget, "_WAITING_OF_A_PROJECT", 2)
    api = start_api()
    admin = member(api, "default", "admin")
    lab, colleague, shop = (member(admin, name) for name in ("lab", "lab", "shop"))
    upload(lab, "line"), upload(shop, "line")
    with ThreadPoolExecutor(5) as pool:
        running = [pool.submit(lab.post, EXPLAIN, json=[ROW]) for _ in range(2)]
        eventually(lambda: len(held.running) == 2)
        waiting = [pool.submit(one.post, EXPLAIN, json=[ROW]) for one in (lab, colleague)]
        eventually(lambda: len(api.context.budget._waiting) == 2)
        too_many = lab.post(EXPLAIN, json=[ROW])
        assert (too_many.status_code, too_many.headers["retry-after"]) == (429, "1")
        assert len(predict(lab, "line", [ROW] * 10_000)["predictions"]) == 10_000
        running.append(pool.submit(shop.post, EXPLAIN, json=[ROW]))
        eventually(lambda: len(held.running) == 3)

        monkeypatch.setattr(budget, "_WAIT_SECONDS", 0.05)
        too_late = shop.post(EXPLAIN, json=[ROW])
        assert (too_late.status_code, too_late.headers["retry-after"]) == (503, "1")
        admin.ok("DELETE", f"/v1/keys/{colleague.key_id}")
        held.release.set()
        assert [one.result().status_code for one in running + waiting] == [200] * 4 + [401]


def test_work_stops_when_its_caller_leaves_or_its_time_is_up(start_api, held):
    api = start_api()
    upload(api, "line")
    with connection_to(api) as caller:
        caller.sendall(head(EXPLAIN, 2) + b"[]")
        eventually(lambda: held.running)
    eventually(lambda: not held.running, seconds=20)
    hurried = start_api(limits={"request_seconds": 0.2})
    assert "limit of 0.2 s" in refusal(hurried.post(EXPLAIN, json=[ROW]), 503)


def test_work_that_cannot_end_in_time_is_refused_before_it_starts(start_api):
    api = start_api(limits={"request_seconds": 0.1})
    upload(api, "line")
    assert "would take about" in refusal(api.post(EXPLAIN, json=[ROW] * 30_000), 413)


def test_running_out_of_memory_says_to_retry(api, monkeypatch):
    dataset = api.upload()
    monkeypatch.setattr(keynodes, "plan", lambda *_, **__: bytearray(2**60))
    reply = api.post("/v1/jobs", json={"dataset_id": dataset["id"], "target": "y"})
    assert ("out of memory" in refusal(reply, 503), reply.headers["retry-after"]) == (True, "1")


def test_keys_and_aliases_stay_true_with_every_connection_taken(start_api, postgres_url):
    here, there = start_api(database_url=postgres_url), start_api(database_url=postgres_url)
    admin = member(here, "default", "admin")
    admin.url = there.url
    caller = member(admin, "default", "predict")
    for version in (1, 2):
        point(admin, "line", "live", int(upload(admin, "line")[-1]))
        eventually(lambda: caller.post(f"/v1/models/line@{version}/predict", json=[ROW]).is_success)  # noqa: B023
    assert predict(caller, "line@live")["model"] == "line@2"
    with ExitStack() as taken:
        for _ in range(10):
            taken.enter_context(there.context.database.read())
        point(admin, "line", "live", 1)
        eventually(lambda: predict(caller, "line@live")["model"] == "line@1", seconds=8)
        admin.ok("DELETE", f"/v1/keys/{caller.key_id}")
        path = "/v1/models/line@1/predict"
        eventually(lambda: caller.post(path, json=[ROW]).status_code == 401, seconds=8)


def parquet_of(columns):
    file = io.BytesIO()
    pl.DataFrame(columns).write_parquet(file)
    return file.getvalue()


@pytest.mark.slow
def test_small_files_that_expand_vastly_are_refused_in_little_memory(deployment):
    server = deployment.serve("--workers", 0)
    api, path = server.api, "/v1/models/line/predict"
    predict(api, upload(api, "line"))
    assert api.post(path, content=parquet_of([ROW])).status_code == 200
    long = gzip.compress(b"a,b\n") + gzip.compress(b"1,2\n" * 2**20) * 60
    wide = parquet_of({f"c{n}": pl.zeros(99_000, eager=True) for n in range(300)})
    # Each Parquet file that is being read has a parser's process to itself.
    for files in ([long] * 4, [wide]):
        with watching_memory(server.pid) as growth, ThreadPoolExecutor(4) as pool:
            for reply in pool.map(lambda file: api.post(path, content=file), files):
                assert "limit" in refusal(reply, 413)
            assert growth() < 200
    predict(api, "line")


def test_an_upload_that_holds_more_than_it_declares_is_still_read(api):
    rows = gzip.compress(b"1,word\n2,another\n" * 2**19)
    file = gzip.compress(b"a,b\n") + rows + gzip.compress(b"3,last\n")
    assert api.upload(file)["rows"] == 2**20 + 1


@pytest.mark.slow
def test_a_burst_of_submissions_on_a_large_dataset_takes_little_memory(deployment, database_url):
    server = deployment.serve("--workers", 0, database_url=database_url)
    values = np.random.default_rng(0).normal(size=(20, 500_000))
    dataset = server.api.upload(parquet_of({f"c{n}": one for n, one in enumerate(values)}))
    server.stop()
    server = deployment.serve("--workers", 0, database_url=database_url)
    server.api.submit()
    body = {"dataset_id": dataset["id"], "target": "c0"}
    with watching_memory(server.pid) as growth, ThreadPoolExecutor(30) as pool:
        replies = list(pool.map(lambda _: server.api.post("/v1/jobs", json=body), range(30)))
        assert growth() < 250
    assert {202} <= {reply.status_code for reply in replies} <= {202, 503}


def connection_to(api):
    return socket.create_connection(("127.0.0.1", httpx.URL(api.url).port), timeout=60)


def head(path, length):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()


def test_stalled_connections_are_closed_and_a_slow_upload_is_not(start_api):
    api = start_api(stall_seconds=1)
    live = b"GET /health/live HTTP/1.1\r\nHost: localhost\r\n\r\n"
    beginnings = [b"", b"GET /v1/jo", head("/v1/datasets", 900_000) + bytes(400_000), live]
    with ExitStack() as stack:
        callers = [stack.enter_context(connection_to(api)) for _ in beginnings]
        for caller, beginning in zip(callers, beginnings, strict=True):
            caller.sendall(beginning)
        answer = b""
        while not answer.endswith(b"}"):
            answer += callers[-1].recv(999)
        callers[-1].sendall(b"GET /")

        table = regression_csv(3000)
        starts = range(0, len(table), len(table) // 30)
        slowly = (time.sleep(0.1) or table[start : start + starts.step] for start in starts)
        assert api.upload(slowly)["rows"] == 3000
        assert [caller.recv(12) for caller in callers] == [b"", b"", b"HTTP/1.1 408", b""]
    eventually(lambda: not any(bodies._spooled_bytes.values()))


def test_a_reply_that_is_not_read_waits_on_disk_and_is_dropped(start_api, monkeypatch):
    monkeypatch.setattr(connections, "_READER_PATIENCE", 1)
    api, pieces = start_api(stall_seconds=1), []
    upload(api, "line")
    monkeypatch.setattr(predict_route, "write_large", lambda *_: bytes(2**25))
    real = replies.sent_pieces
    monkeypatch.setattr(replies, "sent_pieces", lambda file: pieces.append(file) or real(file))
    assert api.post(EXPLAIN, json=[ROW]).content == bytes(2**25)
    with connection_to(api) as caller:
        caller.sendall(head(EXPLAIN, 2) + b"[]")
        eventually(lambda: len(pieces) == 2)
        own_end = psutil.Process().net_connections
        eventually(lambda: all(one.raddr != caller.getsockname() for one in own_end()))


def test_an_endless_header_is_refused(api):
    with connection_to(api) as caller, pytest.raises(ConnectionError):
        for piece in itertools.chain([b"GET / HTTP/1.1\r\nx: "], [b"a" * 2**16] * 1000):
            caller.sendall(piece)


def test_the_operator_s_limit_ends_a_job_that_does_not_stop(start_api, script, monkeypatch):
    monkeypatch.setattr(attempt, "_GRACE_SECONDS", 0.2)
    api = start_api(limits={"job_seconds": 0.2})
    job = api.finish(api.submit(seed=DEAF, time_limit_seconds=900))
    assert (job["status"], job["attempt"]) == ("failed", 1)
    assert "limit of 0.2 s" in job["error"] and "after 0.2 s" in job["warnings"][-1]


def test_at_the_operator_s_limit_a_job_keeps_its_best(start_api, kernels):
    api = start_api(limits={"job_seconds": 0.3})
    endless = {"preset": "classic", "epochs": 1_000_000, "patience": 1_000_000}
    job = api.finish(api.submit(effort="best", algorithm=endless))
    assert (job["status"], any("time" in one for one in job["warnings"])) == ("succeeded", True)


def test_an_upload_that_was_cut_off_or_refused_leaves_nothing(start_api, database_url, monkeypatch):
    monkeypatch.setattr(blobs, "PIECE_BYTES", 4000)
    api = start_api(database_url=database_url, limits={"storage_bytes": 30_000})
    database = api.context.database
    api.train()
    refusal(api.post("/v1/datasets", content=regression_csv(1000)), 507)
    assert_consistent(database)
    with database.write() as connection:  # As a server that was killed leaves it.
        blobs.write_blob(connection, "cut-off", bytes(9000))
        connection.exec_driver_sql("INSERT INTO loose_blobs VALUES ('cut-off', 1)")
    eventually(lambda: not query(database, "SELECT * FROM loose_blobs"))
    assert_consistent(database)
