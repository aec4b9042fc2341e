"""How the page and its files are served. No browser is needed."""

import re

import pytest

from keynodes_service.dashboard import assets
from tests.support.api import refusal


def test_the_page_may_load_nothing_from_elsewhere_and_run_nothing_inline(api):
    reply = api.get("/")
    assert reply.headers["content-type"] == "text/html; charset=utf-8"
    rules = dict(
        rule.split(" ", 1) for rule in reply.headers["content-security-policy"].split("; ")
    )
    assert rules["default-src"] == rules["frame-ancestors"] == "'none'"
    assert rules["script-src"] == rules["connect-src"] == "'self'"
    assert re.fullmatch(r"'self'( 'sha256-[\w+/=]+')+", rules["style-src"])


def test_plotly_is_compressed_and_not_sent_twice(api):
    packed = api.get("/static/plotly.min.js")
    plain = api.get("/static/plotly.min.js", headers={"Accept-Encoding": "identity"})
    assert packed.content == plain.content
    assert packed.num_bytes_downloaded < plain.num_bytes_downloaded / 2
    assert packed.headers["content-type"].startswith("text/javascript")

    held = {"If-None-Match": packed.headers["etag"]}
    assert api.get("/static/plotly.min.js", headers=held).status_code == 304
    assert api.get("/static/main.js", headers=held).status_code == 200


@pytest.mark.parametrize("name", ["missing.js", "..%2Froutes.py", "core", "%00"])
def test_nothing_else_is_served(api, name):
    assert "There is no GET" in refusal(api.get(f"/static/{name}"), 404)


def test_no_script_turns_a_string_into_markup():
    for name, path in assets.paths().items():
        if name != "plotly.min.js":
            source = path.read_text(encoding="utf-8")
            assert not re.search(
                r"innerHTML|outerHTML|insertAdjacentHTML|hovertemplate:", source
            ), name
