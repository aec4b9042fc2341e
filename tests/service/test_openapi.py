"""Schemathesis over every route of the OpenAPI spec."""

import subprocess
import sys
from pathlib import Path

import pytest

from keynodes_cli.local import local_service
from keynodes_service.settings import Settings
from keynodes_workers.inline import InlineWorker
from tests.support.api import Api

CONFIG = """
[parameters]
ref = "example"
name = "example"
job_id = "{job}"
"query.wait" = 0
"body.dataset_id" = "{dataset}"
"""


def fuzz(folder, database_url, monkeypatch, *, known_ids, options):
    # The private key is in no table, so no generated request can revoke it.
    with local_service(Settings(data_dir=folder, database_url=database_url)) as service:
        api = Api(service.url, service.key)
        job = api.finish(api.submit(model="example"))
        # Generated jobs are accepted but not trained, so nothing may wait for their end.
        monkeypatch.setattr(InlineWorker, "wake", lambda *_: None)
        service.context.watcher.close()
        config = CONFIG.format(job=job["id"], dataset=job["dataset_id"]) if known_ids else ""
        (folder / "schemathesis.toml").write_text(config)
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{api.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {service.key}", "--seed", "1"]
        command += ["--checks", "not_a_server_error,response_schema_conformance", *options]
        if known_ids:
            command += ["--exclude-method", "DELETE"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Test cases:" in result.stdout


def test_a_short_run_finds_no_server_error(tmp_path, postgres_url, monkeypatch):
    options = ["--phases", "examples,fuzzing", "--max-examples", "8"]
    fuzz(tmp_path, postgres_url, monkeypatch, known_ids=True, options=options)


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("known_ids", [True, False])
def test_a_long_run_finds_no_server_error(tmp_path, database_url, monkeypatch, known_ids):
    options = ["--phases", "examples,coverage,fuzzing", "--max-examples", "100"]
    fuzz(tmp_path, database_url, monkeypatch, known_ids=known_ids, options=options)
