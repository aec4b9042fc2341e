"""Extraction finds the inputs that are known to matter, and its report says what was done."""

import numpy as np
import pytest

from keynodes.key_nodes.contribution import plain_contribution_rates
from keynodes.key_nodes.exchange import Exchange
from tests.library.support import TRUE_INPUTS, fit, friedman, rmse, uniform, variant

EXTRACT = {"extract": True}


@pytest.fixture(scope="module")
def model():
    return fit(friedman(3_000, useless=7), effort="balanced")


def twins(rows=800):
    """`dear` and `cheap` are one quantity, and `dear` measures it a little better."""
    columns, noise = uniform(rows, 4)
    dear = columns.pop("x0")
    cheap = dear + 0.01 * (columns.pop("x3") - 0.5)
    return columns | {"dear": dear, "cheap": cheap, "y": 4 * dear + 2 * columns["x1"] + noise / 3}


def test_friedmans_key_nodes_are_exactly_the_true_inputs(model):
    assert set(model.report.key_nodes) == TRUE_INPUTS
    assert "Measure 5 inputs" in model.report.finding
    new = friedman(3_000, useless=7, seed=1)
    only = {name: new[name] for name in (*TRUE_INPUTS, "y")}
    assert rmse(model, only, "key") < 1.07  # the noise alone is 1
    assert variant(model, "key").error == pytest.approx(rmse(model, only, "key"), rel=0.07)


def test_the_report_adds_up(model):
    report = model.report
    rates = [one.contribution for one in report.inputs]
    assert rates == sorted(rates, reverse=True) and sum(rates) == pytest.approx(1)
    assert [one.cumulative for one in report.inputs] == pytest.approx(np.cumsum(rates))
    count = len(report.threshold_nodes)
    assert sum(rates[: count - 1]) < 0.9 <= sum(rates[:count])
    assert {one.name for one in report.inputs if one.key} == TRUE_INPUTS
    assert sum(one.permutation_importance for one in report.inputs if not one.key) < 0.01
    assert all(one.replaced_by is None for one in report.inputs)
    for one in report.rounds:
        served = variant(model, one.variant)
        assert served.inputs == one.inputs
        assert served.error == pytest.approx(one.validation_error, rel=1e-4)


def test_useless_inputs_pass_both_verifications(model):
    checks = model.report.verification
    assert checks.original == pytest.approx(variant(model).error, rel=1e-4)
    assert checks.retrained == pytest.approx(variant(model, "key").error, rel=1e-4)
    assert checks.zeroed_at_test == pytest.approx(checks.original, rel=0.05)
    assert checks.zeroed_in_training == pytest.approx(checks.retrained, rel=0.05)


def test_zeroing_a_twin_harms_until_the_network_is_retrained():
    checks = fit(twins(), key_nodes=EXTRACT | {"costs": {"dear": 100}}).report.verification
    assert checks.zeroed_at_test > 1.3 * checks.original
    assert checks.zeroed_in_training < 1.05 * checks.original


@pytest.mark.parametrize(("kept", "dropped"), [("cheap", "dear"), ("dear", "cheap")])
def test_of_two_twins_the_one_that_costs_less_is_kept(kept, dropped):
    model = fit(twins(), key_nodes=EXTRACT | {"costs": {dropped: 100, kept: 2}})
    assert set(model.report.key_nodes) == {kept, "x1"}
    assert (variant(model, "key").cost, variant(model).cost) == (3, 104)
    stand_ins = {one.name: one.replaced_by for one in model.report.inputs if not one.key}
    assert stand_ins == {dropped: kept, "x2": None}


def test_each_asked_size_gets_a_variant_and_pinned_inputs_stay():
    model = fit(friedman(1_000, useless=10), key_nodes={"sizes": [15, 13, 6, 2], "keep": ["X9"]})
    for size in 15, 13, 6, 2:
        assert len(variant(model, f"top-{size}").inputs) == size
    assert set(variant(model, "top-6").inputs) == TRUE_INPUTS | {"x9"}
    assert variant(model, "top-2").inputs == ["x3", "x9"]
    assert all("x9" in one.inputs for one in model.description.variants)


def test_a_wider_tolerance_takes_the_smallest_round_within_it():
    report = fit(friedman(600), key_nodes=EXTRACT | {"tolerance": 1.2}).report
    best = min(one.search_error for one in report.rounds)
    within = [one.inputs for one in report.rounds if one.search_error <= 2.2 * best]
    assert sorted(report.key_nodes) == min(within, key=len) and len(report.key_nodes) < 5


def test_without_extraction_there_are_only_rates():
    model = fit(friedman(300))
    assert list(model.networks) == ["full"] and model.report.threshold_nodes
    assert (model.report.key_nodes, model.report.rounds) == ([], [])
    assert model.report.verification is None


@pytest.mark.parametrize("preset", ["classic", "improved", "self_adjusting"])
def test_the_papers_presets_cut_by_the_papers_rate_and_threshold(preset):
    algorithm, key_nodes = {"preset": preset, "epochs": 60}, EXTRACT | {"threshold": 0.75}
    model = fit(friedman(300, useless=5), algorithm=algorithm, key_nodes=key_nodes)
    rounds = model.report.rounds
    assert len(rounds) > 1 and sorted(model.report.threshold_nodes) == rounds[1].inputs
    for one, following in zip(rounds, [*rounds[1:], rounds[-1]], strict=True):
        rates = plain_contribution_rates(model.networks[one.variant])
        order = np.argsort(-rates)
        count = 1 + np.argmax(np.cumsum(rates[order]) >= 0.75)
        assert sorted(np.array(one.inputs)[order[:count]]) == following.inputs


def test_a_traded_set_is_served_and_has_its_own_figures(monkeypatch):
    monkeypatch.setattr(Exchange, "at_same_size", lambda *_: frozenset(["x2", "x4"]))
    model, test = fit(friedman(600), effort="balanced", key_nodes={"sizes": [2]}), friedman(2_000)
    assert variant(model, "top-2").inputs == ["x2", "x4"]
    assert [one.inputs for one in model.report.rounds if len(one.inputs) == 2] == [["x2", "x4"]]
    assert variant(model, "top-2").error == pytest.approx(rmse(model, test, "top-2"), rel=0.1)
