"""Groups are paid for once, and the sets that are found are the cheap ones."""

import itertools

import numpy as np
import pytest

from keynodes import Model, plan, read_table
from keynodes.errors import InputError
from keynodes.options import KeyNodeOptions
from tests.library.support import fit, options, rmse, uniform, variant

PANEL = {"name": "panel", "inputs": ["x0", "x1", "x2", "x3"], "cost": 60}


def weighted(weights, rows=600, seed=0, noise=0.2):
    columns, errors = uniform(rows, len(weights), seed)
    return columns | {"y": np.array(weights) @ np.array([*columns.values()]) + noise * errors}


def priced(table, **key_nodes):
    return fit(table, key_nodes={"extract": True} | key_nodes)


def test_a_group_is_billed_once_and_in_full():
    model = priced(weighted([4, 0, 0, 0, 3, 0]), groups=[PANEL], costs={"x4": 2.5})
    report = model.report
    assert set(report.key_nodes) == {"x0", "x4"}
    assert (variant(model, "key").cost, variant(model).cost) == (62.5, 63.5)
    assert "at a cost of 62.5 instead of 63.5" in report.finding
    for one in report.rounds:
        used = set(one.inputs)
        bill = 60 * bool(used & set(PANEL["inputs"])) + 2.5 * ("x4" in used) + ("x5" in used)
        assert one.cost == variant(model, one.variant).cost == bill
    prices = {one.name: (one.group, one.cost) for one in report.inputs}
    assert (prices["x2"], prices["x4"]) == (("panel", 60), (None, 2.5))


@pytest.mark.parametrize(("each", "wanted"), [(25, {"x0", "x1", "x2"}), (15, {"a", "b", "c"})])
def test_a_panel_is_bought_where_its_copies_cost_more_together(each, wanted):
    table = weighted([3, 3, 3, 0])
    table |= {"a": table["x0"] * 2, "b": table["x1"] + 1, "c": -table["x2"]}
    model = priced(table, groups=[PANEL], costs=dict.fromkeys("abc", each))
    assert set(model.report.key_nodes) == wanted


def test_a_free_input_goes_if_it_adds_nothing():
    table = weighted([4, 3, 0, 1])
    table["echo"] = table["x0"] + np.random.default_rng(1).normal(0, 0.3, 600)
    model = priced(table, costs={"x0": 10, "x1": 10, "x2": 0, "x3": 0, "echo": 0})
    assert set(model.report.key_nodes) == {"x0", "x1", "x3"}


@pytest.mark.parametrize("seed", range(3))
def test_the_budget_buys_about_the_best_set_that_it_can(seed):
    random = np.random.default_rng(seed)
    weights, prices = random.uniform(1, 5, 7), random.integers(5, 50, 5).tolist()
    group = {"name": "pair", "inputs": ["x5", "x6"], "cost": 45}
    costs = {f"x{i}": price for i, price in enumerate(prices)}
    model = fit(
        weighted(weights, 1_500), key_nodes={"costs": costs, "groups": [group], "budget": 70}
    )
    bill, names = KeyNodeOptions(costs=costs, groups=[group]).bill, [f"x{i}" for i in range(7)]

    def left(inputs):
        return sum(w**2 for w, name in zip(weights, names, strict=True) if name not in inputs)

    sets = (one for size in range(1, 8) for one in itertools.combinations(names, size))
    chosen = variant(model, "budget")
    assert chosen.cost == bill(chosen.inputs) <= 70
    assert left(chosen.inputs) <= 1.12 * min(left(one) for one in sets if bill(one) <= 70)
    assert chosen.error == pytest.approx(rmse(model, weighted(weights, seed=9), "budget"), rel=0.1)


def test_one_dear_input_can_be_the_best_use_of_a_budget():
    costs = {"x0": 1_000_000, "x1": 1, "x2": 1}
    model = fit(weighted([6, 2, 2]), key_nodes={"costs": costs, "budget": 1_000_000})
    assert variant(model, "budget").inputs == ["x0"]
    assert "Within the budget of 1,000,000, measure 1 input (x0)" in model.report.finding
    again = Model.from_bytes(model.to_bytes())
    assert again.predict([{"x0": 0.5}], variant="budget").predictions == pytest.approx(5, abs=0.3)


def test_a_budget_without_costs_counts_inputs_and_keeps_the_pinned():
    model = fit(weighted([4, 3, 2, 0]), key_nodes={"budget": 2, "keep": ["x3"]})
    assert (variant(model, "budget").inputs, variant(model, "budget").cost) == (["x0", "x3"], 2)


def test_a_bill_has_no_rounding_error():
    assert KeyNodeOptions(costs={"a": 0.1, "b": 0.2}).bill("ab") == 0.3


@pytest.mark.parametrize(
    ("key_nodes", "message"),
    [
        ({"groups": [PANEL, PANEL | {"name": "other"}]}, "'x0' is in two of"),
        ({"groups": [PANEL, PANEL | {"inputs": ["x4"]}]}, "two groups named 'panel'"),
        ({"groups": [PANEL], "costs": {"X1": 3}}, "'x1' has a price in"),
        ({"groups": [PANEL | {"inputs": ["sodium"]}]}, "sodium"),
        ({"groups": [PANEL], "budget": 0.5}, "the cheapest input costs 1"),
        ({"groups": [PANEL], "budget": 50, "keep": ["x0"]}, "in `keep` cost 60"),
        ({"budget": 3, "extract": False}, "`key_nodes.budget` needs extraction"),
    ],
)
def test_prices_that_cannot_hold_are_refused(key_nodes, message):
    with pytest.raises(InputError, match=message):
        plan(read_table(weighted([1] * 5)), options(key_nodes=key_nodes))
