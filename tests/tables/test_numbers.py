import numpy as np
import pytest

from keynodes.errors import InputError
from tests.tables.support import ask, column_of, contents, listed, table_of


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "2,5e3"], [1234.5, 1234, 2500]),
        (["1 234,5", "1\u00a0234", "1'234.5"], [1234.5, 1234, 1234.5]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["$5", "-$1.50", "($2)", "$-3", "4"], [5, -1.5, -2, -3, 4]),
        (["5,50 €", "7 €"], [5.5, 7]),
        (["81%", "0", "-12.5 %"], [0.81, 0, -0.125]),
        (["−4", "5-", "+6", " 7 ", "８", ".5", "3."], [-4, -5, 6, 7, 8, 0.5, 3]),
        (["1.5 kg", "2kg", "3"], [1.5, 2, 3]),
        (["1:30", "00:00:07.5"], [5400, 7.5]),
        (["1", "NA", "?", "#N/A", "", "-", "nan", "2"], [1, *[None] * 6, 2]),
        ([1.234, "2,5", 3, None], [1.234, 2.5, 3, None]),
    ],
)
def test_spellings(cells, expected):
    column = column_of(cells)
    assert (column.type, listed(column.values)) == ("number", expected)
    for cell, value in zip(cells, expected, strict=True):
        assert ask([column], [{"x": cell}])[0] == [[value]]


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ("x,y\n1.234,1\n2.345,2\n", [1.234, 2.345]),
        ("x;y\n1,234;1,5\n2,345;2\n", [1.234, 2.345]),
        ("x;y\n1,234;1.5\n2,345;2\n", [1234, 2345]),
        ("x;y\n1.234;1,5\n2.345;2\n", [1234, 2345]),
        ("x;y\n1.234;1.5\n2.345;2\n", [1.234, 2.345]),
        (
            "x\ty\n" + "".join(f"1,234\t{y}\n" for y in ("7", "80", "1,100", "2,350", "9,001")),
            [1234] * 5,
        ),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_mark(saved, expected):
    assert contents(table_of(saved))["x"] == expected


@pytest.mark.parametrize("mark", ",.")
def test_an_ambiguous_mark_names_the_column_and_the_option(mark):
    saved = f"x;y\n1{mark}234;1\n2{mark}345;2\n"
    with pytest.raises(InputError, match=r"Row 1, column 'x'.*could be.*`decimal`"):
        table_of(saved)
    assert contents(table_of(saved, decimal=mark))["x"] == [1.234, 2.345]
    assert contents(table_of(saved, decimal=",.".replace(mark, "")))["x"] == [1234, 2345]


def test_a_likely_reading_is_reported():
    table = table_of('x,y\n"1,234",1\n"2,345",2\n')
    assert contents(table)["x"] == [1234, 2345]
    assert "read as 1234" in table.warnings[0]


POINT, COMMA = "x,y\n1.5,1\n2.5,2\n", "x;y\n1,5;1\n2,5;2\n"


@pytest.mark.parametrize(
    ("trained", "asked", "expected"),
    [
        (POINT, "x;y\n1,5;1\n", 1.5),
        (POINT, "x;y\n1,234;1,5\n", 1.234),
        (POINT, "x;y\n1,234;1\n", None),
        (POINT, "x;y\n1.234;1\n", None),
        (POINT, [{"x": "1,234"}], None),
        (POINT, [{"x": "1.234"}], 1.234),
        (COMMA, "x;y\n1,234;1\n", 1.234),
        (COMMA, "x,y\n1.234,1\n", 1.234),
        (COMMA, "x;y\n1.234;1\n", None),
        (COMMA, [{"x": 1.234}], 1.234),
        (COMMA.replace("1,5", "1.000,5"), "x;y\n1.234;1\n", 1234),
        ("x;y\n1.5;1,5\n2.5;2\n", "x;y\n1.234;1,5\n", None),
        (POINT.replace(",", ";"), "x;y\n1.234;1\n", 1.234),
    ],
)
def test_one_row_in_another_spelling_is_read_right_or_refused(trained, asked, expected):
    column = table_of(trained)["x"]
    if expected is None:
        with pytest.raises(InputError, match=r"column 'x'.*`decimal`"):
            ask([column], asked)
    else:
        assert ask([column], asked)[0] == [[expected]]


def test_stray_words_are_missing_in_training_and_only_those_are_forgiven_later():
    table = table_of("x\n" + "".join(f"{i}.5\n" for i in range(30)) + "broken\n")
    assert (table["x"].type, listed(table["x"].values)[-2:]) == ("number", [29.5, None])
    assert "'broken' in row 31" in table.warnings[0]
    values, warnings = ask(table.columns, [{"x": "Broken"}])
    assert values == [[None]] and "taken as missing" in warnings[0]
    with pytest.raises(InputError, match="Row 2, column 'x': 'abc' is not a number"):
        ask(table.columns, [{"x": "broken"}, {"x": "abc"}])


def test_units_are_not_mixed():
    with pytest.raises(InputError, match="'3 m' is not a number in kg"):
        ask([column_of(["1.5 kg", "2 kg"])], [{"x": "3 m"}])
    with pytest.raises(InputError, match="not a number in \\$"):
        ask([column_of(["$1", "$2"])], [{"x": "€3"}])
    assert listed(column_of(["10%", "20.5%", "30%", "40"]).values) == [0.1, 0.205, 0.3, None]
    assert "50% was read as 0.5" in ask([column_of([0.1, 0.9])], [{"x": "5%"}])[1][0]


@pytest.mark.parametrize("vast", ["inf", "-1e999", "1e200", np.inf, 10**400])
def test_overflow_is_never_passed_on(vast):
    table = table_of({"x": [1.5, vast, 2]})
    assert contents(table)["x"] == [1.5, None, 2]
    assert "too large" in table.warnings[0]
    for rows in ([vast], [1, vast]):
        with pytest.raises(InputError, match=f"Row {len(rows)}, column 'x'.*too large"):
            ask(table.columns, {"x": rows})
