"""`keynodes serve`, `worker` and `keys`, and the private service behind local commands."""

import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from keynodes_cli.local import local_service
from keynodes_cli.main import main
from keynodes_service.access.keys import adopt_admin_key
from keynodes_service.settings import Settings
from tests.service.test_operations import metric
from tests.support.api import Api, eventually
from tests.support.script import HELD


@pytest.fixture
def keynodes(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code, output and error output."""

    def run(*arguments, **variables):
        with monkeypatch.context() as patch:
            patch.setattr(
                os,
                "environ",
                os.environ | {"KEYNODES_DATA_DIR": str(tmp_path / "data")} | variables,
            )
            return main(arguments), *capsys.readouterr()

    return run


def test_help_loads_nothing_heavy():
    script = "import sys; from keynodes_cli.main import main\n"
    script += "try: main(['--help'])\nfinally: print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "serve" in result.stdout
    assert {"numpy", "pydantic", "sqlalchemy", "fastapi", "httpx"}.isdisjoint(result.stdout.split())


def test_keys_are_created_listed_and_revoked_beside_a_server(keynodes, start_api):
    api = start_api()
    code, output, _ = keynodes("keys", "create", "shop", "--role", "train")
    assert (code, len(output.splitlines())) == (0, 1)
    eventually(lambda: api.get("/v1/jobs").status_code == 401)
    holder = Api(api.url, output.strip())
    holder.ok("GET", "/v1/jobs")

    keynodes("keys", "create", "shop", "--role", "predict")
    code, _, error = keynodes("keys", "revoke", "shop")
    assert (code, "Several keys" in error) == (1, True)
    key_id, role, state, *_ = keynodes("keys", "list")[1].split()
    assert (role, state) == ("train", "active")
    assert keynodes("keys", "revoke", key_id)[0] == 0
    eventually(lambda: holder.get("/v1/jobs").status_code == 401)


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("KEYNODES_LEASE_SECONDS", "soon", "KEYNODES_LEASE_SECONDS"),
        ("KEYNODES_LIMITS_COLUMNS", "0", "KEYNODES_LIMITS_COLUMNS"),
        ("KEYNODES_LIMITS_COLUMS", "9", "KEYNODES_LIMITS_COLUMS"),
        ("KEYNODES_DATABASE_URL", "mysql://me:hush@127.0.0.1/db", "postgresql://"),
        ("KEYNODES_BROKER_URL", "amqp://me:hush@127.0.0.1", "redis://"),
        ("KEYNODES_WEBHOOK_HOSTS", "127.0.0.1", "KEYNODES_WEBHOOK_SECRET"),
        ("KEYNODES_WEBHOOK_SECRET", "hush", "24 random bytes"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(keynodes, variable, value, cause):
    code, _, error = keynodes("keys", "list", **{variable: value})
    assert (code, cause in error, "hush" in error) == (2, True, False)


def test_a_worker_without_a_broker_says_so(keynodes):
    code, _, error = keynodes("worker")
    assert (code, "KEYNODES_BROKER_URL" in error) == (2, True)


def test_serve_refuses_an_open_address_without_keys_and_a_port_in_use(deployment):
    result = deployment.run("serve", "--host", "0.0.0.0", "--port", 0)
    assert (result.returncode, "needs an API key" in result.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = deployment.run("serve", "--port", taken.getsockname()[1])
    assert (result.returncode, "in use" in result.stderr) == (1, True)


def test_a_new_admin_key_replaces_the_old_one(start_api):
    context = start_api().context
    for key in ("the-first-admin-key", "the-second-admin-key", "the-first-admin-key"):
        adopt_admin_key(context.database, key)
    url = start_api().url
    assert Api(url, "the-first-admin-key").get("/v1/keys").status_code == 401
    assert len(Api(url, "the-second-admin-key").ok("GET", "/v1/keys")["items"]) == 2


def test_processes_share_the_port_the_pool_and_the_metrics(deployment):
    server = deployment.serve("--processes", 2, "--workers", 1)
    dataset = server.api.upload()

    def on_a_new_connection(_):
        with Api(server.url) as api:
            api.ok("GET", "/v1/jobs")

    def both_have_answered():
        list(pool.map(on_a_new_connection, range(8)))
        return len({entry["pid"] for entry in server.logged("request")}) == 2

    with ThreadPoolExecutor(8) as pool:
        eventually(both_have_answered)
    server.api.train(dataset)
    listings = [entry for entry in server.logged("request") if entry["path"] == "/v1/jobs"]
    for _ in range(6):
        count = metric(Api(server.url), "keynodes_http_requests_total", route="/v1/jobs")
        assert count == len(listings)
    children = server.children()
    assert len(children) == 2
    assert server.stop() == 0
    assert not any(child.is_running() for child in children)


def test_the_private_service_needs_no_stored_key_and_trains_only_its_own_jobs(tmp_path, script):
    settings = Settings(data_dir=tmp_path)
    with local_service(settings) as service:
        api = Api(service.url, service.key)
        assert Api(service.url).get("/v1/jobs").status_code == 401
        assert api.ok("GET", "/v1/keys")["items"] == []
        api.ok("POST", "/v1/keys", json={"name": "someone", "role": "predict"})
        left_behind = api.under_way(api.submit(seed=HELD))
    with local_service(settings) as service:
        api = Api(service.url, service.key)
        api.train()
        job = api.job(left_behind)
    assert (job["status"], job["attempt"]) == ("queued", 1)
