"""The encoder and the network's algebra, against the plain reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keynodes.encoding.encoder import MOST_PIECEWISE
from keynodes.key_nodes.contribution import plain_contribution_rates, threshold_count
from keynodes.key_nodes.influence import shuffled_outputs
from keynodes.network.network import join
from keynodes.training.node_selection import select_nodes
from keynodes.transfer import apply_functions
from tests.library.reference import (
    FORMULAS,
    design,
    forward,
    mixed_table,
    posed,
    random_network,
)
from tests.library.support import uniform

CONTINUOUS = [name for name in FORMULAS if name != "threshold"]
LINKS = pytest.mark.parametrize("segments", [0, 8])


def network_and_values(segments=8, nodes=21, outputs=2):
    problem, values = posed(mixed_table(300), algorithm={"segments": segments})
    return random_network(problem.encoder, nodes, outputs), values


def answers(network, values):
    return network.forward(network.encoder.encode(np.ascontiguousarray(values)))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1_000),
    rows=st.sampled_from([1, 3, 127, 129, 300]),
    nodes=st.integers(1, 70),
    outputs=st.integers(1, 5),
    segments=st.sampled_from([0, 1, 5, 32]),
    clip=st.booleans(),
    words=st.sampled_from([2, 90]),
)
def test_the_forward_pass_is_the_reference(seed, rows, nodes, outputs, segments, clip, words):
    algorithm = {"segments": segments, "soft_clip": clip}
    problem, values = posed(mixed_table(400, seed, words=words), algorithm=algorithm)
    network = random_network(problem.encoder, nodes, outputs, CONTINUOUS, seed)
    asked = values[:, :rows].copy()
    asked[0] *= 3  # beyond the outer knots
    asked[3, ::5], asked[:, 1::7] = -1, np.nan  # an unknown level, and empty rows
    assert_allclose(answers(network, asked), forward(network, asked), atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("name", FORMULAS)
def test_each_transfer_function_is_its_formula(name):
    z = np.linspace(-40, 40, 4_001, dtype=np.float32)[:, None]
    assert_allclose(apply_functions([name], z), FORMULAS[name](z.astype(float)), atol=1e-5)


def test_features_are_measured_on_the_column():
    columns = mixed_table(500)
    problem, values = posed(columns, inputs=["a", "skewed", "count", "word"])
    encoder, known = problem.encoder, columns["skewed"][~np.isnan(columns["skewed"])]
    skewed, count = encoder.numbers[1:]
    assert (skewed.mean, skewed.deviation) == pytest.approx((known.mean(), known.std()))
    assert skewed.median == np.sort(known)[len(known) // 2]
    assert len(count.knots) == 4
    read = design(encoder, values)[0].mean(axis=0)
    for index, feature in enumerate(encoder.features):
        if feature is not skewed:  # whose gaps read the median's knots
            assert_allclose(read[slice(*encoder.bounds[index : index + 2])], feature.masses, 1e-4)


@LINKS
def test_shuffled_sums_are_those_of_really_shuffling(segments):
    network, values = network_and_values(segments)
    partners = np.random.default_rng(0).permutation(values.shape[1])
    sums = shuffled_outputs(network, network.encoder.encode(values), partners)
    for column, own in enumerate(sums):
        shuffled = values.copy()
        shuffled[column] = values[column, partners]
        assert_allclose(own, forward(network, shuffled), atol=1e-4)


@LINKS
@pytest.mark.parametrize("kept", [[0], [3], [1, 4], [0, 2, 3, 4]])
def test_taking_columns_equals_zeroing_the_others(segments, kept):
    network, values = network_and_values(segments)
    encoder = network.encoder
    names = [encoder.columns[i] for i in kept]
    zeroed = encoder.zero(encoder.encode(values), set(encoder.columns) - set(names))
    smaller = network.take_columns(names)
    assert_allclose(answers(smaller, values[kept]), network.forward(zeroed), atol=1e-5)
    assert np.abs(network.forward(zeroed) - answers(network, values)).max() > 0.01


def test_taking_few_of_many_columns_turns_plain_links_into_knots():
    columns, noise = uniform(200, MOST_PIECEWISE + 1)
    problem, values = posed(columns | {"y": noise})
    network, encoder = random_network(problem.encoder, 9, 1), problem.encoder
    smaller = network.take_columns(encoder.columns[:3])
    assert smaller.encoder.piecewise and not encoder.piecewise
    zeroed = encoder.zero(encoder.encode(values), encoder.columns[3:])
    assert_allclose(answers(smaller, values[:3]), network.forward(zeroed), atol=1e-5)


def test_joined_networks_answer_their_weighted_sum():
    first, values = network_and_values()
    second = random_network(first.encoder, 40, 2, CONTINUOUS, seed=1)
    wanted = 0.25 * forward(first, values) + 2 * forward(second, values)
    assert_allclose(answers(join([first, second], [0.25, 2]), values), wanted, atol=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("share", [0.002, 0.05])
def test_node_selection_stays_within_its_allowance(classes, share):
    problem, values = posed(mixed_table(3_000, classes=classes), algorithm={"segments": 0})
    targets, examples = problem.targets, problem.examples(problem.encoder.columns)
    network = random_network(problem.encoder, 300, targets.size, ["sigmoid", "bell"])
    before = targets.loss.inverse_link(answers(network, values))
    allowed = share * before.var(axis=0).sum()
    smaller = select_nodes(network, examples, allowed, np.random.default_rng(0))
    assert smaller.hidden_nodes < 240
    # The allowance is judged on a sample of the rows.
    assert targets.loss.row_errors(answers(smaller, values), before).mean() < 1.25 * allowed


def test_node_selection_keeps_a_network_that_has_nothing_to_spare():
    problem, _ = posed(mixed_table(500))
    network, examples = random_network(problem.encoder, 40, 1), problem.examples(mixed_table(10))
    assert select_nodes(network, examples, 1e-12, np.random.default_rng(0)).hidden_nodes == 40


def test_the_papers_rate_is_the_share_of_absolute_weights():
    columns, noise = uniform(100, 4)
    network = random_network(
        posed(columns | {"y": noise}, algorithm={"segments": 0})[0].encoder, 7, 2
    )
    weights = np.hstack([network.links[2:], network.direct_links.T[2:], network.trend.T])
    sums = np.abs(weights).sum(axis=1)
    assert_allclose(plain_contribution_rates(network), sums / sums.sum(), 1e-5)


@pytest.mark.parametrize(("threshold", "count"), [(0.1, 1), (0.6, 1), (0.9, 2), (0.91, 3), (1, 3)])
def test_the_threshold_takes_the_fewest_rates_that_reach_it(threshold, count):
    assert threshold_count(np.array([0.6, 0.3, 0.1]), threshold) == count


@pytest.mark.parametrize("seed", range(2))
def test_node_selection_is_stable_among_a_thousand_near_copies(seed):
    columns, noise = uniform(600, 2, seed)
    columns = {name: (4 * values).round() for name, values in columns.items()}
    problem, values = posed(columns | {"y": noise}, algorithm={"segments": 0})
    network = random_network(problem.encoder, 1_500, 1, ["sigmoid", "piecewise_linear"], seed)
    examples, before = problem.examples(problem.encoder.columns), answers(network, values)

    with np.errstate(over="raise", invalid="raise"):
        smaller = select_nodes(network, examples, 1e-13, np.random.default_rng(0))

    assert_allclose(answers(smaller, values), before, atol=1e-3 * before.std())
