"""A model in use: drift, its track record, and moving its aliases."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.support import button, card, confirm, give_file, labelled, without_charts
from tests.support.api import eventually
from tests.support.data import regression_csv


@pytest.fixture(scope="module")
def versions(service):
    """The first lacks `a`, so it is far worse than the second."""
    dataset = service.upload()
    return [service.train(dataset, model="served", ignore=left) for left in (["a"], [])]


@without_charts
def test_drift_is_shown_and_the_page_adds_none(page, service, versions):
    model, drift = versions[1], card(page, "Drift")
    page.goto(f"{service.url}/#/models/{model}")
    expect(page.locator(".answer")).to_be_visible()
    random = np.random.default_rng(1)
    columns = {name: random.uniform(0, 1, 500).tolist() for name in ("a", "noise1", "noise2")}
    columns |= {"b": [0.5] * 500, "site": ["north", "south"] * 250}
    service.ok("POST", f"/v1/models/{model}/predict", json={"columns": columns})
    report = eventually(
        lambda: (now := service.ok("GET", f"/v1/models/{model}/drift"))["drifted"] and now
    )
    assert report["rows"] == 500

    button(drift, "Refresh").click()
    expect(drift.locator("tbody tr").first).to_contain_text("bstuck")
    expect(page.get_by_label("Warnings").first).to_have_text(report["finding"])

    record = card(page, "Track record")
    record.get_by_text("Add later rows").click()
    give_file(record, regression_csv(seed=5).replace(b"north", b"south"), "March.csv")
    expect(record.get_by_role("row", name="March.csv")).to_contain_text("worse")
    confirm(record, "Remove")
    expect(record).to_contain_text("Nothing has been recorded yet.")


@without_charts
def test_an_alias_is_promoted_gated_and_rolled_back(page, service, versions):
    def live():
        return service.ok("GET", "/v1/models/served@live")["version"]

    service.upload(regression_csv(seed=6), name="later")
    aliases = card(page, "Aliases")
    page.goto(f"{service.url}/#/models/served@1")
    labelled(aliases, "Alias").fill("1 live")
    button(aliases, "Promote version 1").click()
    expect(aliases).to_contain_text("Alias must start with a letter")
    labelled(aliases, "Alias").fill("live")
    button(aliases, "Promote version 1").click()
    expect(labelled(page, "Version")).to_contain_text("1 (live)")

    labelled(page, "Version").select_option("2")
    button(aliases, "Shadow it first").click()
    expect(button(aliases, "End the shadow")).to_be_visible()
    expect(aliases.locator("[aria-busy=true]")).to_have_count(0)
    labelled(aliases, "Check it first on").select_option(index=1)
    button(aliases, "Promote version 2").click()
    expect(aliases.get_by_role("alert")).to_contain_text("The new version needs 'a'")
    assert live() == 1
    button(aliases, "Move it anyway").click()
    expect(aliases).to_contain_text("served@live is now version 2.")
    assert service.ok("GET", "/v1/models/served/aliases/live/history")["items"][0]["gate"]

    button(aliases, "Roll back to version 1").click()
    expect(aliases).to_contain_text("served@live is version 1 again.")
    assert live() == 1
    aliases.get_by_text("History").click()
    expect(aliases.locator("tbody td")).to_contain_text(
        ["Rolled back to 1", "Moved to 2", "Moved to 1"]
    )
    confirm(aliases, "Remove")
    expect(aliases).to_contain_text("It has none yet.")
