import numpy as np
import pytest

from keynodes.training import paced_learner
from keynodes.training.step_rules.dynamic import Dynamic
from keynodes.training.step_rules.line_search import LineSearch
from keynodes.training.step_rules.scheduled import Scheduled
from tests.techniques.support import Fitted, Parts


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=2e-6)


def test_momentum_adds_a_share_of_the_last_step():
    parts = Parts("curve", preset="classic", momentum=0.6)
    rule, step = parts.rule(Scheduled), 0
    for epoch in range(3):
        before, step = parts.learner.learned.copy(), -0.1 * parts.gradient() + 0.6 * step
        parts.learn(rule, epoch, 1)
        assert_same(parts.learner.learned - before, step)


@pytest.mark.parametrize(("batch_size", "steps"), [(1, 400), (32, 12), ("full", 1)])
def test_batch_size_sets_the_steps_in_an_epoch(batch_size, steps, monkeypatch):
    parts, taken = Parts("curve", preset="classic", batch_size=batch_size), []
    monkeypatch.setattr(parts.learner, "take_steps", lambda *given: taken.append(given[:2]))
    parts.learn(parts.rule(Scheduled), 0, 1)
    [(order, rates)] = taken
    assert len(rates) == steps
    assert sorted(order) == sorted(parts.rows)


@pytest.mark.parametrize("kind", [Scheduled, Dynamic])
def test_a_batch_taken_in_slices_makes_the_same_steps(kind, monkeypatch):
    parts = Parts("curve", 2_000, preset="classic", momentum=0.5)
    monkeypatch.setattr(paced_learner, "_WORK_BETWEEN_CHECKS", 1e6)
    sliced = parts.new_learner()
    for learner in parts.learner, sliced:
        parts.learn(parts.rule(kind, learner), 0, 5)
    assert np.abs(sliced.learned - parts.new_learner().learned).max() > 0.01
    assert_same(sliced.learned, parts.learner.learned)
    assert sliced.measure(parts.rows) == pytest.approx(parts.learner.measure(parts.rows))


def test_an_annealed_rate_falls_throughout():
    rates = Fitted("curve", preset="classic", annealing=True, epochs=200).series("learning_rate")
    assert rates[0] == 0.1 and rates[-1] < 0.001
    assert (np.diff(rates) < 0).all()


def dynamic_after_one_epoch():
    parts = Parts("curve", preset="classic", step_rule="dynamic", momentum=0.5, learning_rate=0.01)
    rule = parts.rule(Dynamic)
    parts.learn(rule, 0, 1)
    return parts, rule


def test_a_falling_error_raises_both_factors():
    parts, rule = dynamic_after_one_epoch()
    parts.learn(rule, 1, 1)
    assert (rule.state.learning_rate, rule.state.momentum) == pytest.approx(
        (0.01 * 1.05, 0.5 * 1.05)
    )


@pytest.mark.parametrize("rate", [50, 1e6])
def test_a_step_that_raises_the_error_is_taken_back(rate):
    parts, rule = dynamic_after_one_epoch()
    weights, gradient = parts.learner.learned.copy(), parts.gradient()
    loss, rule.state.learning_rate = parts.learner.measure(parts.rows), rate
    parts.learn(rule, 1, 1)
    assert (parts.learner.learned == weights).all() and parts.learner.measure(parts.rows) == loss
    assert (rule.state.learning_rate, rule.state.momentum) == pytest.approx(
        (rate * 0.7, 0.5 * 0.95)
    )
    assert rule.state.rollbacks == 1

    rule.state.learning_rate = 0.01  # the next step has the old gradient, and no momentum
    parts.learn(rule, 2, 1)
    assert_same(parts.learner.learned - weights, -0.01 * gradient)


def test_annealing_comes_before_the_dynamic_rate():
    parts = Parts("curve", preset="improved", learning_rate=0.1)
    rule, rates = parts.rule(Dynamic), []
    for epoch in range(14):
        parts.learn(rule, epoch, 1)
        rates.append(rule.state.learning_rate)
    assert (np.diff(rates[:10]) < 0).all() and max(rates[10:]) > rates[9]


@pytest.mark.parametrize("step_rule", ["dynamic", "self_adjusting"])
def test_a_backtracking_rule_never_lets_the_training_error_rise(step_rule):
    fitted = Fitted("curve", preset="classic", step_rule=step_rule, momentum=0.9, epochs=400)
    assert np.diff(fitted.series("training_error")).max() <= 1e-7
    assert len(set(fitted.series("learning_rate"))) > 20


@pytest.mark.parametrize("rate", [0.05, 0.5, 30])
def test_the_line_search_ends_near_the_lowest_point_from_any_rate(rate):
    parts = Parts("curve", preset="classic", step_rule="self_adjusting")
    learner, rule, gradient = parts.learner, parts.rule(LineSearch), parts.gradient()
    first = learner.measure(parts.rows)
    lowest = min(
        learner.measure(parts.rows, learner.learned - float(length) * gradient)
        for length in np.geomspace(0.01, 10, 60)
    )
    rule.state.learning_rate = rate
    parts.learn(rule, 0, 1)
    assert first - learner.measure(parts.rows) > 0.7 * (first - lowest)


@pytest.mark.parametrize("kind", [Dynamic, LineSearch])
def test_a_backtracking_rule_settles_where_decay_balances_the_gradient(kind):
    parts = Parts("curve", preset="classic", step_rule="dynamic", momentum=0.8, weight_decay=0.05)
    parts.learn(parts.rule(kind), 0, 500)
    outgoing, pull = parts.learner.learned[0, -2], parts.gradient()[0, -2]
    assert np.abs(pull).max() > 0.01
    np.testing.assert_allclose(pull, -0.05 * outgoing, atol=1e-3)
