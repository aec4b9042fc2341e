"""Whichever way a table travels, the service must read what the library reads from it directly."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes import read_table
from keynodes.tables import read_cells
from keynodes_client import tables
from keynodes_client.tables import encode

ROWS = 12


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def pandas_frame():
    days = pd.date_range("2024-03-25", periods=ROWS)
    return pd.DataFrame(
        {
            "float": cycle(0.1, 1.234, np.nan, 1e-300),
            "single": np.array(cycle(0.1, 2.7), np.float32),
            "infinite": cycle(1.5, np.inf, 2.5, -np.inf),
            "whole": pd.array(cycle(5, None, -3), dtype="Int64"),
            "long": cycle(2**60 + 1, 2**60 + 2),
            "code": cycle("00501", "00502", None),
            "region": cycle("NA", "EU", None),
            "grade": pd.Categorical(cycle("b", None, "a")),
            "flag": pd.array(cycle(True, None, False), dtype="boolean"),
            "day": days.where(np.arange(ROWS) != 3),
            "span": pd.to_timedelta(cycle(90, 1.5), unit="s"),
            "price": cycle(Decimal("1.234"), Decimal("2.5"), None),
            7: cycle(1, 2.5),
        }
    )


def polars_frame():
    return pl.DataFrame(
        {
            "float": cycle(0.1, 1.234, None, float("nan")),
            "infinite": cycle(1.5, float("inf"), 2.5),
            "code": cycle("00501", "00502", None),
            "grade": pl.Series(cycle("b", None, "a"), dtype=pl.Categorical),
            "day": cycle(dt.date(2024, 1, 2), dt.date(2024, 2, 1), None),
            "clock": cycle(dt.time(1, 30), dt.time(14, 5)),
            "span": cycle(dt.timedelta(seconds=90), dt.timedelta(days=2)),
            "price": cycle(Decimal("1.234"), Decimal("2.5")),
        }
    )


def arrays():
    return {
        "x": np.array(cycle(0.5, np.nan, np.inf, 2)),
        "word": np.array(cycle("a", "b")),
        "moment": np.array(cycle("2024-01-02T03:04", "NaT", "2024-05-06"), "datetime64[ns]"),
        "plain": cycle(1, 2.5, None),
    }


def meaning(table):
    return {
        column.name: (
            column.type,
            column.rule.levels,
            column.rule.time_zone,
            repr(column.values.tolist()),
        )
        for column in table.columns
    }


@pytest.fixture(params=["json", "parquet"])
def form(request, monkeypatch):
    monkeypatch.setattr(tables, "_MAX_JSON_CELLS", 0 if request.param == "parquet" else 10**9)
    return request.param


@pytest.mark.parametrize("make", [pandas_frame, polars_frame, arrays])
def test_values_keep_their_meaning(make, form):
    sent = read_table(encode(make(), for_training=True))
    assert sent.assumed.format == form
    assert meaning(sent) == meaning(read_table(make()))


def test_the_rows_of_a_frame_mean_what_the_frame_does():
    frame = pandas_frame()
    assert meaning(read_table(encode(frame.to_dict("records")))) == meaning(read_table(frame))


def test_a_named_time_zone_reaches_training():
    frame = pd.DataFrame({"t": pd.date_range("2024-03-25", periods=ROWS, tz="Europe/Paris")})
    assert meaning(read_table(encode(frame, for_training=True))) == meaning(read_table(frame))
    assert np.array_equal(read_table(encode(frame))["t"].values, read_table(frame)["t"].values)


@pytest.mark.parametrize("levels", [[10, 20, 30], [0.125, 1.234, 2.5], [1.125, 2.375]])
def test_a_category_of_numbers_is_one_by_every_road(levels):
    frame = pd.DataFrame({"line": pd.Categorical(cycle(*levels)), "rooms": cycle(1, "3+")})
    coded = pl.DataFrame({"line": list(map(str, cycle(*levels)))}, {"line": pl.Categorical})
    for source in (
        frame,
        coded,
        encode(frame, for_training=True),
        encode(coded, for_training=True),
    ):
        line = read_table(source)["line"]
        assert (line.type, line.rule.levels) == ("category", levels)


def test_a_column_that_mixes_kinds_loses_nothing(form):
    table = read_table(encode(pd.DataFrame({"rooms": cycle(1, 2, "3+", True)})))
    assert table["rooms"].rule.levels == [1, 2, "3+", True]


def test_bands_and_periods_are_taken():
    frame = pd.DataFrame({"band": pd.cut(cycle(1, 7), [0, 5, 10])})
    frame["month"] = pd.period_range("2024-01", periods=ROWS, freq="M")
    band, month = read_table(encode(frame)).describe().columns
    assert band.levels == ["(0, 5]", "(5, 10]"]
    assert (month.earliest, month.latest) == ("2024-01-01", "2024-12-01")


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_one_row_needs_no_list(kind):
    cells = read_cells(encode(kind({"rows": np.float64(1.5), "site": "north"})))
    assert (cells.rows, cells.value(0, "rows"), cells.value(0, "site")) == (1, 1.5, "north")


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.none() | st.floats(), min_size=1, max_size=20))
def test_any_floats_arrive_exactly(values):
    sent, direct = read_table(encode({"x": values})), read_table({"x": values})
    assert np.array_equal(sent["x"].values, direct["x"].values, equal_nan=True)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), ValueError, "2 columns named 'x'"),
        (np.zeros((3, 2)), TypeError, "not ndarray"),
        (pl.LazyFrame({"x": [1]}), TypeError, "not LazyFrame"),
        ({"caf\udce9": 1}, ValueError, "not valid text"),
        ([{"x": 1j}], TypeError, "type complex"),
    ],
)
def test_what_cannot_be_sent_is_named(data, error, message):
    with pytest.raises(error, match=message):
        encode(data)
