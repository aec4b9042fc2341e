"""Steps and readings that several tests share."""

import json
import os
import shutil
import subprocess

from tests.support.backends import missing


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def give_file(scope, content, name="table.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    scope.locator("input[type=file]").set_input_files(file)


def plot(scope, label):
    """A chart, once Plotly has drawn it."""
    found = scope.get_by_role("img", name=label).first.locator(".js-plotly-plot")
    found.locator(".main-svg").first.wait_for()
    return found


def traces(scope, label):
    return plot(scope, label).evaluate("plot => plot.data")


def named_traces(scope, label):
    return {trace.get("name"): trace for trace in traces(scope, label)}


def point_at(page, mark):
    """Move the mouse to a mark. Plotly lays a cover over them, which `hover()` would wait for."""
    mark.evaluate("mark => mark.scrollIntoView({block: 'center'})")
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def downloaded(page, step):
    """The name and bytes of the file that `step()` saves."""
    with page.expect_download() as download:
        step()
    return download.value.suggested_filename, download.value.path().read_bytes()


def run_curl(page, folder, **variables):
    """Paste the call that the page shows into a real shell, and return its reply."""
    if not shutil.which("curl"):
        missing("needs `curl` on the PATH")
    command = page.locator(".curl pre").text_content()
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(
        ["sh", "-c", command], cwd=folder, env=environment, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def shown_number(locator):
    return float(locator.text_content().replace("−", "-").replace(",", ""))


def overflow(page):
    """How many pixels too wide for its window the page is."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")
