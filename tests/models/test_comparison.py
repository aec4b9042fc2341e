from dataclasses import replace

import numpy as np
import pytest

from tests.library.support import fit, take
from tests.monitoring.support import model_of, rows


def table(count, seed, classes=0):
    new = rows(count, seed)
    counts = np.random.default_rng(seed).poisson(np.exp(new["y"] / 6))
    extra = {"y": np.digitize(new["y"], [0, 2][: classes - 1]) if classes else counts}
    return new | extra | {"size": np.exp(new["idle"] / 2)}


@pytest.mark.parametrize(
    ("classes", "job"),
    [
        (0, {"task": "regression", "weight": "size"}),
        (0, {"loss": "quantile", "quantile": 0.9}),
        (0, {"loss": "poisson", "exposure": "size"}),
        (0, {"target": ["y", "load"]}),
        (3, {"task": "classification"}),
    ],
)
def test_the_errors_are_those_of_evaluate(classes, job):
    old, new = (fit(table(count, count, classes), **job) for count in (60, 300))
    test = table(200, 5, classes)
    test["y"] = [None, *test["y"][1:].tolist()]
    (found,) = new.compare(old, test).variants
    errors = [model.evaluate(test).variants[0].error for model in (new, old)]
    assert found.previous_error == pytest.approx(errors[1])
    # Several targets each count by their scale, which is then the previous model's.
    assert found.error == pytest.approx(errors[0], rel=0.1 if "target" in job else 1e-6)
    assert found.lower < found.change == pytest.approx(found.error / errors[1] - 1)
    assert new.outcome(test).error == pytest.approx(errors[0]) and new.outcome(test).rows == 199


def test_the_interval_of_the_change_holds_the_true_change():
    new, old = model_of("biased"), model_of("good")
    truth = new.compare(old, rows(100_000), variant="key").variants[0].change
    found = [new.compare(old, rows(60, seed), variant="key").variants[0] for seed in range(200)]
    assert 0.91 <= np.mean([one.lower < truth < one.upper for one in found]) <= 0.99
    assert np.mean([one.worse for one in found]) > 0.8


def test_a_model_is_no_worse_than_itself_or_a_worse_one():
    good, test = model_of("good"), rows(20_000)
    assert not good.compare(good, test).worse
    assert "better beyond noise" in good.compare(model_of("biased"), test).finding
    signs = test | {"y": np.where(test["y"] > 0, "up", "down")}
    assert model_of("sign-biased").compare(model_of("sign"), signs).worse


def test_a_kept_promise_is_seldom_called_broken():
    models = [fit(rows(200, seed)) for seed in range(20, 40)]
    for count in (50, 5_000):
        assert np.mean([m.outcome(rows(count, i)).worse for i, m in enumerate(models)]) <= 0.05
    assert all(model.outcome(rows(300, noise=1.5)).worse for model in models)


def test_callers_who_send_only_the_key_nodes_are_protected_too():
    good, table = model_of("good"), rows(600, 0)
    wrong = fit(table | {"load": -table["load"]}, key_nodes={"extract": True})
    harmed = {name: wrong.networks["key"] for name in good.networks if name != "full"}
    about = good.description.model_copy(update={"default_variant": "full"})
    old = replace(good, description=about)
    found = replace(old, networks=good.networks | harmed).compare(old, rows(500))
    assert found.worse and [one.worse for one in found.variants] == [False, True]


def test_copies_of_a_subject_s_row_add_no_certainty():
    def subjects(count, seed, copies):
        return take(rows(count, seed) | {"who": np.arange(count)}, np.arange(count).repeat(copies))

    model = fit(subjects(100, 0, 2), validation={"group": "who"})
    once, often = (model.outcome(subjects(40, 1, copies)) for copies in (1, 10))
    assert (often.lower, often.upper) == pytest.approx((once.lower, once.upper))
