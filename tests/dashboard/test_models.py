"""A model's page, for each kind of model."""

import csv
import io

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.support import (
    button,
    card,
    named_traces,
    overflow,
    plot,
    point_at,
    run_curl,
    shown_number,
    traces,
)
from tests.support.data import csv_of

MARKUP = '<img src=x onerror="window.ran=1">'
PLOTLY = "<b>&lt;%{x}</b>"
SHELL = "it's $(touch a) `touch b`"


def test_classes_and_names_that_look_like_code(page, service, tmp_path):
    random = np.random.default_rng(0)
    labels = ["<i>low</i>", '<a href="/">mid</a>', "high"]
    text = io.StringIO()
    rows = csv.writer(text)
    rows.writerow([PLOTLY, SHELL, "__proto__", MARKUP])
    for a, b, c in random.uniform(0, 1, (200, 3)).round(3):
        rows.writerow([a, b, [SHELL, MARKUP][int(c > 0.5)], labels[int(2.99 * a)]])
    dataset = service.upload(text.getvalue().encode(), name=MARKUP)
    model = service.train(dataset, target=MARKUP, model="names")

    page.goto(f"{service.url}/#/datasets/{dataset['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    page.goto(f"{service.url}/#/models/{model}")
    bars = plot(page, "share of the contribution")
    expect(bars.locator(".ytick", has_text=PLOTLY)).to_have_text(PLOTLY)
    point_at(page, bars.locator(".bars .point").first)
    expect(bars.locator(".hovertext")).to_contain_text(PLOTLY)

    about = service.ok("GET", f"/v1/models/{model}")
    guessing = (about["baseline"]["brier"] / 2) ** 0.5
    expect(card(page, "Finding")).to_contain_text(f"how common each class is gives {guessing:.4g}.")
    expect(card(page, "Finding").locator("dt").last).to_have_text("Probability error")

    fit = service.ok("GET", f"/v1/models/{model}/fit")
    matrix = plot(page, "Confusion matrix")
    counts = [str(count) for row in fit["confusion"] for count in row]
    expect(matrix.locator(".annotation-text")).to_have_text(counts)
    expect(matrix.locator(".xtick", has_text="low")).to_have_text("<i>low</i>")
    expect(card(page, "Response curves").locator("ul.legend li")).to_have_text(fit["classes"])

    form = card(page, "Predict")
    form.get_by_label(PLOTLY).fill("0.05")
    expect(form.locator(".answer strong")).to_have_text("<i>low</i>")
    reply = run_curl(page, tmp_path)
    assert (reply["predictions"], reply["warnings"]) == (["<i>low</i>"], [])
    assert not list(tmp_path.iterdir())
    assert page.locator("main img, main svg a").count() == 0
    assert not page.evaluate("'ran' in window")


def test_two_targets_and_500_long_names_fit_a_narrow_screen(page, service):
    random = np.random.default_rng(0)
    names = [f"{'absorbance_after_baseline_correction_' * 2}{i}" for i in range(500)]
    columns = {name: random.normal(0, 1, 120).round(2) for name in names}
    targets = {"protein": 10 + columns[names[0]], "fat": 500 + columns[names[1]]}
    dataset = service.upload(csv_of(columns | targets), name="spectra")

    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{service.url}/#/datasets/{dataset['id']}")
    page.get_by_label("Find in columns").fill("_499")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("Column to predict").select_option("protein")
    page.get_by_text("Fast", exact=True).click()
    page.get_by_text("Forecasting and other options").click()
    page.get_by_label("Find in other targets").fill("fat")
    page.get_by_role("checkbox", name="fat").check()
    assert overflow(page) <= 0
    button(page, "Train").click()
    page.get_by_role("link", name="Open the model").click()

    expect(page.locator(".answer span")).to_have_text(["protein", "fat"])
    answers = [shown_number(answer) for answer in page.locator(".answer strong").all()]
    assert answers == pytest.approx([10, 500], abs=2)
    names = plot(page, "share of the contribution").locator(".ytick").all_text_contents()
    rest = [int(name.split()[0]) for name in names if name.endswith(("within θ", "others"))]
    assert len(names) - len(rest) + sum(rest) == 500 and len(set(names)) == len(names) < 30
    card(page, "Predicted against actual").get_by_label("Target").select_option("fat")
    assert min(traces(page, "Predicted against actual fat")[0]["x"]) > 490
    page.get_by_text("Every input, as a table").click()
    assert overflow(page) <= 0


def test_25_key_nodes_are_all_shown_and_a_failed_card_can_be_tried_again(page, service):
    random = np.random.default_rng(0)
    columns = {f"x{i}": random.normal(0, 1, 100).round(2) for i in range(24)}
    wards = ["Cardiology and vascular", "General internal medicine", "Orthopaedic surgery"]
    ward = random.integers(0, 3, 100)
    y = sum(columns.values()) + 5 * ward
    dataset = service.upload(csv_of(columns | {"ward": np.array(wards)[ward], "y": y}))
    pinned = {"extract": True, "keep": [*columns, "ward"]}
    model = service.train(dataset, model="many", key_nodes=pinned)

    page.route("**/curves?*", lambda route: route.abort(), times=1)
    page.goto(f"{service.url}/#/models/{model}?variant=top-9")
    expect(page.get_by_label("Warnings").first).to_contain_text("no variant top-9, so the page")
    assert len(named_traces(page, "share of the contribution")["Key node"]["x"]) == 25
    fields = card(page, "Predict").locator(".fields").first
    expect(fields.locator("label")).to_have_count(25)
    assert fields.evaluate("fields => fields.scrollHeight <= fields.clientHeight")

    button(card(page, "Response curves"), "Try again").click()
    curve = plot(page, "Response to ward")
    expect(curve.locator(".ytick")).to_have_text(wards)
    assert all(
        t.bounding_box()["x"] >= curve.bounding_box()["x"] for t in curve.locator(".ytick").all()
    )
