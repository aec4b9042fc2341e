"""Jobs on PostgreSQL with a Celery worker: cancelled, failed, deleted, and through a restart."""

import re

from playwright.sync_api import expect

from tests.dashboard.support import button, card, confirm, give_file, labelled, without_charts
from tests.support.api import eventually
from tests.support.data import regression_csv
from tests.support.script import DIVERGES, HELD, Script


@without_charts
def test_cancel_fail_and_delete(page, cluster, tmp_path):
    script = Script(tmp_path)
    server, _ = script.install(cluster).serve_with_workers(1)
    api, dataset = server.api, server.api.upload(name="plant")
    held = api.submit(dataset, seed=HELD, model="held")
    *_, last = [api.submit(dataset, seed=DIVERGES, ignore=["noise1"]) for _ in range(5)]

    page.goto(api.url)
    jobs, status = card(page, "Jobs"), card(page, "Status")
    button(jobs, "Show more").click()
    row = jobs.get_by_role("row", name="held")
    row.get_by_role("link").focus()
    expect(row).to_contain_text("running, 50%")
    server.kill()
    expect(page.get_by_text("The service is not answering")).to_be_visible()
    api = cluster.serve("--port", api.base_url.port).api
    expect(page.get_by_text("The service is not answering")).to_be_hidden()
    api.ok("POST", f"/v1/jobs/{last['id']}/cancel")
    expect(jobs.locator(".badge").first).to_have_text("cancelled")
    expect(row.get_by_role("link")).to_be_focused()

    row.get_by_role("link").click()
    expect(button(page, "Cancel job")).to_be_visible()
    expect(button(page, "Delete this job")).to_be_hidden()
    button(page, "Cancel job").click()
    expect(status).to_contain_text("cancelledNo model was made.")
    eventually(lambda: "stopped" in script.notes)
    confirm(page, "Delete this job")
    expect(jobs.locator(".badge")).to_have_text(["cancelled", *["failed"] * 4])
    assert api.get(f"/v1/jobs/{held['id']}").status_code == 404

    jobs.get_by_role("link").last.click()
    expect(status.get_by_role("alert")).to_contain_text("The network diverged.")
    page.get_by_role("link", name="plant", exact=True).click()
    confirm(page, "Delete this dataset")
    expect(jobs).to_be_visible()
    assert api.ok("GET", "/v1/datasets")["items"] == []

    # The job outlives its dataset, and its settings go on to a new one.
    page.goto(f"{api.url}/#/jobs/{last['id']}")
    expect(page.locator(".facts")).to_contain_text("Its dataset has been deleted")
    expect(page.get_by_role("link", name="train again")).to_have_count(0)
    page.get_by_text("Train with these settings on a new upload").click()
    give_file(status, regression_csv())
    expect(labelled(page, "Use of noise1")).to_have_value("ignore")
    expect(page.get_by_role("radio", name=re.compile("^Fast"))).to_be_checked()
