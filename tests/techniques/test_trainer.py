"""The presets, the history, divergence and stopping."""

import tracemalloc

import numpy as np
import pytest

from keynodes import Monitor, TrainingError, read_table, train
from keynodes.training import paced_learner
from keynodes.training.trainer import train_nodes
from tests.techniques.support import Fitted, History, Parts, columns, count_rows, options_for


def test_classic_runs_all_its_epochs_with_nothing_added():
    fitted = Fitted("curve", preset="classic")
    epochs = fitted.series("epoch")
    assert (epochs[0], epochs[-1], fitted.nodes) == (0, 5_000, 16)
    assert (np.diff(epochs) <= np.maximum(10, 0.05 * epochs[1:])).all()
    for name, value in ("learning_rate", 0.1), ("momentum", 0), ("skipped", 0):
        assert fitted.series(name) == pytest.approx(value)
    assert [event.kind for event in fitted.events] == ["round"]


@pytest.mark.parametrize("kind", ["curve", "line", "disc"])
def test_improved_reaches_classics_error_in_a_tenth_of_the_epochs(kind):
    goal = Fitted(kind, preset="classic").points[-1].training_error
    assert Fitted(kind, preset="improved").epochs_to(goal) <= 500


def test_improved_shows_its_techniques_in_the_history():
    fitted = Fitted("curve", preset="improved")
    for name in "learning_rate", "momentum", "skipped", "hidden_nodes":
        assert len(set(fitted.series(name))) > 1
    assert fitted.details("grow") and fitted.details("rollback")


@pytest.mark.parametrize("preset", ["classic", "improved", "self_adjusting"])
def test_a_preset_extracts_key_nodes_the_same_on_any_threads(preset):
    options = options_for({"preset": preset, "committee": 2}, key_nodes={"extract": True})
    table = read_table(columns("curve", 300))
    one, two = (train(table, options, threads=threads) for threads in (1, 2))
    assert one.to_bytes() == two.to_bytes()
    assert {"a", "b"} <= set(one.report.key_nodes)


@pytest.mark.parametrize("skip_learning", [False, True])
def test_the_training_error_is_of_the_current_weights_on_every_row(skip_learning):
    parts = Parts("sides", preset="classic", epochs=300, skip_learning=skip_learning)
    examples, fold = parts.examples, parts.fold
    network = train_nodes(
        parts.nodes, parts.offset, examples, fold, parts.recipe, parts.random, parts.log
    ).network
    errors = examples.targets.loss.row_errors(network.forward(examples.inputs), examples.y)
    best = min(parts.history.points, key=lambda point: point.validation_error)
    assert best.training_error == pytest.approx(np.sqrt(errors[fold.training].mean()), rel=1e-4)
    assert best.validation_error == pytest.approx(np.sqrt(errors[fold.stopping].mean()), rel=1e-4)


def test_a_long_fit_has_a_bounded_history():
    fitted = Fitted("curve", 30, preset="classic", step_rule="dynamic", epochs=20_000)
    assert fitted.points[-1].epoch == 20_000 and len(fitted.points) < 200
    assert 5 < len(fitted.details("rollback")) < 50


def test_patience_ends_a_fit_that_gains_nothing():
    assert Fitted("noise", preset="classic", patience=50).points[-1].epoch < 1_000


@pytest.mark.parametrize("rate", [30, 1e6])
@pytest.mark.parametrize("kind", ["curve", "disc"])
@pytest.mark.parametrize(
    "algorithm",
    [
        {},
        {"preset": "classic", "epochs": 1_000},
        {"preset": "classic", "epochs": 1_000, "output_functions": ["sigmoid"]},
        {"preset": "classic", "epochs": 40, "batch_size": 1},
        {"preset": "improved"},
    ],
    ids=str,
)
def test_far_too_large_a_rate_still_learns(algorithm, kind, rate):
    fitted = Fitted(kind, learning_rate=rate, **algorithm)
    assert fitted.error < {"curve": 0.6, "disc": 0.25}[kind]
    if rate == 1e6:
        assert fitted.details("rollback") and fitted.points[-1].learning_rate < 1e4


def test_a_run_that_diverges_and_learns_nothing_fails_with_the_reason():
    with pytest.raises(TrainingError, match=r"diverged.*learning_rate"):
        Fitted("disc", preset="classic", learning_rate=1e6, epochs=2)


class StoppedError(Exception):
    pass


@pytest.mark.parametrize(
    "algorithm",
    [
        {"preset": "classic"},
        {"preset": "classic", "step_rule": "scaled"},
        {"preset": "classic", "batch_size": 1},
        {"preset": "improved", "learning_rate": 1e6},
        {"preset": "improved", "batch_size": 1},
        {"preset": "self_adjusting"},
    ],
    ids=str,
)
def test_the_monitor_is_asked_within_a_pass_over_many_rows(algorithm, monkeypatch):
    monkeypatch.setattr(paced_learner, "_WORK_BETWEEN_CHECKS", 2e6)
    rows_between_checks = count_rows(monkeypatch)

    class Looker(Monitor):
        def check(self):
            rows_between_checks.append(0)

    options = options_for(algorithm | {"epochs": 20, "node_batches": [8]})
    train(read_table(columns("curve", 4_000)), options, monitor=Looker(), threads=1)
    assert 0 < max(rows_between_checks) < 1_000


def test_a_million_epochs_take_little_memory_and_can_be_cancelled():
    class Canceller(Monitor):
        def progress(self, share):
            raise StoppedError

    table = read_table(columns("curve", 2_000))
    tracemalloc.start()
    try:
        with pytest.raises(StoppedError):
            options = options_for({"epochs": 1_000_000, "batch_size": 1, "hidden_nodes": 4})
            train(table, options, monitor=Canceller(), threads=1)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("preset", ["classic", "improved", "self_adjusting"])
def test_the_time_limit_ends_a_fit(preset):
    history = History()
    options = options_for({"preset": preset, "epochs": 1_000_000}, time_limit_seconds=1e-6)
    model = train(read_table(columns("curve")), options, monitor=history, threads=1)
    assert history.points[-1].epoch <= 10
    assert any("time limit" in warning for warning in model.description.warnings)
