"""What a column means, where its cells alone would mislead."""

import re

import numpy as np
import pytest

from keynodes.errors import InputError
from keynodes.tables import Column, Rule, read_table
from tests.tables.support import ask, column_of, contents, listed, table_of

RANDOM = np.random.default_rng(0)
CODES = RANDOM.choice(np.arange(10_000, 99_999), 30, replace=False).tolist() * 4


def stored_before(**fields):
    rule = Rule(name="x", **fields)
    return Column("x", rule.kind, rule, np.empty(0))


@pytest.mark.parametrize("name", ["zip", "ZipCode", "postal_code", "PLZ", "product code"])
def test_recurring_codes_are_levels(name):
    column = column_of(CODES, name)
    assert (column.type, column.rule.levels) == ("category", sorted(set(CODES)))
    assert ask([column], {name: [str(min(CODES)), 5]})[0] == [[0, -1]]
    assert listed(column.as_number().values) == CODES


@pytest.mark.parametrize("name", ["salary", "lines of code", "zip population", "zipper"])
def test_recurring_quantities_stay_numbers(name):
    assert column_of(CODES, name).type == "number"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("Yes Y y No N NA", ["Yes", "Yes", "Yes", "No", "No", None]),
        ("Yes Y No Maybe", ["Yes", "Yes", "No", "Maybe"]),
        ("TRUE T false F", [True, True, False, False]),
        ("yes TRUE no 0", ["yes", "yes", "no", "no"]),
        ("M Male F female", ["Male", "Male", "female", "female"]),
        ("Ja J Nein N", ["Ja", "Ja", "Nein", "Nein"]),
        ("N NO S SO", None),
        ("A B C Absent", None),
        ("Y N T F", None),
        ("S M Small Medium Massive", None),
    ],
)
def test_short_forms_are_one_level_with_their_words(cells, expected):
    table = read_table({"x": cells.split()})
    assert contents(table)["x"] == (expected or cells.split())
    assert bool(table.warnings) == bool(expected)
    for cell, value in zip(cells.split(), listed(table["x"].values), strict=True):
        assert ask(table.columns, [{"x": cell}]) == ([[value]], [])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["221.5K", "1.1M", "2B", "950"], [221_500, 1_100_000, 2e9, 950]),
        (["€110.5M", "€565K", "€0"], [110_500_000, 565_000, 0]),
        (["$1.5m", "$2m"], [1_500_000, 2_000_000]),
        (["1.2k", "950", "3k"], [1200, 950, 3000]),
        (["950 g", "1.25 kg", "800g"], [950, 1250, 800]),
        (["1.5 m", "2 m", "80 cm"], [1.5, 2, 0.8]),
        (["90 min", "2 h", "45 min"], [90, 120, 45]),
        (["293.5 K", "300 K"], [293.5, 300]),
        (["0.5 M", "2 M"], [0.5, 2]),
        (["24:59", "58:10", "1:02:03"], [1499, 3490, 3723]),
        (["24:59", "23:10", "31:00"], [1499, 1390, 1860]),
        (["1:02.5", "0:59.25"], [62.5, 59.25]),
        (["9:30", "17:00", "12:15:30", "24:00"], [34_200, 61_200, 44_130, 86_400]),
    ],
)
def test_magnitudes_units_and_times(cells, expected):
    column = column_of(cells)
    assert (column.type, listed(column.values)) == ("number", expected)
    for cell, value in zip(cells, expected, strict=True):
        assert ask([column], [{"x": cell}])[0] == [[value]]


def test_a_bare_number_among_several_units_is_not_guessed_at():
    table = read_table({"x": ["950 g", "1.25 kg", "800 g", "700 g", "2"]})
    assert contents(table)["x"] == [950, 1250, 800, 700, None]
    assert "'2' in row 5" in table.warnings[1]


def test_a_few_recurring_amounts_stay_levels():
    assert column_of(["2h", "1d"] * 9).rule.levels == ["1d", "2h"]


def test_day_counts_under_the_name_of_a_date():
    counts = [45352, 45353.5, 45400]
    column = column_of(counts, "order_date")
    assert (column.type, column.describe().earliest) == ("datetime", "2024-03-01T00:00:00")
    request = {"order_date": [45352, "45352", "2024-03-01"]}
    assert ask([column], request)[0] == [[1_709_251_200] * 3]
    assert ask([column], [{"order_date": 45352}])[0] == [[1_709_251_200]]
    assert listed(column.as_number().values) == column.to_series().to_list() == counts
    assert {column_of(counts, name).type for name in ("day", "created_at")} == {"datetime"}
    mixed = column_of(["45352", "2024-03-02"], "Date")
    assert listed(mixed.values) == [1_709_251_200, 1_709_337_600]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sales to date", [45352, 45400]),
        ("days since date", [45352, 45400]),
        ("update", [45352, 45400]),
        ("date", [2019, 2020]),
        ("date", [20240301, 20240302]),
    ],
)
def test_other_numbers_are_no_day_counts(name, cells):
    assert column_of(cells, name).type == "number"


def test_24_59_is_no_time_of_a_day():
    days = [f"2024-01-0{day} 10:00" for day in range(1, 9)]
    table = read_table({"x": [*days, "2024-01-01 24:00", "2024-01-01 24:59"]})
    assert contents(table)["x"][-2:] == [1_704_153_600, None]
    assert "24:59" in table.warnings[0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([f"{n}.5 {'kg' if n % 3 else 'm'}" for n in range(30)], "numbers in kg.*'0.5 m' in row 1"),
        ([f"{n}.5 ± 0.2" for n in range(30)], "numbers, because of '0.5 ± 0.2' in row 1"),
        ([f"{n} März 2020" for n in range(1, 30)], "because of '1 März 2020'"),
        ([f"2020-{n}-13" for n in range(1, 30)], "dates, because of '2020-13-13' in row 13"),
    ],
)
def test_a_column_that_fails_to_parse_says_why(cells, cause):
    table = read_table({"x": cells})
    assert table["x"].type == "text"
    assert re.search(cause, table.warnings[-1])


@pytest.mark.parametrize("form", ["A-{}", "555-{:04}", "10.0.0.{}", "{}f3a9"])
def test_codes_are_still_identifiers(form):
    table = read_table({"x": [form.format(n) for n in range(30)]})
    assert (table["x"].type, table.warnings) == ("identifier", [])


@pytest.mark.parametrize(
    ("encoding", "words", "is_right"),
    [
        ("cp1251", "Город Стоимость Москва Казань", True),
        ("cp1252", "Año Población Málaga León", True),
        ("cp1252", "Côte Brébeuf données été", True),
        ("cp1250", "Miejscowość Wartość Łódź Gdańsk", False),
    ],
)
def test_a_legacy_encoding_is_named(encoding, words, is_right):
    words = words.split()
    lines = [";".join(words[:2]), *(f"{words[2 + n % 2]};{n},5" for n in range(20))]
    data = "\n".join(lines).encode(encoding)
    assert (table_of(data).names == words[:2]) == is_right
    assert "`encoding`" in table_of(data).warnings[0]
    assert table_of(data, encoding=encoding).warnings == []


def test_rules_that_were_stored_before_read_as_they_did():
    with pytest.raises(InputError, match="not a number in kg"):
        ask([stored_before(kind="number", unit="kg")], [{"x": "950 g"}])
    strays = stored_before(kind="number", unit="K", stray_words=["1.5m"])
    assert ask([strays], {"x": ["221K", "1.5M"]})[0] == [[221, None]]
    assert ask([stored_before(kind="number", unit="h:mm:ss")], [{"x": "24:59"}])[0] == [[89_940]]
    assert ask([stored_before(kind="datetime")], [{"x": "1970-01-01 24:59"}])[0] == [[89_940]]
    answers = stored_before(kind="category", levels=["N", "No", "Y", "Yes"])
    assert ask([answers], {"x": ["y", "yes"]})[0] == [[2, 3]]
    cyrillic = "Город,Цена\nМосква,1\nКазань,2\n".encode("cp1251")
    assert ask(table_of(cyrillic, encoding="cp1252").columns, cyrillic) == ([[1, 0], [1, 2]], [])
