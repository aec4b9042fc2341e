"""docker-compose.yml as Compose reads it, and its very commands as plain processes."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.private import free_port, program
from tests.support.processes import Server

ROOT = Path(__file__).parents[2]
SECRETS = {"KEYNODES_ADMIN_KEY": "an-admin-key-for-the-test", "POSTGRES_PASSWORD": "p@ss/w:rd"}


@pytest.fixture
def config(tmp_path):
    def read(**secrets):
        # Set up as the docs say, in a folder where no developer's own .env can interfere.
        lines = (ROOT / ".env.example").read_text().splitlines()
        filled = [line + secrets.get(line.removesuffix("="), "") for line in lines]
        (tmp_path / ".env").write_text("\n".join(filled))
        command = [program("docker-compose"), "-f", ROOT / "docker-compose.yml"]
        command += ["--project-directory", tmp_path, "config", "--format", "json"]
        return subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})

    return read


@pytest.mark.parametrize("left_out", SECRETS)
def test_no_secret_has_a_default(config, left_out):
    result = config(**SECRETS | {left_out: ""})
    assert (result.returncode != 0, left_out in result.stderr) == (True, True)


def test_only_the_api_is_published_and_everything_is_watched(config):
    services = json.loads(config(**SECRETS).stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert services["postgres"]["volumes"][0]["type"] == "volume"


def test_the_worker_gets_no_secret_that_it_does_not_need(config):
    services = json.loads(config(**SECRETS).stdout)["services"]
    key = SECRETS["KEYNODES_ADMIN_KEY"]
    assert [name for name, service in services.items() if key in json.dumps(service)] == ["api"]


def test_the_image_is_not_root_and_copies_only_files_that_it_is_sent():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["10001"]
    copies = re.findall(r"^COPY (?!--from)(.*) \S+$", dockerfile, re.MULTILINE)
    sources = set(" ".join(copies).split())
    assert sources == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert [source for source in sources if not (ROOT / source).exists()] == []


def test_its_commands_run_the_main_job(config, cluster):
    services = json.loads(config(**SECRETS).stdout)["services"]
    api, worker, port = services["api"], services["worker"], str(free_port())
    # Only the addresses differ from Compose's.
    assert {"KEYNODES_DATABASE_URL", "KEYNODES_BROKER_URL"} <= set(worker["environment"])
    cluster.variables |= api["environment"]

    def here(command):
        return [part.replace("8000", port) for part in command]

    def is_healthy(service, **settings):
        environment = cluster.environment(**settings)
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
        check = here(service["healthcheck"]["test"][1:])
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0

    assert (api["command"][0], worker["command"][0]) == ("keynodes", "keynodes")
    assert not is_healthy(api)
    cluster.start(*worker["command"][1:])
    server = cluster.start(*here(api["command"][1:]), kind=Server)
    server.wait_until_ready(SECRETS["KEYNODES_ADMIN_KEY"])
    assert server.api.train() == "y@1"
    assert server.api.get("/v1/jobs", headers={"authorization": "Bearer x"}).status_code == 401
    assert is_healthy(api)
    assert is_healthy(worker)
    # The API is there, but it is no Redis.
    assert not is_healthy(worker, broker_url=f"redis://127.0.0.1:{port}")
