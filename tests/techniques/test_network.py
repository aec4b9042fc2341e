"""Direct links, transfer functions, initial weights and growth."""

import re
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from keynodes.options.algorithm import TransferFunction
from keynodes.training.growth import grow
from keynodes.transfer import function_codes
from tests.techniques.support import Fitted, Parts

FUNCTIONS = list(get_args(TransferFunction))


def grown(parts, **changes):
    recipe, random = replace(parts.recipe, **changes), np.random.default_rng(0)
    return grow(parts.examples, parts.fold, recipe, random, parts.log)


@pytest.mark.parametrize(("kind", "good"), [("line", 0.03), ("sides", 0.04), ("sectors", 0.08)])
def test_direct_links_fit_what_is_linear_without_steps(kind, good):
    idle = {"preset": "classic", "initial_weights": "fitted", "epochs": 1, "learning_rate": 1e-9}
    assert Fitted(kind, direct_links=True, **idle).error < good
    assert Fitted(kind, direct_links=False, **idle).error > 0.4


@pytest.mark.parametrize("preset", ["auto", "improved"])
@pytest.mark.parametrize("function", [name for name in FUNCTIONS if name != "identity"])
def test_each_bent_hidden_function_learns_a_curve(preset, function):
    assert Fitted("disc", preset=preset, segments=0, hidden_functions=[function]).error < 0.15


def test_identity_nodes_stay_linear():
    assert Fitted("disc", preset="improved", hidden_functions=["identity"]).error > 0.3
    assert Fitted("line", preset="classic", hidden_functions=["identity"]).error < 0.03


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_output_function_learns(function):
    assert Fitted("sides", preset="improved", output_functions=[function]).error < 0.05
    if function != "threshold":  # which has only two answers
        assert Fitted("curve", preset="improved", output_functions=[function]).error < 0.2


def test_output_functions_mix():
    assert Fitted("sectors", output_functions=["sigmoid", "bell", "sine"]).error < 0.06


def test_functions_take_turns_across_batches():
    parts = Parts("curve", preset="improved", hidden_functions=FUNCTIONS, epochs=100)
    network = grown(parts, node_batches=(4, 4))
    assert (network.functions == function_codes(FUNCTIONS, 8)).all()


def test_a_new_batch_leaves_the_earlier_nodes_as_they_are():
    parts = Parts("curve", preset="improved", epochs=100)
    first, both = grown(parts, node_batches=(4,)), grown(parts, node_batches=(4, 4))
    assert both.hidden_nodes == 8
    assert (both.links[:, :4] == first.links).all()
    assert (both.outgoing[:, :4] == first.outgoing).all()


@pytest.mark.parametrize("initial_weights", ["fitted", "random"])
@pytest.mark.parametrize("kind", ["curve", "line", "noise"])
def test_growth_stops_and_its_events_tell_what_was_kept(kind, initial_weights):
    fitted = Fitted(kind, preset="improved", initial_weights=initial_weights)
    pattern = r"to (\d+): the validation error went from (\S+) to (\S+)\."
    sizes, before, after = np.array(
        [re.search(pattern, detail).groups() for detail in fitted.details("grow")], float
    ).T
    assert list(sizes) == list(range(4, fitted.nodes + 1, 4)) and fitted.nodes < 48
    assert (after <= before).all() and before[1:] == pytest.approx(after[:-1], rel=1e-3)
    assert after[-1] == pytest.approx(fitted.model.description.variants[0].error, rel=1e-3)


def test_random_weights_lie_within_a_half():
    nodes = Parts("curve", preset="classic").nodes
    assert 0.45 < np.abs(nodes.links).max() <= 0.5 and 0.3 < np.abs(nodes.outgoing).max() <= 0.5


def test_fitted_weights_put_each_threshold_through_a_row():
    parts = Parts("curve", preset="improved", hidden_functions=["sigmoid"], hidden_nodes=300)
    values = parts.nodes.node_values(parts.examples.inputs.take(parts.rows))
    assert np.abs(values - 0.5).min(axis=0).max() < 1e-5
    assert not parts.nodes.forward(parts.examples.inputs).any()
