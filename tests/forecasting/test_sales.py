"""Series as shops have them: closed days, days with no sale, and prices that move."""

import numpy as np
import pandas as pd
import pytest

from keynodes import Model
from tests.forecasting.support import column, days, noise, plan, stacked, train, weekly

SOLD = 500 + 60 * (np.arange(217) % 7) + 20 * noise(217)
IS_OPEN = np.append(np.random.default_rng(0).permutation(210) >= 10, [1, 1, 1, 1, 1, 0, 1]) > 0


def ahead(values):
    """The last week is to be forecast."""
    return np.append(values[:210], [np.nan] * 7)


@pytest.mark.parametrize(
    "marks",
    [IS_OPEN * 1, np.where(IS_OPEN, None, "closed"), IS_OPEN * (8 + np.arange(217) % 5)],
    ids=["flag", "tick box", "hours"],
)
def test_a_closed_day_sells_nothing_and_does_not_lower_the_others(marks):
    source = {"t": days(217), "y": ahead(SOLD * IS_OPEN), "open": marks.tolist()}
    steps = train(source, 7, covariates=["open"]).forecast().forecasts
    assert (steps[5].value, steps[5].lower, steps[5].upper, steps[5].mean) == (0, 0, 0, 0)
    expected = (500 + 60 * np.arange(7)) * IS_OPEN[210:]
    assert [step.value for step in steps] == pytest.approx(expected, abs=25)


def test_only_the_shops_that_close_on_holidays_are_forecast_to():
    source = stacked(town=ahead(SOLD * IS_OPEN), airport=ahead(SOLD))
    model = train(source | {"holiday": np.tile(~IS_OPEN, 2)}, 7, "shop", ["holiday"])
    airport, town = np.reshape(column(model.forecast()), (2, 7))[:, 5]
    assert (airport, town) == (pytest.approx(800, abs=40), 0)


def test_a_weekday_that_is_always_closed_sells_nothing():
    is_open = np.arange(217) % 7 < 6
    values = column(train({"t": days(210), "y": (SOLD * is_open)[:210]}, 7).forecast())
    assert values[6] == 0
    assert values[:6] == pytest.approx(500 + 60 * np.arange(6), abs=25)


@pytest.mark.parametrize("price", [65.9, 1.0])
def test_a_covariate_far_out_gets_a_warning_and_no_sure_leap(price):
    is_cheap = np.isin(np.arange(210), [30, 101, 160])
    source = {"t": days(210), "price": 49.9 - is_cheap / 10, "y": 100 - 30 * is_cheap + noise(210)}
    model = train(source, 1, covariates=["price"])
    usual, far = (model.forecast(future=[{"t": days(211)[-1], "price": x}]) for x in (49.9, price))
    assert usual.warnings == []
    assert "'price'" in far.warnings[0] and "training range, 49.8 to 49.9" in far.warnings[0]
    (step,) = far.forecasts
    assert 55 < step.value < 115 and step.lower < 55 and step.upper > 1000


def test_an_idle_covariate_far_out_widens_the_band():
    model = train({"t": days(99), "y": noise(99), "x": noise(99, 1)}, 1, covariates=["x"])
    usual, far = (model.forecast(future=[{"t": days(100)[-1], "x": x}]) for x in (0, 100))
    assert column(far, "upper")[0] > 3 * column(usual, "upper")[0] > 0


def till(random, rates, size=lambda counts: counts):
    """Only the days with sales."""
    counts = random.poisson(np.array(rates)[:, None], (len(rates), 200))
    table = pd.DataFrame(stacked(**{f"item {i}": size(own) for i, own in enumerate(counts)}))
    return table[table["y"] > 0]


@pytest.mark.parametrize("rate", [0.08, 0.7, 2])
def test_days_without_sales_are_zeros_and_means_add_up(rate):
    model = train(till(np.random.default_rng(0), [rate] * 20), 14, "shop")
    assert "counted as 0" in model.description.warnings[0]
    forecast = Model.from_bytes(model.to_bytes()).forecast()
    assert np.mean(column(forecast, "mean")) == pytest.approx(rate, rel=0.15)
    assert set(column(forecast, "time")) == set(days(214)[200:])
    sent = model.forecast(till(np.random.default_rng(1), [2 * rate] * 20))
    assert np.mean(column(sent, "mean")) == pytest.approx(2 * rate, rel=0.15)


def lose(values, share, seed=0):
    table = pd.DataFrame(stacked(sensor=values))
    return table[np.random.default_rng(seed).random(len(values)) > share]


RANDOM = np.random.default_rng(0)
TABLES = {
    "one item": ("zero", till(RANDOM, [0.5])),
    "mixed items": ("zero", till(RANDOM, [0.1, 1, 3, 10, 40])),
    "takings": ("zero", till(RANDOM, [0.7] * 3, lambda n: (4.99 * n).round(2))),
    "baskets": ("zero", till(RANDOM, [0.5], lambda n: n * RANDOM.lognormal(3, 0.6, 200))),
    "level": ("missing", lose(20 + noise(300), 0.4)),
    "wandering": ("missing", lose(np.exp(0.2 * noise(300).cumsum()), 0.4)),
    "large counts": ("missing", lose(RANDOM.poisson(30, 300), 0.4)),
    "counts with zeros": ("missing", lose(RANDOM.poisson(1, 300), 0.3)),
    "wind": ("missing", lose(5 * RANDOM.weibull(2, 300), 0.15)),
    "an outage": ("missing", lose(RANDOM.lognormal(size=300), 0).drop(range(100, 200))),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_till_is_told_from_a_sensor_unless_the_job_says(name):
    expected, table = TABLES[name]
    assert plan(table, 3, "shop").panel.gaps == expected
    for gaps in "zero", "missing":
        panel = plan(table, 3, "shop", gaps=gaps).panel
        assert np.isnan(panel.target[: panel.lasts[0]]).any() == (gaps == "missing")


def test_a_blank_value_is_never_a_zero():
    source = {"t": [*days(20), "2024-01-23"], "y": [1.0] * 10 + [None] + [2.0] * 10}
    target = plan(source, gaps="zero").panel.target
    assert np.isnan(target[10]) and target[19:23].tolist() == [2, 0, 0, 2]


def test_the_mean_is_above_the_median_only_where_outcomes_are_skewed():
    amounts = 100 * np.random.default_rng(0).lognormal(-0.32, 0.8, (20, 150))
    forecast = train(
        stacked(**dict(zip("abcdefghijklmnopqrst", amounts, strict=True))), 7, "shop"
    ).forecast()
    assert np.mean(column(forecast, "mean")) == pytest.approx(100, rel=0.08)
    assert np.mean(column(forecast)) < 90
    even = train({"t": days(150), "y": weekly(150) + noise(150)}).forecast()
    assert column(even, "mean") == pytest.approx(column(even), abs=0.2)
