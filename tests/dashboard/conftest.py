"""A headless browser, and one service for the tests that do not change how it runs."""

import shutil
from functools import cache

import pytest

from tests.support.backends import missing
from tests.support.service import running

SECONDS = 90  # a guard against hanging, not a target


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        missing("needs `chromium` on the PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=SECONDS * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def service(browser, tmp_path_factory):
    with running(tmp_path_factory.mktemp("data")) as api:
        yield api


@pytest.fixture(scope="package")
def profile(browser):
    """A browser's profile for a language. Tests share it, so Plotly is compiled once."""

    @cache
    def profile(language):
        context = browser.new_context(
            viewport={"width": 1280, "height": 900}, locale=language, reduced_motion="reduce"
        )
        context.set_default_timeout(SECONDS * 1000)
        return context

    return profile


@pytest.fixture
def language():
    return "en-GB"


@pytest.fixture
def page(profile, language):
    """Fails its test on a script's error, a breach of the policy, or a request to elsewhere."""
    faults = []

    def on_console(message):
        # The browser also logs each refusal by the API, which several tests provoke.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(request.url)

    with profile(language).new_page() as page:
        page.on("console", on_console)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(error.stack))
        yield page
    assert not faults
