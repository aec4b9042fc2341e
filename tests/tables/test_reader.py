import numpy as np
import polars as pl
import pytest

from keynodes.errors import InputError
from keynodes.tables import Reader, read_cells
from tests.tables.support import ask, column_of, table_of

TABLE = table_of("Load,size\n1.5,S\n2.5,M\n")
READER = Reader([column.rule for column in TABLE.columns])


def test_columns_match_by_name_whatever_their_order_case_and_spaces():
    cells = read_cells([{"note": "x", " SIZE": "s ", "load": 3}])
    assert READER.match(cells) == (frozenset({"Load", "size"}), ["note"])
    assert ask(TABLE.columns, cells) == ([[3], [1]], [])


def test_two_spellings_of_one_column_are_refused():
    with pytest.raises(InputError, match="both stand for 'Load'"):
        READER.match(read_cells([{"Load": 1, "load": 2}]))


def test_an_unknown_level_is_read_with_a_warning():
    values, warnings = ask(TABLE.columns, {"Load": [1, 2, 3], "size": ["M", "XL", "XS"]})
    assert values[1] == [0, -1, -1]
    assert len(warnings) == 1 and warnings[0].startswith("Row 2, column 'size': 'XL'")


@pytest.mark.parametrize("missing", [None, float("nan"), "", "NA", "#N/A"])
@pytest.mark.parametrize("rows", [1, 2])
def test_missing_values(missing, rows):
    asked = [{"Load": missing, "size": missing}] * rows
    assert ask(TABLE.columns, asked) == ([[None] * rows] * 2, [])


@pytest.mark.parametrize(
    "cell", ["abc", "12abc", "1_000", True, np.False_, [1], {"a": 1}, "1,2,3", "1 2"]
)
@pytest.mark.parametrize("before", [[], [0.5], [None], ["7"]])
def test_nothing_slips_through_as_a_number(cell, before):
    with pytest.raises(InputError, match=f"Row {len(before) + 1}, column 'load'"):
        ask([TABLE["Load"]], {"load": [*before, cell]})


def test_slices_keep_row_numbers():
    cells = read_cells(b"Load,size\n1,S\n2,S\n3,S\nabc,S\n")
    assert ask(TABLE.columns, cells.slice(1, 3))[0] == [[2, 3], [1, 1]]
    assert ask(TABLE.columns, cells.slice(4, 9))[0] == [[], []]
    with pytest.raises(InputError, match="Row 4, column 'Load'"):
        ask(TABLE.columns, cells.slice(1, 9).slice(2, 3))


def test_an_absent_key_is_missing_unless_the_row_misspells_it():
    whole = {"Load": 1, "size": "S"}
    assert ask(TABLE.columns, [whole | {"note": 1}, {"size": "M"}])[0] == [[1, None], [1, 0]]
    with pytest.raises(InputError, match="Row 2 lacks 'Load' and has the unknown 'Lod'"):
        ask(TABLE.columns, [whole, {"Lod": 2, "size": "M"}])
    with pytest.raises(InputError, match=r"lacks 'Load'.*unknown 'Lod'"):
        ask(TABLE.columns, [{"Lod": 2, "size": "M"}])


@pytest.mark.parametrize(
    ("column", "spellings"),
    [
        (
            column_of([1, 20, 20]).as_category(),
            [20, 20.0, "20", "20.0", " 20", "2e1", "20,0", "020"],
        ),
        (column_of([0, 0.1]).as_category(), [0.1, "0.1", "0,10"]),
        (column_of([False, True]), [True, "true", "TRUE", " true ", 1, "1", "yes"]),
        (column_of(["no", "yes"]), ["yes", "Yes", True, "Y"]),
        (column_of(["00007", "00501"]), ["00501", 501, "501", 501.0]),
        (column_of(["1", "2", "3+", "3+"]), [2, 2.0, "2.0"]),
        (column_of(["2024-01-01", "2024-01-25"]).as_category(), ["2024-01-25", "25 Jan 2024"]),
    ],
)
def test_every_spelling_of_a_level_matches(column, spellings):
    assert ask([column], {"x": spellings}) == ([[1] * len(spellings)], [])
    for cell in spellings:
        for asked in ([cell], np.array([cell, cell]), pl.Series([cell])):
            assert ask([column], {"x": asked}) == ([[1] * len(asked)], [])
    assert ask([column], {"x": ["other", 77, None]})[0] == [[-1, -1, None]]


@pytest.mark.parametrize("number", ["f4", ">f8", "i1", "u8", "O", "U", "S"])
@pytest.mark.parametrize("word", ["U", "S", "O"])
def test_arrays(number, word):
    arrays = {"Load": np.array([3, 4]).astype(number), "size": np.array(["S", "M"], word)}
    assert ask(TABLE.columns, arrays) == ([[3, 4], [1, 0]], [])


def test_single_precision_levels_match():
    column = column_of([0.1, 0.2]).as_category()
    assert ask([column], {"x": np.array([0.2, 0.1], "f4")}) == ([[1, 0]], [])
