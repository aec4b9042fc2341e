import numpy as np
import pytest
from sklearn import metrics

from keynodes import InputError
from tests.models.support import fit, pair_model, pets, pets_model, plant, plant_model


def test_each_variant_that_the_columns_allow_is_scored():
    model, columns = plant_model(), plant(500, seed=1)
    del columns["twin"], columns["idle"]
    found = model.evaluate(columns)
    assert [one.name for one in found.variants] == ["key", "top-3", "top-2", "top-1"]
    assert (found.rows, found.warnings) == (500, [])
    for one in found.variants:
        pair = columns["y"], model.predict(columns, variant=one.name).predictions
        assert one.metrics == pytest.approx(
            {
                "rmse": metrics.root_mean_squared_error(*pair),
                "mae": metrics.mean_absolute_error(*pair),
                "r2": metrics.r2_score(*pair),
            }
        )
    always = np.full(500, plant(2_000)["y"].mean())
    assert found.baseline["mae"] == pytest.approx(metrics.mean_absolute_error(columns["y"], always))


def test_two_classes_are_scored_as_scikit_learn_scores_them():
    old, new = (pets(400, seed) | {"y": pets(400, seed)["y"] == "dog"} for seed in (0, 1))
    model = fit(old)
    actual, chances = new["y"], model.predict(new).probabilities[:, 1]
    assert model.evaluate(new).variants[0].metrics == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, chances > 0.5),
            "log_loss": metrics.log_loss(actual, chances),
            "brier": 2 * metrics.brier_score_loss(actual, chances),
            "auc": metrics.roc_auc_score(actual, chances),
            "sensitivity": metrics.recall_score(actual, chances > 0.5),
            "specificity": metrics.recall_score(~actual, chances <= 0.5),
            "precision": metrics.precision_score(actual, chances > 0.5),
            "average_precision": metrics.average_precision_score(actual, chances),
        }
    )


def test_a_new_class_counts_as_wrong_and_a_missing_one_is_left_out():
    columns = {"weight": [3.0] * 4, "height": [0] * 4, "idle": [0] * 4}
    found = pets_model().evaluate(columns | {"y": ["cat", "CAT", "yak", None]})
    assert found.rows == 3
    assert found.variants[0].metrics["accuracy"] == pytest.approx(2 / 3)
    assert found.variants[0].metrics["brier"] == pytest.approx(2 / 3, abs=0.02)
    assert "Left out for having no target: 1 row." in found.warnings
    assert any("class that the model never saw: 1 row" in one for one in found.warnings)


def test_strange_cells_are_flagged_as_in_a_prediction():
    columns = plant(20, seed=1)
    columns["a"][4] = np.nan
    (warning,) = plant_model().evaluate(columns).warnings
    assert warning.startswith("Row 5, column 'a': the value is missing")


def test_several_targets_are_scored_apart_too():
    columns = plant(300, seed=1)
    (full,) = pair_model().evaluate(columns | {"z": 1_000 * columns["b"] ** 2}).variants
    reported = pair_model().description.variants[0]
    assert full.target_metrics["y"] == pytest.approx(reported.target_metrics["y"], rel=0.3)
    assert full.target_metrics["z"]["r2"] > 0.99


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1]}, "lacks the target, 'y'"),
        ({"b": [1], "y": [1]}, "lacks 'a'"),
        ({"a": [1], "y": [None]}, "No row has a value for the target"),
        ({"a": [1], "y": ["abc"]}, "Row 1, column 'y'"),
    ],
)
def test_a_table_that_cannot_be_scored(columns, message):
    with pytest.raises(InputError, match=message):
        plant_model().evaluate(columns)


def test_the_held_out_fit_bears_out_the_reported_metrics():
    fitted = plant_model().held_out_fit()
    (sample,) = fitted.samples
    key = plant_model().description.variants[1]
    assert (fitted.variant, fitted.rows) == ("key", len(sample.actual))
    misses = np.subtract(sample.predicted, sample.actual)
    assert np.abs(misses).mean() == pytest.approx(key.metrics["mae"], rel=0.15)

    fitted = pets_model().held_out_fit()
    accuracy = pets_model().description.variants[0].metrics["accuracy"]
    assert np.trace(fitted.confusion) / fitted.rows == pytest.approx(accuracy)
    assert np.sum(fitted.confusion, axis=1) / fitted.rows == pytest.approx(
        pets_model().average, abs=0.005
    )
