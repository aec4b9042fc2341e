from datetime import UTC, datetime

import pandas as pd
import pytest

from keynodes.errors import InputError
from keynodes.tables import Reader, Table, read_cells, read_table
from tests.tables.support import ask, column_of, contents, listed, table_of


def at(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


SPELLINGS = {
    at(2020, 3, 25): "2020-03-25|2020/3/25|25/03/2020|3/25/20|25.03.2020|25-Mar-20|25MAR2020|"
    "March 25, 2020|Wed, 25th March 2020|2020年3月25日",
    at(2020, 4, 1): "2020-04|04/2020|Apr 2020|April 2020|Apr-20|2020 Apr|2020M04|2020 Q2|2020-Q2|"
    "2020Q2|Q2 2020",
    at(2020, 1, 6): "2020-W02",
    at(1949, 1, 31): "1949-01-31",
    at(2020, 3, 25, 14, 5): "2020-03-25T14:05|2020-03-25 14:05:00|3/25/2020 2:05 PM|"
    "25 Mar 2020, 14:05|Wed Mar 25 14:05:00 2020",
    at(2020, 3, 25, 0, 5, 1, 500_000): "2020-03-25 00:05:01.5|2020-03-25 12:05:01,5 am",
}


@pytest.mark.parametrize(
    ("cell", "seconds"), [(cell, s) for s, cells in SPELLINGS.items() for cell in cells.split("|")]
)
def test_spellings(cell, seconds):
    column = column_of([cell, "1999-12-31", "NA"])
    assert (column.type, listed(column.values)) == ("datetime", [seconds, at(1999, 12, 31), None])
    assert ask([column], [{"x": cell}]) == ([[seconds]], [])


def test_a_long_iso_column():
    cells = [f"2020-01-01 10:{i // 60:02}:{i % 60:02}" for i in range(100)]
    expected = [at(2020, 1, 1, 10) + i for i in range(100)]
    assert listed(column_of(cells).values) == expected
    assert listed(column_of([*cells, "2020-01-02"]).values) == [*expected, at(2020, 1, 2)]


@pytest.mark.parametrize(
    "cells", [["1999", "2000"], ["1.2.10", "1.3.11"], ["May", "June"], ["2019-20", "2020-21"]]
)
def test_lookalikes_are_not_dates(cells):
    assert column_of(cells).rule.kind != "datetime"


def test_day_and_month_order():
    either = ["01/02/2024", "03/04/2024"]
    with pytest.raises(InputError, match=r"column 'x'.*1 February or 2 January.*`date_order`"):
        column_of(either)
    with pytest.raises(InputError, match=r"'x' has dates with the day first and.*`date_order`"):
        column_of(["13/01/2024", "01/13/2024"])
    assert column_of(either, date_order="month_first").values[0] == at(2024, 1, 2)
    assert column_of([*either, "13/04/2024"]).values[0] == at(2024, 2, 1)
    assert column_of(["01.02.2024", "03.04.2024"]).values[0] == at(2024, 2, 1)
    assert contents(table_of("a,b\n01/02/2024,01/20/2024\n"))["a"] == [at(2024, 1, 2)]


def test_order_at_prediction():
    day_first, iso = (
        column_of(["13/01/2024", "14/01/2024"]),
        column_of(["2024-01-13", "2024-01-14"]),
    )
    assert ask([day_first], [{"x": "01/02/2024"}])[0] == [[at(2024, 2, 1)]]
    assert ask([day_first], {"x": ["01/02/2024", "01/20/2024"]})[0][0][0] == at(2024, 1, 2)
    sliced = read_cells({"x": ["01/02/2024", "01/20/2024"]}).slice(0, 1)
    assert ask([day_first], sliced)[0] == [[at(2024, 1, 2)]]
    with pytest.raises(InputError, match="`date_order`"):
        ask([iso], [{"x": "01/02/2024"}])


@pytest.mark.parametrize(
    "cell", ["soon", "2024-02-30", "2024-01-01 25:00", 45000, True, "0001-01-01"]
)
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match=r"Row 1, column 'x'.*not a date"):
        ask([column_of(["2024-01-13", "2024-01-14"])], [{"x": cell}])


def test_offsets_across_daylight_saving():
    table = read_table({"x": ["2024-03-31T03:00:00+02:00", "2024-03-31 01:00+0100", None]})
    column = Table.from_bytes(table.to_bytes())["x"]
    assert listed(column.values) == [at(2024, 3, 31, 1), at(2024, 3, 31, 0), None]
    assert listed(column.local_times) == [at(2024, 3, 31, 3), at(2024, 3, 31, 1), None]
    assert column.rule.write_time(at(2024, 4, 1)) == "2024-04-01T02:00:00+02:00"
    again, _ = Reader([column.rule]).read_column(read_cells(table), "x")
    assert listed(again.local_times) == listed(column.local_times)
    assert ask([column], [{"x": "2024-04-01T00:00:00Z"}]) == ([[at(2024, 4, 1)]], [])
    values, warnings = ask([column], [{"x": "2024-04-01 02:00"}])
    assert values == [[at(2024, 4, 1)]] and "no UTC offset" in warnings[0]


def test_a_named_zone_is_kept():
    times = pd.to_datetime(["2024-01-01 12:00", "2024-07-01 12:00"]).tz_localize("Europe/Paris")
    column = read_table(pd.DataFrame({"x": times}))["x"]
    assert listed(column.values) == [at(2024, 1, 1, 11), at(2024, 7, 1, 10)]
    assert column.rule.write_time(at(2025, 1, 1)) == "2025-01-01T01:00:00+01:00"
    assert ask([column], [{"x": "2025-01-01 01:00"}])[0] == [[at(2025, 1, 1)]]


def test_naive_times_stay_on_the_local_clock():
    days, hours = (
        column_of(["2024-01-01", "2024-01-02"]),
        column_of(["2024-01-01", "2024-01-01 6:00"]),
    )
    assert days.rule.write_time(at(2024, 1, 3)) == "2024-01-03"
    assert hours.rule.write_time(at(2024, 1, 3)) == "2024-01-03T00:00:00"
    values, warnings = ask([hours], [{"x": "2024-01-02T06:00+02:00"}])
    assert values == [[at(2024, 1, 2, 6)]] and "set aside" in warnings[0]
