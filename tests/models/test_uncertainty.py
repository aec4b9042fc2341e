import numpy as np
import pytest

from keynodes import InputError
from keynodes.inference.intervals import ConformalScale
from keynodes.losses.calibration import fit_scale
from tests.models.support import fit, pair_model, pets, pets_model, plant, plant_model


def covered(answer, actual):
    return (answer.lower <= actual) & (actual <= answer.upper)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_hold_their_share_of_new_rows(level):
    columns = plant(10_000, seed=1)
    answer = plant_model().predict(columns, interval=level)
    assert covered(answer, columns["y"]).mean() == pytest.approx(
        level, abs=0.1 * (1 - level) + 0.02
    )
    assert answer.warnings == []


def test_intervals_follow_the_noise():
    columns = plant(10_000, seed=1)
    answer, b = plant_model().predict(columns, interval=0.9), columns["b"]
    widths = answer.upper - answer.lower
    assert widths[b > 0.8].mean() > 2.5 * widths[b < 0.2].mean()
    assert covered(answer, columns["y"])[b > 0.8].mean() > 0.86


def test_intervals_follow_noise_from_an_input_that_does_not_move_the_answer():
    random = np.random.default_rng(0)
    x, site = random.normal(size=2_000), random.choice(["calm", "wild"], 2_000)
    y = x + random.normal(0, np.where(site == "calm", 0.2, 1))
    answer = fit({"x": x, "site": site, "y": y}).predict(
        {"x": [0, 0], "site": ["calm", "wild"]}, interval=0.9
    )
    assert (answer.upper - answer.lower) / 3.29 == pytest.approx([0.2, 1], abs=0.1)


def test_each_target_has_its_own_interval():
    columns = plant(3_000, seed=1)
    actual = np.column_stack([columns["y"], 1_000 * columns["b"] ** 2])
    shares = covered(pair_model().predict(columns, interval=0.8), actual).mean(axis=0)
    assert ((shares > 0.73) & (shares < 0.95)).all()


def test_the_quantile_allows_for_few_rows():
    spread = ConformalScale(np.array([[1.0, 1.0]]), np.arange(1, 20, dtype=np.float32)[None])
    widths = [spread.reaches(np.zeros((1, 0)), p)[1].item() for p in (0.01, 0.9, 0.95, 0.99)]
    assert widths[:3] == [1, 18, 19]
    assert widths[3] == pytest.approx(19 * 2.576 / 1.96, rel=1e-3)


def test_scores_are_those_of_a_fit_without_the_row():
    random = np.random.default_rng(0)
    signs = random.normal(size=(3_000, 60)).astype(np.float32)
    misses = random.normal(size=(3_000, 1)).astype(np.float32)
    spread = ConformalScale.fit(signs[:300], misses[:300])
    below, above = spread.reaches(signs[300:], 0.9)
    assert ((-below <= misses[300:]) & (misses[300:] <= above)).mean() == pytest.approx(0.9, 0.03)


def test_a_level_beyond_the_rows_is_flagged():
    model, rows = fit(plant(40)), plant(1)
    assert model.predict(rows, interval=0.9).warnings == []
    (warning,) = model.predict(rows, interval=0.999).warnings
    assert "too few to vouch for an interval of 0.999" in warning


@pytest.mark.parametrize("level", [0, 1, 90, -0.5, float("nan")])
def test_an_impossible_level_is_refused(level):
    with pytest.raises(InputError, match="between 0 and 1"):
        plant_model().predict(plant(1), interval=level)


def test_classes_have_no_interval():
    with pytest.raises(InputError, match="`probabilities`"):
        pets_model().predict(pets(1), interval=0.9)


@pytest.mark.parametrize("outputs", [1, 4])
@pytest.mark.parametrize("excess", [0.6, 1, 5])
def test_the_scale_undoes_overconfidence(outputs, excess):
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(5_000, outputs))
    every = np.hstack([0 * logits, logits]) if outputs == 1 else logits
    labels = (every + random.gumbel(size=every.shape)).argmax(axis=1)
    scale, _ = fit_scale(np.float32(excess * logits), labels)
    assert scale * excess == pytest.approx(1, abs=0.07)


def test_no_row_is_scored_by_a_scale_that_it_chose():
    sums, labels = np.full((40, 1), 2, np.float32), np.array([0] * 4 + [1] * 36)
    _, scored = fit_scale(sums, labels)
    assert scored[0, 0] / 2 == pytest.approx(fit_scale(sums[1:], labels[1:])[0], abs=0.02)
    assert scored[0, 0] > scored[-1, 0] + 0.15


def test_an_overfitted_network_still_gives_calibrated_probabilities():
    random = np.random.default_rng(0)
    x = random.normal(size=(12, 6_000))
    y = x[0] * x[1] + random.logistic(size=6_000) * 0.5 > 0
    columns = {f"x{i}": column for i, column in enumerate(x)} | {"y": y}
    model = fit({name: column[:1_000] for name, column in columns.items()})
    new = {name: column[1_000:] for name, column in columns.items()}
    chances = model.predict(new).probabilities
    right = chances.argmax(axis=1) == new["y"]
    assert chances.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.04)
    reported, found = model.description.variants[0], model.evaluate(new).variants[0]
    assert reported.metrics["log_loss"] == pytest.approx(found.metrics["log_loss"], rel=0.12)
    assert reported.error == pytest.approx((reported.metrics["brier"] / 2) ** 0.5)


def test_on_noise_the_reported_figures_are_those_of_chance():
    random = np.random.default_rng(0)
    model = fit({"x": random.normal(size=1_000), "y": random.random(1_000) < 0.3})
    metrics = model.description.variants[0].metrics
    assert metrics["auc"] == pytest.approx(0.5, abs=0.08)
    assert metrics["log_loss"] == pytest.approx(model.description.baseline["log_loss"], rel=0.02)
