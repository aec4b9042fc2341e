import gc
import re
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes import InputError, Model
from keynodes.inference import variant_predictor
from keynodes.tables import write_csv
from tests.models.support import (
    fit,
    forecast_model,
    pair_model,
    pets,
    pets_model,
    plant,
    plant_model,
    rows_of,
    shop,
    shop_model,
)

ROW = {"a": 0.5, "b": 0.3, "twin": 1.0, "idle": 0.5, "size": "S"}


def as_json(prediction):
    return orjson.loads(orjson.dumps(prediction.to_dict(), option=orjson.OPT_SERIALIZE_NUMPY))


def variants(model):
    return {variant.name: variant for variant in model.description.variants}


def test_the_most_accurate_variant_that_the_columns_allow_answers():
    model = plant_model()
    known = variants(model)
    assert known["key"].inputs == ["a", "b", "size"]
    default = model.predict([ROW]).variant
    assert default == model.description.default_variant
    assert known[default].error <= known["full"].error
    alone = model.predict([{"size": "S", "B ": 0.3, "a": 0.5}])
    assert (alone.variant, alone.warnings) == ("key", [])
    assert alone.predictions[0] == pytest.approx(5 + np.sin(1.2), abs=0.2)


def test_only_auto_goes_below_the_key_nodes():
    model, row = plant_model(), [{"a": 0.5, "size": "M"}]
    with pytest.raises(InputError, match=r"lacks 'b'.*allow 'top-2', 'top-1'"):
        model.predict(row)
    assert model.predict(row, variant="auto").variant == "top-2"
    with pytest.raises(InputError, match=r"lacks 'b', 'twin', 'idle', which the variant 'full'"):
        model.predict(row, variant="full")
    with pytest.raises(InputError, match=r"No variant can answer.*'top-1', needs 'a'"):
        model.predict([{"b": 1}], variant="auto")
    with pytest.raises(InputError, match=r"no variant 'best'.*'full', 'key'"):
        model.predict([ROW], variant="best")


def test_unknown_names_warn_but_the_training_tables_own_do_not():
    model = plant_model()
    assert model.predict([ROW | {"Y": "?", "serial": 7}]).warnings == []
    (warning,) = model.predict([ROW | {"colour": "red"}]).warnings
    assert "'colour'" in warning
    with pytest.raises(InputError, match="Is 'sizee' meant as 'size'"):
        model.predict([{"a": 0.5, "b": 0.3, "sizee": "S"}])
    with pytest.raises(InputError, match="Row 2 lacks 'size' and has the unknown 'sizee'"):
        model.predict([ROW, {"a": 0.5, "b": 0.3, "twin": 1, "idle": 0, "sizee": "S"}])
    omitting = model.predict([ROW | {"y": 1}, {"a": 0.5, "twin": 1, "size": "S", "y": 1}])
    assert "Row 2, column 'b'" in omitting.warnings[0]


def test_a_word_among_numbers_names_its_row_and_column():
    with pytest.raises(InputError, match="Row 2, column 'idle': 'abc' is not a number"):
        plant_model().predict([ROW, ROW | {"idle": "abc"}])


def test_a_value_far_outside_the_range_warns_and_widens():
    rows = [ROW, ROW | {"a": 1.02}, ROW | {"a": 1e6}, ROW | {"a": -3}]
    answer = plant_model().predict(rows, variant="key", interval=0.9)
    (warning,) = answer.warnings
    pattern = (
        r"Row 3, column 'a': 1000000 is outside the training range, 0\.0\d+ to 0\.99\d+, like 1"
    )
    assert re.match(pattern, warning)
    widths = answer.upper - answer.lower
    assert widths[1] < 2 * widths[0]
    assert widths[2] > widths[3] > 10 * widths[0]


def test_a_date_outside_the_range_is_shown_as_a_date():
    row = rows_of(shop(1))[0] | {"when": "2030-05-06T07:00:00"}
    (warning,) = shop_model().predict([row]).warnings
    assert "2030-05-06T07:00:00 is outside the training range, 1968-12" in warning


def test_an_unknown_level_lies_between_the_known_ones():
    answer = plant_model().predict([ROW | {"size": s} for s in ("S", "XL", "M")], interval=0.9)
    small, unknown, medium = answer.predictions
    assert small + 0.5 < unknown < medium - 0.5
    assert answer.lower[1] < small < medium < answer.upper[1]
    (warning,) = answer.warnings
    assert warning.startswith("Row 2, column 'size': 'XL'")


def test_a_twin_stands_in_for_a_null_even_if_the_variant_has_dropped_it():
    model, columns = plant_model(), plant(500, seed=1)
    answer = model.predict(columns | {"a": [None] * 500}, interval=0.9)
    assert np.std(answer.predictions - columns["y"]) < 0.55  # 2.9 with the median in its place
    assert np.mean(answer.upper - answer.lower) < 2.2
    (warning,) = answer.warnings
    assert warning.startswith("Row 1, column 'a': the value is missing, like 499 more rows")


def test_a_null_that_nothing_replaces_gets_the_average_and_an_honest_interval():
    columns = plant(500, seed=1)
    answer = plant_model().predict(
        columns | {"a": [None] * 500, "twin": [None] * 500}, interval=0.9
    )
    assert abs(np.mean(answer.predictions - columns["y"])) < 0.7
    assert np.mean((answer.lower <= columns["y"]) & (columns["y"] <= answer.upper)) > 0.87
    assert np.mean(answer.upper - answer.lower) < 13


def test_a_null_softens_probabilities():
    random = np.random.default_rng(0)
    x, other = random.normal(size=(2, 800))
    model = fit({"x": x, "other": other, "y": abs(x) < 0.7})
    answer = model.predict({"x": [0, None], "other": [0, 0]})
    assert answer.probabilities[0, 1] > 0.95
    assert answer.probabilities[1, 1] == pytest.approx(0.52, abs=0.2)


def test_a_category_is_filled_from_a_number_that_tells_it():
    random = np.random.default_rng(0)
    x, other = random.uniform(size=(2, 800))
    band = (x * 3).astype(int)
    model = fit({"x": x, "o": other, "band": np.array(list("bac"))[band], "y": 5.0 * band + other})
    answer = model.predict({"x": [0.1, 0.5, 0.9], "o": [0.5] * 3, "band": [None] * 3})
    assert answer.predictions == pytest.approx([0.5, 5.5, 10.5], abs=0.4)


def test_nulls_that_training_had_need_no_warning():
    row = rows_of(shop(1))[0] | {"area": None, "colour": None}
    assert shop_model().predict([row]).warnings == []


def test_one_null_in_training_is_too_few_to_learn_from():
    columns = plant(1_000)
    columns["a"][0] = np.nan
    answer = fit(columns).predict([ROW | {"a": None, "twin": 1.8}])
    assert answer.predictions[0] == pytest.approx(9 + np.sin(1.2), abs=0.5)
    assert answer.warnings == []


CELLS = st.one_of(st.none(), st.floats(-1e100, 1e100), st.floats(0, 1))
ROWS = st.fixed_dictionaries(
    dict.fromkeys(("a", "b", "twin", "idle"), CELLS) | {"size": st.sampled_from(["S", "XL", None])}
)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(ROWS, min_size=2, max_size=5), st.sampled_from([None, "full"]))
def test_a_rows_answer_is_finite_and_its_own(rows, variant):
    options = {"variant": variant, "interval": 0.8, "explain": True}
    together = plant_model().predict(rows, **options).to_columns()
    for at, row in enumerate(rows):
        for name, alone in plant_model().predict([row], **options).to_columns().items():
            assert np.isfinite(alone[0])
            assert together[name][at] == pytest.approx(alone[0], rel=1e-6, abs=1e-6)


def test_slices_change_nothing(monkeypatch):
    columns = plant(300, seed=2)
    columns["a"][[150, 299]], columns["b"][170] = np.nan, 50
    whole = plant_model().predict(columns, interval=0.9)
    monkeypatch.setattr(variant_predictor, "_SLICE_CELLS", 400)
    sliced = Model.from_bytes(plant_model().to_bytes()).predict(columns, interval=0.9)
    assert sliced.warnings == whole.warnings
    assert "Row 151, column 'a': the value is missing, like 1 more row" in whole.warnings[0]
    assert sliced.upper == pytest.approx(whole.upper)


def test_warnings_are_bounded():
    x = np.random.default_rng(0).normal(size=(40, 100))
    model = fit({f"x{i}": column for i, column in enumerate(x)} | {"y": x.sum(axis=0)})
    warnings = model.predict([{f"x{i}": 99 for i in range(40)}]).warnings
    assert (len(warnings), warnings[-1]) == (20, "There are 21 more warnings.")


@pytest.mark.parametrize("labels", [(False, True), ("cat", "dog"), (3, 7), (0.5, 1.5)])
def test_labels_come_back_as_given(labels):
    x = np.linspace(0, 1, 60) ** 2
    model = fit({"x": x, "y": [labels[int(value > 0.3)] for value in x]})
    reply = as_json(model.predict({"x": [0.05, 0.9]}))
    assert [(type(one), one) for one in reply["predictions"]] == [(type(a), a) for a in labels]
    assert reply["classes"] == list(labels)


def test_probabilities_are_those_that_training_scores():
    for model in pets_model(), fit(pets(200) | {"y": pets(200)["y"] == "cat"}):
        columns, network = pets(200, seed=1), model.networks["full"]
        values = np.array([columns[name] for name in network.encoder.columns])
        expected = model.loss.decode(network.forward(network.encoder.encode(values)))
        assert model.predict(columns).probabilities == pytest.approx(expected, abs=1e-6)


def test_several_targets_as_json_and_as_columns():
    answer = pair_model().predict([ROW] * 3, interval=0.9, explain=True)
    reply, columns = as_json(answer), answer.to_columns()
    assert reply["targets"] == ["y", "z"]
    assert reply["predictions"][2] == pytest.approx([5.93, 90], rel=0.1)
    assert columns["upper_z"][1] == reply["upper"][1][1]
    assert columns["effect_b_z"][0] == reply["effects"][0]["b"][1]
    assert write_csv(columns).startswith(b"prediction_y,prediction_z,lower_y,lower_z,upper_y")


def test_no_rows_give_no_answers():
    reply = as_json(pets_model().predict({"weight": [], "height": [], "idle": []}, explain=True))
    assert reply["predictions"] == reply["probabilities"] == reply["effects"] == []


def test_threads_share_a_model():
    model, columns = Model.from_bytes(plant_model().to_bytes()), plant(400, seed=3)
    columns["a"][::7] = np.nan
    asked = [None, "full", "key", "auto"] * 4

    def ask(variant, model=model):
        return model.predict(columns, variant=variant, interval=0.9).upper.tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ask, asked)) == [ask(variant, plant_model()) for variant in asked]


def test_a_model_is_freed_without_the_collector():
    gc.disable()
    try:
        model = Model.from_bytes(plant_model().to_bytes())
        model.predict([ROW | {"a": None}], interval=0.9)
        alive = weakref.ref(model.networks["full"])
        del model
        assert alive() is None
    finally:
        gc.enable()


def test_forecasting_and_predicting_are_not_confused():
    model = forecast_model()
    for call in model.response_curves, model.held_out_fit, model.to_onnx:
        with pytest.raises(InputError, match="trained to forecast"):
            call()
    for call in model.predict, model.evaluate:
        with pytest.raises(InputError, match="trained to forecast"):
            call([ROW])
    with pytest.raises(InputError, match="not trained to forecast"):
        plant_model().forecast()
