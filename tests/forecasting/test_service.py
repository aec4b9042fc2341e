"""The whole road over HTTP."""

import pytest

from keynodes.tables import write_csv
from tests.forecasting.support import days, stacked, weekly
from tests.support.api import refusal

JOB = {
    "target": "y",
    "task": "forecasting",
    "forecast": {"time": "t", "series": "shop", "horizon": 2},
}


def test_upload_train_and_forecast(api):
    dataset = api.upload(write_csv(stacked(north=weekly(60), south=weekly(45, 20))))
    model = api.train(dataset, **JOB, effort="fast")
    steps = api.ok("POST", f"/v1/models/{model}/forecast", json={})["forecasts"]
    assert [(step["series"], step["time"]) for step in steps[1:3]] == [
        ("north", "2024-03-02"),
        ("south", "2024-02-15"),
    ]
    expected = [*weekly(62)[60:], *weekly(47, 20)[45:]]
    assert [step["value"] for step in steps] == pytest.approx(expected, abs=0.3)

    path = f"/v1/models/{model}/forecast"
    assert api.ok("POST", path, json={"series": "south"})["forecasts"] == steps[2:]
    lines = api.post(f"{path}?series=south&format=csv").text.splitlines()
    assert (lines[0], len(lines)) == ("series,time,value,lower,upper,mean", 3)
    assert "no series 'west'" in refusal(api.post(path, json={"series": ["west"]}), 422)
    needed = api.get(f"/v1/models/{model}/future?format=csv").text.splitlines()
    assert needed[:2] == ["shop,t", "north,2024-03-01"]


def test_a_repeated_time_is_refused_before_it_becomes_a_job(api):
    table = {"shop": ["north"] * 31, "t": [*days(30), "2024-01-09"], "y": weekly(31)}
    reply = api.post("/v1/jobs", json={"dataset_id": api.upload(write_csv(table))["id"], **JOB})
    assert "series 'north' at 2024-01-09" in refusal(reply, 422)
