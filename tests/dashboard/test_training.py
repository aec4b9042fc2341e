"""From a dropped file to a prediction, and what can go wrong on the way."""

import json

import onnxruntime
import pytest
from playwright.sync_api import expect

from tests.dashboard.support import (
    button,
    card,
    confirm,
    downloaded,
    drop,
    give_file,
    named_traces,
    overflow,
    plot,
    point_at,
    run_curl,
    shown_number,
    traces,
    without_charts,
)
from tests.support.data import regression_csv
from tests.support.script import HELD

CURVE = "Training and validation error by epoch"


def test_the_whole_path(page, service, tmp_path):
    page.goto(service.url)
    drop(page.locator(".drop"), plant=regression_csv())
    expect(page.get_by_role("row", name="site")).to_contain_text("categorynorth, south")
    assert not page.evaluate("'Plotly' in window")

    page.get_by_label("Column to predict").select_option("y")
    button(page, "Change how columns are used, or say what they cost").click()
    page.get_by_label("Use of noise2").select_option("Ignore")
    page.get_by_label("Cost of noise1").fill("7")
    button(page, "Train").click()
    expect(page.locator(".finding")).to_contain_text("instead of 4")

    job = service.ok("GET", "/v1/jobs", params={"model": "plant-y"})["items"][0]
    assert job["request"]["ignore"] == ["noise2"]
    history, drawn = service.history(job), named_traces(page, CURVE)
    errors = [error for error in drawn["Validation"]["y"] if error is not None]
    assert errors == [point["validation_error"] for point in history["points"]]
    rounds = [event["epoch"] for event in history["events"] if event["kind"] == "round"]
    assert drawn["Round ended"]["x"] == rounds

    page.get_by_role("link", name="Open the model").click()
    report = service.ok("GET", "/v1/models/plant-y/key-nodes")
    expect(card(page, "Finding")).to_contain_text(report["finding"])
    expect(card(page, "Finding")).to_contain_text("10 with all inputs")
    shares = [one["contribution"] for one in report["inputs"] if one["key"]]
    assert named_traces(page, "share of the contribution")["Key node"]["x"] == shares
    expect(plot(page, "share of the contribution")).to_contain_text("θ = 90%")
    [sample] = service.ok("GET", "/v1/models/plant-y/fit?variant=key")["samples"]
    [dots] = traces(page, "Predicted against actual y")
    assert (dots["x"], dots["y"]) == (sample["actual"], sample["predicted"])
    [rising], [falling] = traces(page, "Response to a"), traces(page, "Response to b")
    assert rising["y"][-1] - rising["y"][0] > 2 and falling["y"][-1] - falling["y"][0] < -1

    form = card(page, "Predict")
    expect(form.locator("label:visible")).to_have_text(report["key_nodes"])
    form.get_by_label("a", exact=True).fill("0.9")
    form.get_by_label("b", exact=True).fill("0.1")
    form.get_by_label("site").select_option("north")
    button(form, "Predict").click()
    expect(form.locator(".result .outcome")).to_have_attribute("aria-busy", "false")
    answer = shown_number(form.locator(".answer strong"))
    assert answer == pytest.approx(3.5, abs=0.15)
    assert run_curl(page, tmp_path)["predictions"] == [pytest.approx(answer, rel=1e-3)]
    form.get_by_label("b", exact=True).fill("plenty")
    expect(form.get_by_role("alert")).to_contain_text("'plenty'")

    point_at(
        page, plot(page, "Error against the number").locator(".trace").last.locator(".point").first
    )
    expect(page.locator(".hovertext")).to_contain_text("top-1")
    page.mouse.down()
    page.mouse.up()
    expect(form.locator("label:visible")).to_have_text(["a"])
    expect(form.get_by_label("a", exact=True)).to_have_value("0.9")
    assert page.url.endswith("#/models/plant-y@1?variant=top-1")

    scoring = card(page, "Score a file")
    give_file(scoring, b"part,b\nP1,0.1\n")
    expect(scoring.get_by_role("alert")).to_contain_text("'a'")
    name, scored = downloaded(
        page, lambda: give_file(scoring, b"part,a\nP1,0.1\nP2,0.9\n", "new.csv")
    )
    header, low, high = (line.split(",") for line in scored.decode().splitlines())
    assert header == ["row", "part", "a", "prediction", "lower", "upper"]
    assert (name, high[:3]) == ("new-scored.csv", ["2", "P2", "0.9"])
    assert float(high[3]) - float(low[3]) == pytest.approx(2.4, abs=0.6)
    scoring.get_by_label("Beside each answer").select_option("id")
    scoring.get_by_label("Id column").fill("part")
    scoring.get_by_label("Band").select_option("None")
    _, scored = downloaded(page, button(scoring, "Score it again").click)
    assert scored.startswith(b"part,prediction\nP1,")

    name, exported = downloaded(page, button(page, "Download ONNX").click)
    assert name == "plant-y-1-top-1.onnx"
    assert len(onnxruntime.InferenceSession(exported).get_inputs()) == 1

    page.get_by_role("link", name="Home").click()
    card(page, "Models").get_by_role("link", name="plant-y").click()
    confirm(page, "Delete this version")
    expect(card(page, "Models")).not_to_contain_text("plant-y")
    card(page, "Jobs").get_by_role("link", name="plant-y").click()
    expect(card(page, "Status")).to_contain_text("It has since been deleted.")
    expect(page.get_by_role("link", name="Open the model")).to_have_count(0)
    page.goto(f"{service.url}/#/models/plant-y")
    expect(page.get_by_role("alert")).to_contain_text("There is no model")
    expect(page.get_by_role("link", name="Go to the home page")).to_be_visible()


def test_an_ambiguous_file_is_explained_and_can_be_read_either_way(page, service):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{service.url}/#/")
    give_file(page, b"when,load\n01/02/2024,5\n03/04/2024,6\n")
    expect(page.get_by_role("alert")).to_contain_text("Date order")
    page.get_by_label("Date order").select_option("day_first")
    button(page, "Read it again").click()
    expect(page.get_by_role("row", name="when")).to_contain_text("2024-02-01 to 2024-04-03")

    page.get_by_text("Not read as you meant?").click()
    page.get_by_label("Date order").select_option("month_first")
    assert overflow(page) <= 0
    button(page, "Read it again").click()
    expect(page.get_by_role("row", name="when")).to_contain_text("2024-01-02 to 2024-03-04")

    page.get_by_label("Column to predict").select_option("load")
    button(page, "Train").click()
    expect(page.get_by_role("alert")).to_contain_text("Too few rows")


def test_a_job_is_followed_through_a_reload_and_a_lost_connection(page, service, script):
    job = service.submit(seed=HELD)
    page.goto(f"{service.url}/#/jobs/{job['id']}")
    expect(card(page, "Status")).to_contain_text("50%")

    page.route("**/events", lambda route: route.abort())
    page.reload()
    expect(page.get_by_text("The service is not answering")).to_be_visible()
    page.unroute("**/events")
    expect(page.get_by_text("Hidden nodes", exact=True)).to_be_visible()
    expect(page.get_by_text("The service is not answering")).to_be_hidden()
    expect(plot(page, CURVE)).to_contain_text("Round ended")
    assert named_traces(page, CURVE)["Validation"]["x"] == [0, 1, 2, None]

    script.release()
    expect(page.locator(".finding")).to_be_visible()
    assert named_traces(page, CURVE)["Validation"]["x"] == [0, 1, 2, 3, None]

    # A retried job's history starts again. This one also has each change to the network.
    history = service.history(job)
    events = [
        {"kind": kind, "stage": "full", "epoch": epoch, "detail": kind}
        for epoch, kind in enumerate(["grow", "merge", "delete"])
    ]
    again = history | {"points": history["points"][:2], "events": events}
    sent = [("history", history), ("history", again), ("job", service.job(job))]
    body = "".join(f"event: {kind}\ndata: {json.dumps(data)}\n\n" for kind, data in sent)
    page.route("**/events", lambda route: route.fulfill(body=body))
    page.evaluate("location.hash += '?again'")
    expect(page.get_by_text("Nodes merged")).to_be_visible()
    assert {name: trace["x"] for name, trace in named_traces(page, CURVE).items()} == {
        "Training": [0, 1, None],
        "Validation": [0, 1, None],
        "Nodes added": [0],
        "Nodes merged": [1],
        "Nodes deleted": [2],
    }

    # On a small table, each stage may have one point.
    lone = [history["points"][i] | {"stage": f"top-{i}"} for i in range(3)]
    body = f"event: history\ndata: {json.dumps(history | {'points': lone, 'events': []})}\n\n"
    body += f"event: job\ndata: {json.dumps(service.job(job))}\n\n"
    page.evaluate("location.hash += '&lone'")
    expect(plot(page, CURVE).locator(".scatterlayer .point")).to_have_count(6)
    expect(plot(page, CURVE).locator(".scatterlayer .js-line")).to_have_count(2)


@without_charts
def test_the_keyboard_alone_trains_a_model(page, service):
    def tab_to(control):
        control.wait_for(state="attached")
        for _ in range(20):
            page.keyboard.press("Tab")
            if control.evaluate("control => control === document.activeElement"):
                return
        pytest.fail(f"Tab does not reach {control}")

    with page.expect_file_chooser() as chooser:
        page.goto(f"{service.url}/#/")
        tab_to(page.locator("input[type=file]"))
        page.keyboard.press("Enter")
    chooser.value.set_files(
        {"name": "keys.csv", "mimeType": "text/csv", "buffer": regression_csv()}
    )
    tab_to(page.get_by_label("Column to predict"))
    for key in "y", "Tab", "ArrowUp":
        page.keyboard.press(key)
    tab_to(button(page, "Train"))
    page.keyboard.press("Enter")
    tab_to(page.get_by_role("link", name="Open the model"))
    page.keyboard.press("Enter")

    expect(card(page, "Error against the number of inputs")).to_contain_text("without extraction")
    tab_to(card(page, "Predict").get_by_label("a", exact=True))
    page.keyboard.type("0.123\n")
    expect(page.locator(".curl pre")).to_contain_text('"a":0.123')
