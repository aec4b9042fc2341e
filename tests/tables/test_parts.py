import gzip
import io
import tempfile

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes.errors import InputError
from keynodes.tables import Reader, Rule, read_cells, read_parts
from keynodes.tables.formats import dialect, parts, text

ROWS = [f"{i},{i % 7}.5,north" for i in range(1, 601)]


@pytest.fixture(autouse=True, scope="module")
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "_BLOCK_BYTES", 1000)
        patch.setattr(dialect, "_HEAD_BYTES", 900)
        patch.setattr(text, "_PIECE", 256)
        yield


def csv(rows, end="\n"):
    return end.join(["id,x,site", *rows, ""])


def assert_same_as_whole(data):
    whole = read_cells(data)
    with tempfile.TemporaryFile() as file:
        file.write(data)
        found = list(read_parts(file))
    assert len(found) > 1
    assert [part.start for part in found[1:]] == [part.start + part.rows for part in found[:-1]]
    for name in whole.names:
        joined = pl.concat(part.raw(name) for part in found)
        assert joined.fill_null("").equals(whole.raw(name).fill_null(""))
    numbers = [part.row_number(row) for part in found for row in range(part.rows)]
    assert numbers == list(map(whole.row_number, range(whole.rows)))
    assert [warning for part in found for warning in part.warnings] == list(whole.warnings)


@pytest.mark.parametrize(
    "data",
    [
        csv(ROWS, "\r\n").encode("utf-16"),
        csv(ROWS, "\r").encode("utf-8-sig"),
        csv([*ROWS, "601,1.5,Süd"]).encode("cp1252"),
        gzip.compress(csv(ROWS).encode()),
        f"Survey of sites\n\n{csv(ROWS)}\nSource: our own books\n".encode(),
        csv([*ROWS, f"Total,{sum(i % 7 + 0.5 for i in range(1, 601))},all"]).encode(),
        csv([*ROWS[:200], "Total,,", *ROWS[200:], "Total,,"]).encode(),
        ("x\n" + "1.5\n\n\n2.5\n" * 600).encode(),
        ('"a","b"\n' + '"x",1\nNA,2\n' * 600).encode(),
    ],
    ids=["utf-16", "cr", "late", "gzip", "notes", "total", "brand", "one column", "r"],
)
def test_parts_hold_the_rows_of_the_whole(data):
    assert_same_as_whole(data)


ODD_ROWS = ["", ",,", "id,x,site", "1,2", '1,2,"a\n\nb,""c""\n"', '1,2,5" pipe', "1,2,c,"]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sampled_from(ODD_ROWS), min_size=1, max_size=5))
def test_a_cut_may_fall_anywhere(odd):
    assert_same_as_whole(csv(ROWS[:150] + [*odd, ROWS[0]] * 150).encode())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2,3,4", r"Row 501 \(line 502\) has 4 cells"),
        ('1,2,"open', "Line 502 has a quote"),
        ("1,2,\0", "Line 502 holds a NUL"),
    ],
)
def test_a_late_fault_is_named_by_its_place_in_the_file(row, cause):
    with pytest.raises(InputError, match=cause):
        list(read_parts(io.BytesIO(csv([*ROWS[:500], row, *ROWS[500:]]).encode())))


def test_a_date_in_the_last_part_settles_the_order_in_the_first():
    data = "day,x\n" + "01/02/2024,1\n" * 600 + "13/02/2024,1\n"
    reader = Reader([Rule(name="day", kind="datetime", date_order="month_first")])
    values, _ = reader.read(next(read_parts(io.BytesIO(data.encode()))), ["day"])
    assert set(values[0]) == {1_706_745_600}  # 1 February


def test_a_long_parquet_file_comes_in_batches():
    file = io.BytesIO()
    pl.select(pl.int_range(600_000).cast(pl.String).alias("x")).write_parquet(file)
    assert_same_as_whole(file.getvalue())
