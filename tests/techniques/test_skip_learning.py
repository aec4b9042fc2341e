import numpy as np
import pytest

from keynodes.training.skip_learning import Skipper
from keynodes.training.step_rules.dynamic import Dynamic
from keynodes.training.step_rules.scheduled import Scheduled
from tests.techniques.support import Fitted, Parts, count_rows


@pytest.fixture
def learned():
    parts = Parts("sides", preset="classic", momentum=0.9)
    parts.learn(parts.rule(Scheduled), 0, 200)
    parts.learner.measure(parts.rows)
    return parts


def test_rows_under_the_minimum_error_are_not_computed(learned):
    learner, skipper = learned.learner, Skipper(learned.rows, 0.05)
    errors, active = learner.errors.copy(), skipper.choose(learner)
    skipped = np.setdiff1d(learned.rows, active)
    assert errors[skipped].max() < 0.05 * errors[learned.rows].mean() <= errors[active].min()
    assert skipper.skipped == pytest.approx(len(skipped) / len(learned.rows))

    learner.errors[:] = -1
    learned.learn(learned.rule(Scheduled), 0, 3, active)
    assert (learner.errors[skipped] == -1).all() and (learner.errors[active] >= 0).all()


def test_a_skipped_row_comes_back_once_it_is_wrong(learned):
    learner, skipper = learned.learner, Skipper(learned.rows, 0.05)
    easiest = learned.rows[learner.errors[learned.rows].argmin()]
    skipper.choose(learner)
    learned.examples.y[easiest] = 1 - learned.examples.y[easiest]
    is_active = [easiest in skipper.choose(learner) for _ in range(5)]
    assert not is_active[0] and is_active[-1]


@pytest.mark.parametrize("kind", [Scheduled, Dynamic])
def test_the_gradient_stays_a_mean_over_all_rows(kind):
    parts = Parts("curve", preset="classic", learning_rate=0.01)
    learner, quarter = parts.learner, parts.rows[: len(parts.rows) // 4]
    learner.differentiate(quarter)
    expected = learner.learned - 0.01 * learner.gradient / 4
    parts.learn(parts.rule(kind), 0, 1, quarter)
    np.testing.assert_allclose(learner.learned, expected, atol=1e-6)


@pytest.mark.parametrize("preset", ["classic", "improved", "self_adjusting", "auto"])
def test_skipping_saves_passes_at_the_same_error(preset, monkeypatch):
    rows, fits = count_rows(monkeypatch), []
    for skip_learning in False, True:
        rows.append(0)
        fits.append(Fitted("sectors", 1_000, preset=preset, skip_learning=skip_learning))
    without, skipping = fits
    each_epoch = [count / fit.points[-1].epoch for count, fit in zip(rows[1:], fits, strict=True)]
    assert each_epoch[1] < 0.8 * each_epoch[0]
    assert skipping.error < without.error + 0.01
    assert skipping.series("skipped").max() > 0.4 and not without.series("skipped").any()
