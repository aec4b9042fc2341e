import gzip
import io
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import orjson
import pandas as pd
import polars as pl
import pytest

from keynodes.errors import InputError
from keynodes.tables import parse_json, read_cells, read_table
from tests.tables.support import ask, contents, table_of, workbook

COLUMNS = {
    "day": [date(2024, 1, 2), date(2024, 2, 1), date(2024, 3, 1)],
    "code": ["00501", "10001", "00501"],
    "ok": [True, False, None],
    "load": [1.234, None, 7.0],
}
EXPECTED = COLUMNS | {"day": [1704153600, 1706745600, 1709251200]}
FRAME = pl.DataFrame(COLUMNS)


def parquet(frame):
    output = io.BytesIO()
    frame.write_parquet(output)
    return output.getvalue()


SOURCES = {
    "rows": FRAME.to_dicts(),
    "columns": COLUMNS,
    "polars": FRAME,
    "pandas": pd.DataFrame(COLUMNS | {"day": pd.to_datetime(COLUMNS["day"])}).convert_dtypes(),
    "arrays": {column.name: column.to_numpy() for column in FRAME},
    "csv": FRAME.write_csv().encode(),
    "json rows": orjson.dumps({"rows": FRAME.to_dicts()}),
    "json columns": orjson.dumps({"columns": COLUMNS}, option=orjson.OPT_INDENT_2),
    "json list": orjson.dumps(FRAME.to_dicts()),
    "json lines": FRAME.write_ndjson().encode(),
    "json in utf-16": FRAME.write_json().encode("utf-16"),
    "parquet": gzip.compress(parquet(FRAME)),
    "xlsx": workbook(data=[FRAME.columns, *FRAME.rows()]),
    "table": read_table(FRAME),
}


@pytest.mark.parametrize("form", SOURCES)
def test_a_value_means_the_same_in_every_format(form):
    assert contents(read_table(SOURCES[form])) == EXPECTED
    assert ask(read_table(FRAME).columns, SOURCES[form]) == (
        [EXPECTED["day"], [0, 1, 0], [1, 0, None], EXPECTED["load"]],
        [],
    )


def test_the_sheet_with_the_table_is_found_and_can_be_chosen():
    data = {(2, 1): "Loads", (4, 1): "a", (4, 2): "b", (5, 1): 1, (5, 2): 2, (6, 1): 3, (6, 2): 5}
    book = workbook(Notes=[["note"], ["read me"]], Data=data)
    table = table_of(book)
    assert contents(table) == {"a": [1, 3], "b": [2, 5]}
    assert (table.assumed.sheet, table.assumed.header_row) == ("Data", 5)
    assert "`sheet`" in table.warnings[0]
    assert table_of(book, sheet="notes").names == table_of(book, sheet=1).names == ["note"]
    assert table_of(book, header_row=6).names == ["1", "2"]
    with pytest.raises(InputError, match=r"no `sheet` 'Other', only 'Notes', 'Data'"):
        table_of(book, sheet="Other")


def test_workbook_cells_of_mixed_kinds():
    rows = [
        ["x", "at", "clock"],
        [1.234, datetime(2024, 1, 2, 12), time(1, 30)],
        ["2,5", "2024-01-03", time(2)],
        ["n/a", None, None],
        ["Total", None, None],
    ]
    assert contents(table_of(workbook(data=rows))) == {
        "x": [1.234, 2.5, None],
        "at": [1704196800, 1704240000, None],
        "clock": [5400, 7200, None],
    }


def test_other_column_types_of_frames():
    frame = pl.DataFrame(
        {"d": [Decimal("1.5"), None], "c": pl.Series(["b", "a"], dtype=pl.Categorical), "n": None}
    )
    assert contents(read_table(frame)) == {"d": [1.5, None], "c": ["b", "a"], "n": [None, None]}
    assert read_table(pd.DataFrame([[1, 2, 3]], columns=[0, "a", "a"])).names == ["0", "a", "a_2"]


def test_rows_may_differ_in_keys_and_their_case():
    table = read_table([{"Age": 1, "b": 2}, {"age ": 3}])
    assert contents(table) == {"Age": [1, 3], "b": [2, None]}


def test_a_column_may_be_called_rows():
    assert contents(read_table({"rows": [3, 5]})) == {"rows": [3, 5]}


def test_bare_nan_is_taken():
    assert np.isnan(parse_json(b'{"a": [NaN, 1]}')["a"][0])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (b'{"rows": [{"a": 1},]}', "not valid JSON.*column 19"),
        (b'{"rows": [{"a": Infinity}]}', "not a finite number"),
        (b'{"rows": [{"a": 1e999}]}', "not a finite number"),
        (b'{"rows": [{"a": "\\ud800"}]}', "surrogate"),
        (b'{"rows": [{"a": "x\\u0000"}]}', "Row 1, column 'a'.*NUL"),
        (b'{"rows": [{"a\\u0000": 1}]}', "name.*not valid text"),
        (b'{"rows": [{"a": 1}, {"a": [2]}]}', "Row 2, column 'a': a list"),
        (b'{"rows": [{"a": {"b": 2}}]}', "Row 1, column 'a': an object"),
        (b'{"rows": [[1, 2]]}', "Row 1 is a list"),
        (b'{"rows": [{"a": 1}], "variant": "key"}', "'variant' beside 'rows'"),
        (b'{"rows": []}', "no rows"),
        (b'{"columns": {"a": [1], "b": [1, 2]}}', "'a' has 1 values and 'b' has 2"),
        (b'{"a": 1}', "'a' is not a list"),
        (b'{"a": 1}\n{"a": }\n', "Line 2"),
        ({"a": ["x", "\ud800"]}, "Row 2, column 'a'.*not valid text"),
        ({"a": np.zeros((2, 2))}, "not a list"),
        (pl.DataFrame({"a": [[1]]}), "holds lists"),
        (parquet(FRAME)[:-30], "Parquet file cannot be read"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "workbook cannot be read"),
        (workbook(empty=[]), "empty"),
        (7, "not int"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_sources_name_their_fault(source, message):
    with pytest.raises(InputError, match=message):
        read_table(source)


def test_raw_cells_are_as_given():
    assert read_cells(b"Id,x\n007,1\n1.50,2\n").raw("id").to_list() == ["007", "1.50"]
    assert read_cells([{"id": 2**60}, {"id": 3}]).slice(0, 1).raw("id").to_list() == [2**60]
