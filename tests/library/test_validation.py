"""Rows that are not independent: copies, repeated subjects, and a level that wanders."""

import itertools

import numpy as np
import onnxruntime
import pytest

from keynodes import InputError, Model, read_table
from keynodes.limits import Limits
from keynodes.planning.inspection import plan_training
from keynodes.planning.table import plan_table
from keynodes.training.folds import split
from tests.library.support import fit, joined, options, rmse, take, variant, warns

DAY = np.datetime64("2024-01-01")


def inspected(columns, **fields):
    table, job = read_table(columns), options(**fields)
    return plan_training(table, plan_table(table, job, Limits()), job, Limits())


def people(rows, seed=0, noise=1.0):
    random = np.random.default_rng(seed)
    x = random.normal([170, 70, 0, 0], [10, 10, 1, 1], (rows, 4)).round(2)
    y = x @ [0.5, 0.3, 2, 0] + random.normal(0, noise, rows)
    return dict(zip(["height", "weight", "c", "d"], x.T, strict=True)) | {"y": y.round(2)}


def visits(count, seed=0, name="patient_id", label=lambda i: i + 1001, each=6):
    random, whose = np.random.default_rng(seed + 9), np.arange(count).repeat(each)
    rows = take(people(count, seed, 4), whose)
    rows["c"] = rows["c"] + random.normal(0, 0.1, len(whose))
    rows["y"] = rows["y"] + random.normal(size=len(whose))
    return rows | {name: np.array([label(i + 1000 * seed) for i in whose.tolist()])}


def dated(level, seed=0):
    rows = people(len(level), seed)
    return rows | {"date": DAY + np.arange(len(level)), "y": rows["y"] + level}


def walk(days, seed=0, size=0.5):
    return np.cumsum(np.random.default_rng(seed + 50).normal(0, size, days))


def shuffled(rows):
    return take(rows, np.random.default_rng(1).permutation(len(rows["y"])))


def names(plan):
    return [column.name for column in plan.inputs]


def held(model, rows):
    answer = model.predict(rows, interval=0.9)
    return np.mean((answer.lower <= rows["y"]) & (rows["y"] <= answer.upper))


def stay_together(plan, labels):
    parts = split(plan, 5, np.random.default_rng(0))
    pairs = set(zip(labels.tolist(), parts.tolist(), strict=True))
    return len(set(parts)) > 1 and len(pairs) == len(set(labels.tolist()))


# Copies


def test_a_doubled_export_reports_the_error_of_new_rows():
    rows, new = people(300, 0, 3), people(1000, 1, 3)
    model = fit(joined(rows, rows), key_nodes={"extract": True})
    assert variant(model, "key").inputs == ["height", "weight", "c"]
    assert variant(model, "key").error == pytest.approx(rmse(model, new), rel=0.15)
    assert held(model, new) > 0.85 and warns(model, "300 copied rows")


def test_an_oversampled_class_of_noise_is_not_learned():
    rows = people(500) | {"y": np.arange(500) % 10 == 0}
    assert variant(fit(joined(rows, *[take(rows, rows["y"])] * 8))).metrics["auc"] < 0.65


@pytest.mark.parametrize(("name", "first"), [(None, 0), ("id", 1), ("Lfd", 1), ("Lfd", 5001)])
@pytest.mark.parametrize("seed", range(3))
def test_copies_stay_together_under_new_row_numbers(name, first, seed):
    random = np.random.default_rng(seed)
    which = np.append(np.arange(200), random.integers(20, size=150))
    rows = take(people(200, seed) | {"y": np.arange(200) < 20}, which)
    plan = inspected(rows | ({name: first + np.arange(350)} if name else {}))
    assert stay_together(plan, which) and name not in names(plan)


@pytest.mark.parametrize("field", ["group", "time"])
def test_copies_stay_together_across_groups_and_times(field):
    which = np.append(np.arange(200), [0, 50, 100, 150, 199, 7, 7])
    rows = take(people(200), which) | {"batch": np.arange(207) // 3}
    plan = inspected(rows, validation={field: "batch"}, ignore=["batch"])
    assert stay_together(plan, which)
    assert field == "time" or stay_together(plan, rows["batch"])


def test_groups_that_are_copies_of_each_other_are_refused():
    rows = joined(*[people(50) | {"site": [site] * 50} for site in "ab"])
    with pytest.raises(InputError, match="copies of one another"):
        inspected(rows, validation={"group": "site"})


@pytest.mark.parametrize(("rows", "width"), [(100, 5), (500, 3), (500, 8), (1500, 14)])
@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("shared", [0, 1.5])
def test_rows_alike_by_chance_are_not_copies(rows, width, noise, shared):
    random = np.random.default_rng(rows + width)
    x = random.normal(size=(width, rows)) + shared * random.normal(size=rows) > 0.5
    score = random.normal(size=width) @ x + noise * random.normal(size=rows)
    columns = {f"x{i}": column for i, column in enumerate(x)} | {"y": score > score.mean()}
    assert inspected(columns).originals is None


def test_a_replicated_design_is_not_copies_but_a_doubled_survey_is():
    x = np.array(list(itertools.product([0, 1], repeat=5)) * 4).T
    assert inspected(dict(zip("abcde", x, strict=True)) | {"y": x[0] ^ x[1]}).originals is None
    x = np.random.default_rng(0).integers(2, size=(12, 400))
    survey = {f"x{i}": column for i, column in enumerate(x[1:])} | {"y": x[0]}
    assert len(set(inspected(joined(survey, survey)).originals)) == 400


def test_shuffle_takes_the_rows_as_they_come():
    rows = visits(40)
    plan = inspected(joined(rows, rows), validation={"shuffle": True})
    assert plan.originals is plan.groups is None and "patient_id" in names(plan)
    assert plan.validation.shuffle and not plan.warnings
    with pytest.raises(InputError, match="not both"):
        inspected(rows, validation={"shuffle": True, "group": "patient_id"})


# Subjects


def test_repeated_subjects_report_the_error_of_new_ones():
    model, new = fit(visits(150)), visits(400, 1)
    assert model.description.validation.group == "patient_id"
    assert "patient_id" in model.description.left_out and warns(model, "150 subjects")
    assert variant(model).error == pytest.approx(rmse(model, new), rel=0.2)
    assert held(model, new) > 0.82


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("Subject", lambda i: f"S{i:03}"),
        ("participant no", lambda i: 7919 * i % 100_003),
        ("customerId", lambda i: 104_729 * i % 1_000_003),
        ("cow", lambda i: i + 1),
        ("Tier", lambda i: f"t{i}x"),
    ],
)
@pytest.mark.parametrize("arrange", [dict, shuffled])
def test_subjects_are_found_under_any_name_and_order(name, label, arrange):
    rows = arrange(visits(60, name=name, label=label))
    plan = inspected(rows)
    assert plan.validation.group == name and name not in names(plan)
    assert stay_together(plan, rows[name])


def test_an_ignored_id_is_followed_and_a_subjects_name_goes_with_its_id():
    rows = visits(60)
    assert inspected(rows, ignore=["patient_id"]).validation.group == "patient_id"
    plan = inspected(rows | {"called": [f"n{i}x" for i in rows["patient_id"]]})
    assert names(plan) == ["height", "weight", "c", "d"]


def test_rows_with_no_id_are_subjects_of_their_own():
    rows = visits(60)
    plan = inspected(
        rows | {"patient_id": np.where(np.arange(360) < 6, np.nan, rows["patient_id"])}
    )
    assert len(set(plan.groups)) == 59 + 6


@pytest.mark.parametrize(
    "fields",
    [
        {"categorical": ["patient_id"]},
        {"numeric": ["patient_id"]},
        {"inputs": ["height", "patient_id"]},
        {"key_nodes": {"keep": ["patient_id"]}},
    ],
)
def test_an_id_that_the_job_names_stays_an_input(fields):
    plan = inspected(visits(60), **fields)
    assert "patient_id" in names(plan) and plan.validation.shuffle


@pytest.mark.parametrize(
    ("name", "count", "is_word"),
    [
        ("shop", 40, True),
        ("store_id", 150, False),
        ("zip_code", 150, False),
        ("product_id", 200, True),
        ("colour", 30, True),
        ("variety", 150, True),
        ("subject", 9, True),
    ],
)
def test_a_shared_category_stays_an_input(name, count, is_word):
    random, rows = np.random.default_rng(0), people(1200)
    which = random.integers(count, size=1200)
    labels = ["".join(chr(97 + int(digit)) for digit in f"{i:03}") for i in which]
    rows |= {"y": rows["y"] + random.normal(0, 5, count)[which]}
    plan = inspected(rows | {name: labels if is_word else 10_000 + 37 * which})
    assert name in names(plan) and plan.validation.shuffle


def test_a_replicated_quantity_is_no_id():
    level = np.arange(1, 41).repeat(4)
    rows = people(160, noise=0.1) | {"pressure": level}
    plan = inspected(rows | {"y": rows["y"] + 30 * np.sin(level / 6)})
    assert "pressure" in names(plan) and plan.validation.shuffle


# Time


@pytest.fixture(scope="module")
def wandering():
    return fit(dated(walk(600)))


def ahead(days):
    return take(people(1), [0] * len(days)) | {"date": DAY + (599 + np.array(days)).astype("m8[D]")}


def test_a_wandering_level_reports_the_error_of_days_to_come():
    figures = []
    for seed in range(12):
        rows = dated(walk(600, seed), seed)
        model, later = fit(take(rows, range(500))), take(rows, range(500, 600))
        assert model.description.validation.time == "date"
        figures.append((variant(model).error, rmse(model, later), held(model, later)))
    told, true, share = np.mean(figures, axis=0)
    assert told == pytest.approx(true, rel=0.3) and 0.8 < share < 0.98


def test_a_wandering_level_stays_where_it_was_last_seen(wandering):
    row = people(1)
    level = 0.5 * row["height"] + 0.3 * row["weight"] + 2 * row["c"] + walk(600)[-1]
    answers = wandering.predict(ahead([7, 364, 3640])).predictions
    assert answers == pytest.approx(level.repeat(3), abs=1.5)


def test_its_band_widens_as_a_random_walk_spreads(wandering):
    answer = wandering.predict(ahead([-100, 25, 100]), interval=0.9)
    deviations = (answer.upper - answer.lower) / 3.29
    assert deviations == pytest.approx(np.sqrt(1.4 + 0.25 * np.array([0, 25, 100])), rel=0.3)


def test_the_level_survives_a_file_and_an_export(wandering):
    rows = ahead([-700, -300, -1, 0, 30, 900])
    answers = wandering.predict(rows).predictions
    assert Model.from_bytes(wandering.to_bytes()).predict(rows).predictions == pytest.approx(
        answers
    )
    session = onnxruntime.InferenceSession(wandering.to_onnx())
    rows["date"] = rows["date"].astype("datetime64[s]").astype(float)
    feeds = {one.name: rows[one.name].reshape(-1, *one.shape[1:]) for one in session.get_inputs()}
    assert session.run(None, feeds)[0].ravel() == pytest.approx(answers, rel=1e-4)


def test_a_trend_beside_a_wandering_level_goes_on():
    model = fit(dated(walk(600, size=0.3) + 0.2 * np.arange(600)))
    assert model.description.validation.time == "date"
    assert np.diff(model.predict(ahead([7, 112])).predictions) == pytest.approx(21, rel=0.35)


def test_a_rise_that_has_levelled_off_does_not_go_on():
    rows = dated(10 * np.log(np.arange(700) + 20))
    model, later = fit(take(rows, range(600))), take(rows, range(600, 700))
    assert rmse(model, later) < 1.8


def test_the_band_allows_for_a_level_that_keeps_its_course():
    rows = dated(0.05 * np.abs(np.arange(700) - 300))
    assert held(fit(take(rows, range(600))), take(rows, range(600, 660))) > 0.75


@pytest.mark.parametrize(
    "level",
    [
        lambda t: 0 * t,
        lambda t: 0.05 * t,
        lambda t: 9 * np.sin(t / 58.13),
        lambda t: 9.0 * (t % 365 > 335),
        lambda t: 9.0 * (t % 7 > 4),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_trend_or_a_season_is_not_wandering(level, seed):
    assert inspected(dated(level(np.arange(900)), seed)).validation.shuffle


def test_wandering_that_an_input_explains_is_not_the_levels():
    price = walk(600)
    assert inspected(dated(3 * price) | {"price": price}).validation.shuffle


def test_wandering_is_found_in_any_order_with_gaps_and_in_classes():
    rows = shuffled(dated(walk(600, size=2)))
    rows["date"][:10] = np.datetime64("NaT", "D")
    assert inspected(rows).validation.time == "date"
    model = fit(rows | {"y": rows["y"] > np.median(rows["y"])})
    assert model.description.validation.time == "date"


def test_subjects_who_come_and_go_are_not_a_wandering_level():
    rows = visits(40, each=10) | {"date": DAY + np.arange(400)}
    assert inspected(rows).validation.group == "patient_id"


# Continuing


@pytest.mark.parametrize("are_rows_kept", [True, False])
def test_continuing_inherits_inferred_time(wandering, are_rows_kept):
    rows = dated(walk(700))
    earlier = [dated(walk(600))] * are_rows_kept
    model = fit(take(rows, range(600, 700)), previous=wandering, earlier=earlier)
    assert model.description.validation.time == "date" and model.description.validation_inferred
    moved = model.predict(ahead([105])).predictions - wandering.predict(ahead([105])).predictions
    assert moved == pytest.approx(walk(700)[-1] - walk(700)[599], abs=2.5)


@pytest.mark.parametrize("given", [{"time": "c"}, {"group": "patient_id"}, {"shuffle": True}, {}])
def test_continuing_inherits_validation(given):
    first = fit(visits(30), validation=given)
    second = fit(visits(30, 1), previous=first, earlier=[visits(30)])
    assert second.description.validation == first.description.validation
    assert second.description.validation_inferred == (not given)
    asked = fit(visits(30, 1), previous=first, earlier=[visits(30)], validation={"time": "d"})
    assert asked.description.validation.time == "d"


def test_continuing_keeps_copies_together():
    new = people(100, 1)
    model = fit(joined(new, new), previous=fit(people(100)), earlier=[people(100)])
    assert warns(model, "100 copied rows")


def test_an_exposure_that_wanders_is_no_wandering_level():
    size = np.exp(3 + walk(600, size=0.05))
    rows = dated(np.zeros(600)) | {"size": size, "y": np.random.default_rng(0).poisson(5 * size)}
    assert inspected(rows, loss="poisson", exposure="size").validation.shuffle
