"""What `plan` settles, warns of and refuses."""

import numpy as np
import pytest

from keynodes import InputError, LimitError, plan, read_table
from keynodes.limits import Limits
from tests.library.support import accuracy, fit, options, take, uniform

X = np.random.default_rng(0).random(100)
TABLE = {"a": X, "b": X[::-1], "word": ["p", "q"] * 50, "flat": [5] * 100, "y": np.sort(X)}


def planned(columns=TABLE, limits=None, **fields):
    return plan(read_table(columns), options(**fields), limits=limits or Limits())


def names(columns):
    return [column.name for column in columns]


@pytest.mark.parametrize(
    ("changes", "fields", "cause"),
    [
        ({}, {"target": "wrod"}, "word"),
        ({}, {"target": "flat"}, "only one class or value"),
        ({"y": ["cat"] * 100}, {}, "only one class"),
        ({"y": [1, 2, 3] + [None] * 97}, {}, "Too few rows: 3"),
        ({"y": [None] * 100}, {}, "Too few rows: 0"),
        ({"y": [f"c{i}" for i in range(100)]}, {}, "100 classes in 100 rows"),
        ({"y": np.datetime64("2020-01-01") + np.arange(100)}, {}, "dates"),
        ({}, {"target": ["y", "Y"]}, "twice"),
        ({}, {"target": ["y", "word"]}, "holds words"),
        ({}, {"target": ["y", "a"], "task": "classification"}, "one target"),
        ({}, {"inputs": ["a", "y"]}, "both `inputs` and `target`"),
        ({}, {"inputs": ["a"], "ignore": ["a"]}, "both `inputs` and `ignore`"),
        ({}, {"ignore": ["a", "b", "word"]}, "No column is left"),
        ({}, {"key_nodes": {"keep": ["flat"]}}, "not among the inputs"),
        ({}, {"key_nodes": {"sizes": [4]}}, "there are 3"),
        ({}, {"key_nodes": {"sizes": [1], "keep": ["a", "b"]}}, "pins 2"),
        ({}, {"key_nodes": {"sizes": [1], "extract": False}}, "needs extraction"),
        ({}, {"validation": {"time": "word"}}, "holds words"),
        ({}, {"validation": {"group": "flat"}}, "two different values"),
        ({}, {"validation": {"group": "word", "time": "a"}}, "not both"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(changes, fields, cause):
    with pytest.raises(InputError, match=cause):
        planned(TABLE | changes, **fields)


@pytest.mark.parametrize(
    "algorithm",
    [
        {"hidden_nodes": 1_000_000},
        {"hidden_nodes": 1_000_000, "preset": "classic"},
        {"node_batches": [10_000]},
        {"node_batches": [1_000] * 1_000, "preset": "improved"},
        {"committee": 64, "node_batches": [500]},
    ],
)
def test_too_large_a_network_is_refused(algorithm):
    with pytest.raises(LimitError, match="the limit is 50,000,000"):
        planned(algorithm=algorithm)


def test_width_counts_towards_a_networks_size():
    columns, noise = uniform(20, 1_000)
    assert len(planned(columns | {"y": noise}, effort="best").inputs) == 1_000
    with pytest.raises(LimitError, match="fewer inputs"):
        planned(columns | {"y": noise}, Limits(network_weights=100_000))


def test_too_many_classes_are_refused():
    with pytest.raises(LimitError, match="4 classes; the limit is 3"):
        planned(TABLE | {"y": list("abcd") * 25}, Limits(classes=3))


@pytest.mark.parametrize(
    ("values", "task", "is_doubted"),
    [
        (["cat", "dog"], "classification", False),
        ([0.5, 7], "classification", False),
        ([1, 2, 3, 4], "regression", True),
        ([0.1, 0.2, 0.3, 0.4], "regression", False),
    ],
)
def test_the_task_is_inferred(values, task, is_doubted):
    found = planned({"a": X, "y": values * (100 // len(values))})
    assert (found.task, bool(found.warnings)) == (task, is_doubted)


def test_useless_columns_are_left_out_and_reported():
    useless = {
        "id": np.arange(1, 101),
        "note": [f"the sample number {i} was taken by hand" for i in range(100)],
        "blank": [None] * 100,
    }
    table = TABLE | useless | {"year": np.arange(1901, 2001), "time": np.arange(1, 101)}
    found = planned(table)
    assert names(found.inputs) == ["a", "b", "word", "year", "time"]
    assert set(found.left_out) == {"flat", *useless}
    assert all(name in found.warnings[0] for name in found.left_out)
    assert names(planned(table, inputs=["ID", "a", "flat"]).inputs) == ["a", "id"]


def test_rows_with_no_target_are_left_out_and_counted():
    found = planned({"a": X, "b": [1] * 93 + [2] * 7, "y": [*X[:93], *[None] * 7]})
    assert found.rows == 93 and "7 rows" in found.warnings[0]
    assert names(found.inputs) == ["a"]


def test_a_rare_class_stays_with_a_warning():
    table = {"a": np.arange(102) / 7, "y": ["A"] * 50 + ["B"] * 50 + ["C"] * 2}
    model = fit(table)
    assert model.description.classes == ["A", "B", "C"]
    assert "C" in model.description.warnings[0] and accuracy(model, take(table, range(100))) > 0.9


@pytest.mark.parametrize("mark", ["x", 1, True])
def test_a_tick_box_is_an_input(mark):
    model = fit({"a": X, "ticked": [mark, None] * 50, "y": X + [3, 0] * 50})
    answers = model.predict({"a": [0.5, 0.5], "ticked": [mark, None]}).predictions
    assert answers == pytest.approx([3.5, 0.5], abs=0.05)


def test_a_tick_box_as_the_target_says_what_to_do():
    with pytest.raises(InputError, match="blank"):
        planned({"a": X, "y": ["x", None] * 50})


def doses(seed, is_shuffled):
    random = np.random.default_rng(seed)
    dose = (random.permutation(60) if is_shuffled else np.arange(60)) + 1
    return {"dose": dose, "a": random.normal(size=60), "y": 3 * dose + random.normal(size=60)}


@pytest.mark.parametrize("is_shuffled", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_dose_from_one_to_n_is_an_input(seed, is_shuffled):
    table = doses(seed, is_shuffled)
    found = planned(table)
    assert names(found.inputs) == ["dose", "a"] and "taken as a quantity" in found.warnings[0]
    assert names(planned(table | {"y": (table["dose"] - 30) ** 2 + table["a"]}).inputs)[0] == "dose"


@pytest.mark.parametrize("sorted_by", [None, "a", "y"])
@pytest.mark.parametrize("is_class", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_a_row_number_is_no_input_however_the_rows_are_sorted(sorted_by, is_class, seed):
    a, noise = np.random.default_rng(seed).normal(size=(2, 200))
    table = {"a": a, "y": a + noise > 0 if is_class else a + noise}
    table = take(table, np.argsort(table[sorted_by])) if sorted_by else table
    assert names(planned({"Lfd": np.arange(1, 201)} | table).inputs) == ["a"]


def test_numeric_makes_a_quantity_of_any_column_of_figures():
    table = TABLE | {"id": np.arange(1, 101), "code": ["01", "02", "10", "20"] * 25}
    found = planned(table, numeric=["ID", "code"])
    assert [one.values.max() for one in found.inputs[-2:]] == [100, 20]
    assert planned(table | {"y": [0, 1] * 50}, numeric=["y"]).task == "regression"
    with pytest.raises(InputError, match="holds no numbers"):
        planned(numeric=["word"])
    with pytest.raises(InputError, match="both `numeric` and `categorical`"):
        planned(numeric=["a"], categorical=["a"])


def test_continuing_inherits_numeric():
    def table(codes):
        return {"code": [f"{code:03}" for code in codes], "y": 2.0 * codes + X}

    first, second = table(np.arange(100) % 20), table(np.arange(100) % 20 + 20)
    model = fit(second, previous=fit(first, numeric=["code"]), earlier=[first])
    assert model.description.inputs[0].type == "number"
    assert model.predict({"code": [30.5]}).predictions == pytest.approx([61.5], abs=0.5)
