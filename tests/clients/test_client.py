import io
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import keynodes
from keynodes_client import (
    AccessDenied,
    Client,
    Conflict,
    InvalidInput,
    JobFailed,
    KeynodesWarning,
    NotFound,
    WaitTimeout,
    options,
    replies,
)
from tests.support.data import classification_csv, regression_csv
from tests.support.script import DIVERGES, HELD

ROW = {"a": 0.5, "b": 0.25, "noise1": 0.5, "noise2": 0.5, "site": "north"}


def test_a_path_becomes_a_model_that_predicts(client, tmp_path):
    (tmp_path / "plant.csv").write_bytes(regression_csv().replace(b",", b"|"))
    seen = []
    model = client.train(
        tmp_path / "plant.csv",
        "y",
        read={"separator": "|"},
        effort="fast",
        key_nodes={"extract": True, "tolerance": 0.5},
        progress=seen.append,
    )
    assert (model["name"], model["version"]) == ("plant-y", 1)
    assert (seen[-1]["status"], seen[-1]["progress"]) == ("succeeded", 1)
    assert client.history(seen[-1])["points"]
    assert sorted(client.key_nodes(model)["key_nodes"]) == ["a", "b", "site"]
    answer = client.predict(model, {"a": 0.5, "b": 0.25, "site": "north"}, interval=0.9)
    assert answer["predictions"] == [pytest.approx(2, abs=0.1)]
    assert answer["lower"] < answer["predictions"] < answer["upper"]


def test_every_form_of_a_table_gets_the_same_answer(client, model):
    data = regression_csv(rows=5, seed=1)
    frame = pl.read_csv(data)
    forms = [frame, frame.to_dicts(), frame.to_dict(), pd.read_csv(io.BytesIO(data))]
    expected = client.predict(model, data)["predictions"]
    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(lambda form: client.predict(model, form)["predictions"], forms))
    assert answers == [pytest.approx(expected)] * 4


def test_a_frames_category_of_numbers_stays_a_category(client):
    frame = pd.read_csv(io.BytesIO(regression_csv()))
    frame["site"] = pd.Categorical(frame["site"].map({"north": 10, "south": 20}))
    model = client.train(frame, "y", effort="fast")
    assert model["inputs"][-1]["levels"] == [10, 20]


def test_infinity_is_an_error_and_not_a_missing_value(client, model):
    with pytest.raises(InvalidInput, match="Row 2, column 'a'"):
        client.predict(model, [ROW, ROW | {"a": np.inf}])


def test_warnings_point_at_the_callers_line(client, model):
    with pytest.warns(KeynodesWarning, match="'west'") as caught:
        client.predict(model, ROW | {"site": "west"})
    assert caught[0].filename == __file__


def test_training_gives_each_warning_once(api):
    heard = []
    table = pl.read_csv(regression_csv()).with_columns(always=pl.lit(5))
    with Client(api.url, on_warning=heard.append) as client:
        client.train(table, "y", effort="fast")
    assert len([sentence for sentence in heard if "'always'" in sentence]) == 1


def test_a_refused_job_has_the_problems_detail_and_leaves_no_dataset(client):
    before = list(client.datasets())
    with pytest.raises(InvalidInput, match=r"^There is no column 'sight'.*'site'") as caught:
        client.train(regression_csv(), "sight")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.detail) == (422, str(error))
    assert error.request_id
    assert list(client.datasets()) == before


def test_a_failed_job_raises_with_its_cause(client, script):
    with pytest.raises(JobFailed, match="failed: The network diverged") as caught:
        client.train(regression_csv(), "y", seed=DIVERGES)
    assert caught.value.job["status"] == "failed"


def test_a_wait_that_runs_out_leaves_the_job(client, script):
    job = client.start(regression_csv(), "y", seed=HELD)
    with pytest.raises(WaitTimeout, match="is still"):
        client.wait(job["id"], timeout=0.05)
    with pytest.raises(Conflict):
        client.delete_job(job)
    client.cancel(job)
    with pytest.raises(JobFailed, match="was cancelled"):
        client.wait(job)
    client.delete_job(job)
    with pytest.raises(NotFound):
        client.job(job)


def test_an_interrupt_cancels_the_job_being_trained(client, script):
    def interrupt(job):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        client.train(regression_csv(), "y", model="stopped", seed=HELD, progress=interrupt)
    assert [job["status"] for job in client.jobs(model="stopped")] == ["cancelled"]


def test_an_interrupt_cancels_a_job_whose_id_has_not_come_yet(api, script):
    class Interrupted(Client):
        is_first = True

        def submit(self, *arguments, **fields):
            job = super().submit(*arguments, **fields)
            if self.is_first:
                self.is_first = False
                raise KeyboardInterrupt
            return job

    with Interrupted(api.url) as client:
        with pytest.raises(KeyboardInterrupt):
            client.train(regression_csv(), "y", model="unheard", seed=HELD)
        assert [job["status"] for job in client.jobs(model="unheard")] == ["cancelled"]


def test_lists_go_on_past_a_page(start_api):
    with Client(start_api().url) as client:
        ids = [client.upload({"x": [1, 2]})["id"] for _ in range(101)]
        assert [one["id"] for one in client.datasets()] == ids[::-1]


def test_scores_go_to_a_file_of_the_kind_that_its_name_says(client, model, tmp_path):
    rows = [ROW | {"code": "007"}, ROW | {"code": "008", "site": "west"}]
    with pytest.warns(KeynodesWarning, match="'west'"):
        saved = client.score(model, rows, tmp_path / "out.parquet", id_column="code")
    scores = pl.read_parquet(tmp_path / "out.parquet")
    assert (saved["model"], scores["code"].to_list()) == (model, ["007", "008"])
    assert scores["prediction"][0] == pytest.approx(client.predict(model, ROW)["predictions"][0])


def test_a_model_goes_out_and_comes_back(client, model, tmp_path):
    client.export(model, tmp_path / "saved.keynodes")
    expected = client.predict(model, ROW)["predictions"]
    assert keynodes.Model.load(tmp_path / "saved.keynodes").predict([ROW]).predictions == expected
    first, second = (client.import_model(tmp_path / "saved.keynodes", name="copy") for _ in "12")
    client.set_alias(first, "live")
    assert client.predict("copy@live", ROW)["model"] == "copy@1"
    assert client.set_alias("copy", "live")["previous_version"] == 1
    client.delete_alias("copy", "live")
    client.delete_model(second)
    assert [one["version"] for one in client.versions("copy")] == [1]


def test_a_model_describes_itself(client, model):
    evaluation = client.evaluate(model, regression_csv(rows=50, seed=2))
    assert evaluation["variants"][0]["metrics"]["rmse"] < evaluation["baseline"]["rmse"] / 5
    assert {"a", "b"} < {curve["input"] for curve in client.curves(model)["curves"]}
    assert client.fit(model, variant="full")["variant"] == "full"


def test_labels_come_back(client):
    model = client.train(classification_csv(), "animal", effort="fast")
    answer = client.predict(model, {"a": [0.9, 0.1], "b": [0.1, 0.9], "noise1": [0.5, 0.5]})
    assert answer["predictions"] == answer["classes"] == ["cat", "dog"]


def test_a_forecast_takes_frames_of_history_and_of_the_future(client):
    price = np.random.default_rng(0).uniform(1, 2, 203)
    days = pd.date_range("2024-01-01", periods=203)
    frame = pd.DataFrame({"day": days, "price": price, "sales": 100 - 30 * price})
    forecast = {"time": "day", "horizon": 3, "covariates": ["price"]}
    model = client.train(frame[:190], "sales", effort="fast", forecast=forecast)
    steps = client.forecast(model, frame[:200], future=frame[200:][["day", "price"]])["forecasts"]
    assert [step["time"] for step in steps] == ["2024-07-19", "2024-07-20", "2024-07-21"]
    assert [step["value"] for step in steps] == pytest.approx(frame["sales"][200:].tolist(), abs=5)
    assert client.fitted(model)["history"][-1]["time"] == "2024-07-08"


def test_the_address_and_the_key_come_from_the_environment(start_api, monkeypatch):
    api = start_api()
    key = api.ok("POST", "/v1/keys", json={"name": "all", "role": "admin"})["key"]
    monkeypatch.setenv("KEYNODES_URL", api.url.removeprefix("http://"))
    with Client() as client, pytest.raises(AccessDenied):
        list(client.models())
    monkeypatch.setenv("KEYNODES_KEY", f"{key}\n")
    with Client() as client:
        assert list(client.models()) == []


@pytest.mark.parametrize("name", ["", "..", "example/aliases/live"])
def test_a_name_cannot_lead_to_another_route(client, name):
    with pytest.raises(ValueError, match="not a name"):
        client.delete_model(name)


def test_a_name_cannot_start_a_query(client, model):
    with pytest.raises(NotFound):
        client.model("example?x=1")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        *[
            (name, name)
            for name in (
                "Job",
                "History",
                "DatasetSummary",
                "Alias",
                "Me",
                "AuditEvent",
                "NewKey",
                "ForecastStep",
            )
        ],
        *[(name, name) for name in ("InputDrift", "DriftAlert", "AliasMove", "Shadow")],
        ("Drift", "DriftReply"),
        ("Outcome", "RecordedOutcome"),
        ("Comparison", "ComparisonReply"),
        ("Column", "ColumnDescription"),
        ("Evaluation", "EvaluationReply"),
        ("Model", "ModelReply"),
        ("Variant", "VariantDescription"),
        ("KeyNodes", "KeyNodeReport"),
        ("RankedInput", "InputReport"),
        ("Round", "RoundReport"),
        ("Prediction", "PredictReply"),
        ("Forecast", "ForecastReply"),
    ],
)
def test_the_types_name_only_fields_that_the_service_has(schemas, ours, theirs):
    assert getattr(replies, ours).__annotations__.keys() <= schemas[theirs]["properties"].keys()


def test_the_typed_options_are_the_jobs(schemas):
    fields = schemas["JobRequest"]["properties"].keys() - {"dataset_id", "target"}
    assert options.JobOptions.__annotations__.keys() == fields
    for name in ("KeyNodeOptions", "ValidationOptions", "ForecastOptions", "DecisionOptions"):
        assert getattr(options, name).__annotations__.keys() == schemas[name]["properties"].keys()


@pytest.fixture(scope="module")
def schemas(api):
    return api.ok("GET", "/openapi.json")["components"]["schemas"]


def test_importing_it_loads_no_numerical_library():
    code = "import sys, keynodes_client; print({'numpy', 'polars', 'pandas'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_an_admin_gives_a_team_its_own_project(start_api):
    api = start_api()
    with Client(api.url, key="") as keyless:
        admin_key = keyless.create_key("root", "admin")["key"]
    with Client(api.url, admin_key) as admin:
        key = admin.create_key("bench", "train", "lab")
        assert admin.set_limits("lab", queued_jobs=3)["limits"]["queued_jobs"] == 3
        with Client(api.url, key["key"]) as lab:
            first, again = (
                lab.upload(regression_csv(), name="Plant", idempotency_key="once") for _ in range(2)
            )
            assert first["id"] == again["id"] and lab.me()["project"] == "lab"
            assert [one["id"] for one in lab.datasets(search="pla")] == [first["id"]]
            assert next(lab.audit(subject=first["id"]))["key_name"] == "bench"
        assert not list(admin.datasets())
        admin.revoke_key(key)
        keys = admin.keys()
        assert [one["name"] for one in keys if one["revoked_at"]] == ["bench"]
