import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes.tables import Column, ReadOptions, Rule, Table, read_table
from tests.tables.support import ask, column_of, contents, listed, table_of

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.normal(70, 10, 300).round(1).tolist()
AMOUNTS = RANDOM.lognormal(5, 1.5, 300).round().tolist()
ANSWERS = [1, 2, 3, 4, 5] * 40


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (WEIGHTS, [-999]),
        (WEIGHTS, [9999]),
        (WEIGHTS, [-200] * 2000),
        (WEIGHTS, [-500] * 5),
        (WEIGHTS, [-999, -888, -888, 999.9]),
        ([*WEIGHTS, 17_000], [9999] * 9),
        (AMOUNTS, [-200] * 9),
        (AMOUNTS, [-9999]),
        (ANSWERS, [98, 98, 99, 99]),
        (ANSWERS, [-9] * 4),
        (RANDOM.normal(5, 12, 300).tolist(), [-99.9] * 3),
    ],
)
def test_codes_are_missing_in_training_and_at_prediction(values, codes):
    table = read_table({"x": values + codes})
    column = Table.from_bytes(table.to_bytes())["x"]
    assert listed(column.values) == values + [None] * len(codes)
    assert column.describe().missing_codes == sorted(set(codes))
    assert "code for missing" in table.warnings[0]
    for request in (
        [{"x": codes[0]}],
        {"x": [codes[0]] * 2},
        {"x": np.array(codes[-1:], np.float32)},
        f"x,y\n{codes[0]},1\n",
    ):
        (found,), warnings = ask([column], request)
        assert set(found) == {None}
        assert "Row 1, column 'x'" in warnings[0]


@pytest.mark.parametrize(
    "values",
    [
        WEIGHTS + [0] * 50,
        np.minimum(AMOUNTS, 999).tolist(),
        [0] * 3000
        + RANDOM.lognormal(8.5, 0.9, 200).clip(0, 41_000).round().tolist()
        + [99_999] * 9,
        [*range(20, 100)] * 3,
        [-200, -100, 0, 100, 200] * 20,
        [-200, *range(0, 4000, 200)] * 5,
        [-9, 0, 9] * 20,
        [9, 19, 29, 49, 999] * 20,
        [0, 999] * 20,
        [0] * 90 + [2174, 3103, 5178, 7688, 99_999],
        ANSWERS + [-1] * 20,
        WEIGHTS + [1000] * 9,
        [*RANDOM.normal(0, 400, 300).round().tolist(), -999, -999, 999],
    ],
)
def test_zeros_caps_scales_and_prices_stay_values(values):
    table = read_table({"x": values + values[:1]})
    assert (contents(table)["x"][:-1], table.warnings) == (values, [])
    assert ask(table.columns, {"x": values}) == ([values], [])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(0, 10**6), st.floats(0.3, 2), st.sampled_from([99, 999, 9999, np.inf]))
def test_a_heavy_tail_keeps_its_mean_capped_or_not(seed, sigma, cap):
    values = np.random.default_rng(seed).lognormal(4, sigma, 400).round().clip(0, cap)
    assert column_of(values).values.mean() == values.mean()


def test_a_code_in_one_column_needs_less_proof_in_the_next():
    table = read_table({"a": [*WEIGHTS, -500, -500], "b": [*AMOUNTS, 5, -500]})
    assert contents(table)["b"][-2:] == [5, None]


def test_a_usual_code_is_missing_at_prediction_even_if_training_had_none():
    assert ask([column_of(WEIGHTS)], {"x": [-999, 9999, 0, 998]})[0] == [[None, None, 0, 998]]
    assert ask([column_of(AMOUNTS)], {"x": [-999, 9999]})[0] == [[None, 9999]]


def test_a_rule_that_was_stored_without_codes_reads_them_as_values():
    old = Column("x", "number", Rule(name="x", kind="number"), np.empty(0))
    assert ask([old], [{"x": -999}]) == ([[-999]], [])


def test_the_option_replaces_what_was_inferred():
    values = [*WEIGHTS, -999, 0]
    assert listed(column_of(values, missing=[]).values)[-2:] == [-999, 0]
    column = column_of(values, missing=0)
    assert listed(column.values)[-2:] == [-999, None]
    assert ask([column], [{"x": 0}]) == ([[None]], [])
    assert ask([column], {"x": [0, -999, 5]}, missing="5")[0] == [[None, -999, None]]
    assert ask([column_of(values)], [{"x": -999}], missing="")[0] == [[-999]]


def test_the_option_takes_words_and_dates_too():
    text = "x,site,day\n1.5,north,2024-01-01\nn.d.,Unknown,1900-01-01\n-1.0,south,2024-01-02\n"
    table = table_of(text, missing="-1, N.D.,unknown,1900-01-01")
    assert [column.describe().missing for column in table.columns] == [2, 1, 1]
    row = {"x": "n.d.", "site": "unknown", "day": "1900-01-01"}
    assert ask(table.columns, [row]) == ([[None]] * 3, [])
    assert ask(table.columns[1:2], [{"site": "north"}], missing="north")[0] == [[None]]
    assert ReadOptions(missing=["-1,a", 2.5]).missing == ("-1", "a", "2.5")
