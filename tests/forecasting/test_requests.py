"""New history, future covariates, fitted values and the model file."""

import numpy as np
import pytest

from keynodes import InputError, Model
from keynodes.forecasting.forecaster import fitted, future_rows
from tests.forecasting.support import column, days, noise, stacked, train, weekly

PROMO = (noise(125, 5) > 0.8) * 1.0
PROMO[120:] = [1, 0, 0, 1, 0]
SALES = weekly(125) + 30 * PROMO
SHOPS = stacked(north=SALES[:120] + noise(120), south=2 * SALES[:120] + noise(120, 1)) | {
    "promo": np.tile(PROMO[:120], 2),
    "weather": (["sun", "rain", "rain", "snow", "sun"] * 24) * 2,
}
AHEAD = [
    {"shop": shop, "t": day, "promo": promo, "weather": "sun"}
    for shop in ("north", "south")
    for day, promo in zip(days(125)[120:], PROMO[120:], strict=True)
]
TRUTH = [*SALES[120:], *(2 * SALES[120:])]


def rows(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def without(name, records):
    return [{key: value for key, value in row.items() if key != name} for row in records]


@pytest.fixture(scope="module")
def plain():
    return train(stacked(north=weekly(90) + noise(90), south=weekly(60, 50)), 5, "shop")


@pytest.fixture(scope="module")
def promoted():
    return train(SHOPS, 5, "shop", ["promo", "weather"], key_nodes={"sizes": [2]})


def test_sending_the_training_rows_changes_nothing(plain):
    history = rows(stacked(north=weekly(90) + noise(90), south=weekly(60, 50)))
    assert plain.forecast(history[::-1]) == plain.forecast()


def test_new_history_moves_the_forecast_and_may_be_of_new_series(plain):
    forecast = plain.forecast(stacked(NORTH=weekly(100, 500), east=weekly(70, -20)))
    assert column(forecast, "series") == ["north"] * 5 + ["east"] * 5
    assert column(forecast, "time") == days(105)[100:] + days(75)[70:]
    assert column(forecast) == pytest.approx(
        [*weekly(105, 500)[100:], *weekly(75, -20)[70:]], abs=1
    )
    assert forecast.warnings == []


def test_history_may_be_a_file_and_leave_out_the_series(plain):
    lines = [f"{day};{y:.2f}" for day, y in zip(days(70), weekly(70), strict=True)]
    forecast = plain.forecast("\n".join(["T;Y", *lines]).replace(".", ",").encode())
    assert column(forecast) == pytest.approx(weekly(75)[70:], abs=1)


def test_one_row_of_history_gets_a_forecast_and_a_warning(plain):
    forecast = plain.forecast([{"shop": "north", "t": "2025-01-01", "y": 7}])
    assert column(forecast) == [7] * 5
    assert "'north' has fewer than" in forecast.warnings[0]


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([], "`history` has no rows"),
        ([{"t": "2024-01-01", "sales": 1}], "lacks the column 'y'.*unknown 'sales'"),
        ([{"t": "2024-01-01", "y": "lots"}], "Row 1, column 'y'.*not a number"),
        ([{"t": "soon", "y": 1}], "Row 1, column 't'"),
        ([{"t": "2024-01-01", "y": None}], "no row has a value"),
        ([{"shop": "x", "t": "2024-01-01", "y": 1}] * 2, "series 'x' at 2024-01-01"),
        ({"t": ["2024-01-01T00:00", "2024-01-01T01:00"], "y": [1, 2]}, "out of step"),
        ({"t": days(140)[::7], "y": noise(20)}, "every 7 steps.*1 day"),
    ],
)
def test_bad_history_is_named(plain, history, message):
    with pytest.raises(InputError, match=message):
        plain.forecast(history)


def test_bad_settings_are_named(plain):
    with pytest.raises(InputError, match="between 0 and 1"):
        plain.forecast(interval=90)
    with pytest.raises(InputError, match="no variant 'top-99'; there are 'full'"):
        plain.forecast(variant="top-99")
    with pytest.raises(InputError, match="forecast"):
        plain.predict([{"lag 1": 1}])


def test_future_covariates_may_come_in_three_ways(promoted):
    forecast = promoted.forecast(future=AHEAD)
    assert column(forecast) == pytest.approx(TRUTH, abs=2.5)
    assert promoted.forecast(rows(SHOPS) + AHEAD) == forecast
    assert promoted.forecast(future=without("shop", AHEAD[:5])) == forecast
    in_training = train(rows(SHOPS) + AHEAD, 5, "shop", ["promo", "weather"]).forecast()
    assert column(in_training) == pytest.approx(TRUTH, abs=2.5)


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (None, "'promo' is missing for series 'north' at 2024-04-30"),
        (AHEAD[:-1], "'promo' is missing for series 'south' at 2024-05-04"),
        (
            [*AHEAD[:-1], AHEAD[-1] | {"weather": None}],
            "'weather' is missing .* 'south' at 2024-05-04",
        ),
        ([*AHEAD, AHEAD[6]], "more than one row for series 'south' at 2024-05-01"),
        (without("t", AHEAD), "`future` lacks the column 't'"),
    ],
)
def test_a_missing_future_covariate_names_the_series_and_the_time(promoted, future, message):
    with pytest.raises(InputError, match=message):
        promoted.forecast(future=future)


def test_a_request_may_name_its_series(plain):
    whole = plain.forecast().forecasts
    assert plain.forecast(series="South").forecasts == whole[5:]
    assert plain.forecast(series=["south", "north"]).forecasts == whole
    history = stacked(east=weekly(70), west=weekly(30))
    assert column(plain.forecast(history, series=["west"]), "series") == ["west"] * 5
    with pytest.raises(InputError, match="no series 'east'; there are 'north', 'south'"):
        plain.forecast(series=["north", "east"])
    with pytest.raises(InputError, match="`series` names none"):
        plain.forecast(series=[])


def test_a_series_that_future_leaves_out_is_skipped_unless_it_is_named(promoted):
    forecast = promoted.forecast(future=AHEAD[5:])
    assert column(forecast) == pytest.approx(column(promoted.forecast(future=AHEAD))[5:])
    assert "left out" in forecast.warnings[0] and "'north'" in forecast.warnings[0]
    assert promoted.forecast(future=AHEAD[5:], series="south").warnings == []
    with pytest.raises(InputError, match="'promo' is missing for series 'north'"):
        promoted.forecast(future=AHEAD[5:], series=["north", "south"])


@pytest.mark.parametrize("ended", [2, 60])
def test_a_series_that_has_ended_blocks_no_other(promoted, ended):
    forecast = promoted.forecast(rows(SHOPS)[:-ended], future=without("shop", AHEAD[:5]))
    assert column(forecast) == pytest.approx(TRUTH[:5], abs=2.5)
    assert "'south'" in forecast.warnings[0]


def test_the_rows_that_future_needs_can_be_filled_in_and_sent_back(promoted, plain):
    needed = future_rows(promoted)
    assert (needed.covariates, needed.complete) == (["promo", "weather"], False)
    assert needed.rows == [row | {"promo": None, "weather": None} for row in AHEAD]
    assert future_rows(promoted, "top-2").covariates == ["promo"]
    assert future_rows(plain).complete


def test_a_variant_needs_only_its_own_covariates(promoted):
    future = without("weather", AHEAD)
    assert "weather" not in promoted.networks["top-2"].encoder.columns
    assert column(promoted.forecast(future=future, variant="top-2")) == pytest.approx(TRUTH, abs=4)
    chosen = promoted.forecast(future=future, variant="auto").variant
    assert {"promo", "weather"} & set(promoted.networks[chosen].encoder.columns) == {"promo"}
    with pytest.raises(InputError, match="'weather' is missing"):
        promoted.forecast(future=future)


def test_a_covariate_may_share_its_name_with_an_input():
    source = {"t": days(125), "y": np.append(SALES[:120], [np.nan] * 5), "trend": PROMO}
    model = train(source, 5, covariates=["trend"])
    assert column(model.forecast()) == pytest.approx(SALES[120:], abs=1)


def test_fitted_values_are_one_step_forecasts(plain):
    north, y = fitted(plain), weekly(90) + noise(90)
    assert (north.names, north.series) == (["north", "south"], "north")
    assert (north.frequency, north.season, north.horizon) == ("1 day", 7, 5)
    assert [(step.time, step.value) for step in north.history] == list(
        zip(days(90), y, strict=True)
    )
    assert north.history[0].fitted is None
    ahead = plain.forecast({"t": days(80), "y": y[:80]}).forecasts[0]
    assert north.history[80].fitted == pytest.approx(ahead.value)
    assert len(fitted(plain, "South").history) == 60
    with pytest.raises(InputError, match="no series 'east'; there are 'north', 'south'"):
        fitted(plain, "east")


def test_numbered_series_keep_their_numbers():
    source = stacked(a=weekly(30), b=weekly(30)) | {"shop": [7] * 30 + [12] * 30}
    model = train(source, 1, "shop")
    assert column(model.forecast(), "series") == [7, 12]
    assert fitted(model, "12").series == 12
    assert column(model.forecast(source | {"shop": [12] * 30 + [13] * 30}), "series") == [12, 13]


def test_a_long_series_is_kept_only_as_far_back_as_it_is_read():
    source = {"t": np.arange(19_000), "y": noise(19_000).cumsum()}
    model = train(source, 2)
    assert len(model.forecast_setup.panel.target) < 5_500
    assert column(model.forecast()) == pytest.approx(column(model.forecast(source)))


def test_the_model_file_gives_the_same_forecasts(promoted):
    loaded = Model.from_bytes(promoted.to_bytes())
    for variant in promoted.networks:
        asked = {"future": AHEAD, "variant": variant}
        assert loaded.forecast(**asked) == promoted.forecast(**asked)
    assert fitted(loaded, "south") == fitted(promoted, "south")


@pytest.mark.parametrize(
    "damage",
    [
        lambda setup: {"history": setup.history.model_copy(update={"lengths": [500, 60]})},
        lambda setup: {"layout": setup.layout.model_copy(update={"width": 8})},
        lambda setup: {"layout": setup.layout.model_copy(update={"calendar": ["phase of moon"]})},
        lambda setup: {"layout": setup.layout.model_copy(update={"calendar": []})},
        lambda setup: {"clock": setup.clock.model_copy(update={"month_days": [1, 15]})},
        lambda setup: {
            "autoregression": setup.autoregression.model_copy(
                update={"slopes": [own[1:] for own in setup.autoregression.slopes]}
            )
        },
    ],
)
def test_a_file_whose_parts_do_not_fit_is_refused(plain, damage):
    setup = plain.forecast_setup
    parts = vars(plain) | {"forecast_setup": setup.model_copy(update=damage(setup))}
    damaged = Model(**{name: parts[name] for name in Model.__dataclass_fields__})
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(damaged.to_bytes()).forecast()


def test_a_cycle_as_short_as_a_single_lag_is_one_input():
    times = np.busday_offset("2024-01-01", np.arange(60)).astype(str).tolist()
    model = train({"t": times, "y": 10.0 * (np.arange(60) % 2) + 0.1 * noise(60)}, 2)
    assert model.forecast_setup.layout.seasons.others == [5]
    assert column(Model.from_bytes(model.to_bytes()).forecast()) == pytest.approx([0, 10], abs=0.5)


def test_a_tick_box_may_be_blank_in_the_steps_ahead():
    ticks = ["x" if promo else None for promo in PROMO]
    model = train({"t": days(120), "y": SALES[:120], "promo": ticks[:120]}, 5, covariates=["promo"])
    forecast = model.forecast(future={"t": days(125)[120:], "promo": ticks[120:]})
    assert column(forecast) == pytest.approx(SALES[120:], abs=1)
