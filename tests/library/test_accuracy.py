"""What is learned from tables whose truth is known, and whether the model is honest about it."""

import numpy as np
import pytest

from tests.library.support import accuracy, fit, friedman, rmse, take, uniform, variant, warns

NO_SKILL, LEAK = "no better than the baseline", "leak"


def line(rows, seed=0, noise=0.0):
    columns, errors = uniform(rows, 4, seed)
    return columns | {"y": np.dot([3, -2, 1, 0], list(columns.values())) + 7 + noise * errors}


def ridge_rmse(train, test):
    x, new = (np.column_stack([one[f"x{i}"] for i in range(4)]) for one in (train, test))
    z, new = (x - x.mean(0)) / x.std(0), (new - x.mean(0)) / x.std(0)
    slopes = np.linalg.solve(z.T @ z + np.eye(4), z.T @ train["y"])
    return np.sqrt(np.mean((new @ slopes + train["y"].mean() - test["y"]) ** 2))


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_an_exact_line_is_learned_exactly(effort):
    model = fit(line(200), effort=effort, key_nodes={"extract": True})
    assert rmse(model, line(500, seed=1)) < 1e-3
    assert sorted(model.report.key_nodes) == ["x0", "x1", "x2"]


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_thirty_rows_do_about_as_well_as_ridge(effort):
    test, ratios = line(1_000, seed=99, noise=0.3), []
    for seed in range(5):
        table = line(30, seed, noise=0.3)
        model = fit(table, effort=effort, key_nodes={"extract": False})
        ratios.append(rmse(model, test) / ridge_rmse(table, test))
    assert np.mean(ratios) < 1.1


@pytest.mark.parametrize("effort", ["fast", "balanced"])
def test_a_linear_trend_extrapolates(effort):
    model = fit(line(500, noise=0.1), effort=effort, key_nodes={"extract": False})
    answer = model.predict({"x0": [-2, 3], "x1": [0.5] * 2, "x2": [0.5] * 2, "x3": [0.5] * 2})
    assert answer.predictions == pytest.approx([0.5, 15.5], abs=0.5)
    assert "x0" in answer.warnings[0]


@pytest.mark.slow
def test_a_curve_in_the_small_difference_of_two_inputs_is_learned():
    def table(seed):
        columns, _ = uniform(3_000, 3, seed)
        gap = columns["x1"] - 0.5
        return columns | {"x1": columns["x0"] + 0.05 * gap, "y": np.cos(6 * gap) + columns["x2"]}

    model = fit(table(0), effort="balanced", key_nodes={"extract": False})
    assert rmse(model, table(1)) < 0.15  # 0.7 if the curve is missed


@pytest.mark.slow
def test_smoothed_labels_leave_a_rare_and_clear_class_its_own_probability():
    def table(seed):
        columns, _ = uniform(4_000, 3, seed)
        return columns | {"y": columns["x0"] + columns["x1"] > 1.8}

    model, test = fit(table(0), effort="balanced", key_nodes={"extract": False}), table(1)
    chances = model.predict(test).probabilities[:, model.description.classes.index(True)]
    assert chances.mean() == pytest.approx(test["y"].mean(), rel=0.15)
    assert np.median(chances[test["y"]]) > 0.97


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e10)])
def test_magnitudes_do_not_matter(scale, offset):
    def moved(columns):
        return {name: scale * values + offset for name, values in columns.items()}

    table, test = friedman(500), friedman(500, seed=1)
    model, usual = fit(moved(table)), fit(table)
    assert rmse(model, moved(test)) / scale == pytest.approx(rmse(usual, test), rel=0.03)
    assert variant(model).error / scale == pytest.approx(variant(usual).error, rel=0.03)


def test_several_targets_of_unlike_scales_are_all_learned():
    table, test = (
        one | {"z": 1e4 * np.sin(4 * one["x0"])} for one in (friedman(1_000), friedman(500, seed=1))
    )
    model = fit(table, target=["z", "y"])
    misses = model.predict(test).predictions - np.column_stack([test["z"], test["y"]])
    z_error, y_error = np.sqrt(np.mean(misses**2, axis=0))
    assert z_error < 500 and y_error < 1.35
    assert variant(model).target_metrics["y"]["rmse"] == pytest.approx(y_error, rel=0.2)


def test_that_a_value_is_missing_is_learned_from():
    columns, noise = uniform(600, 2)
    is_missing = columns.pop("x1") < 0.3
    y = np.where(is_missing, 5, columns["x0"]) + noise / 20
    model = fit({"x0": np.where(is_missing, np.nan, columns["x0"]), "y": y})
    answers = model.predict({"x0": [None, 0.1, 0.5]}).predictions
    assert answers == pytest.approx([5, 0.1, 0.5], abs=0.1)


def test_dates_give_their_trend_and_their_weekday():
    def table(days):
        y = days / 200 + 2 * (days % 7 == 2)
        return {"day": (np.datetime64("2021-01-01") + days).astype(str), "y": y}

    model = fit(table(np.arange(700)))
    assert rmse(model, table(np.arange(700, 730))) < 0.15


def test_a_category_with_hundreds_of_levels_is_learned():
    random = np.random.default_rng(0)
    effects, codes = random.normal(size=200), random.integers(200, size=3_000)
    table = {"shop": np.char.add("s", codes.astype(str)), "y": effects[codes]}
    model = fit(table | {"y": table["y"] + random.normal(0, 0.5, 3_000)})
    assert rmse(model, table) < 0.2 and variant(model).error > 0.49


def test_classes_come_back_as_given_with_calibrated_chances():
    columns, _ = uniform(4_000, 3)
    model = fit({"x0": columns["x0"], "x1": columns["x1"], "y": columns["x2"] < columns["x0"]})
    answer = model.predict({"x0": [0.15, 0.85], "x1": [0.5, 0.5]})
    assert answer.predictions == [False, True]
    assert answer.probabilities[:, 1] == pytest.approx([0.15, 0.85], abs=0.07)


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_pure_noise_reports_no_skill(task):
    columns, noise = uniform(400, 15)
    shops = np.char.add("s", np.random.default_rng(1).integers(100, size=400).astype(str))
    y = noise if task == "regression" else noise > 0
    model = fit(columns | {"shop": shops, "y": y}, key_nodes={"extract": True})
    assert warns(model, NO_SKILL) and not warns(model, LEAK)
    for one in model.description.variants:
        assert one.metrics["r2"] < 0.05 if task == "regression" else one.metrics["auc"] < 0.62


@pytest.mark.parametrize("kind", ["line", "curve", "classes", "label"])
def test_a_leak_is_named(kind):
    table = friedman(400)
    y = table["y"]
    leaks = {
        "line": 2 * y + 1,
        "curve": np.exp(y / 4),
        "classes": y,
        "label": np.where(y > 14, "a", "b"),
    }
    table |= {"bill": leaks[kind], "y": y if kind in ("line", "curve") else y > 14}
    [warning] = fit(table).description.warnings
    assert LEAK in warning and "bill" in warning and "x0" not in warning


def test_a_sound_table_gets_no_warning():
    assert fit(friedman(400)).description.warnings == []


def test_validation_by_group_is_not_flattered_by_repeated_measurements():
    columns, noise = uniform(60, 4)
    table = take(columns | {"y": noise, "patient": np.arange(60)}, np.arange(600) % 60)
    table["x3"] = table["x3"] + np.random.default_rng(1).normal(0, 0.01, 600)  # so none is a copy
    shuffled = fit(table, ignore=["patient"], validation={"shuffle": True})
    assert variant(shuffled).metrics["r2"] > 0.9
    honest = fit(table, validation={"group": "patient"})
    assert variant(honest).metrics["r2"] < 0.15 and "patient" in honest.description.left_out


def test_validation_by_time_gives_the_error_of_the_future():
    walk = np.random.default_rng(0).normal(size=800).cumsum()
    table = {"time": np.arange(800), "y": walk}
    honest = fit(table, validation={"time": "time"})
    assert variant(honest).error > 2 * variant(fit(table)).error


def test_rare_classes_are_still_told_apart():
    columns, _ = uniform(1_000, 2)
    table = columns | {"y": np.array(["rare", "a", "b"])[np.digitize(columns["x0"], [0.03, 0.5])]}
    assert accuracy(fit(table), take(table, columns["x0"] < 0.02)) == 1
