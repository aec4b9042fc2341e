from functools import cache

import numpy as np
import pytest

from keynodes import Model
from keynodes.drift.counter import add_counts
from tests.library.support import fit


def rows(count, seed):
    random = np.random.default_rng(seed)
    a, b, c, idle = random.normal(size=(4, count))
    columns = {
        "strong": 20 + 5 * a,
        "weak": np.exp(b),
        "gappy": np.where(random.random(count) < 0.1, np.nan, c),
        "idle": idle,
        "rain": np.where(random.random(count) < 0.7, 0, random.exponential(size=count)),
        "site": random.choice(["north", "south", "east"], count, p=[0.6, 0.3, 0.1]),
        "shop": np.char.add("s", random.zipf(1.5, count).clip(max=5_000).astype(str)),
        "day": np.datetime64("2020-01-01")
        + (400 * seed + random.integers(0, 300, count)).astype("m8[D]"),
    }
    return columns | {"y": 3 * a + 0.5 * b + c + random.normal(size=count)}


@cache
def model_of(seed=0, count=600):
    ignore = ["day"] * (seed % 2)  # with no date, the answers are judged too
    return fit(rows(count, seed), categorical=["shop"], ignore=ignore, validation={"shuffle": True})


def report(model, columns, **query):
    counter = model.drift_counter()
    model.predict(columns, counter=counter, **query)
    return model.drift(counter.take())


def drifted(found):
    return {one.name: one.kind for one in found.inputs if one.drifted}


@pytest.mark.parametrize("trials", [20, pytest.param(60, marks=pytest.mark.slow)])
def test_rows_like_the_training_rows_seldom_raise_an_alarm_however_many(trials):
    many, alarms = rows(20_000, 999), []
    for seed in range(trials):
        model = model_of(seed, 150)
        alarms.append([report(model, new).drifted for new in (rows(1_000, 100 + seed), many)])
    assert (np.mean(alarms, axis=0) <= 0.05).all()


@pytest.mark.parametrize(
    ("name", "change", "kind"),
    [
        ("strong", lambda x: x * 1.8 + 32, "out_of_range"),
        ("strong", lambda x: x * 0 + 20, "stuck"),
        ("strong", lambda x: x + 0.4 * 5, "higher"),
        ("idle", lambda x: x - 0.4, "lower"),
        ("idle", lambda x: x * 2, "values"),
        ("rain", lambda x: x * 0, "stuck"),
        ("gappy", lambda x: np.where(np.arange(len(x)) % 3, x, np.nan), "missing"),
        ("site", lambda x: np.where(x == "south", "west", x), "unknown_levels"),
        ("site", lambda x: np.where(x == "south", "east", x), "values"),
    ],
)
def test_a_changed_input_is_named_with_what_happened(name, change, kind):
    new = rows(1_000, 1)
    found = report(Model.from_bytes(model_of().to_bytes()), new | {name: change(new[name])})
    assert drifted(found) == {name: kind} and found.rows == 1_000
    assert found.finding.startswith(f"'{name}' ")


def test_inputs_rank_by_how_far_their_drift_moves_the_answers():
    new = rows(1_000, 1)
    found = report(model_of(), new | {"strong": new["strong"] + 3, "idle": new["idle"] + 2})
    first, second, *_ = found.inputs
    assert (first.name, second.name) == ("strong", "idle") and second.distance > first.distance
    assert first.impact == pytest.approx(0.6 * 3 / 3.2, rel=0.25) and second.impact < 0.1
    assert found.prediction.drifted and found.prediction.kind == "higher"


def test_counts_add_up_whatever_the_requests_sizes():
    model, new, total = model_of(), rows(60, 1), {}
    counter = model.drift_counter()
    for start, stop in (0, 1), (1, 25), (25, 60):
        part = {name: values[start:stop] for name, values in new.items()}
        model.predict(part, counter=counter, interval=0.9 if start else None)
        add_counts(total, counter.take())
    assert model.drift(total) == report(model, new) and counter.take() == {}
    assert model.drift({}).rows == 0


@pytest.mark.parametrize("edges", [[0], [-2, 2]])
def test_the_answers_of_classes_drift_too(edges):
    old, new = rows(600, 0), rows(1_000, 1)
    model = fit(old | {"y": np.digitize(old["y"], edges)}, task="classification", ignore=["day"])
    assert not report(model, new).drifted
    assert report(model, new | {"strong": new["strong"] + 4}).prediction.drifted


@cache
def stepwise_model():
    old = rows(1_500, 0)
    job = {"inputs": ["strong", "weak", "gappy"], "key_nodes": {"extract": True, "sizes": [3]}}
    return fit(old | {"y": old["y"] + 2 * np.log(old["weak"]) > 0}, **job)


def stepwise_report(columns, resends_all):
    model, counter = stepwise_model(), stepwise_model().drift_counter()
    known = {row: {} for row in range(len(columns["y"]))}
    sent = list(known)
    while True:
        answer = model.predict([known[row] for row in sent], stepwise=True, counter=counter)
        for row, names in zip(sent, answer.measure_next, strict=True):
            known[row] |= {name: columns[name][row] for name in names}
        if not any(answer.measure_next):
            return model.drift(counter.take())
        sent = [
            row for row, more in zip(sent, answer.measure_next, strict=True) if more or resends_all
        ]


@pytest.mark.parametrize("resends_all", [False, True])
def test_stepwise_requests_are_no_drift_but_a_broken_sensor_is(resends_all):
    new, (first, second, *_) = rows(2_000, 1), stepwise_model().report.stepwise.steps
    assert not stepwise_report(new, resends_all).drifted
    for step, change in (
        (first, lambda x: x + 0.6 * np.nanstd(x)),
        (second, lambda x: x * 1e3 + 1e3),
    ):
        name = step.measure[0]
        assert list(drifted(stepwise_report(new | {name: change(new[name])}, resends_all))) == [
            name
        ]
