"""A job that cannot work is refused when it is planned, in words that name the cause."""

import numpy as np
import pytest

import keynodes
from keynodes import InputError, LimitError
from tests.forecasting.support import days, noise, plan, stacked, weekly

GOOD = {"t": days(30), "y": weekly(30), "price": noise(30), "word": ["a", "b", "c"] * 10}


def changed(name, row, value, source=GOOD):
    cells = list(source[name])
    cells[row] = value
    return source | {name: cells}


@pytest.mark.parametrize(
    ("source", "more", "message"),
    [
        (changed("t", 5, "2024-01-05"), {}, "Rows 5 and 6 .* 2024-01-05.*`forecast.series`"),
        (changed("t", 5, None), {}, "Row 6 lacks a time in 't'"),
        (changed("t", 0, "1024-01-01"), {}, "nearly all gaps.*2024-01-02"),
        (changed("t", 5, "2024-01-05T11:00"), {}, "Row 6.*2024-01-05T11:00.*out of step.*1 day"),
        (GOOD | {"t": ["Jan", "Feb", "Mar"] * 10}, {}, "dates with a year.*'t' holds words"),
        (GOOD | {"t": ["2024-01-01"] * 30}, {}, "two different times"),
        (GOOD | {"t": days(30, "9999-11-29")}, {"horizon": 10}, "9999"),
        ({"t": days(6), "y": noise(6)}, {}, "Too little data.*6 values.*2024-01-06.*needs 10"),
        (GOOD, {"horizon": 30}, "Too little data.*horizon of 30 needs 31"),
        (GOOD | {"y": [None] * 30}, {}, "'y'|Too little data"),
        (GOOD, {"target": "word"}, "needs numbers.*'word'"),
        (GOOD, {"target": ["y", "price"]}, "one target"),
        (GOOD, {"covariates": ["y"]}, "'y' can be only one of"),
        (GOOD, {"covariates": ["price"], "ignore": ["price"]}, "'price' can be only one of"),
        (GOOD, {"covariates": ["prize"]}, "Did you mean 'price'"),
        (GOOD | {"void": [None] * 30}, {"covariates": ["void"]}, "'void' is empty"),
        (changed("word", 3, None), {"series": "word"}, "Row 4 lacks a series"),
        (GOOD, {"inputs": ["price"]}, "`forecast.covariates`"),
        (GOOD, {"validation": {"time": "t"}}, "rolling origin"),
        (GOOD, {"task": "regression"}, "not with regression"),
        (GOOD, {"task": "forecasting", "forecast": None}, "needs `forecast`"),
        (GOOD, {"algorithm": {"output_functions": ["sigmoid"]}}, "`identity`"),
        (GOOD, {"key_nodes": {"keep": ["lag 99"]}}, "'lag 99'"),
        (GOOD, {"key_nodes": {"sizes": [99]}}, "asks for 99 inputs"),
    ],
)
def test_mistakes_are_named(source, more, message):
    with pytest.raises(InputError, match=message):
        plan(source, **more)


def test_a_repeat_in_any_series_names_it():
    source = changed("t", 35, "2024-01-05", stacked(north=weekly(30), south=weekly(30)))
    with pytest.raises(InputError, match=r"Rows 35 and 36 .* series 'south' at 2024-01-05"):
        plan(source, series="shop")


def test_too_little_data_names_the_longest_series():
    with pytest.raises(InputError, match=r"Too little data.*series 'south' at 2024-01-05"):
        plan(stacked(north=weekly(4), south=weekly(5), west=weekly(3)), series="shop")


def test_values_that_never_follow_one_another_are_too_little():
    y = np.where(np.arange(40) % 2, np.nan, noise(40))
    with pytest.raises(InputError, match="Too little data between the gaps"):
        plan({"t": days(40), "y": y}, 1)


def test_too_many_forecasts_are_refused():
    source = stacked(long=weekly(2001), **{f"s{i}": [1.0] for i in range(1_000)})
    with pytest.raises(LimitError, match="1,001 series with a horizon of 2,000"):
        plan(source, 2_000, "shop")


def test_a_model_of_a_table_does_not_forecast():
    options = keynodes.TrainingOptions(target="y", effort="fast")
    with pytest.raises(InputError, match="not trained to forecast"):
        keynodes.train(keynodes.read_table(GOOD), options).forecast()
