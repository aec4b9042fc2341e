"""Measuring step by step asks for little, and does as its report says."""

from dataclasses import replace

import numpy as np
import pytest

from keynodes import Model
from keynodes.errors import InputError
from tests.library.support import fit, uniform

EXTRACT = {"extract": True}


def screening(rows, seed=0, shift=0):
    """Mostly plain from `x0`; the other three settle the close cases, and `x4` is useless."""
    columns, _ = uniform(rows, 5, seed)
    noise = np.random.default_rng(seed + 9).logistic(size=rows)
    return columns | {"y": noise < log_odds(columns) + shift}


def log_odds(table):
    return sum(weight * (table[f"x{i}"] - 0.5) for i, weight in enumerate([30, 9, 7, 5]))


def measure(model, table, setting=True, **query):
    """Do as the model asks until every row is settled."""
    rows = [{} for _ in table["y"]]
    for _ in range(len(table) + 1):
        answer = model.predict(rows, stepwise=setting, **query)
        for place, names in enumerate(answer.measure_next):
            assert not set(names) & set(rows[place])
            rows[place] |= {name: table[name][place].item() for name in names}
    assert not any(answer.measure_next)
    return answer, rows


def error(answer, table):
    """To be expected over the labels that these rows could have."""
    truth = 1 / (1 + np.exp(-log_odds(table)))
    return np.sqrt(np.mean((answer.probabilities[:, 1] - truth) ** 2 + truth * (1 - truth)))


def settings(model):
    return {one.name: one for one in model.report.stepwise.settings}


@pytest.fixture(scope="module")
def model():
    return Model.from_bytes(fit(screening(3_000), key_nodes=EXTRACT).to_bytes())


def test_each_setting_measures_and_errs_as_its_report_says(model):
    test = screening(3_000, seed=1)
    key, counts = error(model.predict(test, variant="key"), test), []
    for name, told in settings(model).items():
        answer, rows = measure(model, test, name)
        counts.append(np.mean([len(row) for row in rows]))
        assert counts[-1] == pytest.approx(told.mean_inputs, rel=0.06)
        assert error(answer, test) / key == pytest.approx(
            1 + told.error_change, abs=0.03 + told.error_change / 4
        )
    assert counts == sorted(counts, reverse=True) and counts[1] < 0.6 * 4


def test_a_plain_case_stops_and_a_close_one_goes_on(model):
    rows = [{}, {"x0": 0.99}, {"X0 ": 0.5}, {"x0": 0.5, "x1": None}, {"x0": None}]
    answer = model.predict(rows, stepwise=True)
    assert answer.measure_next == [["x0"], [], ["x1"], ["x2"], ["x1"]]
    assert answer.variants == [None, "top-1", "top-1", "top-2", "top-1"]
    assert answer.probabilities[:3, 1] == pytest.approx([0.5, 1, 0.5], abs=0.06)
    for place, row in enumerate(rows):
        alone = model.predict([row], stepwise=True)
        assert alone.measure_next == [answer.measure_next[place]]
        assert alone.probabilities[0] == pytest.approx(answer.probabilities[place], abs=1e-5)


def test_values_sent_out_of_turn_are_used_and_not_asked_for_again(model):
    answer = model.predict([{"x0": 0.5, "x2": 0.02}, {"x0": 0.5, "x2": 0.98}], stepwise=True)
    assert answer.measure_next == [["x1"], ["x1"]]
    assert answer.probabilities[0, 1] < 0.3 and answer.probabilities[1, 1] > 0.7
    whole = [{f"x{i}": 0.5 for i in range(5)}]
    answer = model.predict(whole, stepwise=True)
    assert answer.measure_next == [[]]
    assert answer.probabilities == pytest.approx(model.predict(whole).probabilities)


def test_messages_name_a_row_by_its_place_in_the_request(model):
    with pytest.raises(InputError, match="Row 3, column 'x1'"):
        model.predict([{}, {"x0": 0.5}, {"x0": 0.5, "x1": "high"}], stepwise=True)
    warnings = model.predict([{"xo": 0.5}, {"x0": 90}], stepwise=True).warnings
    assert "'xo'" in warnings[0] and warnings[1].startswith("Row 2, column 'x0'")


def test_a_group_is_asked_for_at_once_and_a_dear_input_last():
    prices = {
        "groups": [{"name": "g", "inputs": ["x1", "x3", "x4"], "cost": 2}],
        "costs": {"x2": 50},
    }
    model, test = fit(screening(2_000), key_nodes=EXTRACT | prices), screening(2_000, seed=1)
    steps = [(step.measure, step.cost) for step in model.report.stepwise.steps]
    assert steps == [(["x0"], 1), (["x1", "x3"], 3), (["x2"], 53)]
    bills = [1 + 2 * ("x1" in row) + 50 * ("x2" in row) for row in measure(model, test)[1]]
    assert np.mean(bills) == pytest.approx(settings(model)["balanced"].mean_cost, rel=0.15)


def test_a_cheap_copy_that_is_no_key_node_can_still_be_the_first_step():
    table = screening(800)
    table["twin"] = table["x0"] + 0.001 * table.pop("x4")
    prices = {"groups": [{"name": "g", "inputs": ["x1", "x0"], "cost": 500}], "budget": 1.5}
    model = fit(table, key_nodes=prices)
    assert len({"x0", "twin"} & set(model.report.key_nodes)) == 1
    assert model.predict([{}], stepwise=True).measure_next == [["twin"]]
    assert settings(model)["balanced"].mean_cost < 300
    settled = model.predict([dict.fromkeys(model.report.key_nodes, 0.5)], stepwise=True)
    assert settled.measure_next == [[]]


def test_rows_near_the_threshold_go_on_and_the_sensitivity_holds():
    decision = {"positive": True, "threshold": 0.03}
    model = fit(screening(3_000, shift=-6), key_nodes=EXTRACT, decision=decision)
    grid = [{"x0": x} for x in np.linspace(0, 1, 201).tolist()]
    answer = model.predict(grid, stepwise=True)
    chances, goes_on = answer.probabilities[:, 1], np.array([*map(bool, answer.measure_next)])
    assert goes_on[np.abs(chances - 0.03).argmin()] and not goes_on[np.abs(chances - 0.95).argmin()]
    assert answer.predictions == (chances >= 0.03).tolist()
    test = screening(3_000, seed=1, shift=-6)
    found = np.array(measure(model, test)[0].predictions)[test["y"]].mean()
    assert found == pytest.approx(settings(model)["balanced"].sensitivity, abs=0.015)
    assert found > 0.98


def test_a_number_stops_where_its_band_is_already_narrow():
    def table(seed):
        columns, noise = uniform(2_500, 3, seed)
        a, b, c = columns.values()
        return columns | {"y": 8 * a + (a > 0.6) * (5 * b + 4 * c - 4.5) + 0.2 * noise}

    model, test = fit(table(0), key_nodes=EXTRACT), table(1)
    answer, rows = measure(model, test, interval=0.8)
    counts = np.array([len(row) for row in rows])
    assert counts[test["x0"] < 0.5].mean() < 1.5 and counts[test["x0"] > 0.7].min() == 3
    misses = answer.predictions - test["y"], model.predict(test).predictions - test["y"]
    assert misses[0].std() < 1.05 * misses[1].std()
    assert np.mean((answer.lower <= test["y"]) & (test["y"] <= answer.upper)) > 0.75


def test_an_exposure_is_needed_from_the_first_step():
    columns, _ = uniform(800, 3)
    years = 1 + 3 * columns.pop("x2")
    y = np.random.default_rng(0).poisson(years * np.exp(2 * columns["x0"]))
    job = {"loss": "poisson", "exposure": "years", "key_nodes": EXTRACT}
    model = fit(columns | {"years": years, "y": y}, **job)
    answer = model.predict([{"years": 1}, {"years": 2}, {"years": 2, "x0": 0}], stepwise=True)
    assert answer.predictions == pytest.approx([3.2, 6.4, 2], rel=0.2)
    with pytest.raises(InputError, match="lacks 'years'"):
        model.predict([{}], stepwise=True)
    with pytest.raises(InputError, match="Row 2, column 'years'"):
        model.predict([{"years": 1, "x0": 0}, {}], stepwise=True)


def test_what_cannot_be_answered_is_refused_with_the_cause(model):
    with pytest.raises(InputError, match="one of 'careful', 'balanced'"):
        model.predict([{}], stepwise="quick")
    with pytest.raises(InputError, match="cannot go with `variant`"):
        model.predict([{}], stepwise=True, variant="key")
    with pytest.raises(InputError, match="`interval` is for models that predict numbers"):
        model.predict([{}], stepwise=True, interval=0.9)
    with pytest.raises(InputError, match=r"`key_nodes\.extract`"):
        fit(screening(100)).predict([{}], stepwise=True)
    assert model.predict([], stepwise=True).measure_next == []


def test_a_file_whose_steps_do_not_fit_is_refused(model):
    stepwise = model.report.stepwise
    broken = stepwise.model_copy(update={"steps": stepwise.steps[1:]})
    damaged = replace(model, report=model.report.model_copy(update={"stepwise": broken}))
    with pytest.raises(InputError, match="its steps do not fit"):
        Model.from_bytes(damaged.to_bytes())
