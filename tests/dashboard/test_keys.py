"""The dashboard of a service that needs a key."""

import re

from playwright.sync_api import expect

from keynodes import Model
from tests.dashboard.support import button, card, run_curl, without_charts
from tests.support.api import Api


def enter(page, key):
    page.get_by_role("dialog").get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


@without_charts
def test_a_key_is_asked_for_once_and_offers_what_its_role_allows(page, start_api, tmp_path):
    api = start_api()
    job = api.finish(api.submit(model="guarded"))
    page.goto(f"{api.url}/#/models/guarded")
    expect(page.locator(".answer")).to_be_visible()
    expect(page.locator(".curl pre")).not_to_contain_text("Authorization")

    # The service is closed while the page is open.
    admin = api.ok("POST", "/v1/keys", json={"name": "owner", "role": "admin"})["key"]
    with Api(api.url, admin) as owner:
        viewer = owner.ok("POST", "/v1/keys", json={"name": "viewer", "role": "predict"})["key"]
    with page.expect_download() as download:
        button(page, "Download model file").click()
        enter(page, "kn_wrong")
        expect(page.get_by_role("dialog")).to_contain_text("unknown or has been revoked")
        enter(page, f" {admin} ")
    assert Model.from_bytes(download.value.path().read_bytes()).description.targets == ["y"]
    assert run_curl(page, tmp_path, KEYNODES_KEY=admin)["model"] == "guarded@1"
    expect(page.get_by_role("banner")).to_contain_text("Project default · key owner (admin)")
    page.goto(f"{api.url}/#/jobs/{job['id']}")
    expect(page.get_by_text("What happened along the way")).to_be_visible()

    page.get_by_role("link", name="Home").click()
    button(page, "Forget key").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("needs a key")
    button(page, "Try again").click()
    enter(page, viewer)
    expect(page.get_by_text("Uploading and training need the role train")).to_be_visible()
    refused = []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    page.get_by_role("link", name="guarded").click()
    expect(page.locator(".answer")).to_be_visible()
    assert viewer not in page.content()
    assert run_curl(page, tmp_path, KEYNODES_KEY=viewer)["model"] == "guarded@1"
    expect(card(page, "Predicted against actual")).to_contain_text("a key with the role train")
    offered = " ".join(page.locator("main :is(a, button):visible").all_text_contents())
    assert not re.search("Delete|Download|[Tt]rain again|Training run|Promote|alias", offered)
    assert not refused
