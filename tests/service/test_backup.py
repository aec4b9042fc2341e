"""The backup and restore commands of docs/operations.md, run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.api import Api
from tests.support.backends import scratch_database
from tests.support.private import program
from tests.support.script import HELD
from tests.support.service import running

PAGE = Path(__file__).parents[2] / "docs" / "operations.md"
ROW = {"a": 0.5, "b": 0.25, "noise1": 0.5, "noise2": 0.5, "site": "north"}


def run_documented(heading, which, folder, **variables):
    section = PAGE.read_text().partition(f"### {heading}\n")[2]
    commands = re.findall(r"```sh\n(.*?)```", section, re.DOTALL)[which]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path} | variables
    subprocess.run(["sh", "-ec", commands], cwd=folder, env=environment, check=True)


def fill(api):
    """A model, a job in mid-run and a key. Returns a check that a restored service has them."""
    model = api.train(model="kept")
    job = api.under_way(api.submit(seed=HELD))
    key = api.ok("POST", "/v1/keys", json={"name": "a", "role": "admin"})["key"]

    def state(url):
        holder = Api(url, key)
        return (
            holder.ok("POST", f"/v1/models/{model}/predict", json={"rows": [ROW]}),
            holder.ok("GET", "/v1/datasets"),
            holder.history(job),
        )

    before = state(api.url)

    def check(restored):
        assert restored.get("/v1/models").status_code == 401
        assert state(restored.url) == before
        assert Api(restored.url, key).train(model="kept") == "kept@2"

    return check


def test_a_live_sqlite_store_is_restored(tmp_path, script):
    with running(tmp_path / "keynodes-data") as api:
        check = fill(api)
        run_documented("SQLite", 0, tmp_path)
    run_documented("SQLite", 1, tmp_path)
    with running(tmp_path / "restored-data") as restored:
        check(restored)


def test_a_live_postgresql_store_is_restored(tmp_path, script, postgres_url):
    tools = f"{Path(program('pg_dump')).parent}{os.pathsep}{os.environ['PATH']}"
    with running(tmp_path, database_url=postgres_url) as api:
        check = fill(api)
        run_documented("PostgreSQL", 0, tmp_path, KEYNODES_DATABASE_URL=postgres_url, PATH=tools)
    with scratch_database() as empty:
        run_documented("PostgreSQL", 1, tmp_path, KEYNODES_DATABASE_URL=empty, PATH=tools)
        with running(tmp_path, database_url=empty) as restored:
            check(restored)
