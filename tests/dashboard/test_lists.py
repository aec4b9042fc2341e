"""The home page's lists."""

from playwright.sync_api import expect

from tests.dashboard.support import button, card


def test_the_oldest_of_105_datasets_can_be_found_or_reached(page, service):
    for number in range(105):
        service.upload(b"a,b\n1,2\n3,5\n", name=f"Batch {number:03}")
    page.goto(f"{service.url}/#/")
    datasets = card(page, "Datasets")
    datasets.get_by_label("Find in datasets").fill("batch 000")
    expect(datasets.get_by_role("link")).to_have_text(["Batch 000"])

    datasets.get_by_label("Find in datasets").fill("batch")
    for shown in 5, 25, 65:
        expect(datasets.get_by_role("link")).to_have_count(shown)
        button(datasets, "Show more").click()
    expect(datasets.get_by_role("link").last).to_have_text("Batch 000")
    expect(button(datasets, "Show more")).to_be_hidden()
