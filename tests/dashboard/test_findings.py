"""What a model's page says of costs, certainty, decisions and losses."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.support import (
    button,
    card,
    labelled,
    named_traces,
    shown_number,
    traces,
    without_charts,
)
from tests.support.data import csv_of


@pytest.fixture(scope="module")
def screening(service):
    """`sick` follows `marker` and `age`. `twin` is nearly `marker`."""
    random = np.random.default_rng(0)
    columns = {name: random.normal(0, 1, 400).round(2) for name in ("marker", "age", "salt")}
    columns["twin"] = (columns["marker"] + random.normal(0, 0.05, 400)).round(2)
    risk = 4 * columns["marker"] + 2 * columns["age"] - 3 + random.logistic(0, 1, 400)
    dataset = service.upload(csv_of(columns | {"sick": np.where(risk > 0, "yes", "no")}))
    groups = [{"name": "<i>panel</i>", "inputs": ["age", "salt"], "cost": 1_250_000}]
    key_nodes = {"groups": groups, "budget": 10}
    decision = {"sensitivity": 0.95}
    return service.train(
        dataset, target="sick", model="screening", key_nodes=key_nodes, decision=decision
    )


def test_costs_certainty_and_the_decision(page, service, screening):
    model, report, fit = (
        service.ok("GET", f"/v1/models/{screening}{part}")
        for part in ("", "/key-nodes", "/fit?variant=key")
    )
    variants = {variant["name"]: variant for variant in model["variants"]}
    page.goto(f"{service.url}/#/models/{screening}")
    finding = card(page, "Finding")
    expect(finding).to_contain_text(
        f"Sensitivity{variants['key']['metrics']['sensitivity']:.1%}likely"
    )
    expect(finding).to_contain_text("1,250,002 with all inputs")
    expect(finding).to_contain_text("Within the budget of 10")
    expect(finding).not_to_contain_text("e+06")
    budget = named_traces(page, "Error against the number")["Best within the budget"]
    assert budget["y"] == [variants["budget"]["error"]]
    expect(card(page, "How it was trained")).to_contain_text("set for a sensitivity of 95%.")
    expect(card(page, "How it was trained")).to_contain_text("at random. That was inferred")

    sure = card(page, "How sure each key node is")
    expect(sure.get_by_role("row", name="age")).to_contain_text("certain")
    expect(sure.get_by_role("row", name="age")).to_contain_text("1,250,000 for <i>panel</i>")
    [stand_in] = {"marker", "twin"} - set(report["key_nodes"])
    expect(sure.get_by_role("row", name="replaceable")).to_contain_text(stand_in)

    thresholds = card(page, "Thresholds").locator("tbody tr")
    expect(thresholds).to_have_count(len(fit["thresholds"]))
    expect(thresholds.filter(has_text="in use")).to_contain_text(f"{100 * fit['threshold']:.4g}%")
    [points] = traces(page, "Observed share against predicted")
    assert points["y"] == [one["observed"] for one in fit["calibration"]]

    form = card(page, "Predict")
    labelled(form, "Threshold, %").fill("50")
    expect(form.locator(".answer strong")).to_have_text("no")
    labelled(form, "Threshold, %").fill("0,001")
    expect(form.locator(".answer")).to_contain_text("chosen by the threshold")
    expect(form.locator(".answer strong")).to_have_text("yes")


@without_charts
def test_a_plain_case_is_settled_sooner_than_a_close_one(page, service, screening):
    page.goto(f"{service.url}/#/models/{screening}")
    steps = card(page, "Measure step by step")
    steps.get_by_text("Try it on a case").click()
    first = steps.get_by_role("textbox").first
    first.fill("-2.5")
    first.press("Enter")
    expect(steps).to_contain_text("The answer is settled after 1 input.")
    expect(steps.locator(".answer strong")).to_have_text("no")

    button(steps, "New case").click()
    expect(first).to_have_value("")
    first.fill("-0.2")
    first.press("Enter")
    labelled(steps, "age").fill("2")
    button(steps, "Next").click()
    expect(steps).to_contain_text("The answer is settled after")
    expect(steps.locator(".answer strong")).to_have_text("yes")


@without_charts
def test_an_exposure_is_asked_for_and_the_error_is_named_by_its_loss(page, service):
    random = np.random.default_rng(0)
    risk, years = random.uniform(0, 1, 200).round(2), random.uniform(1, 5, 200).round(1)
    table = {"risk": risk, "years": years, "y": random.poisson(years * np.exp(2 * risk))}
    model = service.train(
        service.upload(csv_of(table)), model="claims", loss="poisson", exposure="years"
    )
    page.goto(f"{service.url}/#/models/{model}")
    expect(card(page, "Finding")).to_contain_text("Error (deviance)")
    expect(card(page, "How it was trained")).to_contain_text("a rate times years.")
    form = card(page, "Predict")
    labelled(form, "risk").fill("0.5")
    labelled(form, "years").fill("4")
    expect(form.locator(".curl pre")).to_contain_text('"years":4,"risk":0.5')
    expect(form.locator("[aria-busy=true]")).to_have_count(0)
    assert shown_number(form.locator(".answer strong")) == pytest.approx(4 * np.e, rel=0.15)


@without_charts
def test_derived_inputs_and_groups_of_rows_are_named(page, service):
    random = np.random.default_rng(0)
    water, cement = np.exp(random.normal(0, 2, (2, 600))).round(4)
    batch = np.repeat(np.arange(60), 10)
    y = np.sin(3 * np.log(water / cement)) + random.normal(0, 0.3, 60)[batch]
    table = {"<b>water": water, "cement": cement, "batch_id": batch + 1000, "y": y.round(3)}
    options = {"effort": "balanced", "key_nodes": {"extract": False}}
    options["validation"] = {"group": "batch_id"}
    model = service.train(service.upload(csv_of(table)), model="mixes", **options)
    derived = service.ok("GET", f"/v1/models/{model}/key-nodes")["derived_inputs"]
    assert derived

    page.goto(f"{service.url}/#/models/{model}")
    page.get_by_text("that the model derives").click()
    expect(labelled(page, "Derived inputs").locator("tbody th")).to_have_text(
        [one["name"] for one in derived]
    )
    expect(card(page, "How it was trained")).to_contain_text(
        "Rows with the same batch_id were held out together. The job said so."
    )
