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
def tab(browser):
    """Tests share a tab of each kind, since loading the scripts takes longer than most tests."""

    @cache
    def tab(language, has_charts):
        context = browser.new_context(locale=language, reduced_motion="reduce")
        context.set_default_timeout(SECONDS * 1000)
        if not has_charts:
            context.route("**/plotly.min.js", lambda route: route.abort())
        return context.new_page()

    return tab


@pytest.fixture
def language():
    return "en-GB"


@pytest.fixture
def has_charts():
    return True


@pytest.fixture
def page(tab, language, has_charts):
    """Fails its test on a script's error, a breach of the policy, or a request to elsewhere."""
    faults = []

    def on_console(message):
        # The browser also logs each refusal by the API, which several tests provoke.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith("http://127.0.0.1:"):
            faults.append(request.url)

    page = tab(language, has_charts)
    page.set_viewport_size({"width": 1280, "height": 900})
    page.emulate_media(color_scheme="light")
    listeners = {
        "console": on_console,
        "request": on_request,
        "pageerror": lambda error: faults.append(error.stack),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.unroute_all(behavior="ignoreErrors")
    if page.url.startswith("http"):
        page.evaluate("sessionStorage.clear(); location.hash = '#/nowhere'")
        page.get_by_text("There is no page at this address").wait_for()
    assert not faults
