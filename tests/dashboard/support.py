"""Steps and readings that several tests share."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.backends import missing

# Drawing takes most of a page's time, so a test that reads no chart does without.
without_charts = pytest.mark.parametrize("has_charts", [False], ids=["no-charts"])


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def give_file(scope, content, name="table.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    scope.locator("input[type=file]").set_input_files(file)


def drop(target, **files):
    """Drop files, each given as `name=content`, on an element."""
    transfer = target.evaluate_handle(
        """(_, files) => {
            const transfer = new DataTransfer();
            for (const [name, text] of files) transfer.items.add(new File([text], `${name}.csv`));
            return transfer;
        }""",
        [[name, content.decode()] for name, content in files.items()],
    )
    target.dispatch_event("drop", {"dataTransfer": transfer})


def labelled(scope, label):
    return scope.get_by_label(label, exact=True)


def mistake(control):
    """The place for a sentence about what is wrong with a control."""
    return control.locator("..").locator(".mistake")


def open_form(page, api, dataset, target="y"):
    """The job form with its columns editable and its sections open."""
    page.goto(f"{api.url}/#/datasets/{dataset['id']}")
    labelled(page, "Column to predict").select_option(target)
    button(page, "Change how columns are used, or say what they cost").click()
    page.get_by_text("Forecasting and other options").click()
    page.get_by_text("Weights, loss and decision").click()


def submitted(page):
    """Press Train, and return the request. It is not sent on, which spares the training."""
    page.route("**/v1/jobs", lambda route: route.abort(), times=1)
    with page.expect_request("**/v1/jobs") as request:
        button(page, "Train").click()
    card(page, "Train a model").get_by_role("alert").wait_for()
    return request.value.post_data_json


def confirm(scope, label):
    control = button(scope, label)
    control.page.once("dialog", lambda dialog: dialog.accept())
    control.click()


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
