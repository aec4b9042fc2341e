"""Cells that could silently be given the wrong meaning."""

from dataclasses import replace

import numpy as np
import pytest

from keynodes import InputError, Model
from tests.library.support import fit, warns


@pytest.fixture(scope="module")
def humidity():
    random = np.random.default_rng(0)
    percent = random.uniform(30, 90, 200).round()
    model = fit({"damp": [f"{one:g}%" for one in percent], "y": 2 * percent + random.random(200)})
    return Model.from_bytes(model.to_bytes())


@pytest.mark.parametrize("rows", [[{"damp": 60}], {"Damp": ["60", "45"]}, b"damp\n60\n45.5\n"])
def test_a_percentage_without_its_sign_is_refused(humidity, rows):
    with pytest.raises(InputError, match=r"Row 1, column 'damp': 60 could be 60% or 6000%"):
        humidity.predict(rows)


def test_signs_fractions_and_lone_far_values_are_answered(humidity):
    assert humidity.predict({"damp": ["60%", 0.6]}).predictions == pytest.approx([120.5] * 2, abs=1)
    for values in ["6000%"], [1.5], [0.4, 0.5, 60]:
        assert "outside the training range" in humidity.predict({"damp": values}).warnings[0]


def test_a_model_stored_without_the_check_goes_on_answering(humidity):
    rules = [rule.model_copy(update={"checks_percentages": False}) for rule in humidity.rules]
    assert replace(humidity, rules=rules).predict([{"damp": 60}]).warnings


def test_words_that_a_category_cannot_tell_apart_are_named():
    random = np.random.default_rng(0)
    codes = random.choice([*map(str, range(1, 30)), "own", "rent"], 300).tolist()
    model = fit({"code": codes, "y": random.normal(size=300)}, categorical=["code"])
    assert warns(model, "'own', 'rent' are all one missing level")
