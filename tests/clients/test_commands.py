import csv
import io
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import unquote

import onnx
import polars as pl
import pytest

from keynodes_cli.main import main
from keynodes_client import Client, InvalidInput
from tests.monitoring.support import rows, store
from tests.support.api import eventually
from tests.support.data import csv_of, regression_csv
from tests.support.processes import KEYNODES
from tests.support.script import DIVERGES, HELD

ROW = ["a=0.5", "b=0.25", "noise1=0.5", "noise2=0.5", "site=north"]
HOSTILE = "[bold]\x1b[2J\x9b\u202e:smile:[/x]"
SPELT_OUT = r"[bold]\x1b[2J\x9b\u202e:smile:[/x]"


@pytest.fixture
def run(api, capsys, monkeypatch, tmp_path):
    """Runs a command in this process, against `api`, in a folder that holds plant.csv."""
    monkeypatch.setenv("KEYNODES_URL", api.url)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plant.csv").write_bytes(regression_csv())

    def run(command, *more, code=0, terminal=False):
        with monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "isatty", lambda: terminal)
            try:
                ended = main([*command.split(), *more])
            except SystemExit as exit:
                ended = exit.code
        out, err = capsys.readouterr()
        assert ended == code, err
        return SimpleNamespace(out=out, err=err, rows=[line.split() for line in out.splitlines()])

    return run


def test_train_shows_the_finding_the_key_nodes_and_each_error_beside_the_baseline(run, client):
    shown = run("train plant.csv --target y --model shown --effort fast --extract --tolerance 0.5")
    model, report = client.model("shown"), client.key_nodes("shown")
    assert shown.out.startswith(f"shown@1: regression of y, from 300 rows\n\n{report['finding']}\n")
    assert sorted(row[0] for row in shown.rows if "yes" in row) == ["a", "b", "site"]
    errors = {row[0]: row for row in shown.rows if row}
    for variant in model["variants"]:
        inputs, rmse = errors[variant["name"]][1:3]
        assert int(inputs) == len(variant["inputs"])
        assert float(rmse) == pytest.approx(variant["error"], rel=1e-3)
    assert float(errors["baseline"][1]) == pytest.approx(model["baseline"]["rmse"], rel=1e-3)
    assert shown.err == ""
    assert run("models show shown").out == shown.out


def test_every_flag_reaches_the_job(run, client, tmp_path):
    table = b"Trial 7\n" + regression_csv().replace(b",", b";").replace(b".", b",")
    (tmp_path / "german.csv").write_bytes(table)
    printed = run(
        "train german.csv --target y --model flags --task regression --effort fast --seed 0 "
        "--inputs a b --inputs site --ignore noise1 --categorical site --validation-time noise2 "
        "--time-limit 99 --algorithm preset=auto --algorithm epochs=2 --extract --tolerance 0 "
        "--threshold 0.8 --sizes 2 --keep a --cost b=2.5 --json "
        "--separator ; --decimal , --header-row 2 --encoding utf-8 --date-order day_first"
    )
    model = json.loads(printed.out)["model"]
    assert client.dataset(model["dataset_id"])["assumed"]["header_row"] == 2
    assert client.job(model["job_id"])["request"] == {
        "dataset_id": model["dataset_id"],
        "target": "y",
        "model": "flags",
        "task": "regression",
        "effort": "fast",
        "seed": 0,
        "inputs": ["a", "b", "site"],
        "ignore": ["noise1"],
        "categorical": ["site"],
        "validation": {"time": "noise2"},
        "time_limit_seconds": 99,
        "algorithm": {"preset": "auto", "epochs": 2},
        "key_nodes": {
            "extract": True,
            "tolerance": 0,
            "threshold": 0.8,
            "sizes": [2],
            "keep": ["a"],
            "costs": {"b": 2.5},
        },
    }


def test_predict_gives_csv_down_a_pipe_json_on_request_and_a_table_on_a_terminal(run, model):
    (value,) = json.loads(run(f"predict {model} --json", *ROW).out)["predictions"]
    assert value == pytest.approx(2, abs=0.15)
    assert run(f"predict {model}", *ROW).rows == [["prediction"], [str(value)]]
    assert run(f"predict {model}", *ROW, terminal=True).rows == [["prediction"], [f"{value:.3f}"]]
    long = run(f"predict {model} plant.csv --id-column a", terminal=True)
    assert [row[0] for row in long.rows[1:3]] == ["0.637", "0.2698"]
    assert (len(long.rows), long.err[:17]) == (101, "And 200 more rows")


def test_predict_reads_standard_input_and_writes_a_file(run, model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(regression_csv())))
    saved = json.loads(run(f"predict {model} - -o out.parquet --id-column y --json").out)
    scores = pl.read_parquet(saved["output"])
    assert (scores["prediction"] - scores["y"].cast(float)).abs().mean() < 0.1


def test_a_failed_prediction_spoils_no_file(run, model, tmp_path):
    assert "replace the input" in run(f"predict {model} plant.csv -o ./plant.csv", code=2).err
    run(f"predict {model} -o plant.csv", "a=abc", *ROW[1:], code=3)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [regression_csv()]


def test_forecast(run, tmp_path):
    months = [f"{2015 + step // 12}-{step % 12 + 1:02}" for step in range(72)]
    sales = [100 + step + 20 * (step % 12 == 11) + step * 7 % 5 for step in range(72)]
    (tmp_path / "all.csv").write_bytes(csv_of({"month": months, "sales": sales}))
    (tmp_path / "part.csv").write_bytes(csv_of({"month": months[:60], "sales": sales[:60]}))
    run("train all.csv --target sales --time month --horizon 2 --model sales --effort fast")
    steps = list(csv.DictReader(io.StringIO(run("forecast sales").out)))
    assert [step["time"] for step in steps] == ["2021-01-01", "2021-02-01"]
    assert float(steps[0]["value"]) == pytest.approx(174, abs=10)
    earlier = json.loads(run("forecast sales --history part.csv --interval 0.5 --json").out)
    assert (earlier["interval"], earlier["forecasts"][0]["time"]) == (0.5, "2020-01-01")


def test_a_job_is_left_to_the_service_and_followed_later(run, script):
    job = run(f"train plant.csv --target y --model later --effort fast --no-wait --seed {HELD}")
    other = run("train plant.csv --target y --model later --no-wait").out.strip()
    assert run("jobs cancel", other).rows[1][:2] == [other, "cancelled"]
    assert "was cancelled" in run("jobs wait", other, code=7).err
    script.release()
    assert run("jobs wait", job.out.strip()).out.startswith("later@1")
    listed = run("jobs --model later --limit 1")
    assert ([row[0] for row in listed.rows], "newest 1" in listed.err) == (["id", other], True)
    dataset = json.loads(run("jobs --json show", other).out)["dataset_id"]
    assert ["site", "category", "0", "2"] in run("datasets show", dataset).rows
    run("jobs delete", other)
    run("datasets delete", dataset)
    assert dataset not in run("datasets").out
    assert len(json.loads(run("jobs --model later --json").out)) == 1


def test_models_are_exported_imported_and_given_aliases(run, model, tmp_path):
    run("export example")
    for _ in range(2):
        run("models import example-1.keynodes --name copy")
    assert run("models alias copy@1 live").out == "copy@live is version 1.\n"
    assert re.search(r"^copy@2 .* live=1$", run("models").out, re.MULTILINE)
    assert "live" in run("models delete copy@1", code=3).err
    run("models unalias copy live")
    run("models delete copy@1")
    assert [row[0] for row in run("models versions copy").rows] == ["model", "copy@2"]
    assert run("models evaluate copy plant.csv").rows[-1][0] == "baseline"
    run("export copy -o full.onnx --variant full")
    assert len(onnx.load(tmp_path / "full.onnx").graph.input) == 5


def test_names_from_a_file_stay_text(run, tmp_path):
    table = pl.read_csv(regression_csv()).rename({"a": HOSTILE})
    table = table.with_columns(site=pl.col("site") + HOSTILE)
    table.write_ndjson(tmp_path / "odd.json")
    shown = [
        run("train odd.json --target y --model odd --effort fast", terminal=True).out,
        run("predict odd odd.json --explain --id-column site", terminal=True).out,
    ]
    assert all(SPELT_OUT in text for text in shown)
    as_json = run("models show odd --json", terminal=True).out
    assert json.loads(as_json)["model"]["inputs"][0]["name"] == HOSTILE
    refusal = run("predict odd b=1", code=3).err
    assert not re.search("[\x1b\x9b\u202e]", "".join([*shown, as_json, refusal]))


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("predict example plant.csv -o nowhere/out.csv", 1, "nowhere/out.csv: No such file"),
        ("train absent.csv --target y", 2, "there is no file 'absent.csv'"),
        ("predict example a=1 a=2", 2, "'a' is given twice"),
        ("predict example plant.csv a=1", 2, "one FILE or only COLUMN=VALUE"),
        ("models --url ftp://127.0.0.1", 2, "must look like http://"),
        ("models --url 127.0.0.1 --data-dir here", 2, "not both"),
        ("models --data-dir here --key secret", 2, "give its --url"),
        ("train plant.csv --target sight", 3, "Did you mean 'site'?"),
        ("train plant.csv --target y --algorithm epoch=1", 3, "algorithm.epoch"),
        ("models show absent", 4, "'absent'"),
        ("models --data-dir absent", 4, "no data folder"),
        (f"train plant.csv --target y --seed {DIVERGES}", 7, "The network diverged."),
    ],
)
def test_each_failure_has_its_code_and_its_cause(run, model, script, command, code, message):
    failed = run(command, code=code)
    assert (failed.out, message in failed.err) == ("", True), failed.err


def test_a_service_that_is_locked_or_away_has_its_code(run, start_api, closed_url, pauses):
    api = start_api()
    key = api.ok("POST", "/v1/keys", json={"name": "all", "role": "admin"})["key"]
    run(f"models --url {api.url}", code=5)
    assert run(f"models --url {api.url} --json", f"--key={key}").out == "[]\n"
    assert closed_url in run(f"models --url {closed_url}", code=6).err


def test_with_no_service_it_works_on_the_data_folder(deployment):
    (deployment.folder / "plant.csv").write_bytes(regression_csv())
    trained = deployment.run("train", "plant.csv", "--target", "y", "--effort", "fast")
    assert (trained.returncode, trained.stderr) == (0, "")
    answer = json.loads(deployment.run("predict", "plant-y", *ROW, "--json").stdout)
    assert answer["predictions"] == [pytest.approx(2, abs=0.15)]


def test_a_terminal_shows_progress_and_ctrl_c_cancels(api, client, script, tmp_path):
    table = pl.read_csv(regression_csv()).with_columns(pl.lit(1).alias("[/x]:smile:"))
    table.write_csv(tmp_path / "plant.csv")
    command = f"train plant.csv --target y --model stopped --seed {HELD} --url {api.url}"
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with suppress(BlockingIOError):
            screen.extend(os.read(ours, 2**16))
        return text in screen

    environment = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen(
        [KEYNODES, *command.split()], cwd=tmp_path, env=environment, stderr=theirs
    )
    try:
        eventually(lambda: shows(b"50%"))
        process.send_signal(signal.SIGINT)
        eventually(lambda: shows(b"was cancelled"))
        assert process.wait(30) == 130
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert b"'[/x]:smile:'" in screen
    assert [job["status"] for job in client.jobs(model="stopped")] == ["cancelled"]


def test_a_reader_that_leaves_early_ends_it_quietly(api, model):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        command = [KEYNODES, "predict", model, *ROW, "--url", api.url]
        done = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", KEYNODES, "train", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert not re.search(r"\| +(httpx|rich|pydantic|numpy|keynodes_client)\b", done.stderr)


@pytest.mark.parametrize(("values", "text"), [([-999, "none"], "-999%2Cnone"), ([], ""), (0, "0")])
def test_missing_values_are_sent_as_one_parameter(run, gateway, values, text):
    gateway.faults += [(422, {})] * 2
    with Client(gateway.url) as client:
        with pytest.raises(InvalidInput):
            client.upload("plant.csv", read={"missing": values})
        with pytest.raises(ValueError, match="'9,9' has a comma"):
            client.upload("plant.csv", read={"missing": ["9,9"]})
    run(f"train plant.csv --target y --url {gateway.url} --missing={unquote(text)}", code=3)
    assert gateway.seen == [f"POST /v1/datasets?name=plant.csv&missing={text}"] * 2


def test_train_takes_weights_losses_decisions_and_groups(run, client):
    run(
        "train plant.csv --target y --model q --effort fast --weight a --shuffle",
        *["--loss", "quantile", "--quantile", "0.9", "--bounds", "none", "99"],
    )
    asked = client.model("q")["objective"]
    assert (asked["weight"], asked["quantile"], asked["bounds"]) == ("a", 0.9, [None, 99])

    groups = "--group kit=40 a b --group spare=5 noise1 noise2 --budget 45"
    shown = run(
        f"train plant.csv --target site --model d --effort fast {groups}",
        *["--positive", "north", "--sensitivity", "0.9"],
    )
    variants = {one["name"]: one for one in client.model("d")["variants"]}
    assert variants["full"]["cost"] == 46 and variants["budget"]["cost"] <= 45
    assert variants["key"]["metrics"]["sensitivity"] >= 0.9 and "a row is north from" in shown.out
    for threshold, label in (0, "north"), (1, "south"):
        row = [*ROW[:4], "y=1"]
        assert run(f"predict d --threshold {threshold}", *row).out.splitlines()[1].startswith(label)


def test_drift_and_the_track_record_are_shown(run, api, tmp_path):
    store(api, "watched", "good")
    (tmp_path / "new.csv").write_bytes(csv_of(rows(300) | {"load": [0.1] * 300}))
    run("predict watched new.csv --no-monitor"), run("predict watched new.csv --no-monitor --json")
    run("predict watched new.csv")
    shown = run("models drift watched --hours 1")
    assert shown.out.startswith("watched@1: 300 rows since") and shown.rows[5][:2] == [
        "load",
        "stuck",
    ]
    eventually(lambda: "'load' seems stuck" in run("models alerts watched").out)

    assert "worse beyond noise" in run("models evaluate watched new.csv --record --label May").out
    header, entry = run("models track-record watched").rows
    assert header[-4:] == ["rmse", "promised", "worse", "id"] and entry[-2] == "yes"
    run(f"models track-record watched --delete {entry[-1]}")
    assert json.loads(run("models track-record watched --json").out) == []


def test_a_version_is_shadowed_gated_and_rolled_back(run, api, client, tmp_path):
    store(api, "next", "good", "biased", "twin")
    (tmp_path / "new.csv").write_bytes(csv_of(rows(300)))
    datasets = list(client.datasets())
    run("models alias next@1 live"), run("models shadow next live --version 2")
    assert json.loads(run("models shadow next live --share 1 --json").out)["version"] == 2
    client.predict("next@live", rows(50))
    eventually(lambda: "In 50 rows, next@2 differs" in run("models shadow next live").out)
    run("models shadow next live --delete"), run("models shadow next live", code=4)

    assert "worse beyond noise" in run("models compare next@2 next@live new.csv").out
    assert "is worse than next@1" in run("models alias next@2 live --gate new.csv", code=3).err
    run("models alias next@2 live --gate nowhere.csv", code=2)
    run("models alias next@2 live --tolerance 1", code=2)
    assert list(client.datasets()) == datasets
    gate = client.upload(tmp_path / "new.csv")["id"]
    assert (
        "within the tolerance" in run(f"models alias next@2 live --gate {gate} --tolerance 1").out
    )
    assert run("models rollback next live").out == "next@live is version 1. It was version 2.\n"
    run("models rollback next live --from-version 2", code=3)
    assert [row[2] for row in run("models history next live").rows[1:]] == [
        "rolled",
        "moved",
        "moved",
    ]


def test_a_drift_webhook_is_set_shown_and_deleted(run, start_api, receiver):
    store(own := start_api(**receiver.settings), "m", "good")
    assert run(f"models webhook m {receiver.url} --url {own.url}").out == f"{receiver.url}\n"
    run(f"models webhook m --delete --url {own.url}")
    run(f"models webhook m --url {own.url}", code=4)
