"""The frequency and the season come from the rows, and forecasts carry on their calendar."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes import InputError
from tests.forecasting.support import column, days, noise, plan, train, weekly


def next_times(times, horizon=3):
    panel = plan({"t": times, "y": noise(len(times))}, horizon).panel
    return panel.clock.write(panel.times[-horizon:], panel.offsets[-horizon:])


def iso(index):
    return [moment.isoformat() for moment in index]


@pytest.mark.parametrize(
    "frequency",
    [
        "YS",
        "YE",
        "YS-JUL",
        "2YS",
        "QS",
        "QE",
        "6MS",
        "MS",
        "ME",
        "BME",
        "BMS",
        "W-FRI",
        "2W",
        "4W",
        "30D",
        "D",
        "3D",
        "B",
        "6h",
        "h",
        "bh",
        "30min",
        "min",
        "10s",
        "250ms",
    ],
)
@pytest.mark.parametrize("start", ["1950-01-01", "2023-11-06 09:00"])
def test_every_frequency_continues_as_pandas_does(frequency, start):
    count = 150 if frequency == "bh" else 30
    index = pd.date_range(start, periods=count + 14, freq=frequency)
    assert list(map(pd.Timestamp, next_times(iso(index[:count]), 14))) == list(index[count:])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (list(range(1990, 2010)), [2010, 2011, 2012]),
        (list(range(1900, 2000, 5)), [2000, 2005, 2010]),
        (list(range(1, 21)), [21, 22, 23]),
        ([i / 10 for i in range(20)], [2, 2.1, 2.2]),
        ([2020 + i / 4 for i in range(12)], [2023, 2023.25, 2023.5]),
        ([y * 100 + m for y in (2022, 2023) for m in range(1, 13)], [202401, 202402, 202403]),
        ([int(day.replace("-", "")) for day in days(59)], [20240229, 20240301, 20240302]),
        (
            list(pd.date_range("2022-01", periods=14, freq="MS").strftime("%B %Y")),
            ["2023-03-01", "2023-04-01", "2023-05-01"],
        ),
        (
            [f"{year} Q{quarter}" for year in (2020, 2021, 2022) for quarter in (1, 2, 3, 4)],
            ["2023-01-01", "2023-04-01", "2023-07-01"],
        ),
        (
            [f"2023-{month:02}-15" for month in range(1, 13)],
            ["2024-01-15", "2024-02-15", "2024-03-15"],
        ),
        (
            [f"2023-{month:02}-{28 if month == 2 else 30}" for month in range(1, 13)],
            ["2024-01-30", "2024-02-29", "2024-03-30"],
        ),
        (
            [f"{year}-02-28" for year in range(2005, 2023)],
            ["2023-02-28", "2024-02-28", "2025-02-28"],
        ),
    ],
)
def test_times_as_people_write_them(times, expected):
    assert repr(next_times(times)) == repr(expected)


def test_rounded_decimal_years_do_not_drift():
    times = np.round(1949 + np.arange(144) / 12, 3)
    assert next_times(times, 13)[-1] == pytest.approx(1962, abs=0.002)


@pytest.mark.parametrize("frequency", ["h", "D", "MS"])
@pytest.mark.parametrize("end", ["2024-03-30", "2024-04-02", "2024-10-26", "2024-10-29"])
def test_a_named_zone_keeps_its_daylight_saving(frequency, end):
    last = pd.date_range(end=end, periods=120, freq=frequency, tz="Europe/Berlin")
    index = pd.date_range(last[0], periods=120 + 48, freq=frequency)
    panel = plan(pd.DataFrame({"t": index[:120], "y": noise(120)}), 48).panel
    assert panel.clock.write(panel.times[-48:], panel.offsets[-48:]) == iso(index[120:])
    assert not np.isnan(panel.target[:120]).any()


@pytest.mark.parametrize("frequency", ["30min", "D"])
def test_offsets_across_a_change_of_the_clocks_are_neither_gaps_nor_repeats(frequency):
    start = "2024-10-26" if frequency == "30min" else "2024-08-01"
    index = pd.date_range(start, periods=123, freq=frequency, tz="Europe/Berlin")
    assert plan({"t": iso(index[:120]), "y": noise(120)}).warnings == []
    assert next_times(iso(index[:120])) == iso(index[120:])


def office_load(index):
    return np.where((index.hour >= 8) & (index.hour < 17), 150.0, 100)


@pytest.mark.parametrize(
    ("zone", "start", "frequency", "written"),
    [
        ("America/New_York", "2024-10-14", "h", "offsets"),
        ("America/New_York", "2024-10-14", "h", "local"),
        ("Europe/Berlin", "2024-03-11", "h", "offsets"),
        ("Europe/Berlin", "2024-03-11", "h", "local"),
        ("Australia/Sydney", "2024-03-18", "30min", "local"),
        ("Europe/Berlin", "2024-10-05", "h", "zone"),  # the clocks change within the horizon
    ],
)
def test_the_daily_pattern_keeps_to_the_wall_clock(zone, start, frequency, written):
    day = 24 if frequency == "h" else 48
    index = pd.date_range(start, periods=23 * day, freq=frequency, tz=zone)
    times = {"offsets": iso(index), "local": iso(index.tz_localize(None)), "zone": index}[written]
    source = pd.DataFrame({"t": times, "y": office_load(index) + noise(len(index))})
    forecast = train(source[:-day], day).forecast()
    assert column(forecast) == pytest.approx(office_load(index)[-day:], abs=4)


def test_a_pattern_that_ignored_the_last_change_of_the_clocks_keeps_to_the_sun():
    index = pd.date_range("2024-10-07", periods=24 * 23, freq="h", tz="Europe/Berlin")
    truth = office_load(index.tz_convert("UTC"))
    forecast = train({"t": iso(index)[:-24], "y": (truth + noise(len(index)))[:-24]}, 24).forecast()
    assert column(forecast) == pytest.approx(truth[-24:], abs=4)


def test_a_repeated_local_hour_is_averaged():
    index = pd.date_range("2024-10-25", periods=100, freq="h", tz="Europe/Berlin")
    planned = plan({"t": iso(index.tz_localize(None)), "y": np.arange(100) / 2})
    assert planned.panel.target[49:52].tolist() == [24.5, 25.25, 26]
    assert "An hour comes twice, from the time 2024-10-27T02:00:00" in planned.warnings[0]


@pytest.mark.parametrize("rows", [[62], [26], [50, 50], [49, 50]], ids=str)
def test_other_repeats_are_still_refused(rows):
    """A Sunday afternoon, a Friday night, one hour three times, and two hours twice."""
    times = iso(pd.date_range("2024-10-25", periods=100, freq="h"))
    with pytest.raises(InputError, match="are both for"):
        next_times(times + [times[row] for row in rows])


def periods(years, count, base):
    return [year * base + period for year in years for period in range(1, count + 1)]


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (periods([2024], 51, 100), [202452, 202501, 202502]),
        (periods([2019, 2020], 52, 100), [202053, 202101, 202102]),
        ([*periods([2020], 53, 100), *periods([2021], 52, 100)], [202201, 202202, 202203]),
        ([*periods([2014], 53, 100), *periods([2015], 52, 100)], [201601, 201602, 201603]),
        (periods(range(2014, 2021), 52, 100), [202101, 202102, 202103]),
        (periods([2022, 2023], 53, 100)[:-1], [202353, 202401, 202402]),
        (periods([2023, 2024], 52, 100)[1::2], [202502, 202504, 202506]),
        (periods(range(2020, 2024), 4, 10)[:-1], [20234, 20241, 20242]),
        (periods(range(2020, 2024), 4, 100), [202401, 202402, 202403]),
        (periods(range(2015, 2024), 2, 10), [20241, 20242, 20251]),
        (periods([2022, 2023], 13, 100)[:-1], [202313, 202401, 202402]),
        ([code / 10 for code in periods(range(2020, 2024), 4, 10)], [2024.1, 2024.2, 2024.3]),
        ([code / 100 for code in periods([2022, 2023], 12, 100)], [2024.01, 2024.02, 2024.03]),
        (periods([2024], 365, 1000), [2024366, 2025001, 2025002]),
        (list(range(2024022900, 2024022923)), [2024022923, 2024030100, 2024030101]),
        # Serial numbers that only look like periods.
        (list(range(200001, 200061)), [200061, 200062, 200063]),
        (list(range(100001, 100053)), [100053, 100054, 100055]),
        (list(range(20001, 20201, 10)), [20201, 20211, 20221]),
        ([2000.5 + year for year in range(20)], [2020.5, 2021.5, 2022.5]),
    ],
)
def test_periods_written_as_numbers_follow_the_calendar(times, expected):
    assert next_times(times) == expected
    assert plan({"t": times, "y": noise(len(times))}).panel.longest == len(times)


@pytest.mark.parametrize("written", ["%G%V", "%Y%W", "%Y%U"])
@pytest.mark.parametrize("weekday", ["MON", "FRI", "SUN"])
def test_weeks_go_on_as_strftime_numbers_them(written, weekday):
    weeks = pd.date_range("2010-01-01", periods=900, freq=f"W-{weekday}").strftime(written)
    codes = weeks.astype(int).tolist()
    assert next_times(codes[:700], 200) == codes[700:]


def test_local_future_rows_may_skip_the_hour_that_the_clocks_do():
    index = pd.date_range("2024-03-24", periods=24 * 8, freq="h", tz="Europe/Berlin")
    source = pd.DataFrame({"t": iso(index.tz_localize(None)), "x": noise(192)})
    model = train(source.assign(y=50 + 9 * source["x"])[:160], 24, covariates=["x"])
    steps = model.forecast(future=source[160:]).forecasts
    assert steps[-1].time == source["t"][182]
    assert steps[-1].value == pytest.approx(50 + 9 * source["x"][182], abs=0.5)
    with pytest.raises(InputError, match="'x' is missing"):
        model.forecast(future=source[160:].drop(180))


def test_a_period_has_its_date():
    forecast = train({"t": periods([2024], 51, 100), "y": noise(51)}, 2).forecast()
    assert column(forecast, "date") == ["2024-12-23", "2024-12-30"]


def on_days(*days_of_month):
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    return pd.DatetimeIndex(
        [one.replace(day=min(day, one.days_in_month)) for one in months for day in days_of_month]
    )


@pytest.mark.parametrize(
    "index",
    [
        on_days(1, 15),
        on_days(1, 16),
        on_days(15, 31),
        on_days(15, 30),
        on_days(1, 11, 21),
        on_days(15, 31).map(pd.offsets.BDay().rollback),
        on_days(1, 15).map(pd.offsets.BDay().rollforward),
        pd.date_range("2020-01-01", periods=48, freq="WOM-3FRI"),
        pd.date_range("2020-01-01", periods=48, freq="WOM-1MON"),
        pd.date_range("2020-01-01", periods=48, freq=pd.offsets.LastWeekOfMonth(weekday=3)),
        pd.date_range("2020-01-01", periods=48, freq="15D"),
    ],
    ids=lambda index: f"{index[0]:%d}-{index[1]:%d}-{index[2]:%d}",
)
def test_rows_on_fixed_days_of_the_month_go_on_so(index):
    assert list(map(pd.Timestamp, next_times(iso(index[:-18]), 18))) == list(index[-18:])


def test_rows_that_come_a_little_late_are_taken_at_their_step():
    index = pd.date_range("2024-01-01", periods=63, freq="min")
    late = index[:60] + pd.to_timedelta(np.random.default_rng(0).uniform(0, 4, 60).round(3), "s")
    made = pd.to_datetime(next_times(iso(late)), format="ISO8601")
    assert (abs(made - index[60:]) < pd.Timedelta(seconds=5)).all()


def test_a_week_that_a_holiday_moved_does_not_move_the_forecasts():
    fridays = pd.date_range("2024-01-05", periods=23, freq="W-FRI").strftime("%Y-%m-%d").tolist()
    assert next_times([*fridays[:19], "2024-05-16"]) == fridays[20:]


def test_working_days_with_holidays_skip_weekends():
    index = pd.bdate_range("2024-01-01", periods=63).delete([10, 31])
    assert next_times(iso(index[:-3])) == index[-3:].strftime("%Y-%m-%d").tolist()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.sampled_from(["YS", "QE", "MS", "ME", "W", "D", "h", "15min"]),
    st.sets(st.integers(1, 58), max_size=15),
    st.randoms(use_true_random=False),
)
def test_order_and_gaps_do_not_change_the_calendar(frequency, gaps, random):
    index = pd.date_range("1960-03-01", periods=63, freq=frequency)
    times = iso(index[:60].delete(sorted(gaps)))
    random.shuffle(times)
    assert list(map(pd.Timestamp, next_times(times))) == list(index[60:])


@pytest.mark.parametrize(
    ("frequency", "count", "period", "naive"),
    [
        ("MS", 60, 12, 12),
        ("QS", 30, 4, 4),
        ("D", 90, 7, 7),
        ("B", 90, 5, 5),
        ("W", 150, 52, 52),
        ("h", 200, 24, 24),
        ("h", 1000, 168, 24),
        ("YS", 60, 1, 1),
        ("MS", 12, 1, 1),
    ],
)
def test_the_calendar_gives_the_season(frequency, count, period, naive):
    times = iso(pd.date_range("1950-01-01", periods=count, freq=frequency))
    seasons = plan({"t": times, "y": noise(count).cumsum()}).layout.seasons
    assert (seasons.period, seasons.naive) == (period, naive)


@pytest.mark.parametrize("period", [2, 4, 7, 12, 24, 50])
@pytest.mark.parametrize("dated", [False, True])
def test_the_data_gives_a_season_that_the_calendar_does_not(period, dated):
    steps = np.arange(400)
    y = 0.05 * steps + 5 * np.cos(2 * np.pi * steps / period) + noise(400)
    assert plan({"t": days(400) if dated else steps, "y": y}).layout.seasons.period == period


@pytest.mark.parametrize("seed", range(10))
def test_noise_and_random_walks_have_no_season(seed):
    for y in noise(30, seed), noise(300, seed), noise(300, seed).cumsum():
        assert plan({"t": np.arange(len(y)), "y": y}).layout.seasons.period == 1


def test_a_forecast_carries_the_times():
    assert column(train({"t": days(58), "y": weekly(58)}).forecast(), "time") == [
        *("2024-02-28", "2024-02-29", "2024-03-01")
    ]
