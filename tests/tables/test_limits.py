import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pytest

from keynodes.errors import LimitError
from keynodes.limits import Limits
from keynodes.tables import parse_json, read_table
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
