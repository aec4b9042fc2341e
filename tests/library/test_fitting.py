"""Ridge regression, folds, level effects and recipes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keynodes import Monitor
from keynodes.encoding.features import coarsened, number_features
from keynodes.encoding.target_encoding import level_counts, level_effects
from keynodes.options.algorithm import Algorithm
from keynodes.training import folds
from keynodes.training.growth import grow, linear_network
from keynodes.training.portfolio import Entry, make_recipe
from keynodes.training.ridge import ridge
from keynodes.training.run import Log, Run
from tests.library.reference import posed
from tests.library.support import friedman

SEEDED = settings(max_examples=40, deadline=None, derandomize=True)
KEYS = st.lists(st.integers(0, 30), min_size=10, max_size=200).filter(lambda k: len(set(k)) > 1)


def test_ridge_recovers_an_exact_line():
    x = np.random.default_rng(0).normal(5, 1, (50, 3))
    slopes = np.array([[1.0, 0], [-2, 3], [0.5, 1]])
    fit = ridge(x, x @ slopes + [4, -1])
    assert_allclose(fit.slopes, slopes, atol=1e-8)
    assert_allclose(fit.intercepts, [4, -1], atol=1e-7)


@pytest.mark.parametrize(("rows", "columns"), [(60, 4), (20, 35)])
def test_ridge_solves_its_equations_and_leaves_each_row_out(rows, columns):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, columns))
    y = x[:, :3].sum(axis=1, keepdims=True) + random.normal(size=(rows, 1))
    fit = ridge(x, y)
    pulls = x.T @ (y - x @ fit.slopes - fit.intercepts)
    penalty = (pulls * fit.slopes).sum() / (fit.slopes**2).sum()
    assert penalty > 0
    assert_allclose(pulls, penalty * fit.slopes, atol=1e-7)
    for row in range(5):
        a, b = np.delete(x, row, 0), np.delete(y, row, 0)
        centred = a - a.mean(axis=0)
        slopes = np.linalg.solve(centred.T @ centred + penalty * np.eye(columns), centred.T @ b)
        assert_allclose(fit.held_out[row], (x[row] - a.mean(axis=0)) @ slopes + b.mean(), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_ridge_takes_no_huge_slope_from_the_few_rows_where_copies_differ(seed):
    random = np.random.default_rng(seed)
    x, noise, slight = random.normal(size=(3, 2_000))
    # A small difference that every row has is learned, which takes a small penalty.
    design = np.column_stack([x, x, x + 1e-3 * slight])
    design[:3, 1] += 1e-3
    y = x + slight + 0.1 * noise + (np.arange(2_000) < 3)
    slopes = ridge(design, y[:, None]).slopes[:, 0]
    assert slopes[2] == pytest.approx(1e3, rel=0.02)
    assert slopes[0] == pytest.approx(slopes[1], abs=20)


def test_ridge_shrinks_noise_and_shares_between_copies():
    x, noise = np.random.default_rng(0).normal(size=(2, 200, 30))
    assert np.std(x @ ridge(x, noise[:, :1]).slopes) < 0.15  # least squares gives 0.39
    assert_allclose(ridge(x[:, [0, 0]], 2 * x[:, :1]).slopes, [[1], [1]], atol=1e-6)


@SEEDED
@given(KEYS)
def test_shuffled_folds_hold_each_row_out_once_and_share_out_each_class(keys):
    classes, random = np.array(keys) % 3, np.random.default_rng(0)
    made = folds.rotating_folds(folds.shuffled_parts(classes * 1.0, 5, random), 5, random)
    assert sorted(np.concatenate([fold.held_out for fold in made])) == list(range(len(keys)))
    for fold in made:
        assert sorted([*fold.training, *fold.held_out]) == list(range(len(keys)))
        counts = np.bincount(classes[fold.held_out], minlength=3)
        assert np.abs(counts - np.bincount(classes, minlength=3) / 5).max() < 2


@SEEDED
@given(KEYS, st.integers(1, 8))
def test_no_group_or_moment_straddles_a_split(keys, members):
    keys, random = np.array(keys, float), np.random.default_rng(0)
    for parts in folds.group_parts(keys, 5, random), folds.time_parts(keys, 5):
        for fold in folds.rotating_folds(parts, members, random):
            assert len(fold.training) and len(fold.held_out)
            assert set(keys[fold.training]).isdisjoint(keys[fold.held_out])


@SEEDED
@given(KEYS, st.integers(1, 8))
def test_forward_folds_learn_from_all_the_past_and_none_of_the_future(keys, members):
    times = np.array(keys, float)
    made = folds.forward_folds(times, members, np.random.default_rng(0))
    assert len(made) == members and times[made[0].held_out].max() == times.max()
    for fold in made:
        past = np.flatnonzero(times < times[fold.held_out].min())
        assert len(past) and sorted(fold.training) == list(past)


def test_a_rows_level_effect_knows_no_target_of_its_own_part():
    random = np.random.default_rng(0)
    codes, parts = random.integers(100, size=2_000), np.arange(2_000) % 5
    truth = random.normal(size=100)
    wanted = (truth[codes] + random.normal(size=2_000))[:, None].astype(np.float32)
    [(effects, held_out)] = level_effects(codes * 1.0, 100, wanted, parts)
    assert np.corrcoef(effects, truth)[0, 1] > 0.95
    wanted[parts == 0] += 5 * random.normal(size=(400, 1))
    [(_, changed)] = level_effects(codes * 1.0, 100, wanted, parts)
    assert (changed == held_out)[parts == 0].all() and (changed != held_out)[parts != 0].all()


def test_no_recipe_bends_links_that_were_asked_to_stay_straight():
    problem, _ = posed(friedman(500))
    algorithm, examples = Algorithm(segment_rate=0), problem.examples(problem.encoder.columns)
    entry, run = Entry(bend_rate=0.1, whitening=0.005), Run(Monitor())
    recipe = make_recipe(entry, problem, problem.encoder, algorithm)
    network = grow(examples, problem.folds[0], recipe, run.random(), Log(run))
    knots = slice(*problem.encoder.bounds[2:4])
    places = problem.encoder.spans.positions[knots, None]
    slopes = np.diff(network.links[knots], axis=0) / np.diff(places, axis=0)
    assert np.ptp(slopes, axis=0).max() < 1e-3 < np.abs(slopes).max()


@pytest.mark.parametrize("seed", range(4))
def test_direct_links_stay_near_on_a_new_row_where_near_copies_differ(seed):
    random = np.random.default_rng(seed)
    before, step = np.exp(0.4 * random.normal(size=3_000)), np.zeros(3_000)
    step[2:4] = 0.4, 0.1
    y = np.exp(0.3 * before + 0.3 * np.sin(2 * before)) * random.gamma(400, 1 / 400, 3_000)
    columns = {"before": before, "after": before + step, "step": step, "y": y}
    problem, _ = posed(columns, loss="poisson")
    examples, others = problem.examples(problem.encoder.columns), np.delete(np.arange(3_000), 3)
    network = linear_network(examples, folds.Fold(others[::-1], others[:0]))
    assert network.forward(examples.inputs)[3, 0] == pytest.approx(np.log(problem.y[3, 0]), abs=0.5)


def test_a_rows_level_count_is_that_of_the_other_parts():
    codes, parts = np.array([0, 0, 0, 1, 1, 2, np.nan, np.nan]), np.array([0, 0, 1, 1, 1, 0, 0, 1])
    served, held_out = level_counts(codes, 3, parts)
    assert_allclose(np.expm1(served), [3, 2, 1])
    assert_allclose(np.expm1(held_out), [2, 2, 4, 0, 0, 0, 0, 0])


def test_a_coarsened_link_is_one_that_was_measured_with_those_knots():
    values = np.random.default_rng(0).lognormal(size=5_000)
    (fine,), (direct,) = (number_features("x", values, count, True) for count in (128, 32))
    coarse = coarsened(fine, 32)
    assert coarse.knots == direct.knots
    assert_allclose(coarse.masses, direct.masses, atol=1e-9)
