"""Typed numbers, in a browser that writes 2.5 and in one that writes 2,5."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.support import card, labelled, mistake, open_form, submitted, without_charts
from tests.support.data import csv_of

PLAIN = {"2,5": 2.5, "2.5": 2.5, "1.234,5": 1234.5, "1,234.5": 1234.5, "1 250": 1250, ",5": 0.5}
PLAIN |= {"0,125": 0.125, "1.250.000": 1.25e6, "−3": -3, "1e3": 1000, "1234,567": 1234.567}
WRONG = ["1-2", "1,2,3", "1.2.3", "12 5", "0x10", "e5", ".", "Infinity", "1e999", "5 kg"]


@pytest.fixture(scope="module")
def dataset(service):
    random = np.random.default_rng(0)
    area = random.permutation([1300, 215_245, *random.integers(1300, 215_245, 59)])
    days = [f"2024-{1 + day // 28:02}-{1 + day % 28:02}" for day in random.permutation(61)]
    depth = random.permutation(np.linspace(1.004, 1.664, 61).round(3))
    columns = {"area": area, "depth": depth, "sold": days, "y": area / 1000 + depth}
    return service.upload(csv_of(columns))


@pytest.fixture(scope="module")
def plots(service, dataset):
    return service.train(dataset, model="plots", validation={"shuffle": True})


def readings(page, texts):
    script = "async texts => texts.map((await import('./static/core/numbers.js')).readings)"
    return page.evaluate(script, list(texts))


@pytest.mark.parametrize("language", ["en-GB", "de-DE"])
@without_charts
def test_a_number_is_read_as_it_was_meant_or_else_refused(page, service, dataset, plots, language):
    is_german = language == "de-DE"
    open_form(page, service, dataset)
    assert readings(page, PLAIN) == [[value] for value in PLAIN.values()]
    assert readings(page, WRONG) == [[]] * len(WRONG)
    labelled(page, "Tolerance, %").press_sequentially("2,5")
    cost = labelled(page, "Cost of area")
    cost.press_sequentially("1.250")
    if is_german:
        cost.blur()
        expect(mistake(cost)).to_have_text("1.250 could mean 1.25 or 1250. Type one of these.")
        cost.fill("1,25")
    assert submitted(page)["key_nodes"] == {"tolerance": 0.025, "costs": {"area": 1.25}}

    page.goto(f"{service.url}/#/models/{plots}")
    form, call = card(page, "Predict"), page.locator(".curl pre")
    expect(form).to_contain_text("1300 to 215,245")
    expect(call).to_contain_text('"depth":1.334')
    area = labelled(form, "area")
    area.fill("12,500")
    if is_german:
        expect(mistake(area)).to_contain_text("could mean 12.5 or 12500")
        expect(form.locator(".answer")).to_have_count(0)
        area.fill("12.500,0")
    expect(call).to_contain_text('"area":12500,')
    labelled(form, "sold").fill("01/02/2024")
    labelled(form, "Date order").select_option("day_first")
    expect(call).to_contain_text("date_order=day_first")
    expect(form.locator(".answer strong")).to_contain_text("13.")
