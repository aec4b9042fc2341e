"""A forecasting model, from its form to its download."""

import numpy as np
from playwright.sync_api import expect

from tests.dashboard.support import (
    button,
    card,
    downloaded,
    give_file,
    labelled,
    named_traces,
    open_form,
    run_curl,
)
from tests.support.data import csv_of

CHART = "History and forecast of sales"


def test_a_forecast_asks_for_its_covariates_and_keeps_to_the_calendar(page, service, tmp_path):
    months = [f"{2020 + t // 12}{t % 12 + 1:02}" for t in range(48)]
    offer = np.random.default_rng(0).integers(0, 2, 96)
    sales = np.repeat([100, 900], 48) + 10 * np.sin(np.arange(96) * np.pi / 6) + 20 * offer
    shops = np.repeat(["north", "south"], 48)
    table = {"month": months * 2, "shop": shops, "offer": offer, "sales": sales.round(1)}
    open_form(page, service, service.upload(csv_of(table), name="shops"), "sales")
    page.get_by_text("Fast", exact=True).click()
    labelled(page, "Task").select_option("forecasting")
    labelled(page, "Time column").select_option("month")
    labelled(page, "Steps to forecast").fill("3")
    labelled(page, "Series column").select_option("shop")
    labelled(page, "A step with no row is").select_option("zero")
    page.get_by_role("checkbox", name="offer").check()
    expect(page.get_by_role("row", name="month")).to_contain_text("Time")
    button(page, "Train").click()
    page.get_by_role("link", name="Open the model").click()

    forecast = card(page, "Forecast")
    expect(forecast).to_contain_text("a table of 6 rows with the columns shop, month, offer.")
    expect(forecast).to_contain_text("A step with no row is taken as zero.")
    expect(forecast.get_by_role("alert")).to_have_count(0)
    _, template = downloaded(page, button(forecast, "Download a template").click)
    give_file(forecast, template)
    expect(forecast.get_by_role("alert")).to_contain_text("'offer'")
    expect(labelled(forecast, "Date order")).to_be_visible()

    plan = tmp_path / "it's; a plan.csv"
    plan.write_bytes(template.replace(b",\n", b",1\n"))
    forecast.locator("input[type=file]").set_input_files(plan)
    labelled(forecast, "Series").select_option("south")
    expect(forecast.locator(".curl pre")).to_contain_text("series=south")
    expect(forecast.locator("[aria-busy=true]")).to_have_count(0)
    steps, drawn = run_curl(page, tmp_path)["forecasts"], named_traces(page, CHART)
    assert drawn["History"]["y"] == sales[48:].round(1).tolist()
    assert drawn["History"]["x"][11:13] == ["2020-12-01", "2021-01-01"]
    assert drawn["Forecast"]["x"] == ["2024-01-01", "2024-02-01", "2024-03-01"]
    assert drawn["Forecast"]["y"] == [step["value"] for step in steps]
    assert drawn["90% band"]["y"][1:] == [step["upper"] for step in steps]
    name, saved = downloaded(page, button(forecast, "Download the forecast of every series").click)
    header, *rows = saved.decode().splitlines()
    assert (name, len(rows)) == ("shops-sales-forecast.csv", 6) and "mean" in header

    plan.write_bytes(template.replace(b",\n", b",0.0\n"))
    labelled(forecast, "Band").select_option("80%")
    expect(forecast.get_by_role("alert")).to_contain_text("has changed since you chose it")
