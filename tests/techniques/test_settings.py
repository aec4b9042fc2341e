import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from keynodes.options.algorithm import Algorithm
from tests.techniques.support import Fitted

PRESETS = ["auto", "classic", "improved", "self_adjusting"]
OVERRIDES = [
    {"momentum": 0.8},
    {"batch_size": 1, "epochs": 8},
    {"batch_size": 32},
    {"batch_size": "full"},
    {"hidden_nodes": 10},
    {"node_batches": [6, 6]},
    {"skip_learning": True},
    {"step_rule": "fixed"},
    {"step_rule": "scaled"},
    {"step_rule": "dynamic"},
    {"step_rule": "self_adjusting"},
    {"initial_weights": "random"},
    {"initial_weights": "fitted"},
    {"direct_links": False},
    {"segments": 8},
    {"merge_nodes": True},
    {"delete_nodes": True},
    {"weight_decay": 0.001},
    {"committee": 2},
]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("override", OVERRIDES, ids=str)
def test_one_override_on_any_preset_gives_a_sound_model(preset, override):
    fitted = Fitted("line", 300, **{"preset": preset, "epochs": 300} | override)
    assert fitted.error < 0.25


@pytest.mark.parametrize(
    "algorithm",
    [
        {"hidden_nodes": 8, "node_batches": [4, 4]},
        {"hidden_nodes": 8, "merge_nodes": True},
        {"hidden_nodes": 8, "delete_nodes": True},
        {"hidden_nodes": 8, "select_nodes": True},
        {"hidden_nodes": 3, "committee": 4},
        {"step_rule": "self_adjusting", "annealing": True},
        {"step_rule": "self_adjusting", "learning_rate": 0.5},
        {"step_rule": "dynamic", "group_shrinkage": 0.1},
        {"merge_nodes": True, "node_batches": [5_000]},
        {"segments": 0, "segment_rate": 0.5},
        {"skip_learning": False, "skip_threshold": 0.2},
        {"merge_nodes": False, "merge_correlation": 0.9},
        {"delete_nodes": False, "minimum_dispersion": 0.1},
    ],
    ids=str,
)
def test_nonsense_is_refused_by_naming_the_fields(algorithm):
    with pytest.raises(ValidationError) as refusal:
        Algorithm.model_validate(algorithm)
    assert all(f"`{name}`" in refusal.value.errors()[0]["msg"] for name in algorithm)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(PRESETS), st.lists(st.sampled_from(OVERRIDES), max_size=4))
def test_an_accepted_algorithm_keeps_what_was_asked_and_survives_storage(preset, overrides):
    asked = {name: value for override in overrides for name, value in override.items()}
    try:
        algorithm = Algorithm.model_validate({"preset": preset} | asked)
    except ValidationError:
        assert "hidden_nodes" in asked and len(asked) > 1
        return
    assert algorithm.model_dump().items() >= asked.items()
    assert Algorithm.model_validate(algorithm.model_dump()) == algorithm
    assert Algorithm.model_validate_json(algorithm.model_dump_json()) == algorithm


def test_null_means_the_presets_value():
    assert Algorithm.model_validate({"preset": "classic", "epochs": None}).epochs == 5_000
    with pytest.raises(ValidationError, match="epohcs"):
        Algorithm.model_validate({"epohcs": None})


def test_every_field_is_described():
    assert [name for name, field in Algorithm.model_fields.items() if not field.description] == []


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("kind", ["curve", "noise"])
@pytest.mark.parametrize("committee", [None, 3])
def test_hidden_nodes_is_the_served_size(preset, kind, committee):
    fitted = Fitted(kind, preset=preset, hidden_nodes=10, epochs=100, committee=committee)
    assert fitted.nodes == 10
    assert not {event.kind for event in fitted.events} & {"grow", "merge", "delete"}
