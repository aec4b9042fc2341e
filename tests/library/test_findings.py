"""The finding says what is certain and what is not, and its figures hold on new rows."""

import numpy as np
import pytest

from keynodes.key_nodes.additive import AdditiveLosses, Moments
from keynodes.key_nodes.sensitivity import NetworkLosses
from keynodes.results.metrics import RocCurve
from tests.library.support import fit, rmse, take, uniform, variant, warns

EXTRACT = {"extract": True}


def inputs_of(model):
    return {one.name: one for one in model.report.inputs}


@pytest.fixture(scope="module")
def copies():
    """`x0` is needed, `x1` has a near copy and a curved one, and the rest are useless."""
    columns, noise = uniform(800, 6)
    columns |= {
        "twin": columns["x1"] + 0.01 * columns.pop("x5"),
        "curved": np.exp(4 * columns["x1"]),
    }
    return fit(
        columns | {"y": 4 * columns["x0"] + 3 * columns["x1"] + noise / 2}, key_nodes=EXTRACT
    )


def test_certain_inputs_are_told_from_those_that_can_be_replaced(copies):
    report, inputs, alike = copies.report, inputs_of(copies), {"x1", "twin", "curved"}
    (chosen,) = set(report.key_nodes) - {"x0"}
    assert report.certain_nodes == ["x0"]
    assert {chosen, *inputs[chosen].substitutes} == alike
    assert all(inputs[name].substitutes == [chosen] for name in alike - {chosen})
    assert (inputs["x0"].selection_frequency, inputs["x0"].substitutes) == (1, [])
    assert sum(inputs[name].selection_frequency for name in alike) == pytest.approx(1, abs=0.15)
    assert all(inputs[name].selection_frequency == 0 for name in ("x2", "x3", "x4"))
    assert "x0 is certain" in report.finding and f"{chosen} (or " in report.finding
    assert "cannot decide" not in report.finding


def test_the_change_in_error_is_that_of_the_variants_and_has_an_interval(copies):
    change = copies.report.error_change
    ratio = variant(copies, "key").error / variant(copies).error
    assert change.value == pytest.approx(ratio - 1, abs=1e-4)
    assert change.lower < change.value < change.upper < change.lower + 0.1
    assert f"{change.lower:+.1%} to {change.upper:+.1%}" in copies.report.finding


@pytest.mark.parametrize("seed", [1, 2])
def test_inputs_picked_from_noise_are_neither_flattered_nor_called_certain(seed):
    columns, noise = uniform(150, 60, seed)
    model = fit(columns | {"y": noise}, key_nodes=EXTRACT)
    assert np.mean([one.error for one in model.description.variants]) > noise.std()
    assert variant(model, "key").error > 0.98 * noise.std()
    assert "The data cannot decide" in model.report.finding and warns(model, "baseline")
    assert "certain" not in model.report.finding


@pytest.mark.parametrize("seed", [2, 4])
def test_many_weak_inputs_are_neither_all_dropped_nor_said_to_harm(seed):
    """Each of the 58 is within the noise of 200 rows, but together they count."""
    random = np.random.default_rng(seed)
    y = random.random(2_200) < 0.5
    x = random.normal(size=(2_200, 60)) + y[:, None] * np.repeat([1.2, 0.4], [2, 58])
    table = {f"x{i}": column for i, column in enumerate(x.T)} | {"y": y}
    report = fit(take(table, slice(200)), key_nodes=EXTRACT).report
    assert len(report.key_nodes) >= 20
    assert report.error_change.value > -0.05


def test_an_input_that_networks_only_misuse_is_no_key_node():
    """They fit a step badly, and the misses leak into every input."""
    random = np.random.default_rng(0)
    table = {f"x{i}": column for i, column in enumerate(random.normal(size=(6, 1_500)))}
    y = 3 * table["x0"] + (table["x0"] > 0.5) * (2 * table["x1"] + table["x2"])
    model = fit(table | {"y": y + random.normal(0, 0.3, 1_500)}, key_nodes=EXTRACT)
    assert model.report.key_nodes == ["x0", "x1", "x2"]


@pytest.mark.slow
def test_both_columns_of_a_derived_input_are_key_nodes():
    random = np.random.default_rng(0)
    table = {f"x{i}": column for i, column in enumerate(random.lognormal(0, 2, (4, 1_000)))}
    y = np.sin(3 * np.log(table["x0"] / table["x1"]).clip(-3, 3)) + random.normal(0, 0.1, 1_000)
    report = fit(table | {"y": y}, effort="balanced").report
    assert sorted(report.key_nodes) == ["x0", "x1"] == sorted(report.certain_nodes)
    assert [sorted(one.inputs) for one in report.derived_inputs if one.key][:1] == [["x0", "x1"]]


@pytest.mark.slow
def test_another_seed_gives_the_same_key_nodes():
    columns, noise = uniform(700, 14)
    y = sum(columns[f"x{i}"] * weight for i, weight in enumerate([5, 4, 3, 2, 0.2, 0.1])) + noise
    found = [fit(columns | {"y": y}, key_nodes=EXTRACT, seed=seed) for seed in range(3)]
    assert [sorted(one.report.key_nodes) for one in found] == [["x0", "x1", "x2", "x3"]] * 3


def test_no_smaller_set_is_said_to_be_worse_unless_one_was_tried():
    columns, noise = uniform(200, 3)
    table = columns | {"y": sum(columns.values()) + noise / 20}
    assert "no smaller set did as well" in fit(table, key_nodes=EXTRACT).report.finding
    pinned = fit(table, key_nodes=EXTRACT | {"keep": list(columns)})
    uncut = fit(table, key_nodes=EXTRACT, algorithm={"preset": "improved", "epochs": 30})
    for report in pinned.report, uncut.report:
        assert len(report.rounds) == 1 and "no smaller set was tried" in report.finding.lower()


def test_under_time_validation_a_variants_error_is_that_of_its_own_inputs():
    """One input drives the target at first and another later, so folds choose differently."""
    columns, noise = uniform(900, 4)
    day = np.arange(900)
    y = np.where(day < 700, 9 * columns["x0"], 9 * columns["x1"]) + columns["x2"] + noise / 3
    job = {"validation": {"time": "day"}, "ignore": ["day"]}
    model = fit(columns | {"day": day, "y": y}, key_nodes=EXTRACT, **job)
    for one in model.description.variants:
        if len(one.inputs) <= 2:
            alone = fit({name: columns[name] for name in one.inputs} | {"day": day, "y": y}, **job)
            assert one.error > 0.85 * variant(alone).error


def test_forward_search_finds_a_small_set_among_near_copies():
    """Spectra whose signal is a small peak, under a level and a slope that vary far more."""
    random, place = np.random.default_rng(0), np.linspace(0, 1, 40)
    y, level, slope, other = random.normal(size=(4, 600, 1))
    peaks = y * np.exp(-(((place - 0.4) / 0.06) ** 2)) + other * np.exp(
        -(((place - 0.8) / 0.1) ** 2)
    )
    spectra = 5 * level + 2 * slope * place + 0.1 * peaks + random.normal(0, 0.002, (600, 40))
    table = {f"w{i}": column for i, column in enumerate(spectra.T)} | {"y": y[:, 0]}
    model = fit(take(table, slice(300)), key_nodes=EXTRACT)
    assert rmse(model, take(table, slice(300, None)), "top-4") < 0.1


def test_key_nodes_keep_a_rare_outcomes_ranking():
    def table(seed):
        columns, _ = uniform(6_000, 9, seed)
        risk = 2.6 * columns["x0"] + 1.3 * sum(columns[f"x{i}"] for i in range(1, 5)) - 7.2
        return columns | {"y": np.random.default_rng(seed + 9).logistic(size=6_000) < risk}

    model, test = fit(table(0), key_nodes=EXTRACT), table(1)
    key, full = (
        RocCurve(model.predict(test, variant=name).probabilities[:, 1], test["y"]).auc()
        for name in ("key", "full")
    )
    assert key > full - 0.01 and len(model.report.key_nodes) < 9


def test_row_weights_decide_which_inputs_are_key():
    columns, noise = uniform(1_000, 3)
    counts = np.arange(1_000) % 2 == 0
    y = 5 * np.where(counts, columns["x0"], columns["x1"]) + noise / 3
    table = columns | {"y": y, "w": np.where(counts, 1, 1e-4)}
    assert fit(table, weight="w", key_nodes=EXTRACT).report.key_nodes == ["x0"]


def test_a_quantile_keeps_the_input_that_moves_only_the_spread():
    columns, noise = uniform(2_000, 4)
    table = columns | {"y": 3 * columns["x0"] + 2 * columns["x1"] * noise}
    model = fit(table, loss="quantile", quantile=0.9, key_nodes=EXTRACT)
    assert sorted(model.report.key_nodes) == ["x0", "x1"]


@pytest.mark.parametrize("seed", range(3))
def test_predicted_losses_are_those_of_refitting_a_linear_model(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(500, 5)) @ random.normal(size=(5, 5))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    slopes = random.normal(size=(5, 1))
    y = x @ slopes

    def error(kept):
        return np.mean((y - x[:, kept] @ np.linalg.lstsq(x[:, kept], y)[0]) ** 2)

    moments = Moments(1e6 * x.T @ x, 1e6 * x.T @ y, 1e6 * (y**2).sum(), 10**6 * len(x))
    for losses in (
        NetworkLosses(slopes @ slopes.T, np.corrcoef(x.T)),
        AdditiveLosses(moments, list(np.arange(5)[:, None])),
    ):
        losses.drop(1)
        before = error([0, 2, 3, 4])
        rises = error([2, 3, 4]) - before, error([0, 2]) - before
        predicted = losses.each(np.array([0]))[0], losses.together(np.array([3, 4]))
        assert predicted == pytest.approx(rises, rel=1e-2)
