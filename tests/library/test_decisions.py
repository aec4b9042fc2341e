"""Thresholds for two classes, judged on new rows."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from keynodes import InputError, Model
from keynodes.results.metrics import RocCurve
from tests.library.support import fit, variant, warns


def buyers(rows, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, rows))
    buys = random.random(rows) < 1 / (1 + np.exp(3.2 - 0.9 * a - 0.4 * b))
    return {"a": a, "b": b, "y": np.where(buys, "buyer", "other")}


NEW = buyers(30_000, seed=1)
BUYS = NEW["y"] == "buyer"


def flagged(model, **query):
    return np.array(model.predict(NEW, **query).predictions) == "buyer"


@pytest.fixture(scope="module")
def sensitive():
    return fit(buyers(5_000), decision={"positive": "Buyer", "sensitivity": 0.8})


def test_an_asked_sensitivity_holds_on_new_rows_within_its_interval(sensitive):
    told, alarms = variant(sensitive), flagged(sensitive)
    assert sensitive.description.positive == "buyer" and 0.8 <= told.metrics["sensitivity"] < 0.82
    for name, true in {
        "sensitivity": alarms[BUYS].mean(),
        "precision": BUYS[alarms].mean(),
    }.items():
        low, high = told.metric_intervals[name]
        assert low < true < high < low + 0.15
    scored = sensitive.evaluate(NEW).variants[0].metrics
    assert scored["sensitivity"] == pytest.approx(alarms[BUYS].mean())
    assert scored["specificity"] == pytest.approx((~alarms[~BUYS]).mean())
    assert scored["accuracy"] == pytest.approx((alarms == BUYS).mean())


def test_labels_and_explanations_follow_the_threshold(sensitive):
    model = Model.from_bytes(sensitive.to_bytes())
    chances = model.predict(NEW).probabilities[:, 0]
    assert (flagged(model) == (chances >= variant(model).threshold)).all()
    assert (flagged(model, threshold=0.2) == (chances >= 0.2)).all()
    answer = model.predict([{"a": 1.0, "b": 0.0}], explain=True)
    assert answer.predictions == ["buyer"] and answer.probabilities[0, 0] < 0.5
    total = answer.baseline[0] + answer.effect_values.sum()
    assert total == pytest.approx(answer.probabilities[0, 0])


def test_the_held_out_fit_has_a_table_of_thresholds_and_a_calibration_curve(sensitive):
    shown = Model.from_bytes(sensitive.to_bytes()).held_out_fit()
    (own,) = (row for row in shown.thresholds if row.threshold == shown.threshold)
    (caught, missed), _ = shown.confusion
    assert own.sensitivity == pytest.approx(caught / (caught + missed))
    assert (np.diff([row.sensitivity for row in shown.thresholds]) <= 0).all()
    assert sum(one.share for one in shown.calibration) == pytest.approx(1)
    for one in shown.calibration:
        assert abs(one.predicted - one.observed) < 4 * np.sqrt(
            one.predicted / one.share / shown.rows
        )


def test_an_asked_precision_is_met_or_the_model_says_that_it_cannot_be():
    model = fit(buyers(5_000), decision={"precision": 0.15})
    assert BUYS[flagged(model)].mean() == pytest.approx(0.15, abs=0.03)
    assert warns(fit(buyers(2_000), decision={"precision": 0.99}), "No threshold reaches")


def test_costs_give_about_the_cheapest_threshold():
    model = fit(buyers(3_000), decision={"costs": {"false_negative": 10, "false_positive": 1}})

    def bill(alarms):
        return 10 * (BUYS & ~alarms).sum() + (~BUYS & alarms).sum()

    least = min(bill(flagged(model, threshold=level)) for level in (0.04, 0.07, 0.1, 0.15, 0.5))
    assert bill(flagged(model)) < 1.03 * least


def test_a_label_that_almost_never_names_the_rare_class_says_so(sensitive):
    model = fit(buyers(2_000))
    assert variant(model).threshold == 0.5 and warns(model, "ask for a sensitivity")
    assert not warns(sensitive, "ask for a sensitivity") and not warns(model, "little or nothing")


@pytest.mark.parametrize(
    ("labels", "decision", "words"),
    [
        ("xy", {"positive": "z", "threshold": 0.2}, "the classes are"),
        ("xyz", {"threshold": 0.2}, "needs two classes"),
        ("xy", {"sensitivity": 0.9, "precision": 0.9}, "Give one of"),
    ],
)
def test_a_mistaken_decision_is_told_why(labels, decision, words):
    with pytest.raises(ValueError, match=words):
        fit({"a": np.arange(30.0) ** 2, "y": np.resize(list(labels), 30)}, decision=decision)


def test_a_threshold_needs_two_classes():
    model = fit({"a": NEW["a"][:40], "y": NEW["b"][:40]})
    with pytest.raises(InputError, match="two classes"):
        model.predict([{"a": 0}], threshold=0.3)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_ranking_metrics_agree_with_scikit_learn_under_ties_and_weights(seed):
    random = np.random.default_rng(seed)
    scores, weights, labels = random.random(60).round(1), random.random(60), np.arange(60) % 3 == 0
    roc = RocCurve(scores, labels, weights)
    assert roc.auc() == pytest.approx(metrics.roc_auc_score(labels, scores, sample_weight=weights))
    expected = metrics.average_precision_score(labels, scores, sample_weight=weights)
    assert roc.average_precision() == pytest.approx(expected)
