import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from keynodes import Model, TrainingError
from keynodes.estimators import KeyNodeClassifier, KeyNodeRegressor

ESTIMATORS = [KeyNodeRegressor(effort="fast"), KeyNodeClassifier(effort="fast")]


def frame(rows=400, seed=0):
    """y follows `a`, `b` and the `line`, whose numbers are in no useful order."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({name: random.uniform(0, 1, rows) for name in ("noise1", "a", "noise2", "b")})
    X["line"] = pd.Categorical(random.choice([10, 20, 30], rows))
    X["shift"] = random.choice(["day", "night"], rows)
    y = 3 * X["a"] - 2 * X["b"] + 2 * (X["line"] == 20) + random.normal(0, 0.05, rows)
    return X, y.rename("yield")


def regressor(**parameters):
    return KeyNodeRegressor(effort="fast", tolerance=0.5, **parameters)


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(*frame())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_check_of_scikit_learn_passes(estimator):
    # A weight is not a repeat: repeated rows are drawn into folds and batches one by one.
    unequal = {"check_sample_weight_equivalence_on_dense_data": "training is randomised by row"}
    results = estimator_checks.check_estimator(estimator, expected_failed_checks=unequal)
    others = {result["check_name"] for result in results if result["status"] != "passed"}
    assert len(results) > 50
    assert others <= {*unequal, "check_array_api_input"}  # That one needs SCIPY_ARRAY_API.


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform_pandas",
    ],
)
def test_the_checks_of_names_pass_too(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_it_selects_the_inputs_that_matter_and_predicts_from_them_alone(fitted):
    X, y = frame(seed=1)
    assert list(fitted.get_feature_names_out()) == ["a", "b", "line"]
    assert list(fitted.get_support(indices=True)) == [1, 3, 4]
    assert sorted(fitted.key_nodes_) == ["a", "b", "line"]
    assert fitted.feature_importances_.sum() == pytest.approx(1)
    assert fitted.score(X, y) > 0.98
    assert np.array_equal(fitted.predict(X.assign(noise1=np.nan)), fitted.predict(X))


def test_a_category_of_numbers_stays_a_category(fitted):
    (line,) = [one for one in fitted.model_.description.inputs if one.name == "line"]
    assert (line.type, line.levels) == ("category", [10, 20, 30])
    with pytest.warns(UserWarning, match="not seen in training") as caught:
        fitted.predict(frame(20)[0].assign(line=40))
    assert caught[0].filename == __file__


def test_it_is_a_step_of_a_pipeline_and_of_a_search():
    X, y = frame()
    X = X[["noise1", "a", "noise2", "b"]]
    pipeline = make_pipeline(regressor(), LinearRegression()).set_output(transform="pandas")
    grid = {"keynoderegressor__n_features_to_select": [1, 2]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(X, y).best_estimator_
    assert list(best[-1].feature_names_in_) == ["a", "b"]
    assert best[-1].coef_ == pytest.approx([3, -2], abs=0.4)


def test_words_pass_from_a_selector_to_the_next_step():
    X, y = frame()
    X["line"] = X["line"].cat.rename_categories(["x", "y", "z"])
    assert make_pipeline(regressor(), regressor()).fit(X, y).score(X, y) > 0.98


def test_dates_and_nullable_numbers_pass_to_the_next_step_too():
    X, y = frame()
    X = X[["a", "b"]].assign(day=pd.date_range("2024-01-01", periods=len(X)))
    nullable = X.astype({"a": "Float64"})
    nullable.loc[0, "a"] = pd.NA
    for same in (X, nullable):
        pipeline = make_pipeline(regressor(n_features_to_select=3), regressor()).fit(same, y)
        assert pipeline[-1].model_.description.inputs[2].type == "datetime"


@pytest.mark.filterwarnings("ignore:.*(missing|no value)")
def test_missing_values_and_every_kind_of_pandas_column_are_taken():
    X, y = frame()
    X.loc[::20, ["a", "shift", "line"]] = np.nan
    X["count"] = pd.array([None, 1, 2, 3] * 100, dtype="Int64")
    X["band"] = pd.cut(X["noise2"], 3)
    X["day"] = pd.date_range("2024-01-01", periods=len(X), tz="Europe/Paris")
    estimator = regressor(n_features_to_select=X.shape[1]).fit(X, y)
    types = {one.name: one.type for one in estimator.model_.description.inputs}
    assert [types[name] for name in ("count", "band", "day")] == ["number", "category", "datetime"]
    assert estimator.score(X, y) > 0.85


def test_polars_and_lists_give_what_pandas_gives():
    X, y = frame()
    X = X.drop(columns="line")
    expected = regressor().fit(X, y).predict(X)
    for same in (pl.DataFrame(X.to_dict("list")), X.to_numpy().tolist()):
        assert regressor().fit(same, y).predict(same) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("labels", [["a", "A"], ["NA", ""], [True, False], [7, -1], ["1", "01"]])
def test_classes_come_back_exactly(labels):
    X = np.random.default_rng(0).uniform(0, 1, (100, 2))
    y = np.where(X[:, 0] + X[:, 1] > 1, *labels)
    classifier = KeyNodeClassifier(effort="fast").fit(X, y)
    assert list(classifier.classes_) == sorted(labels)
    assert classifier.predict([[0.9, 0.9], [0.1, 0.1]]).tolist() == labels


@pytest.mark.filterwarnings("ignore:.*single input")
def test_a_counter_is_a_feature_and_may_share_the_targets_name():
    X = pd.DataFrame({"y": np.arange(50)})
    assert regressor().fit(X, 2.0 * X["y"]).score(X, 2.0 * X["y"]) > 0.99


def test_free_text_is_left_out_with_a_warning():
    X, y = frame()
    X["remark"] = [f"batch {number} looked fine to me" for number in range(len(X))]
    with pytest.warns(UserWarning, match="remark") as caught:
        estimator = regressor().fit(X, y)
    assert caught[0].filename == __file__
    assert estimator.feature_importances_[-1] == 0


@pytest.mark.parametrize("keep", [["noise1", 2], [True, False, True, False, False, False]])
def test_columns_are_pinned_by_name_position_or_mask(keep):
    X, y = frame()
    estimator = regressor(keep=keep, costs={"a": 5}).fit(X, y, groups=X.index // 4)
    assert list(estimator.get_feature_names_out()) == ["noise1", "a", "noise2", "b", "line"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"keep": ["nois1"]}, "Did you mean 'noise1'"),
        ({"categorical": [9]}, "no column at position 9"),
        ({"n_features_to_select": 7}, "7 inputs, but there are 6"),
        ({"algorithm": {"epoch": 1}}, "algorithm.epoch"),
    ],
)
def test_a_wrong_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        regressor(**parameters).fit(*frame())


def test_the_model_outlives_the_estimator(fitted):
    X = frame(20)[0]
    expected = fitted.predict(X)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(X), expected)
    model = Model.from_bytes(fitted.model_.to_bytes())
    assert model.description.targets == ["yield"]
    assert np.array_equal(model.predict(X[fitted.key_nodes_], variant="key").predictions, expected)


def test_without_scikit_learn_the_error_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import keynodes.estimators"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "keynodes[sklearn]" in done.stderr.splitlines()[-1]


def test_sample_weight_decides_whose_slope_is_learned():
    x = np.random.default_rng(0).normal(size=(400, 1))
    is_heavy = np.arange(400) % 2 == 0
    y = np.where(is_heavy, 1, -1) * x[:, 0]
    fitted = regressor().fit(x, y, sample_weight=np.where(is_heavy, 19, 1))
    assert fitted.predict([[-1], [1]]) == pytest.approx([-0.9, 0.9], abs=0.2)


def test_an_exposure_multiplies_and_is_not_selected():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"risk": random.normal(size=500), "years": random.uniform(1, 20, 500)})
    y = random.poisson(X["years"] * np.exp(0.5 * X["risk"]))
    fitted = regressor(loss="poisson", exposure="years").fit(X, y)
    asked = pd.DataFrame({"risk": [0.0, 0.0], "years": [0.0, 10.0]})
    assert fitted.predict(asked) == pytest.approx([0, 10], rel=0.1)
    assert fitted.key_nodes_ == ["risk"]


def test_a_classifier_follows_its_decision():
    X, y = frame()
    fitted = KeyNodeClassifier(effort="fast", decision={"positive": True, "threshold": 0.01})
    fitted.fit(X, y > 2)
    assert (fitted.predict(X) == (fitted.predict_proba(X)[:, 1] >= 0.01)).all()


def test_a_size_that_the_time_limit_cuts_off_is_a_clear_error():
    with pytest.raises(TrainingError, match="time limit"):
        regressor(n_features_to_select=2, time_limit_seconds=1e-9).fit(*frame())
