"""A model goes on from new rows, and keeps what it knew."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keynodes import InputError, Model, plan, read_table
from keynodes.continuing.rehearsal import rehearse
from keynodes.continuing.transplant import transplant
from keynodes.limits import DEFAULT_LIMITS
from keynodes.tables import Reader, read_cells
from tests.library.reference import mixed_table
from tests.library.support import (
    TRUE_INPUTS,
    Saver,
    accuracy,
    fit,
    friedman,
    joined,
    options,
    rmse,
    take,
    uniform,
    variant,
    warns,
)

WHOLE, TEST = friedman(2_000, useless=2), friedman(3_000, useless=2, seed=1)
OLD, NEW = take(WHOLE, WHOLE["x3"] < 0.5), take(WHOLE, WHOLE["x3"] >= 0.5)
GONE = "are not stored"


@pytest.fixture(scope="module")
def old():
    return fit(OLD, key_nodes={"extract": True})


def rehearsed(previous, table, earlier, **fields):
    tables = [read_table(one) for one in earlier]
    return rehearse(read_table(table), options(**fields), DEFAULT_LIMITS, previous, tables)


def bands(rows, seed=0):
    columns, _ = uniform(rows, 3, seed)
    return columns | {"y": np.array(["c", "a", "b"])[(3 * columns["x0"]).astype(int)]}


@pytest.mark.parametrize("effort", ["fast", pytest.param("balanced", marks=pytest.mark.slow)])
def test_two_regions_in_turn_do_as_well_as_both_at_once(effort):
    model = fit(NEW, previous=fit(OLD, effort=effort), earlier=[OLD], effort=effort)
    assert rmse(model, TEST) < 1.03 * rmse(fit(WHOLE, effort=effort), TEST)
    assert rmse(model, TEST) < 1.03 * variant(model).error
    assert (model.description.rows, model.description.warnings) == (2_000, [])
    assert set(model.report.key_nodes) == (TRUE_INPUTS if effort == "balanced" else set())
    assert Model.from_bytes(model.to_bytes()).description == model.description


@pytest.mark.parametrize("is_stored", [True, False])
def test_new_rows_of_one_new_class_add_it(is_stored):
    table = bands(900)
    first, second = take(table, table["y"] != "a"), take(table, table["y"] == "a")
    if not is_stored:  # nothing but the old rows says that the gap between them is empty
        first, second = take(table, table["y"] != "b"), take(table, table["y"] == "b")
    previous = fit(first)
    assert plan(read_table(second), options(), previous=previous).task == "classification"
    model = fit(second, previous=previous, earlier=[first] * is_stored)
    assert model.description.classes == ["a", "b", "c"] and warns(model, GONE) != is_stored
    assert accuracy(model, bands(1_000, seed=1)) > 0.95


def test_levels_and_names_line_up_and_new_levels_are_learned():
    x = np.linspace(0, 1, 300)
    first = {"x": x, "site": ["north", "south"] * 150, "plant": ["A"] * 300, "y": x + [0, 2] * 150}
    second = {"Y": x + [3, 6] * 150, "plant": ["B"] * 300, "Site": [" SOUTH", "east"] * 150, "X": x}
    third = {"x": x, "site": ["north"] * 300, "plant": ["B"] * 300, "y": x + 1}
    model = fit(second, previous=fit(first), earlier=[first])
    model = fit(third, previous=model, earlier=[first, second])
    levels = {one.name: one.levels for one in model.description.inputs}
    assert levels == {"x": None, "site": ["east", "north", "south"], "plant": ["A", "B"]}
    asked = {"x": [0.5] * 4, "site": ["north", "south", "south", "east"], "plant": list("AABB")}
    assert model.predict(asked).predictions == pytest.approx([0.5, 2.5, 3.5, 6.5], abs=0.05)
    assert model.description.rows == 900


def test_codes_stay_categories_and_gain_new_ones():
    first, second = (
        {"code": codes * 20, "y": [code % 7 for code in codes] * 20} for codes in ([5, 30], [10, 5])
    )
    previous = fit(first, categorical=["code"], task="regression")
    model = fit(second, previous=previous, earlier=[first])
    assert model.description.inputs[0].levels == [5, 10, 30]
    answers = model.predict({"code": ["30", "10.0", "5"]}).predictions
    assert answers == pytest.approx([2, 3, 5], abs=0.05)


@pytest.mark.parametrize(("start", "stop"), [(0, 300), (0, 400), (200, 400), (100, 200)])
def test_rows_that_come_again_count_once(start, stop):
    first = take(WHOLE, np.arange(300))
    again = take(WHOLE, np.arange(start, stop)[::-1])
    found = rehearsed(fit(first), again, [first, first])
    assert sorted(found.plan.targets[0].values) == sorted(WHOLE["y"][: max(stop, 300)])
    assert not found.gone and "Counted once" in found.plan.warnings[0]


def test_rows_that_are_equal_by_chance_all_count():
    first, second = (
        dict(zip("aby", np.random.default_rng(seed).choice(["p", "q"], (3, 200)), strict=True))
        for seed in (0, 1)
    )
    previous = fit(first)
    assert rehearsed(previous, second, [first]).plan.rows == 400
    assert rehearsed(previous, first, [first]).plan.rows == 200


@pytest.mark.parametrize("is_stored", [True, False])
def test_what_the_old_network_memorised_does_not_flatter_the_metrics(is_stored):
    first, second = ({**x, "y": noise} for x, noise in (uniform(300, 8, seed) for seed in (0, 1)))
    previous = fit(first, algorithm={"hidden_nodes": 200})
    model = fit(second, previous=previous, earlier=[first] * is_stored, key_nodes={"extract": True})
    assert all(one.error > 0.85 and one.metrics["r2"] < 0.05 for one in model.description.variants)


@pytest.mark.parametrize("classes", [False, True])
def test_made_up_rows_do_not_teach_the_scorers_where_they_may_echo_the_new_rows(classes):
    first, second = (friedman(300, useless=10, seed=seed, noise=2) for seed in (0, 1))
    if classes:
        first, second = (one | {"y": one["y"] > 14} for one in (first, second))
    previous = fit(first, algorithm={"hidden_nodes": 64})
    for table, is_taught in (first, False), (second, True):
        problem = rehearsed(previous, table, []).build_problem(
            options().algorithm, 1, np.random.default_rng(0)
        )
        assert (problem.folds[0].training.max() >= 300) == is_taught
        assert problem.serving_folds[0].training.max() >= 300


def test_without_the_old_rows_the_old_region_is_rehearsed(old):
    model, region = fit(NEW, previous=old, key_nodes={"extract": True}), TEST["x3"] < 0.5
    assert warns(model, GONE) and model.description.rows == 2_000
    assert rmse(model, take(TEST, region)) < 1.1 * rmse(old, take(TEST, region))
    assert variant(model).error > 0.95 and set(model.report.key_nodes) >= set(old.report.key_nodes)
    assert model.description.inputs[3].minimum == OLD["x3"].min()


@pytest.mark.parametrize("was_extracted", [True, False])
def test_an_input_that_mattered_only_in_rows_now_gone_stays_a_key_node(was_extracted):
    (first, noise), (second, _) = uniform(500, 3), uniform(500, 3, seed=1)
    first["y"], second["x0"] = 4 * first["x1"] + noise / 10, second["x0"] + 1.2
    second["y"] = 4 * second["x2"] + noise / 10
    previous = fit(first, key_nodes={"extract": was_extracted})
    model = fit(second, previous=previous, key_nodes={"extract": True})
    assert rmse(model, first, "key") < 0.3 and rmse(model, second, "key") < 0.3


@pytest.mark.parametrize("is_stored", [True, False])
def test_groups_are_inherited_and_made_up_rows_never_score(is_stored):
    first, second = (one | {"lot": np.arange(len(one["y"])) % 20} for one in (OLD, NEW))
    found = rehearsed(fit(first, validation={"group": "lot"}), second, [first] * is_stored)
    groups = found.plan.groups[: found.new_rows.stop]
    problem = found.build_problem(options().algorithm, 5, np.random.default_rng(0))
    for fold in problem.folds:
        assert fold.held_out.max() < len(groups)
        real = fold.training[fold.training < len(groups)]
        assert set(groups[fold.held_out]).isdisjoint(groups[real])
    assert (problem.serving_folds[0].training.max() < len(groups)) == is_stored


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 64), (32, 128)])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_transplanted_network_answers_as_before(classes, before, after):
    def table(seed, words):
        columns = mixed_table(600, seed, words=words)
        y = columns["a"] + columns["count"] / 2 + (columns["word"] == "w1")
        labels = np.array(list("bcd"))[np.digitize(y, [0.5, 1.5][: classes - 1])]
        return columns | {"a": columns["a"] + seed, "y": labels if classes else y + 9 * seed}

    first, second = table(0, 2), table(1, 4)
    if classes:
        second["y"][:50] = "a"
    algorithm = {"segments": before, "soft_clip": False}
    previous, job = fit(first, algorithm=algorithm), {"segments": after, "soft_clip": False}
    found = rehearsed(previous, second, [first])
    problem = found.build_problem(options(algorithm=job).algorithm, 1, np.random.default_rng(0))
    network = transplant(previous, "full", found.plan, problem.encoder, problem.targets.loss)
    asked = read_cells(take(first, ~np.isnan(first["skewed"])))
    reader = Reader([column.rule for column in found.plan.inputs])
    sums = network.forward(problem.encoder.encode(reader.read(asked, problem.encoder.columns)[0]))
    answers, wanted = problem.targets.loss.decode(sums), previous.predict(asked)
    if classes:
        answers = answers[:, 1:] / answers[:, 1:].sum(axis=1, keepdims=True)
    wanted = wanted.probabilities if classes else wanted.predictions[:, None]
    if before:  # the new knots lie elsewhere
        assert np.abs(answers - wanted).mean() < 0.01
    else:
        assert_allclose(answers, wanted, atol=1e-3)


def test_threads_and_resuming_change_nothing(old):
    job, saver = {"previous": old, "key_nodes": {"extract": True}}, Saver()
    whole = fit(NEW, monitor=saver, **job).to_bytes()
    assert fit(NEW, monitor=Saver([saver.rounds[0]]), threads=2, **job).to_bytes() == whole


def test_columns_are_added_or_dropped_only_when_asked(old):
    table = NEW | {"extra": NEW["x0"] ** 2}
    model = fit(table, previous=old, earlier=[OLD])
    assert "extra" in model.description.left_out and warns(model, "extra")
    chosen = fit(table, previous=old, earlier=[OLD], inputs=["x1", "extra"])
    assert variant(chosen).inputs == ["x1", "extra"]
    del table["x6"]
    assert len(variant(fit(table, previous=old, ignore=["x6"])).inputs) == 6


@pytest.mark.parametrize(
    "algorithm", [{"hidden_nodes": 10}, {"preset": "improved", "epochs": 100}], ids=str
)
def test_a_job_that_fixes_the_network_learns_from_all_the_rows(old, algorithm):
    model = fit(NEW, previous=old, earlier=[OLD], algorithm=algorithm)
    assert (
        model.description.variants
        == fit(joined(OLD, NEW), algorithm=algorithm).description.variants
    )


@pytest.mark.parametrize(
    ("table", "fields", "cause"),
    [
        (NEW, {"target": "x0"}, "predicts .y., so it cannot"),
        (NEW, {"task": "classification"}, "is for regression"),
        (NEW, {"forecast": {"time": "x0", "horizon": 2}}, "send it new `history`"),
        ({name: NEW[name] for name in NEW if name != "x2"}, {}, "lacks .x2."),
        (NEW | {"x1": ["low"] * len(NEW["y"])}, {}, "Row 1, column .x1."),
        (take(NEW, np.arange(5)), {}, "Too few rows"),
    ],
)
def test_a_mistake_is_refused_by_plan(old, table, fields, cause):
    with pytest.raises(InputError, match=cause):
        plan(read_table(table), options(**fields), previous=old)


def test_a_forecasting_model_cannot_be_continued():
    table = {"year": np.arange(1950, 2020), "y": np.sqrt(np.arange(70))}
    previous = fit(table, forecast={"time": "year", "horizon": 2}, algorithm={"epochs": 1})
    with pytest.raises(InputError, match="or train on all the rows"):
        plan(read_table(table), options(), previous=previous)


def test_a_model_is_continued_over_http(api):
    def upload(columns):
        rows = np.column_stack(list(columns.values()))
        lines = [columns, *(map(str, row) for row in rows.tolist())]
        return api.upload("\n".join(map(",".join, lines)).encode())

    first, second, job = upload(OLD), upload(NEW), {"target": "y", "effort": "fast"}
    api.train(first, model="parts", **job)
    stored = api.ok("GET", f"/v1/models/{api.train(second, continue_from='parts', **job)}")
    assert (stored["rows"], stored["warnings"]) == (2_000, [])
    again = api.ok("GET", f"/v1/models/{api.train(second, continue_from='parts', **job)}")
    assert again["rows"] == 2_000 and GONE not in str(again["warnings"])
    api.ok("DELETE", f"/v1/datasets/{first['id']}")
    gone = api.ok("GET", f"/v1/models/{api.train(second, continue_from='parts@1', **job)}")
    assert gone["rows"] == 2_000 and GONE in gone["warnings"][0]
    mistake = {"dataset_id": second["id"], "target": "x0", "continue_from": "parts"}
    assert api.post("/v1/jobs", json=mistake).status_code == 422


def test_new_rows_are_read_in_the_earlier_models_unit():
    def table(masses, unit, factor):
        return {"mass": [f"{mass * factor:.3f} {unit}" for mass in masses], "y": 3 * masses}

    old = table(np.linspace(1, 2, 100), "kg", 1)
    model = fit(table(np.linspace(2, 3, 100), "g", 1000), previous=fit(old), earlier=[old])
    assert model.description.inputs[0].maximum == pytest.approx(3)


def claims(rows, seed):
    random = np.random.default_rng(seed)
    x, years = random.random(rows), random.uniform(0.2, 5, rows)
    weight = random.choice([0, 1, 2], rows, p=[0.1, 0.5, 0.4])
    return {"x": x, "years": years, "w": weight, "y": random.poisson(years * np.exp(1 + x))}


@pytest.fixture(scope="module")
def counting():
    return fit(claims(600, 0), loss="poisson", exposure="years", weight="w")


@pytest.mark.parametrize("are_rows_kept", [True, False])
def test_the_loss_the_exposure_and_the_weights_are_inherited(counting, are_rows_kept):
    old, new = claims(600, 0), claims(300, 1)
    model = fit(new, previous=counting, earlier=[old] * are_rows_kept)
    about = model.description
    assert about.objective == counting.description.objective
    assert [one.name for one in about.inputs] == ["x"] and not warns(model, "new to the earlier")
    assert about.rows == np.count_nonzero(old["w"]) + np.count_nonzero(new["w"])
    assert warns(model, GONE) != are_rows_kept
    answers = model.predict({"x": [0.5, 0.5], "years": [1, 4]}).predictions
    assert answers == pytest.approx(np.exp(1.5) * np.array([1, 4]), rel=0.1)


def test_another_loss_drops_what_went_with_the_earlier_one(counting):
    asked = fit(claims(300, 1), previous=counting, loss="absolute").description.objective
    assert (asked.loss, asked.exposure, asked.weight) == ("absolute", None, "w")


def test_a_quantile_and_a_decision_are_inherited():
    old, new = friedman(200), friedman(100, seed=1)
    previous = fit(old, loss="quantile", quantile=0.9)
    assert fit(new, previous=previous, earlier=[old]).description.objective.quantile == 0.9
    assert fit(new, previous=previous, quantile=0.8).description.objective.quantile == 0.8
    old, new = (one | {"y": one["y"] > 14} for one in (old, new))
    model = fit(new, previous=fit(old, decision={"threshold": 0.2}), earlier=[old])
    assert model.description.variants[0].threshold == 0.2


def test_a_lacking_or_faulty_weight_is_named(counting):
    old, new = claims(600, 0), claims(50, 1)
    with pytest.raises(InputError, match=r"^Row 4, column 'w'"):
        fit(new | {"w": [1, 1, 1, -1] + [1] * 46}, previous=counting, earlier=[old])
    del new["w"]
    with pytest.raises(InputError, match="lacks 'w', the `weight`"):
        fit(new, previous=counting)
    assert fit(new, previous=counting, ignore=["w"]).description.objective.weight is None


def test_earlier_rows_without_the_new_weight_have_its_mean():
    old, new = friedman(100), friedman(100, seed=1) | {"w": [2, 6] * 50}
    found = rehearsed(fit(old), new, [old], weight="w")
    assert set(found.plan.objective.weight.values[:100]) == {4}
