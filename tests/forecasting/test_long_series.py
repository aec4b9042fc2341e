"""What one long series shows: its year, its holidays, and how it returns to its level."""

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from keynodes import Model
from keynodes.forecasting import dates
from keynodes.forecasting.annual import fit_annual
from keynodes.forecasting.forecaster import fitted
from keynodes.forecasting.windows import read_rolling
from tests.forecasting.support import column, days, noise, plan, train, weekly

DAYS = pd.date_range("2018-01-01", "2024-12-31")
IS_CHRISTMAS = (DAYS.month == 12) & (DAYS.day == 25)
IS_LAST_MONDAY_OF_MAY = (DAYS.month == 5) & (DAYS.day > 24) & (DAYS.day_of_week == 0)
IS_GOOD_FRIDAY = (DAYS + pd.Timedelta(days=2)).isin([pd.Timestamp(easter(y)) for y in DAYS.year])
TRUTH = weekly(len(DAYS), 400) * (1 + 0.2 * np.cos(2 * np.pi * DAYS.day_of_year.values / 365.25))
TRUTH *= ~IS_CHRISTMAS * (1 - 0.4 * IS_LAST_MONDAY_OF_MAY) * (1 + 0.5 * IS_GOOD_FRIDAY)
VISITS = pd.DataFrame({"t": DAYS, "y": TRUTH * (1 + 0.02 * noise(len(DAYS)))})


@pytest.fixture(scope="module")
def visits():
    return train(VISITS[DAYS.year < 2024], 14)


@pytest.mark.parametrize("day", ["2024-03-20", "2024-05-20", "2024-09-01", "2024-12-15"])
def test_the_year_and_fixed_and_moving_holidays_are_learned(visits, day):
    at = DAYS.get_loc(day)
    assert column(visits.forecast(VISITS[:at])) == pytest.approx(
        TRUTH[at : at + 14], rel=0.04, abs=5
    )


def test_a_stored_model_keeps_enough_years(visits):
    sent = visits.forecast(VISITS[DAYS.year < 2024])
    assert Model.from_bytes(visits.to_bytes()).forecast() == sent
    misses = [abs(step.fitted / step.value - 1) for step in fitted(visits).history[-300:-10]]
    assert np.mean(misses) < 0.025


def test_a_history_too_short_for_the_year_is_pointed_out(visits):
    assert "Send whole series" in visits.forecast(VISITS[-200:]).warnings[0]


def test_a_rolling_origin_learns_no_year_from_its_future():
    origins, steps = np.arange(600, 1500, 7), np.tile([1, 14], (129, 1))
    changed = VISITS.assign(y=VISITS["y"].where(np.arange(len(DAYS)) < 1497, 1 + noise(len(DAYS))))
    one, other = plan(VISITS, 14), plan(changed, 14)
    first, second = (read_rolling(one.layout, own.panel, origins, steps) for own in (one, other))
    assert np.array_equal(first.level, second.level)
    assert np.array_equal(first.regressors, second.regressors)


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_holidays(seed):
    planned = plan({"t": days(1500), "y": noise(1500, seed)})
    panel = planned.panel
    annual = fit_annual(panel, np.nan_to_num(panel.target), panel.lasts, 1500, [], 7)
    assert annual.shift.std() < 0.2


def test_one_jump_in_the_level_is_no_yearly_pattern():
    y = 100 + 100 * (np.arange(1200) > 900) + noise(1200)
    assert column(train({"t": days(1200), "y": y}, 14).forecast()) == pytest.approx(
        [200] * 14, abs=1
    )


def test_a_year_of_weeks_does_not_slip():
    weeks = pd.date_range("2000-01-02", periods=1013, freq="W")
    turns = 2 * np.pi * weeks.day_of_year.values / 365.25
    truth = 100 + 20 * np.sin(turns) + 10 * np.sin(5 * turns)
    model = train(pd.DataFrame({"t": weeks, "y": truth + noise(1013)})[:1000], 13)
    assert column(model.forecast()) == pytest.approx(truth[1000:], abs=1.2)
    assert fitted(model).season == 52


def test_an_uneven_cycle_is_followed_by_the_autoregression():
    y = noise(400)
    for at in range(2, 400):
        y[at] += 1.5 * y[at - 1] - 0.8 * y[at - 2]
    model = train({"t": np.arange(300), "y": y[:300]}, 1)
    misses = [
        model.forecast({"t": np.arange(at), "y": y[:at]}).forecasts[0].value - y[at]
        for at in range(300, 400, 2)
    ]
    assert np.std(misses) < 1.2  # the least possible is 1, and the last value's is 1.7


def test_easter_is_right_in_every_year():
    years = np.arange(1700, 2300)
    found = dates.easter(years.astype(float)).astype("M8[s]").astype("M8[D]")
    assert found.tolist() == [easter(year) for year in years.tolist()]
