"""Selecting an ensemble from the portfolio, screening columns, and refitting on all rows."""

from dataclasses import replace

import numpy as np
import pytest

from keynodes import Monitor
from keynodes.losses import SquaredError, Targets
from keynodes.options.algorithm import Algorithm
from keynodes.training.association import screen_columns
from keynodes.training.auto import refit_committee, train_committee
from keynodes.training.checkpoint import load_committee, save_committee
from keynodes.training.ensemble_selection import cross_fitted_ensemble, select_ensemble
from keynodes.training.growth import grow, grow_from
from keynodes.training.portfolio import Entry, load_portfolio, make_recipe
from keynodes.training.run import Log, Run
from keynodes.training.screening import narrow, widen
from keynodes.training.trials import Trials
from tests.library.reference import posed
from tests.library.support import fit, friedman, rmse, uniform, variant


def targets_of(y, weights=None):
    return Targets(SquaredError.fit(y), y.astype(np.float32), weights)


def cluttered(rows, columns, seed=0):
    table, (useless, _) = friedman(rows, seed=seed), uniform(rows, columns, seed + 100)
    return table | {f"useless_{name}": values for name, values in useless.items()}


@pytest.fixture(scope="module")
def trained():
    problem, _ = posed(friedman(300))
    return problem, train_committee(problem, Algorithm(epochs=20), "balanced", Run(Monitor()))


def test_the_portfolios_names_are_distinct():
    names = [entry.name for entry in load_portfolio()]
    assert len(set(names)) == len(names)


def test_selection_mixes_errors_that_cancel_in_their_right_shares():
    y, miss, noise = np.random.default_rng(0).normal(size=(3, 500, 1))
    raw = np.array([y + miss, y - 3 * miss, y + 5 * noise], np.float32)
    picks = select_ensemble(raw, np.arange(500), targets_of(y), 8, np.ones(3))
    assert np.bincount(picks, minlength=3).tolist() == [6, 2, 0]


def test_selection_follows_the_rows_weights():
    y, is_first = np.random.default_rng(0).normal(size=(100, 1)), np.arange(100)[:, None] < 20
    raw = np.array([y + is_first, y + ~is_first], np.float32)
    weights = np.where(is_first[:, 0], 4.6, 0.1).astype(np.float32)
    for given, best in (None, 0), (weights, 1):
        assert select_ensemble(raw, np.arange(100), targets_of(y, given), 1, np.ones(2)) == [best]


def test_picking_among_many_guesses_does_not_flatter_the_score():
    random, rows = np.random.default_rng(0), np.arange(100)
    y, guesses = random.normal(size=(100, 1)), random.normal(size=(300, 100, 1)).astype(np.float32)
    job = guesses, rows, targets_of(y), 20, np.ones(300)
    assert np.mean((guesses[select_ensemble(*job)].mean(axis=0) - y) ** 2) < 0.7 * y.var()
    assert np.mean((cross_fitted_ensemble(*job) - y) ** 2) > 0.95 * y.var()


def test_served_members_learn_from_every_row_and_the_others_score_every_row(trained):
    _, committee = trained
    assert sorted(committee.members[0].spec.fold.training) == list(range(300))
    scored = np.concatenate([member.spec.fold.held_out for member in committee.cv_members])
    assert sorted(scored) == committee.held_out.rows.tolist() == list(range(300))


def test_extraction_gets_the_same_recipe_under_every_seed_where_none_is_far_better():
    columns, noise = uniform(1_500, 4)
    problem, _ = posed(columns | {"y": np.sin(8 * columns["x0"]) + noise})
    committees = [
        train_committee(problem, Algorithm(), "balanced", Run(Monitor(), s)) for s in (0, 1, 2)
    ]
    first = load_portfolio()[0].name
    assert {one.cv_members[0].spec.recipe.name for one in committees} == {first}
    assert any(one.members[0].spec.recipe.name != first for one in committees)


def test_a_saved_committee_goes_on_as_it_would_have(trained):
    problem, committee = trained
    again = load_committee(save_committee(committee), problem)
    first, second = (
        refit_committee(one, problem, ["x0", "x1", "x3"], Run(Monitor()))
        for one in (committee, again)
    )
    assert first.columns == ("x0", "x1", "x3") and save_committee(first) == save_committee(second)


def test_a_fixed_last_epoch_gives_the_weights_that_validation_chose():
    columns, noise = uniform(300, 4)
    problem, _ = posed(columns | {"y": np.sin(12 * columns["x0"]) + noise / 2})
    examples, fold, run = problem.examples(list(columns)), problem.folds[0], Run(Monitor())
    recipe = make_recipe(Entry(passes=0.3), problem, problem.encoder, Algorithm())
    network, epoch = grow_from(None, examples, fold, recipe, run.random(), Log(run))
    blind = fold._replace(held_out=fold.held_out[:0])
    again = grow(examples, blind, replace(recipe, stop_epoch=epoch), run.random(), Log(run))
    assert 0 < epoch < recipe.epochs and np.array_equal(network.links, again.links)


def test_the_jobs_settings_override_every_entry():
    problem, _ = posed(friedman(300))
    algorithm = Algorithm(learning_rate=0.07, weight_decay=0.5, hidden_functions=["sine"])
    for entry in load_portfolio():
        recipe = make_recipe(entry, problem, problem.encoder, algorithm)
        assert (recipe.learning_rate, recipe.weight_decay) == (0.07, 0.5)
        assert recipe.hidden_functions == ("sine",)


def test_screening_finds_weak_columns_behind_strong_ones():
    problem, _ = posed(cluttered(250, 400))
    kept = screen_columns(problem.examples(problem.encoder.columns), np.arange(250))
    assert {"x0", "x1", "x2", "x3", "x4"} <= set(kept) and len(kept) < 10


@pytest.mark.parametrize("useless", [3, 120])  # piecewise links, and plain ones
def test_a_widened_network_answers_as_the_narrow_one(useless):
    table = cluttered(200, useless)
    table |= {
        name: np.array(["a", "b", "c"])[np.arange(200) // k % 3] for k, name in [(1, "p"), (7, "q")]
    }
    problem, _ = posed(table)
    whole, run = problem.examples(problem.encoder.columns), Run(Monitor())
    part = narrow(whole, ["x1", "x3", "q"])
    recipe = make_recipe(Entry(passes=0.1), problem, part.encoder, Algorithm())
    network = grow(part, problem.folds[0], recipe, run.random(), Log(run))
    raw = network.forward(part.inputs)
    assert raw.std() > 0.5
    assert widen(network, whole.encoder).forward(whole.inputs) == pytest.approx(raw, abs=1e-4)


def test_fast_learns_among_hundreds_of_useless_columns_and_says_how_well():
    model = fit(cluttered(250, 400), effort="fast")
    error = rmse(model, cluttered(1_000, 400, seed=1))
    assert error < 2.1  # the best straight line on the useful columns gives 2.6
    assert 0.85 < variant(model).error / error < 1.5


def test_hubers_loss_sees_past_rare_large_errors_and_still_predicts_the_mean():
    columns, noise = uniform(1_500, 3)
    truth = np.sin(6 * columns["x0"]) + columns["x1"] * columns["x2"]
    shocks = 8 * (np.random.default_rng(1).random(1_500) < 0.1)
    problem, _ = posed(columns | {"y": truth + noise / 10 + shocks})
    examples, run, misses = problem.examples(list(columns)), Run(Monitor()), []
    for huber in 0, 0.2:
        recipe = make_recipe(Entry(huber=huber), problem, problem.encoder, Algorithm())
        network = grow(examples, problem.folds[0], recipe, run.random(), Log(run))
        misses.append(problem.targets.loss.decode(network.forward(examples.inputs))[:, 0] - truth)
    assert misses[1].mean() == pytest.approx(shocks[problem.folds[0].training].mean(), abs=0.03)
    assert misses[1].std() < 0.7 * misses[0].std()


@pytest.mark.parametrize(
    ("rows", "inputs", "asked", "segments"),
    [(1_000, 5, None, 32), (4_000, 5, None, 80), (9_000, 5, None, 128), (9_000, 5, 32, 32)],
)
def test_more_rows_get_finer_links(rows, inputs, asked, segments):
    problem, _ = posed(friedman(rows, inputs - 5), algorithm={"segments": asked})
    assert {len(number.knots) - 1 for number in problem.encoder.numbers} == {segments}


@pytest.mark.parametrize(("noise_size", "is_noisy"), [(3, True), (0.1, False)])
def test_large_recipes_are_tried_only_where_noise_leaves_them_a_gain(
    noise_size, is_noisy, monkeypatch
):
    tried, fit_trials = set(), Trials.fit

    def spy(trials, folds, stage):
        tried.update(trials.recipes[one].name for one in folds)
        fit_trials(trials, folds, stage)

    monkeypatch.setattr(Trials, "fit", spy)
    columns, noise = uniform(300, 3)
    problem, _ = posed(columns | {"y": 3 * columns["x0"] + noise_size * noise})
    train_committee(problem, Algorithm(epochs=20), "balanced", Run(Monitor()))
    assert (max(entry.cost for entry in load_portfolio() if entry.name in tried) <= 2) == is_noisy
