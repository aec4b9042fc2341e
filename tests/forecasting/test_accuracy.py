"""Forecasts of series whose continuation is known."""

import numpy as np
import pytest

import keynodes
from keynodes.forecasting import origins
from keynodes.forecasting.windows import read
from tests.forecasting.support import (
    WEEKLY,
    column,
    days,
    noise,
    options,
    plan,
    stacked,
    train,
    weekly,
)


def months(count):
    return (np.datetime64("2000-01") + np.arange(count)).astype(str).tolist()


def test_trend_and_season_continue_and_beat_the_seasonal_naive_forecast():
    model = train({"t": days(200), "y": weekly(200) + noise(200)}, 14)
    assert np.abs(column(model.forecast()) - weekly(214)[200:]).mean() < 0.6
    metrics, baseline = model.description.variants[0].metrics, model.description.baseline
    assert set(metrics) == set(baseline) == {"mase", "rmse", "mae"}
    assert metrics["mase"] < 0.9 * baseline["mase"]
    assert baseline["mase"] == pytest.approx(1, abs=0.25)
    assert metrics["rmse"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "shape",
    [lambda i: 7.0 + 0 * i, lambda i: 0.0 * i, lambda i: 30 - 2.0 * i, lambda i: WEEKLY[i % 7]],
    ids=["constant", "zero", "line", "season"],
)
@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_an_exact_pattern_continues_exactly(shape, effort):
    y = shape(np.arange(48))
    forecast = train({"t": days(42), "y": y[:42]}, 6, effort=effort).forecast()
    for field in "value", "lower", "upper":
        assert column(forecast, field) == pytest.approx(y[42:], abs=0.02)


@pytest.mark.parametrize("count", [12, 25, 57])
def test_a_short_growing_series_keeps_growing(count):
    truth = 1e11 * 1.09 ** np.arange(count + 5)
    y = truth[:count] * (1 + 0.01 * noise(count))
    values = column(train({"t": 1960 + np.arange(count), "y": y}, 5, effort="balanced").forecast())
    assert (np.diff([y[-1], *values]) > 0.03 * y[-1]).all()
    assert 0.78 < values[-1] / truth[-1] < 1.1


def test_a_season_that_widens_with_the_level_goes_on_widening():
    steps = np.arange(144)
    truth = (100 + 3 * steps) * (1 + 0.25 * np.sin(2 * np.pi * steps / 12))
    y = truth[:120] * (1 + 0.02 * noise(120))
    values = np.array(column(train({"t": months(120), "y": y}, 24).forecast()))
    assert np.ptp(y[-12:]) * 0.97 < np.ptp(values[:12]) < np.ptp(values[12:])
    assert np.abs(values / truth[120:] - 1).mean() < 0.025


@pytest.mark.parametrize("size", [1e-30, 1e60])
def test_the_unit_does_not_matter(size):
    y = weekly(60) + noise(60)
    plain, scaled = (train({"t": days(60), "y": y * by}).forecast() for by in (1, size))
    assert np.divide(column(scaled), size) == pytest.approx(column(plain), abs=0.2)


def test_gaps_keep_the_season_in_step():
    y = weekly(150)
    kept = np.setdiff1d(np.arange(143), [20, 21, 22, 23, 60, 100, 137, 138, 139])
    model = train({"t": np.array(days(150))[kept].tolist(), "y": y[kept]}, 7)
    assert column(model.forecast()) == pytest.approx(y[143:], abs=0.1)
    assert "Gaps of 9 steps" in model.description.warnings[0]


def test_series_of_any_size_and_length_share_a_model():
    big, small = 1e6 * (weekly(120) + noise(120)), weekly(50) + noise(50, 1)
    source = stacked(big=big, small=small, flat=[4.0] * 30, one=[9.0], three=[5.0, 6, 5])
    forecast = train(source, 7, "shop").forecast()
    steps = {
        name: [s for s in forecast.forecasts if s.series == name] for name in set(source["shop"])
    }
    values = {name: [step.value for step in own] for name, own in steps.items()}
    assert values["big"] == pytest.approx(1e6 * weekly(127)[120:], rel=0.02)
    assert values["small"] == pytest.approx(weekly(57)[50:], rel=0.02)
    assert values["flat"] == [4] * 7
    assert values["one"] == [9] * 7
    assert values["three"] == pytest.approx([5.3] * 7, abs=0.7)
    assert all(step.lower < step.value < step.upper for step in steps["one"] + steps["three"])
    assert [steps[name][0].time for name in ("one", "small")] == ["2024-01-02", "2024-02-20"]
    assert "'one', 'three' have fewer than" in forecast.warnings[0]


def test_counts_are_never_forecast_below_zero():
    falling = np.maximum(40.0 - np.arange(40) + noise(40), 0)
    forecast = train({"t": days(40), "y": falling}, 10).forecast()
    assert min(column(forecast)) == min(column(forecast, "lower")) == 0


def test_bands_hold_their_share_and_widen():
    walks = noise(300 * 68).reshape(300, 68).cumsum(axis=1)
    model = train(stacked(**{f"s{i:03}": walk[:60] for i, walk in enumerate(walks)}), 8, "shop")
    for interval, tolerance in (0.5, 0.07), (0.9, 0.05), (0.99, 0.015):
        forecast = model.forecast(interval=interval)
        lower, upper = (np.reshape(column(forecast, end), (300, 8)) for end in ("lower", "upper"))
        inside = (lower <= walks[:, 60:]) & (walks[:, 60:] <= upper)
        assert inside.mean() == pytest.approx(interval, abs=tolerance)
        assert inside[:, [0, 7]].mean(axis=0) == pytest.approx([interval] * 2, abs=0.1)
        assert (upper - lower)[:, 7].mean() > 2 * (upper - lower)[:, 0].mean()


def test_key_nodes_are_the_lag_and_the_covariate_that_matter():
    random = np.random.default_rng(0)
    shop, day = np.divmod(np.arange(20 * 140), 140)
    promo, decoy = (random.random(len(day)) < 0.2) * 1.0, random.normal(size=len(day))
    y = 100 + 15 * random.random((20, 7))[shop, day % 7] + 10 * promo + random.normal(size=len(day))
    source = {"shop": shop, "t": np.array(days(140))[day], "y": y, "promo": promo, "decoy": decoy}
    report = train(source, 3, "shop", ["promo", "decoy"], key_nodes={"extract": True}).report
    assert {"lag 7", "promo"} == {one.name for one in report.inputs[:2]} <= set(report.key_nodes)
    assert "decoy" not in report.key_nodes


def test_the_finding_and_the_errors_are_those_of_the_variants_in_the_targets_unit():
    model = train({"t": days(150), "y": 1000 * (weekly(150) + noise(150))}, effort="balanced")
    variants, report = {one.name: one for one in model.description.variants}, model.report
    assert f"its MASE is {variants['key'].metrics['mase']:.2f}," in report.finding
    assert all(one.error == one.metrics["rmse"] for one in variants.values())
    assert variants["full"].error == pytest.approx(1000, rel=0.3)
    assert all(one.validation_error == variants[one.variant].error for one in report.rounds)
    change = report.error_change
    assert change.value == pytest.approx(variants["key"].error / variants["full"].error - 1)
    assert change.lower < change.value < change.upper
    assert report.stepwise is None
    assert report.verification.retrained == variants["key"].error
    assert report.verification.zeroed_at_test > 0.9 * variants["full"].error


@pytest.mark.parametrize("algorithm", [{}, {"preset": "improved", "epochs": 20}])
def test_options_that_compare_equal_give_the_same_model(algorithm):
    table, brief = (
        keynodes.read_table(stacked(a=weekly(60) + noise(60))),
        options(algorithm=algorithm),
    )
    full = keynodes.TrainingOptions.model_validate_json(brief.model_dump_json())
    assert full == brief
    assert keynodes.train(table, full).to_bytes() == keynodes.train(table, brief).to_bytes()


def test_a_row_reads_nothing_after_its_origin():
    y = weekly(800) + noise(800)
    y[[690, 691, 703]] = np.nan
    readings = []
    for later in y[701:], -50 * y[701:]:
        source = {"t": days(800), "y": np.append(y[:701], later), "x": noise(800, 1)}
        readings.append(plan(source, 30, covariates=["x"]))
    one, other = (
        next(
            read(
                readings[0].layout, planned.panel, np.array([400, 700]), np.tile([1, 9, 30], (2, 1))
            )
        )
        for planned in readings
    )
    assert "lag 364" in one.names
    assert np.allclose(one.numbers, other.numbers, equal_nan=True)
    assert np.allclose(
        [one.level, one.scale, one.smoothed], [other.level, other.scale, other.smoothed]
    )


def test_each_fold_learns_only_from_outcomes_before_the_origins_that_score_it():
    planned = plan(stacked(a=weekly(200), b=weekly(40), c=weekly(9)), 5, "shop")
    panel, random = planned.panel, np.random.default_rng(0)
    sample = origins.draw(panel, planned.layout, 10_000, random)
    starts, outcomes = sample.row_origins, sample.row_origins + sample.row_steps
    for fold in origins.rolling_folds(panel, sample, planned.layout, 5, random):
        for series in range(3):
            learned = fold.training[panel.owners[starts[fold.training]] == series]
            scored = fold.held_out[panel.owners[starts[fold.held_out]] == series]
            assert outcomes[learned].max() <= starts[scored].min()
    served = origins.serving_folds(panel, sample, planned.layout, 5, random)
    assert set(panel.lasts) <= {cell for fold in served for cell in outcomes[fold.training]}


def test_the_same_seed_gives_the_same_model_on_any_threads_and_in_any_order():
    source = stacked(a=weekly(60) + noise(60), b=weekly(45) + noise(45, 1))
    table, asked = keynodes.read_table(source), options(4, "shop", effort="balanced")
    shuffled = table.take(np.random.default_rng(0).permutation(table.rows))
    first = keynodes.train(table, asked, threads=1).forecast()
    assert keynodes.train(shuffled, asked, threads=3).forecast() == first
    assert keynodes.train(table, asked.model_copy(update={"seed": 1})).forecast() != first


@pytest.mark.parametrize("preset", ["classic", "improved", "self_adjusting"])
def test_the_papers_presets_forecast_too(preset):
    algorithm = {"preset": preset, "epochs": 200}
    model = train({"t": days(100), "y": weekly(100) + noise(100)}, 7, algorithm=algorithm)
    assert column(model.forecast()) == pytest.approx(weekly(107)[100:], abs=2)


def test_sizes_pins_and_the_number_of_nodes_are_honoured():
    key_nodes, source = {"sizes": [3], "keep": ["Lag 2"]}, {"t": days(80), "y": noise(80)}
    model = train(source, key_nodes=key_nodes, algorithm={"hidden_nodes": 7})
    variants = {variant.name: variant for variant in model.description.variants}
    assert len(variants["top-3"].inputs) == 3
    assert all("lag 2" in one.inputs and one.hidden_nodes == 7 for one in variants.values())


def test_at_the_time_limit_there_is_still_a_forecast():
    model = train({"t": days(100), "y": weekly(100)}, effort="best", time_limit_seconds=1e-6)
    assert "time limit" in model.description.warnings[-1]
    assert column(model.forecast()) == pytest.approx(weekly(103)[100:], abs=0.5)


@pytest.mark.parametrize("at", [60, 110, 118])
def test_a_lone_wild_value_does_not_spoil_the_forecast(at):
    y = weekly(120) + noise(120)
    y[at] = 8765
    forecast = train({"t": days(120), "y": y}, 7).forecast()
    assert column(forecast) == pytest.approx(weekly(127)[120:], abs=2.5)


@pytest.mark.parametrize("wild", [-9999, 8765, -1])
def test_several_wild_values_or_codes_spoil_neither_training_nor_sent_history(wild):
    y = weekly(210) + noise(210)
    clean = train({"t": days(210), "y": y}, 7)
    y[[150, 170, 187, 201, 206]] = wild
    source = {"t": days(210), "y": y}
    for forecast in train(source, 7).forecast(), clean.forecast(source):
        assert column(forecast) == pytest.approx(weekly(217)[210:], abs=1.5)


def test_a_last_value_with_a_slipped_point_is_blank_and_a_mere_jump_is_not():
    y = weekly(120) + noise(120)
    model = train({"t": days(120), "y": y}, 3)
    slipped = model.forecast({"t": days(120), "y": np.append(y[:-1], 10 * y[-1])})
    assert slipped.forecasts == model.forecast({"t": days(119), "y": y[:-1]}).forecasts
    assert "Row 120, for the time 2024-04-29" in slipped.warnings[0]
    doubled = model.forecast({"t": days(120), "y": np.append(y[:-1], 2 * y[-1])})
    assert (doubled.warnings, doubled.forecasts[0].time) == ([], "2024-04-30")


def test_a_peak_that_comes_every_season_is_not_wild():
    y = 100 + noise(36) + 900 * (np.arange(36) % 12 == 10)
    forecast = train({"t": months(24), "y": y[:24]}, 12).forecast()
    assert column(forecast) == pytest.approx(y[24:36], rel=0.1)


def test_a_rare_holiday_and_a_bent_effect_are_learned():
    steps = np.arange(740)
    holiday, heat = (steps % 365 == 3) * 1.0, noise(740, 1)
    truth = weekly(740) + 60 * holiday + 5 * heat**2
    y = np.where(steps < 730, truth + noise(740), np.nan)
    source = {"t": days(740), "y": y, "holiday": holiday, "heat": heat}
    forecast = train(source, 10, covariates=["holiday", "heat"]).forecast()
    assert column(forecast) == pytest.approx(truth[730:], rel=0.03)
