"""What the job form sends, keeps and refuses."""

import numpy as np
import pytest
from playwright.sync_api import expect

from keynodes_service.jobs.schemas import JobRequest
from tests.dashboard.support import (
    button,
    card,
    drop,
    give_file,
    labelled,
    mistake,
    open_form,
    submitted,
)
from tests.support.data import csv_of, regression_csv
from tests.tables.support import workbook


@pytest.fixture(scope="module")
def dataset(service):
    random = np.random.default_rng(0)
    columns = {name: random.uniform(1, 2, 60).round(2) for name in ("a", "b", "w", "y")}
    columns |= {"id": range(1, 61), "site": ["north", "south"] * 30, "sick": [0, 0, 1] * 20}
    return service.upload(csv_of(columns), name="form")


def test_each_mistake_is_a_sentence_by_its_field(page, service, dataset):
    open_form(page, service, dataset)
    wrong = {
        "Model name": ("My first model", "Try My-first-model"),
        "Tolerance, %": ("2000", "Tolerance must be at most 1000%."),
        "Time limit, s": ("0", "Time limit must be more than 0 s."),
        "Cost of a": ("-5", "Cost of a must be at least 0."),
        "Cost of b": ("1-2", "Cost of b must be a number"),
    }
    for label, (typed, _) in wrong.items():
        labelled(page, label).fill(typed)
    page.get_by_text("Forecasting and other options").click()
    button(page, "Train").click()
    expect(labelled(page, "Model name")).to_be_focused()
    for label, (_, words) in wrong.items():
        expect(mistake(labelled(page, label))).to_contain_text(words)
        labelled(page, label).fill("")

    labelled(page, "Use of a").select_option("Always keep")
    labelled(page, "Column to predict").select_option("a")
    target = page.get_by_role("row").filter(has=labelled(page, "Read a as"))
    expect(target).to_contain_text("TargetOnly an input can be always kept.")
    expect(target.locator("input")).to_have_count(0)

    # The service's own refusal is put by the field too, under the field's name.
    labelled(page, "Validation").select_option("time")
    order = labelled(page, "Rows are ordered by")
    order.select_option("site")
    button(page, "Train").click()
    expect(mistake(order)).to_contain_text("Rows are ordered by needs dates or numbers")
    assert service.ok("GET", "/v1/jobs", params={"dataset_id": dataset["id"]})["items"] == []


def test_every_choice_is_sent_and_outlasts_leaving_the_page(page, service, dataset):
    open_form(page, service, dataset, "sick")
    for label, choice in {
        "Read id as": "As number",
        "Read site as": "As category",
        "Use of site": "Always keep",
        "Use of y": "Ignore",
        "Validation": "Rows are independent",
        "Row weights": "w",
        "Decision": "Catch a share of the positives",
    }.items():
        labelled(page, label).select_option(label=choice)
    labelled(page, "Positive class").select_option("1")
    button(page, "Add a group of columns with one price").click()
    for label, typed in {
        "Sensitivity, %": "90",
        "Tolerance, %": "7 %",
        "Cost of id": "2,5",
        "Cost of a": "3",
        "Group name": "<b>panel</b>",
        "Cost of the group": "1,250,000",
        "Budget": "12,500",
    }.items():
        labelled(page, label).fill(typed)
    for name in "ab":
        labelled(page, "Group").get_by_role("checkbox", name=name, exact=True).check()
    expect(card(page, "How each column was read")).to_contain_text("With <b>panel</b>")
    wanted = {
        "dataset_id": dataset["id"],
        "target": "sick",
        "effort": "balanced",
        "numeric": ["id"],
        "categorical": ["site"],
        "ignore": ["y"],
        "weight": "w",
        "decision": {"positive": 1, "sensitivity": 0.9},
        "validation": {"shuffle": True},
        "key_nodes": {
            "tolerance": 0.07,
            "keep": ["site"],
            "costs": {"id": 2.5},
            "groups": [{"name": "<b>panel</b>", "inputs": ["a", "b"], "cost": 1_250_000}],
            "budget": 12_500,
        },
    }
    assert submitted(page) == wanted
    JobRequest(**wanted)

    page.get_by_role("link", name="Home").click()
    card(page, "Models").wait_for()
    page.go_back()
    expect(labelled(page, "Sensitivity, %")).to_have_value("90")
    assert submitted(page) == wanted

    labelled(page, "Column to predict").select_option("y")
    labelled(page, "Loss").select_option("poisson")
    labelled(page, "Exposure").select_option("id")
    sent = submitted(page)
    assert (sent["loss"], sent["exposure"], sent["key_nodes"]["costs"]) == ("poisson", "id", {})
    assert not {"decision", "ignore"} & sent.keys()


def test_a_workbook_is_read_again_by_a_menu_of_sheets_and_the_choices_stay(page, service):
    rows = [[-999 if row % 10 == 0 else 20 + row % 7 / 2, row % 5 / 2] for row in range(40)]
    book = workbook(**{key: [["a", "y"], *rows] for key in ["first", "<i>later"]})
    page.goto(f"{service.url}/#/")
    give_file(page, book, "book.xlsx")
    expect(card(page, "How each column was read")).to_contain_text("4 with -999")
    labelled(page, "Column to predict").select_option("y")
    button(page, "Change how columns are used, or say what they cost").click()
    labelled(page, "Use of a").select_option("Always keep")
    labelled(page, "Cost of a").fill("7")

    page.get_by_text("Not read as you meant?").click()
    labelled(page, "Sheet").select_option("<i>later")
    expect(labelled(page, "Codes for missing")).to_have_value("-999")
    labelled(page, "Codes for missing").fill("")
    button(page, "Read it again").click()
    expect(page.locator(".facts")).to_contain_text("Sheet <i>later")
    expect(card(page, "How each column was read")).to_contain_text("−999 to 23")
    assert submitted(page)["key_nodes"] == {"keep": ["a"], "costs": {"a": 7}}


def test_training_again_keeps_the_settings_and_says_what_it_replaces(page, service, dataset):
    # Through the API, a column may be named in any case.
    pins = {"keep": ["SITE"], "costs": {"B": 2}}
    job = service.finish(
        service.submit(dataset, model="prod", categorical=["site"], key_nodes=pins, seed=3)
    )
    page.goto(f"{service.url}/#/datasets/{dataset['id']}?like={job['id']}")
    form = card(page, "Train a model")
    expect(form).to_contain_text("This will be the next version of prod")
    expect(form).to_contain_text("That job also set seed, which")
    same = {name: value for name, value in job["request"].items() if name != "seed"}
    assert submitted(page) == same | {"key_nodes": {"keep": ["site"], "costs": {"b": 2}}}

    page.get_by_text("Forecasting and other options").click()
    labelled(page, "Column to predict").select_option("a")
    expect(
        form.get_by_text("This will replace prod, which is a regression model of y")
    ).to_be_visible()
    expect(button(form, "Train and replace prod")).to_be_visible()
    button(form, "Use a new name").click()
    assert "model" not in submitted(page)
    button(form, "Clear the form").click()
    expect(labelled(page, "Column to predict")).to_have_value("")


def test_no_dropped_file_is_ignored(page, service):
    title, table = page.get_by_role("heading", level=1), regression_csv(rows=20)
    page.goto(f"{service.url}/#/")
    drop(page.locator(".drop"), one=table, two=table)
    expect(page.get_by_role("alert")).to_have_text("That was 2 files. Drop one at a time.")

    held = []
    page.route("**/v1/datasets?name=slow.csv", lambda route: held.append(route))
    drop(page.locator(".drop"), slow=table)
    expect(page.get_by_text("Reading slow.csv")).to_be_visible()
    drop(page.locator(".drop"), second=table)
    expect(title).to_have_text("second.csv")
    drop(title, third=table)
    expect(title).to_have_text("third.csv")
