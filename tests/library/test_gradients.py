"""Gradients against finite differences of the reference, and steps against textbook Adam."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keynodes.arrays import aligned_zeros
from keynodes.kernels.forward import CHUNK
from keynodes.kernels.lanes import LANES
from keynodes.kernels.layout import BLANK
from keynodes.kernels.steps import Constants, OptimizerState
from keynodes.losses import (
    AbsoluteError,
    LogLinkMean,
    QuantileLoss,
    SquaredError,
    Targets,
    TweedieDeviance,
)
from keynodes.network.blocks import from_blocks
from keynodes.options.algorithm import Algorithm
from keynodes.training.learner import Learner
from keynodes.training.recipe import Recipe
from keynodes.training.step_rules.coupling import new_bends, new_whitening
from keynodes.training.step_rules.state import initial_state
from keynodes.transfer import TRANSFER_FUNCTIONS
from tests.library.reference import (
    SMOOTH,
    activate,
    built,
    design,
    mixed_table,
    posed,
    random_network,
    row_losses,
    sigmoid,
)

ROWS = np.random.default_rng(0).permutation(400)[: 2 * CHUNK + 7]


class Case:
    """A learner, and its loss as a float64 function of what it learns."""

    def __init__(self, nodes=LANES + 5, functions=SMOOTH, classes=0, loss=None, **algorithm):
        columns = mixed_table(400, classes=classes)
        target = "y" if classes else ["y", "a"]
        problem, values = posed(columns, target=target, algorithm={"segments": 4} | algorithm)
        self.encoder, self.nodes = problem.encoder, nodes
        self.targets = problem.targets
        if loss:
            weights = np.random.default_rng(0).uniform(0, 2, 400).astype(np.float32)
            y = problem.y.clip(0)  # as a log link needs, and at a bound
            self.targets = Targets(loss if classes == 0 else self.targets.loss, y, weights)
        examples = replace(problem.examples(self.encoder.columns), targets=self.targets)
        network = random_network(self.encoder, nodes, self.targets.size, functions)
        given = network.direct_outputs(examples.inputs)
        self.learner = Learner(network, examples, given)
        self.functions = [TRANSFER_FUNCTIONS[i] for i in network.functions]
        self.read = design(self.encoder, values[:, ROWS])[0]
        self.offset, self.y = given[ROWS], self.targets.y[ROWS]

    def unpack(self, blocks):
        return [part.astype(float) for part in from_blocks(blocks, self.nodes, self.targets.size)]

    def loss(self, links, outgoing, biases):
        hidden = activate(self.functions, self.read @ built(self.encoder, links))
        losses = row_losses(self.targets.loss, self.offset + hidden @ outgoing.T + biases, self.y)
        weights = self.targets.weights(ROWS)
        return np.mean(losses if weights is None else losses * weights)

    def check(self):
        learned, random = self.unpack(self.learner.learned), np.random.default_rng(0)
        assert self.learner.differentiate(ROWS) == pytest.approx(self.loss(*learned), rel=1e-4)
        for part, gradient in zip(learned, self.unpack(self.learner.gradient), strict=True):
            # Every weight row, along a random direction over its nodes.
            for row, direction in enumerate(random.normal(size=part.shape)):
                part[row] += 1e-7 * direction
                above = self.loss(*learned)
                part[row] -= 2e-7 * direction
                slope = (above - self.loss(*learned)) / 2e-7
                part[row] += 1e-7 * direction
                assert np.sum(gradient[row] * direction) == pytest.approx(slope, 2e-3, 2e-5)


@pytest.mark.parametrize("segments", [0, 4])
@pytest.mark.parametrize("classes", [0, 2, 5])
def test_the_usual_losses_on_each_kind_of_link(segments, classes):
    Case(classes=classes, segments=segments).check()


UNIT = {"functions": ["identity"] * 2, "offsets": [0, 0], "scales": [1, 1]}
BOUNDED = UNIT | {"bounds": [(0, None), (0, 9)]}
LOSSES = [
    SquaredError(**BOUNDED),
    AbsoluteError(**UNIT),
    QuantileLoss(**BOUNDED, quantile=0.9),
    TweedieDeviance(**UNIT, power=1),
    TweedieDeviance(**UNIT, power=1.5),
    LogLinkMean(**UNIT),
]


@pytest.mark.parametrize(("classes", "loss"), [*((0, one) for one in LOSSES), (3, "weighted")])
def test_each_loss_with_row_weights(classes, loss):
    case = Case(classes=classes, loss=loss)
    case.check()
    raw = case.learner.network().forward(case.learner.examples.inputs.take(ROWS))
    assert_allclose(case.learner.errors[ROWS], case.targets.row_errors(raw, ROWS), 1e-3, 1e-4)


@pytest.mark.parametrize("function", [*SMOOTH, "piecewise_linear"])
def test_each_function_in_the_hidden_and_the_output_layer(function):
    Case(nodes=3, functions=[function], output_functions=[function]).check()


@pytest.mark.parametrize("nodes", [1, LANES, 2 * LANES + 1])
def test_node_counts_on_and_off_the_block_size(nodes):
    Case(nodes, classes=3, output_functions=["sigmoid", "sine"]).check()


def test_a_threshold_borrows_the_sigmoids_slope():
    case = Case(nodes=5, functions=["threshold"], segments=0)
    links, outgoing, _ = case.unpack(case.learner.learned)
    sums = case.read @ built(case.encoder, links)
    misses = case.offset + (sums > 0) @ outgoing.T - case.y
    deltas = misses @ outgoing * sigmoid(sums) * (1 - sigmoid(sums)) / len(ROWS)
    case.learner.differentiate(ROWS)
    plain = slice(BLANK + 1, case.encoder.bounds[len(case.encoder.numbers)])
    assert_allclose(
        case.unpack(case.learner.gradient)[0][plain], (case.read.T @ deltas)[plain], atol=1e-5
    )


class Adam:
    def __init__(self):
        self.mean = self.square = self.step = 0

    def __call__(self, gradient):
        self.step += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.98 * self.square + 0.02 * gradient**2
        size = np.sqrt(self.square / (1 - 0.98**self.step))
        return self.mean / (1 - 0.9**self.step) / (size + 1e-8)


@pytest.mark.parametrize(
    ("segments", "bend_rate", "whitening"), [(0, 0, 0), (4, 0, 0), (4, 0.5, 0), (4, 0.5, 0.3)]
)
def test_scaled_steps_are_adam_with_decoupled_decay(segments, bend_rate, whitening):
    case, twin = Case(segments=segments), Case(segments=segments)
    shape, encoder = case.learner.learned.shape, case.encoder
    shares = np.linspace(0.3, 1, shape[1], dtype=np.float32)
    state = OptimizerState(
        *(aligned_zeros(*shape) for _ in range(3)),
        np.ones((shape[0], len(encoder.columns) + 1, LANES), np.float32),
        shares,
        np.full(shape[1], 0.1, np.float32),
        np.append(encoder.owners, np.full(2 * case.targets.size, -1, np.int32)),
        np.zeros((shape[0], len(encoder.columns) + 1, LANES), np.float32),
        new_bends(case.learner, np.full(shape[1], bend_rate, np.float32)),
        new_whitening(case.learner.examples, whitening),
    )
    # What is learned is each node's own weights, plus the bends times its plain weights.
    bounds = encoder.bounds[: encoder.spans.piecewise + 1]
    plain = bounds[:-1]
    is_rise_of = np.zeros((shape[1], shape[1]))
    for first, stop in pairwise(bounds):
        is_rise_of[first + 1 : stop, first] = 1
    bends, turn = np.zeros((shape[1], 1)), np.eye(shape[1])
    bends[: len(state.bends.rises), 0] = state.bends.rises
    if whitening:
        turn[np.ix_(plain, plain)] += state.whitening.excess
    rates, order = np.array([0.01, 0.02, 0.02, 0.015, 0.005], np.float32), ROWS[:260]
    case.learner.take_steps(order, rates, state, Constants(0.9, 0.98, 0.5, 0.0, 0.0, 0.0), 0)

    learned, for_weights, for_bends = twin.learner.learned.astype(float), Adam(), Adam()
    for rate, batch in zip(rates, np.split(order, 5), strict=True):
        twin.learner.differentiate(batch)
        gradient, shared = twin.learner.gradient.astype(float), bends * is_rise_of
        change = shares[:, None] * for_weights(turn @ (gradient + shared.T @ gradient))
        own = (1 - 0.1 * rate) * (learned - shared @ learned) - rate * turn @ change
        pulls = (gradient * (is_rise_of @ learned)).sum(axis=(0, 2))
        bends -= rate * bend_rate * for_bends(pulls)[:, None]
        twin.learner.learned[:] = learned = own + bends * is_rise_of @ own
        twin.learner.rebuild()
    for found, wanted in zip(case.unpack(case.learner.learned), case.unpack(learned), strict=True):
        # Where a gradient is all but zero, its rounding decides the step.
        assert np.mean(np.abs(found - wanted) < 2e-5) > 0.99
        assert_allclose(found, wanted, atol=5e-3)


def stepped(case, **penalties):
    """What one step without a gradient leaves of the weights, once shrinkage has been measured."""
    recipe = Recipe(Algorithm(), ("bell",), (case.nodes,), 400, 1, 0.01, 1.0, 0.0, 0.0, False)
    state = initial_state(case.learner, replace(recipe, **penalties), 400, 1.0)
    for rate, steps_before in (0.0, 3), (0.01, 4):
        rates = np.array([rate], np.float32)
        case.learner.gradient[:] = 0
        case.learner.take_steps(ROWS[:0], rates, state.optimizer, state.constants, steps_before)
    return case.unpack(case.learner.learned)


def test_the_lasso_moves_each_link_weight_the_same_way_towards_zero():
    case = Case()
    before, outgoing, _ = case.unpack(case.learner.learned)
    after, same, _ = stepped(case, lasso=10.0)
    links = case.encoder.layout.links
    wanted = np.sign(before[links]) * np.maximum(np.abs(before[links]) - 0.1, 0)
    assert 0.1 < np.mean(wanted == 0) < 0.9
    assert_allclose(after[links], wanted, atol=1e-5)
    assert_allclose(same, outgoing, atol=1e-6)


@pytest.mark.parametrize("penalty", ["sparsity", "group_shrinkage"])
def test_a_group_lasso_shortens_each_group_by_the_same_length(penalty):
    case = Case()
    encoder, before = case.encoder, case.unpack(case.learner.learned)[0]
    after, squares = stepped(case, **{penalty: 5.0})[0], built(encoder, before) ** 2
    for column in range(len(encoder.columns)):
        rows = encoder.owners == column
        sizes = encoder.spans.masses[rows] @ squares[rows]
        sizes = np.sqrt(sizes if penalty == "sparsity" else sizes.mean())
        assert_allclose(after[rows], before[rows] * np.maximum(1 - 0.05 / sizes, 0), atol=1e-4)
