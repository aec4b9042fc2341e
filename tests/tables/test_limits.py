import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pytest

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables import expanded_bytes, parse_json, read_parts, read_request, read_table
from keynodes.tables.formats import child
from tests.tables.support import workbook

SMALL = Limits(upload_bytes=100_000, columns=3, json_depth=4)


def zipped(name, content):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return output.getvalue()


def parquet(columns):
    output = io.BytesIO()
    pl.DataFrame(columns).write_parquet(output)
    return output.getvalue()


LONG = b"a\n" + b"1\n" * 60_000


@pytest.mark.parametrize(
    "data",
    [
        LONG,
        gzip.compress(LONG),
        zipped("a.csv", LONG),
        zipped("[Content_Types].xml", LONG),
        parquet({"a": ["x" * 1000] * 200}),
    ],
    ids=["plain", "gzip", "zip", "xlsx", "parquet"],
)
def test_size_counts_after_decompression(data):
    with pytest.raises(LimitError, match="100,000 bytes"):
        read_table(data, limits=SMALL)


def test_a_gzip_bomb_is_measured_without_being_kept():
    bomb = gzip.compress(bytes(2**20)) * 400
    tracemalloc.start()
    with pytest.raises(LimitError):
        read_table(bomb, limits=Limits(upload_bytes=2**28))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**27


def bomb(head, unit, megabytes=240):
    return gzip.compress(head) + gzip.compress(unit * (2**20 // len(unit))) * megabytes


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda: bomb(b"a,b\n", b"1,2\n"), "over 100,000 rows"),
        (lambda: bomb(b"a,b\r", b"1,2\r"), "over 100,000 rows"),
        (lambda: bomb(b'{"rows":[', b'{"a":1},'), "over 100,000 rows"),
        (lambda: bomb(b'{"a":[', b"1,"), "over 100,000 rows"),
        (lambda: bomb(b"a,b\n", b"\n"), "cells"),
        (lambda: bomb(b"", b"1," * 1023 + b"1\n"), "cells"),
        (lambda: bomb(b"a,b\n", b"x" * 9999 + b",1\n"), "bytes"),
        (lambda: zipped("a.csv", b"a,b\n" + b"1,2\n" * 10**6), "over 100,000 rows"),
        (lambda: b"a,b\n" + b"1,2\n" * 10**6, "over 100,000 rows"),
        (lambda: parquet({"a": pl.repeat(1.0, 10**6, eager=True)}), "1,000,000 rows"),
        (lambda: parquet({"a": pl.repeat("x" * 9999, 9999, eager=True)}), "bytes"),
    ],
)
def test_a_request_is_refused_before_it_is_expanded(body, cause):
    body = body()
    tracemalloc.start()
    with pytest.raises(LimitError, match=cause):
        read_request(body, most_rows=100_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**25


def test_a_workbook_is_refused_before_it_is_loaded(monkeypatch):
    book = workbook(data=[[row] for row in range(300)])
    assert read_request(book, most_rows=300).rows == 300
    monkeypatch.setattr(child, "_waiting", None)
    with pytest.raises(LimitError, match="over 50 rows"):
        read_request(book, most_rows=50)


def test_json_to_score_is_read_whole_and_so_is_limited_like_a_request():
    with pytest.raises(LimitError, match="request of its size"):
        next(read_parts(io.BytesIO(bomb(b"[", b'{"a":1},', 40))))


@pytest.mark.parametrize(
    "text",
    [
        b"a,b\r\n" + b'"x\ny\n,z",1\r\n' * 1000 + b",\r\n" * 5000,
        b"[" + b",".join([b'{\n"a":\n"{\\"{[,"\n}'] * 1000) + b"]",
    ],
)
def test_blank_lines_and_what_is_in_quotes_are_not_counted_as_rows(text):
    assert read_request(gzip.compress(text), most_rows=1000).rows == 1000


def test_the_expanded_size_is_told_without_expanding():
    files = [LONG, gzip.compress(LONG), zipped("a.csv", LONG)]
    assert set(map(expanded_bytes, files)) == {len(LONG)}
    assert expanded_bytes(b"PK\x03\x04") == 4


def test_one_child_parses_file_after_file_and_is_replaced_when_it_fails():
    def parser():
        assert read_table(parquet({"a": [1, 2]})).rows == 2
        return next(one.process for key, one in child._waiting.items() if "parquet" in key)

    first = parser()
    assert parser() is first
    first.kill()
    first.wait()
    assert (second := parser()) is not first
    with pytest.raises(InputError, match="damaged"):
        read_table(parquet({"a": [1]})[:-9])
    assert second.poll() is not None


WIDE = {name: [1] for name in "abcd"}


@pytest.mark.parametrize(
    "source",
    [
        b"a,b,c,d\n1,2,3,4\n",
        WIDE,
        [dict.fromkeys("abcd", 1)],
        [{name: 1} for name in "abcd"],
        parquet(WIDE),
        workbook(data=[list("abcd")]),
    ],
    ids=["csv", "columns", "row", "uneven rows", "parquet", "xlsx"],
)
def test_columns(source):
    with pytest.raises(LimitError, match="4 columns"):
        read_table(source, limits=SMALL)


@pytest.mark.parametrize(
    "source",
    [
        ",".join(f"c{i}" for i in range(5000)).encode() + b"\n" * 100_000,
        [{f"c{i}": 1} for i in range(5000)],
        workbook(data={(0, 0): "a", (1_048_575, 16_383): 1}),
    ],
    ids=["csv", "rows", "xlsx"],
)
def test_a_small_file_cannot_stand_for_a_vast_grid(source):
    with pytest.raises(LimitError, match="a file of its size"):
        read_table(source)


def test_json_depth():
    assert parse_json(b'[[[["[[[{"]]], {}, [], []]', SMALL) == [[[["[[[{"]]], {}, [], []]
    for body in (b"[[[[[]]]]]", b'[1,2,3,4,5,{"a":[[[NaN]]]}]', b"[" * 100_000):
        with pytest.raises(LimitError, match="4 levels"):
            parse_json(body, SMALL)
