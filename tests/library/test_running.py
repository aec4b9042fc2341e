"""Threads, resuming, cancelling and the time limit."""

import numpy as np
import pytest

from keynodes import Monitor
from keynodes.training.run import Run
from tests.library.support import Saver, fit, friedman, rmse, warns

TABLE = friedman(1_400)
JOB = {"effort": "balanced", "algorithm": {"epochs": 4}}


@pytest.fixture(scope="module")
def first():
    saver = Saver()
    return fit(TABLE, monitor=saver, **JOB).to_bytes(), saver


def test_threads_change_nothing_and_the_seed_does(first):
    assert fit(TABLE, threads=2, **JOB).to_bytes() == first[0]
    assert fit(TABLE, seed=1, **JOB).to_bytes() != first[0]


def test_resuming_from_any_saved_round_gives_the_same_model(first):
    whole, saved = first[0], list(first[1].rounds.values())
    assert len(saved) == 5
    for count in range(1, len(saved) + 1):
        saver = Saver(saved[:count])
        assert fit(TABLE, monitor=saver, **JOB).to_bytes() == whole
        assert list(saver.rounds) == list(range(count, len(saved)))


def test_progress_only_rises(first):
    shares = first[1].shares
    assert shares[0] >= 0 and 0.8 < shares[-1] <= 1 and np.diff(shares).min() > -1e-9


class Canceller(Monitor):
    def __init__(self, after):
        self.left = after

    def check(self):
        self.left -= 1
        if self.left < 0:
            raise InterruptedError


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("after", [0, 30, 300])
def test_a_cancel_comes_out_of_train_at_once(threads, after):
    monitor = Canceller(after)
    with pytest.raises(InterruptedError):
        fit(TABLE, monitor=monitor, threads=threads, **JOB)
    assert monitor.left >= -threads


def test_a_limit_that_is_past_at_the_start_still_gives_a_model():
    model = fit(TABLE, effort="best", time_limit_seconds=1e-6, key_nodes={"sizes": [5, 3]})
    assert rmse(model, friedman(500, seed=1)) < 3  # the average's is 5
    assert warns(model, "time limit") and warns(model, "top-3") and not warns(model, "top-5")
    assert model.report.stopped == "The time limit was reached."


def test_the_limit_keeps_the_rounds_that_were_finished(monkeypatch):
    saver = Saver()
    monkeypatch.setattr(Run, "time_used", property(lambda _: 2.0 * (len(saver.rounds) >= 3)))
    model = fit(TABLE, monitor=saver, key_nodes={"sizes": [3, 2]})
    assert [len(one.inputs) for one in model.report.rounds] == [5, 4, 3]
    assert warns(model, "top-2") and not warns(model, "top-3")
