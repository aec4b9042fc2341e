"""Derived inputs in a network, against plain NumPy. `test_derived_search.py` finds them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keynodes.encoding.derivations import DerivedInput
from keynodes.encoding.encoder import MOST_PIECEWISE
from keynodes.inference.shapley import Explainer
from keynodes.key_nodes.influence import shuffled_outputs
from keynodes.training.derived.features import measure, with_features
from tests.library.reference import forward, mixed_table, posed, random_network
from tests.library.support import uniform

LINKS = pytest.mark.parametrize("segments", [0, 8])
DERIVED = [
    DerivedInput("ratio", "a", "count"),
    DerivedInput("category", "count", "count"),
    DerivedInput("difference", "skewed", "a"),
    DerivedInput("product", "count", "skewed"),
    DerivedInput("category", "word", "count"),
]


def extended(problem, derived, segments=8):
    parts = np.arange(len(problem.y)) % 5
    added = [pair for one in derived for pair in measure(one, problem, segments, parts)]
    return with_features(problem, added)


def network_and_values(segments, derived=DERIVED):
    problem, values = posed(mixed_table(300), algorithm={"segments": segments})
    problem = extended(problem, derived, segments)
    return random_network(problem.encoder, 20, 1), values, problem


def answers(network, values):
    return network.forward(network.encoder.encode(values))


@LINKS
def test_the_kernel_derives_what_numpy_does(segments):
    network, values, _ = network_and_values(segments)
    odd, random = values.copy(), np.random.default_rng(0)
    cells = random.random(odd[:3].shape) < 0.5
    odd[:3][cells] = random.choice([0.0, -0.0, np.nan, 1e-300, -7.5, 2.0], cells.sum())
    odd[3, :20], odd[3, 20:40] = -1, np.nan
    assert set(network.encoder.derived_inputs) == set(DERIVED)
    for rows in values, odd:
        assert_allclose(answers(network, rows), forward(network, rows), atol=1e-4)


def test_a_ratio_stays_near_its_range_whatever_it_is_divided_by():
    _, values, problem = network_and_values(8, DERIVED[:1])
    ratios = values[0, values[2] > 0] / values[2, values[2] > 0]
    margin, (feature,) = 0.2 * np.ptp(ratios), problem.encoder.numbers[problem.encoder.pairs]
    found = feature.formula.apply(np.array([1, 1, -1, 0, 1.0]), np.array([0, -0.0, 0, 0, 1e-300]))
    low, high = ratios.min() - margin, ratios.max() + margin
    assert_allclose(found, [high, high, low, np.nan, high])


@LINKS
@pytest.mark.parametrize(
    ("kept", "left"),
    [([0], []), ([0, 1], ["skewed - a"]), ([2, 3, 4], ["count as a category", "word & count"])],
)
def test_a_derived_input_exists_only_with_all_its_columns(segments, kept, left):
    network, values, problem = network_and_values(segments)
    encoder = network.encoder
    names = [encoder.columns[i] for i in kept]
    smaller = network.take_columns(names)
    zeroed = encoder.zero(encoder.encode(values), set(encoder.columns) - set(names))
    assert [one.name for one in smaller.encoder.derived_inputs] == left
    assert_allclose(answers(smaller, values[kept]), network.forward(zeroed), atol=1e-5)
    within = encoder.features_within(names)[: len(encoder.numbers)]
    whole = problem.examples(encoder.columns).inputs.unclipped
    assert_allclose(problem.examples(names).inputs.unclipped, whole[:, within])


def test_derived_inputs_do_not_cost_a_table_its_piecewise_links():
    columns, noise = uniform(50, MOST_PIECEWISE)
    problem, _ = posed(columns | {"y": noise})
    assert extended(problem, [DerivedInput("ratio", "x0", "x1")]).encoder.piecewise


@LINKS
def test_shuffling_a_column_derives_its_pairs_again(segments):
    network, values, _ = network_and_values(segments)
    encoder, partners = network.encoder, np.random.default_rng(0).permutation(values.shape[1])
    ends = encoder.feature_columns[: len(encoder.numbers)]
    derived = [
        feature.formula.apply(*values[own])
        for feature, own in zip(encoder.numbers, ends, strict=True)
        if feature.is_derived
    ]
    raw = shuffled_outputs(network, encoder.encode(values), partners, np.vstack([values, *derived]))
    for column, own in enumerate(raw):
        shuffled = values.copy()
        shuffled[column] = values[column, partners]
        assert_allclose(own, forward(network, shuffled), atol=1e-4)


@LINKS
def test_effects_are_those_of_really_changing_one_column_at_a_time(segments):
    network, values, problem = network_and_values(segments)
    loss, reference, asked = problem.targets.loss, values[:, :6], values[:, 100:103]
    explainer = Explainer(network, loss, reference)
    baselines, effects = explainer.explain(asked, None)
    expected = np.zeros(effects.shape)
    for walk, order in enumerate(explainer.orders):
        rows = reference[:, [walk // 2] * 3]
        for column in order:
            before = forward(network, rows)
            rows[column] = asked[column]
            expected[:, column] += (forward(network, rows) - before) * loss.scales / 12
    assert_allclose(effects, expected, atol=1e-4)
    assert_allclose(baselines[0], loss.decode(answers(network, reference)).mean(0), atol=1e-4)


def test_a_pair_shares_its_weights_between_its_columns():
    encoder = network_and_values(8, DERIVED[:1])[0].encoder
    amounts = np.zeros(len(encoder.features))
    amounts[encoder.pairs] = 1
    assert encoder.by_column(amounts).tolist() == [0.5, 0, 0.5, 0, 0]


@pytest.mark.parametrize("derived", [DERIVED[1], DERIVED[4]])
def test_no_row_reads_a_target_of_its_own_part(derived):
    problem, _ = posed(mixed_table(300))
    before = extended(problem, [derived]).values[-1]
    problem.y[::5] += 3 * problem.values[2, ::5, None] ** 2
    after = extended(problem, [derived]).values[-1]
    assert_allclose(after[::5], before[::5])
    assert not np.allclose(after[1::5], before[1::5])
