from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from keynodes import LimitError
from keynodes.inference import predictor
from keynodes.inference.variant_predictor import VariantPredictor
from tests.models.support import (
    fit,
    pair_model,
    pets,
    pets_model,
    plant,
    plant_model,
    shop,
    shop_model,
)


@pytest.mark.parametrize(
    ("model", "table"), [(plant_model, plant), (shop_model, shop), (pair_model, plant)]
)
def test_effects_lead_from_the_average_prediction_to_this_one(model, table):
    columns = table(300, seed=1)
    next(iter(columns.values()))[:5] = np.nan
    answer = model().predict(columns, explain=True)
    sums = np.array([np.sum(list(row.values()), axis=0) for row in answer.effects])
    assert answer.baseline + sums == pytest.approx(answer.predictions, abs=1e-9)
    distance = np.abs(answer.baseline - model().average) / answer.predictions.std(axis=0)
    assert distance.max() < 0.1
    assert np.array_equal(answer.predictions, model().predict(columns).predictions)


def test_effects_on_classes_are_on_the_predicted_ones_probability():
    answer = pets_model().predict(pets(100, seed=1), explain=True)
    reached = answer.baseline + answer.effect_values.sum(axis=1)
    assert reached == pytest.approx(answer.probabilities.max(axis=1), abs=1e-9)
    assert answer.to_dict()["explained_classes"] == answer.predictions
    cat = pets_model().predict({"weight": [2], "height": [0], "idle": [1]}, explain=True)
    assert cat.baseline[0] == pytest.approx(pets_model().average[0], abs=0.04)
    assert cat.effects[0]["weight"] > 0.45 > 0.05 > abs(cat.effects[0]["idle"])


@pytest.mark.parametrize("width", [4, 120])
def test_a_linear_model_gets_coefficient_times_distance(width):
    x = np.random.default_rng(0).normal(5, 2, (width, 800))
    slopes = np.resize([3, -2, 0.5, 0], width)
    columns = {f"x{i}": column for i, column in enumerate(x)}
    effects = fit(columns | {"y": slopes @ x}).predict(columns, explain=True).effect_values
    expected = slopes * (x.T - x.mean(axis=1))
    assert np.abs(effects - expected).max() < 0.06  # they reach 20


def test_an_input_with_no_links_has_no_effect():
    model = plant_model()
    network = model.networks["full"]
    is_idle = network.encoder.owners == network.encoder.columns.index("idle")
    cut = replace(
        network,
        links=network.links * ~is_idle[:, None],
        direct_links=network.direct_links * ~is_idle,
        trend=network.trend * np.float32([1, 1, 1, 0]),
    )
    model = replace(model, networks=model.networks | {"full": cut})
    effects = model.predict(plant(50), variant="full", explain=True).effects
    assert {row["idle"] for row in effects} == {0}


@pytest.mark.parametrize("functions", [None, ["sigmoid", "bell", "sine", "identity"]])
def test_effects_are_shapley_values(functions):
    x = np.random.default_rng(0).normal(1, 1, (3, 1_000))
    columns = {"a": x[0], "b": x[1], "c": x[2], "y": x[0] * x[1] + x[2] ** 2}
    model = fit(columns, algorithm={"hidden_functions": functions})
    responder, row = VariantPredictor(model, "full"), [2.5, -0.5, 2]
    exact = np.zeros(3)
    for order in permutations(range(3)):
        rows = responder.reference.copy()
        for column in order:
            before = responder.plain(rows).mean()
            rows[column] = row[column]
            exact[column] += (responder.plain(rows).mean() - before) / 6
    effects = model.predict([dict(zip("abc", row, strict=True))], explain=True).effect_values
    assert effects[0] == pytest.approx(exact, abs=0.15)  # sampled, and the largest is 2


def test_too_many_effects_are_refused(monkeypatch):
    monkeypatch.setattr(predictor, "MOST_EFFECTS", 100)
    with pytest.raises(LimitError, match="150 effects; the limit is 100"):
        plant_model().predict(plant(50), variant="key", explain=True)


def test_curves_show_each_key_nodes_shape():
    found = plant_model().response_curves()
    assert (found.variant, found.outputs) == ("key", ["y"])
    curves = {curve.input: curve for curve in found.curves}
    assert set(curves) == {"a", "b", "size"}
    b, (responses,) = np.array(curves["b"].values), curves["b"].responses
    assert responses == pytest.approx(6.5 + np.sin(4 * b), abs=0.35)
    assert curves["size"].values == ["M", "S"]
    assert np.diff(curves["size"].responses).item() == pytest.approx(-3, abs=0.1)


def test_curves_of_classes_dates_and_long_categories():
    found = pets_model().response_curves()
    weight = next(np.array(curve.responses) for curve in found.curves if curve.input == "weight")
    assert found.outputs == ["cat", "dog", "hen"]
    assert weight.sum(axis=0) == pytest.approx(1)
    assert weight[0, 0] < 0.05 < 0.9 < weight[0, -1]
    curves = {curve.input: curve.values for curve in shop_model().response_curves().curves}
    assert curves["when"] == sorted(curves["when"]) and curves["when"][0].startswith("1968-12")
    assert (len(curves["town"]), curves["open"]) == (32, [False, True])


def test_reference_rows_are_like_the_training_rows_but_none_of_them():
    model, columns = plant_model(), plant(2_000)
    made = model.reference_rows
    assert made.shape == (5, 256)
    for name, cells in zip(("a", "b", "twin", "idle"), made, strict=False):
        assert not np.isin(cells, columns[name]).any()
        assert (cells.mean(), cells.std()) == pytest.approx(
            (columns[name].mean(), columns[name].std()), rel=0.02
        )
    assert np.corrcoef(made)[0, 2] > 0.99
    assert abs(np.corrcoef(made)[0, 1]) < 0.2
    data = model.to_bytes()
    assert not any(cell.tobytes() in data for cell in columns["a"][:300])


def test_reference_rows_keep_gaps_and_levels():
    price, area, _, town, *_ = shop_model().reference_rows
    assert not np.isnan(price).any()
    assert np.isnan(area).mean() == pytest.approx(0.2, abs=0.1)
    assert np.nanmean(area) == pytest.approx(0, abs=0.1)
    assert set(town) <= set(range(90))
