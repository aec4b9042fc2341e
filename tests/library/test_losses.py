"""Weights, quantiles, counts, amounts and bounds, judged on new rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from keynodes import InputError, Model
from keynodes.losses import QuantileLoss, TweedieDeviance
from tests.library.support import fit, rmse, variant, warns


def claims(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    years = random.uniform(0.1, 30, rows).round(2)
    rate = np.exp(-1 + 0.6 * a - 0.3 * b)
    return {"a": a, "b": b, "years": years, "y": random.poisson(rate * years)}, rate * years


def spending(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    amount = np.exp(4 + 0.8 * a + random.normal(0, 0.6, rows))
    return {"a": a, "b": b, "y": amount * (b + random.normal(0, 0.5, rows) > 0)}


def fanning(rows, seed=0):
    """The noise is skewed, and grows with `b`."""
    random = np.random.default_rng(seed)
    a, b = random.uniform(0, 1, (2, rows))
    return {"a": a, "b": b, "y": 5 * a - 4 + (0.3 + b) * random.exponential(size=rows)}


@pytest.fixture(scope="module")
def poisson():
    return fit(claims(1_500)[0], loss="poisson", exposure="years")


def test_poisson_finds_the_rate_and_multiplies_it_by_the_exposure(poisson):
    new, means = claims(2_000, seed=1)
    predicted = poisson.predict(new).predictions
    assert np.median(np.abs(predicted / means - 1)) < 0.06
    assert predicted.sum() == pytest.approx(new["y"].sum(), rel=0.04)
    rows = [{"a": 1, "b": 0, "years": years} for years in (0, 1, 7)]
    answer = poisson.predict(rows, interval=0.9, explain=True)
    assert answer.predictions == pytest.approx(np.array([0, 1, 7]) * np.exp(-0.4), rel=0.1)
    assert answer.upper[0] == 0 and answer.lower.min() >= 0
    assert answer.baseline + answer.effect_values.sum(axis=1) == pytest.approx(answer.predictions)
    assert variant(poisson).inputs == ["a", "b"] and poisson.description.exposure.name == "years"


def test_the_deviance_is_that_of_the_totals_and_holds_on_new_rows(poisson):
    new, _ = claims(3_000, seed=1)
    answer = poisson.predict(new, interval=0.9)
    deviance = metrics.mean_poisson_deviance(new["y"], answer.predictions)
    assert poisson.evaluate(new).variants[0].error == pytest.approx(deviance)
    assert variant(poisson).error == variant(poisson).metrics["deviance"]
    assert variant(poisson).error == pytest.approx(deviance, rel=0.12)
    assert 0.87 < np.mean((answer.lower <= new["y"]) & (new["y"] <= answer.upper)) < 0.96


def test_a_saved_model_keeps_its_exposure_and_bands(poisson):
    new, _ = claims(20, seed=1)
    first, second = (
        model.predict(new, interval=0.8)
        for model in (poisson, Model.from_bytes(poisson.to_bytes()))
    )
    assert first.to_columns().keys() == second.to_columns().keys()
    np.testing.assert_array_equal(*(list(one.to_columns().values()) for one in (first, second)))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({}, "lacks .years., the exposure"),
        ({"years": None}, "missing"),
        ({"years": -1}, "negative"),
    ],
)
def test_a_request_needs_a_possible_exposure(poisson, row, words):
    with pytest.raises(InputError, match=words):
        poisson.predict([{"a": 0, "b": 0} | row])


@pytest.mark.parametrize(
    "job", [{}, {"loss": "tweedie"}, {"loss": "tweedie", "tweedie_power": 1.2}]
)
def test_an_amount_keeps_its_mean_and_is_never_negative(job):
    model, new = fit(spending(2_000), **job), spending(8_000, seed=1)
    answer = model.predict(new, interval=0.9)
    assert answer.predictions.mean() == pytest.approx(new["y"].mean(), rel=0.1)
    assert answer.lower.min() >= 0 and model.description.bounds == [(0, None)]
    assert 0.87 < np.mean((answer.lower <= new["y"]) & (new["y"] <= answer.upper)) < 0.97
    assert not warns(model, "little or nothing")


def test_auto_takes_a_log_link_only_where_it_helps():
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.normal(size=600) for i in range(6)}
    product = np.exp(0.4 * sum(columns.values()) + random.normal(0, 0.05, 600))
    model = fit(columns | {"y": product})
    assert (model.description.link, model.description.metric) == ("log", "rmse")
    assert fit(columns | {"y": product}, loss="squared").description.link == "identity"
    skewed = {name: random.exponential(size=600) for name in "ab"}
    total = 5 + 4 * skewed["a"] + skewed["b"] + random.normal(0, 0.1, 600)
    assert fit(skewed | {"y": total}).description.link == "identity"


@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_share_of_new_rows_under_it(level):
    job = {"loss": "absolute"} if level == 0.5 else {"loss": "quantile", "quantile": level}
    model, new = fit(fanning(4_000), **job), fanning(10_000, seed=1)
    predicted = model.predict(new).predictions
    for side in new["b"] < 0.5, new["b"] >= 0.5:
        assert np.mean((new["y"] < predicted)[side]) == pytest.approx(level, abs=0.035)
    loss = metrics.mean_pinball_loss(new["y"], predicted, alpha=level) * (1 + (level == 0.5))
    assert model.evaluate(new).variants[0].error == pytest.approx(loss, rel=1e-6)
    assert variant(model).error == pytest.approx(loss, rel=0.1)


def test_bands_are_lopsided_where_the_misses_are():
    model, new = fit(fanning(2_000)), fanning(5_000, seed=1)
    answer = model.predict(new, interval=0.9)
    above, below = answer.upper - answer.predictions, answer.predictions - answer.lower
    assert np.median(above / below) > 1.5
    for missed in new["y"] > answer.upper, new["y"] < answer.lower:
        assert 0.02 < missed.mean() < 0.08


def test_a_share_stays_between_zero_and_one_unless_the_job_says_otherwise():
    x = np.random.default_rng(0).uniform(0, 1, 300)
    columns, far = {"x": x, "y": x}, {"x": [-3.0, 4.0]}
    answer = fit(columns).predict(far, interval=0.99)
    assert list(answer.predictions) == [0, 1] and (answer.lower[0], answer.upper[1]) == (0, 1)
    free = fit(columns, bounds=[None, None]).predict(far).predictions
    assert free == pytest.approx([-3, 4], abs=0.1)
    assert fit({"x": x, "y": x - 0.5}).description.bounds == [(None, None)]


@pytest.mark.parametrize("interval", [None, 0.9])
def test_an_answer_that_only_a_bound_stops_is_warned_of(interval):
    x, noise = np.linspace(0, 10, 300), np.random.default_rng(0).normal(0, 0.1, 300)
    model = fit({"x": x, "y": 10.5 - x + noise})
    answer = model.predict({"x": [5, 11.9]}, interval=interval)
    (warning,) = answer.warnings
    assert answer.predictions[1] == 0
    assert warning.startswith("Row 2, column 'x'") and "bound of 0" in warning
    assert not model.predict({"x": [-1, 5, 10.1]}, interval=interval).warnings

    often_zero = fit({"x": x, "y": (7 - x + noise).clip(0)}).predict({"x": [11.9]})
    assert (list(often_zero.predictions), often_zero.warnings) == ([0], [])


def survey(rows, seed=0):
    """Two kinds of people, whom no input tells apart. The weights say that the second are 80%."""
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    is_second = random.random(rows) < 0.2
    y = np.where(is_second, 4 * b + 10, a) + 0.3 * noise
    return {"a": a, "b": b, "w": np.where(is_second, 16, 1), "y": y}


def test_weights_count_in_training_metrics_key_nodes_and_bands():
    model = fit(survey(3_000), weight="w", key_nodes={"extract": True, "tolerance": 0.03})
    new = survey(10_000, seed=1)
    answer = model.predict({name: new[name] for name in "ab"}, interval=0.9)
    assert model.predict([{"a": 0, "b": 1}]).predictions[0] == pytest.approx(0.8 * 14, abs=0.7)
    error = metrics.root_mean_squared_error(new["y"], answer.predictions, sample_weight=new["w"])
    assert variant(model, answer.variant).error == pytest.approx(error, rel=0.08)
    scored = {one.name: one.error for one in model.evaluate(new).variants}
    assert scored[answer.variant] == pytest.approx(error)
    held = (answer.lower <= new["y"]) & (new["y"] <= answer.upper)
    assert np.average(held, weights=new["w"]) == pytest.approx(0.9, abs=0.04)
    assert model.report.key_nodes == ["b"] and "w" in model.description.left_out


def test_weights_set_the_probabilities():
    columns = survey(2_000)
    model = fit(columns | {"y": columns["w"] > 1}, weight="w")
    chances = model.predict({"a": [0.0], "b": [0.0]}).probabilities
    assert chances[0, 1] == pytest.approx(0.8, abs=0.06)


def test_a_row_of_no_weight_changes_nothing():
    columns = fanning(200) | {"w": np.resize([1.0, 2.0, 0.0], 200)}
    wrong = columns | {"y": np.where(columns["w"] == 0, columns["y"] + 3, columns["y"])}
    assert rmse(fit(columns, weight="w"), columns) == rmse(fit(wrong, weight="w"), columns)


def test_several_targets_have_one_error():
    columns = fanning(300)
    job = {"target": ["y", "z"], "key_nodes": {"extract": True}}
    model = fit(columns | {"z": 1_000 * columns["b"] - 500}, **job)
    rounds = {one.variant: one.validation_error for one in model.report.rounds}
    assert variant(model).error == pytest.approx(rounds["full"], rel=1e-4)
    assert 0 < variant(model).error == variant(model).metrics["relative_error"] < 1


@pytest.mark.parametrize(
    ("change", "job", "words"),
    [
        ({"w": -1}, {"weight": "w"}, "Row 8, column 'w': the value is negative"),
        ({"w": np.nan}, {"weight": "w"}, "Row 8, column 'w': the value is missing"),
        ({"y": -1}, {"loss": "poisson"}, "Row 8, column 'y': the value is negative"),
        ({"w": 0, "y": 2}, {"loss": "poisson", "exposure": "w"}, "Row 8.*is zero"),
        ({}, {"exposure": "w"}, "`exposure` needs"),
        ({}, {"loss": "quantile"}, "go together"),
        ({}, {"quantile": 0.9}, "go together"),
        ({}, {"tweedie_power": 1.3}, "`tweedie_power` needs"),
        ({}, {"weight": "y"}, "cannot be the `weight` too"),
        ({}, {"weight": "w", "inputs": ["a", "w"]}, "both `inputs` and `weight`"),
        ({}, {"loss": "absolute", "task": "classification"}, "for numbers"),
        ({}, {"bounds": [1, None]}, "outside `bounds`"),
        ({}, {"weight": "w", "forecast": {"time": "a", "horizon": 1}}, "does not apply"),
    ],
)
def test_a_mistaken_job_is_told_why(change, job, words):
    columns = {"a": np.arange(40.0) ** 2, "w": np.resize([1.5, 2], 40), "y": np.arange(40.0) % 4}
    for name, value in change.items():
        columns[name][7] = value
    with pytest.raises(InputError, match=words):
        fit(columns, **job)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.floats(1.01, 1.95) | st.just(1.0), st.floats(0.05, 0.95))
def test_scores_and_best_constants_agree_with_scikit_learn(seed, power, level):
    random = np.random.default_rng(seed)
    predicted, weights = random.lognormal(size=(50, 1)), random.uniform(0.1, 3, 50)
    actual = random.poisson(2, (50, 1)) * 1.5
    for loss, metric, setting in (
        (TweedieDeviance.for_means([3.0], power=power), metrics.mean_tweedie_deviance, "power"),
        (QuantileLoss.fit(actual, quantile=level), metrics.mean_pinball_loss, "alpha"),
    ):
        expected = metric(actual, predicted, sample_weight=weights, **{setting: loss.parameter})
        assert loss.score(predicted, actual, weights) == pytest.approx(expected)
        y = loss.encode(actual)
        best = loss.best_constant(y, weights.astype(np.float32))
        errors = [
            weights @ loss.row_errors(np.full_like(y, best[0] + step), y) for step in (0, -0.1, 0.1)
        ]
        assert errors[0] <= min(errors) * (1 + 1e-5)
