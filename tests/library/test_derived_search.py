"""Finding derived inputs, and the models that have them."""

import re
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keynodes import InputError, Model, Monitor, plan, read_table
from keynodes.training.derived.search import add_derived_inputs
from keynodes.training.problem import build_problem
from keynodes.training.run import Run
from tests.docs.test_examples import blocks
from tests.library.support import fit, options, rmse, uniform, variant
from tests.models.test_file import opened, resealed
from tests.models.test_onnx import check

QUICK = {"effort": "balanced", "algorithm": {"portfolio": False, "node_batches": [32]}}


def mixes(rows, seed=0):
    """A wave in a ratio, and an effect of each pair of plant and shift."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(20, 20))
    water, cement = random.uniform(120, 250, rows), random.uniform(150, 500, rows)
    plant, shift = random.integers(20, size=(2, rows))
    return {
        "water": water,
        "cement": cement,
        "idle": random.random(rows),
        "plant": np.char.add("p", plant.astype(str)),
        "shift": np.char.add("s", shift.astype(str)),
        "y": np.sin(20 * water / cement) + effects[plant, shift] + random.normal(0, 0.2, rows),
    }


@cache
def mixes_model():
    return fit(mixes(3_000), **QUICK)


def search(columns, threads=1, seconds=None, **fields):
    job = options(**{"effort": "balanced"} | fields)
    planned, run = plan(read_table(columns), job), Run(Monitor(), 0, seconds, threads)
    problem = build_problem(planned, job.algorithm, 5, run.random())
    return add_derived_inputs(problem, planned, job, run)


def found(columns, **fields):
    return [one.name for one in search(columns, **fields).encoder.derived_inputs]


def planted(formula, rows=800, seed=0):
    columns, noise = uniform(rows, 6, seed)
    columns = {name: 1 + 3 * values for name, values in columns.items()}
    return columns | {"y": formula(columns["x1"], columns["x4"]) + 0.2 * noise}


@pytest.mark.parametrize(
    ("formula", "name"),
    [
        (lambda a, b: np.sin(6 * (a - b)), "x1 - x4"),
        (lambda a, b: np.sin(2 * a * b), "x1 * x4"),
        (lambda a, b: np.floor(3 * b / a), "x4 / x1"),
    ],
)
def test_the_planted_input_is_found_and_no_other(formula, name):
    assert found(planted(formula)) == [name]


def test_it_is_found_for_classes_and_under_a_poisson_loss():
    columns = planted(lambda a, b: np.sin(2 * a * b), rows=1_500)
    counts = np.random.default_rng(0).poisson(np.exp(1 + columns["y"]))
    assert found(columns | {"y": columns["y"] > 0}) == ["x1 * x4"]
    assert found(columns | {"y": counts}, loss="poisson") == ["x1 * x4"]


def test_rows_count_by_their_weights():
    columns = planted(lambda a, b: np.sin(2 * a * b), rows=1_600)
    is_light = np.arange(1_600) % 2 == 0
    y = np.where(is_light, 2 * np.sin(6 * (columns["x0"] - columns["x2"])), columns["y"])
    weights = np.where(is_light, 1e-3, 1)
    assert found(columns | {"y": y, "w": weights}, weight="w") == ["x1 * x4"]


def test_the_time_between_two_dates_is_found():
    random = np.random.default_rng(0)
    start, days = random.integers(2_000, size=800), random.integers(30, size=800)
    dates = np.datetime64("2020-01-01") + np.array([start, start + days])
    columns = {"sent": dates[0], "paid": dates[1], "y": (days > 14) + random.normal(0, 0.2, 800)}
    assert found(columns) == ["paid - sent"]


def test_a_number_that_is_a_code_is_read_as_a_category():
    random = np.random.default_rng(0)
    codes, size = random.integers(200, size=2_000), random.normal(size=2_000)
    y = random.normal(size=200)[codes] + size + random.normal(0, 0.3, 2_000)
    assert found({"dose": codes * 0.37, "size": size, "y": y}) == ["dose as a category"]


@pytest.mark.parametrize("seed", range(3))
def test_none_is_found_in_noise_or_in_a_sum(seed):
    assert not found(mixes(600, seed) | {"y": uniform(600, 0, seed + 10)[1]})
    assert not found(planted(lambda a, b: a - b, seed=seed))


@pytest.mark.parametrize(
    "fields",
    [
        {"algorithm": {"derived_inputs": False}},
        {"algorithm": {"preset": "improved"}},
        {"seconds": 1e-9},
    ],
)
def test_there_is_no_search_if_it_is_turned_off_or_time_is_up(fields):
    assert not found(planted(lambda a, b: np.sin(2 * a * b)), **fields)


def test_threads_do_not_change_the_result():
    one, three = (search(mixes(1_000), threads=threads) for threads in (1, 3))
    assert one.encoder.derived_inputs
    assert one.encoder.features == three.encoder.features


def test_the_model_names_them_and_credits_their_columns():
    model, needed = mixes_model(), {"water", "cement", "plant", "shift"}
    assert set(variant(model).derived_inputs) == {"water / cement", "plant & shift"}
    assert {one.name: (one.inputs, one.key) for one in model.report.derived_inputs} == {
        "water / cement": (["water", "cement"], True),
        "plant & shift": (["plant", "shift"], True),
    }
    assert set(model.report.key_nodes) == needed
    assert {one.name for one in model.report.inputs if one.contribution > 0.1} == needed
    assert all(not one.derived_inputs for one in model.description.variants if len(one.inputs) < 2)


def test_the_reported_error_is_that_of_new_rows():
    error = rmse(mixes_model(), mixes(2_000, seed=1), "full")
    assert error < 0.5
    assert 0.95 < variant(mixes_model()).error / error < 1.4


def odd_mixes():
    columns = mixes(40, seed=2)
    columns["cement"][:4], columns["water"][3:6] = [0, -0.0, np.nan, 0], [0, np.nan, 1e6]
    columns["plant"][6:8] = "new", ""
    return columns


def test_gaps_and_zeros_get_sane_answers_which_onnx_shares():
    model, columns = mixes_model(), odd_mixes()
    answer = model.predict(columns, variant="full", explain=True, interval=0.9)
    assert np.abs(np.delete(answer.predictions, 5)).max() < 10
    sums = [sum(row.values()) for row in answer.effects]
    assert_allclose(answer.baseline + np.array(sums), answer.predictions, atol=1e-6)
    columns["water"][5] = 300
    check(model, columns, "full")


def test_a_saved_model_keeps_them():
    model, columns = mixes_model(), odd_mixes()
    loaded = Model.from_bytes(model.to_bytes())
    assert np.array_equal(loaded.predict(columns).predictions, model.predict(columns).predictions)


@pytest.mark.parametrize(
    ("operation", "change"),
    [
        ("ratio", {"second": "nothing"}),
        ("ratio", {"second": "plant"}),
        ("ratio", {"low": 9.0, "high": 1.0}),
        ("category", {"effects": [0.0]}),
        ("category", {"first_keys": [], "second_keys": [], "effects": []}),
        ("category", {"first_keys": [1, 0], "second_keys": [0, 0], "effects": [0, 0]}),
    ],
)
def test_a_damaged_one_is_refused(operation, change):
    arrays, header = opened(mixes_model())
    ways = [one["derivation"] for one in header["features"] if one.get("derivation")]
    next(how for how in ways if how["operation"] == operation).update(change)
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(resealed(arrays, header))


@pytest.mark.parametrize(("is_stored", "allowed"), [(True, 1.15), (False, 1.55)])
def test_a_continued_model_keeps_them(is_stored, allowed):
    old, earlier = mixes_model(), [mixes(3_000)] * is_stored
    model, fresh = fit(mixes(150, seed=3), previous=old, earlier=earlier), mixes(1_000, seed=4)
    assert set(variant(model).derived_inputs) == set(variant(old).derived_inputs)
    assert rmse(model, fresh) < allowed * rmse(old, fresh)


def test_the_docs_example_prints_what_it_says(capsys):
    (example,) = blocks("docs/derived-inputs.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.*)", example)


@pytest.mark.parametrize("seed", range(3))
def test_none_is_found_in_a_sum_of_curves_among_idle_columns(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(17, 1_500))
    y = 0.8 * x[0] + 0.6 * np.tanh(x[1]) + 0.35 * np.tanh(x[2] + 0.5) - 0.15 * x[3] ** 2
    y += 0.25 * (x[4] - x[5]) + random.normal(0, 0.17, 1_500)

    assert found({f"x{i}": 50 + 8 * values for i, values in enumerate(x)} | {"y": y}) == []
