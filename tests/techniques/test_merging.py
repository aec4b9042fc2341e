from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keynodes.kernels.layout import BIAS
from keynodes.training.merging import prune
from tests.techniques.support import Fitted, Parts

STRICT = {"preset": "self_adjusting", "merge_correlation": 0.9999, "minimum_dispersion": 1e-6}


def pruned(parts, network):
    sums = network.forward(parts.examples.inputs.take(parts.fold.stopping))
    return prune(network, sums, parts.examples, parts.fold, parts.recipe.algorithm, parts.log)


def assert_same_answers(parts, network, other):
    inputs = parts.examples.inputs
    np.testing.assert_allclose(network.forward(inputs), other.forward(inputs), atol=2e-5)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(
    st.sampled_from(["curve", "sectors"]),
    st.sampled_from(
        [("sigmoid", 1), ("sigmoid", -1), ("sine", -1), ("bell", -1), ("piecewise_linear", 3)]
    ),
    st.lists(st.integers(0, 3), min_size=1, max_size=4),
)
def test_an_exact_merge_leaves_the_outputs_unchanged(kind, twin, copied):
    function, factor = twin
    parts = Parts(kind, hidden_functions=[function], node_batches=[4], **STRICT)
    network = parts.nodes.take_nodes(np.array([0, 1, 2, 3, *copied]))
    network.links[:, 4:] *= factor
    smaller = pruned(parts, network)
    assert smaller.hidden_nodes == 4
    assert_same_answers(parts, smaller, network)
    assert [event.kind for event in parts.history.events] == ["merge"]


def test_a_constant_node_folds_into_the_biases():
    parts = Parts("sectors", node_batches=[5], **STRICT)
    parts.nodes.links[BIAS + 1 :, 2] = 0
    smaller = pruned(parts, parts.nodes)
    assert (smaller.links == parts.nodes.links[:, [0, 1, 3, 4]]).all()
    assert_same_answers(parts, smaller, parts.nodes)
    assert [event.kind for event in parts.history.events] == ["delete"]


def test_a_small_unbounded_node_with_large_outgoing_weights_stays():
    parts = Parts("curve", preset="self_adjusting", hidden_functions=["identity"], node_batches=[2])
    outgoing = np.full_like(parts.nodes.outgoing, 1e3)
    network = replace(parts.nodes, links=parts.nodes.links / 1e3, outgoing=outgoing)
    assert pruned(parts, network) is network
    assert not parts.history.events


def test_a_change_that_hurts_validation_is_undone():
    loose = {"merge_correlation": 0.01, "minimum_dispersion": 1e-6}
    parts = Parts("curve", preset="self_adjusting", node_batches=[3], **loose)
    parts.examples.y[:] = parts.nodes.forward(parts.examples.inputs)
    assert pruned(parts, parts.nodes) is parts.nodes
    assert parts.history.details("rollback")[0].startswith("Undid 3 ")


def test_the_last_node_stays():
    assert Fitted("noise", preset="self_adjusting", minimum_dispersion=1).nodes >= 1


@pytest.mark.parametrize("kind", ["curve", "line", "disc"])
def test_self_adjusting_shrinks_and_is_no_worse_than_classic(kind):
    fitted = Fitted(kind, preset="self_adjusting")
    sizes = fitted.series("hidden_nodes")
    assert sizes[0] == 48 and sizes[-1] == fitted.nodes < 40
    assert fitted.details("merge") and fitted.details("delete")
    assert fitted.error < 1.05 * Fitted(kind, preset="classic").error


@pytest.mark.parametrize(("off", "kind"), [("merge_nodes", "merge"), ("delete_nodes", "delete")])
def test_each_can_be_turned_off(off, kind):
    fitted = Fitted("curve", preset="self_adjusting", epochs=200, **{off: False})
    assert fitted.nodes < 48 and not fitted.details(kind)


def test_the_validation_error_is_that_of_the_pruned_model():
    fitted = Fitted("curve", preset="self_adjusting")
    error = fitted.model.description.variants[0].error
    assert np.abs(fitted.series("validation_error") / error - 1).min() < 1e-4
