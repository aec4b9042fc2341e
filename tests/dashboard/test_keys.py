"""The dashboard of a service that needs a key."""

from playwright.sync_api import expect

from keynodes import Model
from tests.dashboard.support import button, card, downloaded, run_curl
from tests.support.api import Api


def enter(page, key):
    page.get_by_role("dialog").get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_a_key_is_asked_for_once_and_goes_with_every_request(page, start_api, tmp_path):
    api = start_api()
    job = api.finish(api.submit(model="guarded"))
    admin = api.ok("POST", "/v1/keys", json={"name": "owner", "role": "admin"})["key"]
    with Api(api.url, admin) as owner:
        viewer = owner.ok("POST", "/v1/keys", json={"name": "viewer", "role": "predict"})["key"]

    page.goto(f"{api.url}/#/jobs/{job['id']}")
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("main").get_by_role("alert")).to_contain_text("needs a key")
    button(page, "Try again").click()
    enter(page, "kn_wrong")
    expect(page.get_by_role("dialog")).to_contain_text("unknown or has been revoked")
    enter(page, f" {admin} ")
    expect(card(page, "Error while training")).to_contain_text("Validation")
    page.get_by_role("link", name="Open the model").click()
    _, exported = downloaded(page, button(page, "Download model file").click)
    assert Model.from_bytes(exported).description.targets == ["y"]

    page.get_by_role("link", name="Home").click()
    button(page, "Forget key").click()
    enter(page, viewer)
    expect(page.get_by_text("Uploading and training need the role train")).to_be_visible()
    page.get_by_role("link", name="guarded").click()
    expect(page.locator(".answer")).to_be_visible()
    assert viewer not in page.content()
    assert run_curl(page, tmp_path, KEYNODES_KEY=viewer)["model"] == "guarded@1"
    expect(card(page, "Predicted against actual")).to_contain_text(
        "needs a key with the role train"
    )
