import subprocess
import sys

import numpy as np
import pytest

from keynodes.errors import InputError
from keynodes.tables import Table, read_table
from tests.tables.support import ask, column_of, contents, listed, table_of

RANDOM = np.random.default_rng(0)
DISTINCT = RANDOM.choice(10_000, 30, replace=False).tolist()


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("id", range(1, 101), "identifier"),
        ("n", RANDOM.permutation(30).tolist(), "identifier"),
        ("CustomerID", DISTINCT, "identifier"),
        ("order no.", DISTINCT, "identifier"),
        ("x", [f"A-{n}" for n in DISTINCT], "identifier"),
        ("x", [str(10**18 + n) for n in DISTINCT], "identifier"),
        ("x", [10**18 + n for n in DISTINCT], "identifier"),
        (
            "diagnosis",
            [str(n) for n in DISTINCT] * 4 + ["V45", "V57", "E909", "E88"] * 2,
            "category",
        ),
        ("scanned", [str(n) for n in DISTINCT] * 4 + ["l45", "O57", "S909", "l88"], "number"),
        ("weight", DISTINCT, "number"),
        ("humid", DISTINCT, "number"),
        ("price index", DISTINCT, "number"),
        ("x", RANDOM.random(30).tolist(), "number"),
        ("x", range(1990, 2020), "number"),
        ("Year", range(1, 31), "number"),
        ("time_s", range(30), "number"),
        ("month", ["01", "02", "11"], "number"),
        ("column_1", [202311, 202312, *range(202401, 202413)], "number"),
        ("store_id", [1, 2, 3] * 10, "number"),
        ("x", [1, 2, 3, 4], "number"),
        ("x", ["1.5", "2.5", "7", "9.25", "not measured"], "number"),
        ("x", ["1", "2", "3", "4+"] * 8, "category"),
        ("x", ["1st", "2nd", "3rd"] * 8, "category"),
        ("x", ["4G", "5G"] * 8, "category"),
        ("x", ["00501", "10001"] * 8, "category"),
        ("x", ["north", "south", "east"], "category"),
        ("x", [f"k{n}" for n in RANDOM.integers(0, 10_000, 100_000)], "category"),
        (
            "x",
            ["strongly agree with this", "do not agree at all", "no opinion on this"] * 10,
            "category",
        ),
        ("x", ["x", None] * 8, "category"),
        ("x", [1, None] * 8, "category"),
        ("x", [f"the pump leaked on visit {n}" for n in DISTINCT], "text"),
        ("x", [5] * 30, "constant"),
        ("x", [5, None] * 15, "constant"),
        ("x", ["a", " A"], "constant"),
        ("x", [None, "", "NA"], "empty"),
    ],
)
def test_types(name, cells, expected):
    assert column_of(cells, name).type == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["NA", "EU", "", "#N/A"], ["NA", "EU", None, None]),
        (["TRUE", " false", "NA", "True"], [True, False, None, True]),
        (["yes", "no", "?", "yes", "Yes"], ["yes", "no", None, "yes", "yes"]),
        (["New York", "new  york", "New York ", "b"], ["New York"] * 3 + ["b"]),
        (["00501", "501", "00501"], ["00501", "501", "00501"]),
        ([1, "a", 2.5, "b", True], [1, "a", 2.5, "b", True]),
    ],
)
def test_labels_come_back_as_uploaded(cells, expected):
    found = contents(Table.from_bytes(read_table({"x": cells}).to_bytes()))["x"]
    assert list(map(repr, found)) == list(map(repr, expected))


def test_numbers_as_a_category():
    column = column_of([20.0, 1, None, 2.5, 1]).as_category()
    assert (column.type, repr(column.rule.levels)) == ("category", "[1, 2.5, 20]")
    np.testing.assert_array_equal(column.values, [2, 0, np.nan, 1, 0])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (list(range(1, 21)), list(range(1, 21))),
        (["007", "012", None, "007"], [7, 12, None, 7]),
        (["1", "2", "3+"] * 4, [1, 2, None] * 4),
        (["5 kg", "10 kg"] * 4, [5, 10] * 4),
    ],
)
def test_any_column_of_figures_can_be_read_as_quantities(cells, expected):
    inferred = column_of(cells)
    assert inferred.type != "number"
    for column in (inferred.as_number(), inferred.as_category().as_number()):
        assert (column.type, listed(column.values)) == ("number", expected)
        assert ask([column], {"x": cells})[0] == [expected]


@pytest.mark.parametrize("cells", [["north", "south"], ["2024-01-01", "2024-01-02"]])
def test_words_and_dates_are_no_quantities(cells):
    with pytest.raises(InputError, match="Column 'x' holds"):
        column_of(cells).as_number()


def test_a_counter_may_be_a_quantity_unless_it_is_called_an_id():
    names = ["dose", "id", "Unnamed: 0", "sample no"]
    assert [name for name in names if column_of(range(1, 31), name).may_be_quantity] == ["dose"]


TABLE = table_of("Cement,site,day\n1.5,south,2024-01-01\n,north,2024-01-03\n2.5,,\n")


def test_description():
    assert TABLE.describe().model_dump(exclude_none=True)["columns"] == [
        {
            "name": "Cement",
            "type": "number",
            "missing": 1,
            "mean": 2,
            "std": 0.5,
            "min": 1.5,
            "max": 2.5,
        },
        {
            "name": "site",
            "type": "category",
            "missing": 1,
            "levels": ["north", "south"],
            "level_count": 2,
        },
        {
            "name": "day",
            "type": "datetime",
            "missing": 1,
            "earliest": "2024-01-01",
            "latest": "2024-01-03",
        },
    ]


def test_columns_are_found_forgivingly():
    assert TABLE[" cement"].name == "Cement"
    assert contents(TABLE.take(np.array([2, 0])))["site"] == [None, "south"]
    with pytest.raises(InputError, match=r"no column 'cemnt'. Did you mean 'Cement'"):
        TABLE["cemnt"]
    both = table_of("t,T\n1,2\n")
    assert (both["t"].values[0], both["T"].values[0]) == (1, 2)


def test_storage():
    stored = TABLE.to_bytes()
    assert Table.from_bytes(stored).describe() == TABLE.describe()
    assert contents(Table.from_bytes(stored)) == contents(TABLE)
    for damaged in (b"", stored[:-8], stored[1:], stored.replace(b'"version":1', b'"version":2')):
        with pytest.raises(InputError, match="damaged"):
            Table.from_bytes(damaged)


def test_importing_is_light():
    code = "import sys, keynodes.tables; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"numba", b"pandas", b"chardet"} & set(loaded.split())
