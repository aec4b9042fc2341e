"""Fixtures for every test that needs the service.

| Fixture | Gives |
|---|---|
| `api` | a client of an in-process service on SQLite, shared by the module's tests |
| `model` | the reference of a model on `api`, trained on `regression_csv()` with key nodes |
| `each_api` | as `api`, once on each database |
| `start_api(**settings)` | a new in-process service, on the test's own store |
| `deployment` | real `keynodes` processes on SQLite: `deployment.serve().api` |
| `cluster` | the same on PostgreSQL and Redis: also `cluster.worker()` |
"""

import os
from contextlib import ExitStack, closing

import pytest

import keynodes
from keynodes_workers.machine import load_kernels
from tests.support.backends import scratch_database, scratch_queue
from tests.support.processes import Deployment
from tests.support.receiver import Receiver
from tests.support.script import Script, scripted
from tests.support.service import running

DATABASES = ["sqlite", "postgresql"]

# A developer's own settings must not lead a test to real data.
for name in list(os.environ):
    if name.startswith("KEYNODES_") and not name.startswith("KEYNODES_TEST_"):
        del os.environ[name]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with running(tmp_path_factory.mktemp("data")) as api:
        yield api


@pytest.fixture(scope="module")
def model(api):
    return api.train(model="example", key_nodes={"extract": True})


@pytest.fixture(scope="module", params=DATABASES)
def each_api(request, tmp_path_factory):
    with ExitStack() as stack:
        url = stack.enter_context(scratch_database()) if request.param == "postgresql" else None
        yield stack.enter_context(running(tmp_path_factory.mktemp("data"), database_url=url))


@pytest.fixture
def postgres_url():
    with scratch_database() as url:
        yield url


@pytest.fixture(params=DATABASES)
def database_url(request):
    """Runs a test on each database. None means SQLite."""
    return request.getfixturevalue("postgres_url") if request.param == "postgresql" else None


@pytest.fixture
def start_api(tmp_path):
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running(tmp_path / "data", **settings))


@pytest.fixture(scope="session")
def kernels():
    """Compiled beforehand, so that no test's wait on a worker has to outlast the compiler."""
    load_kernels()


@pytest.fixture
def deployment(tmp_path, kernels):
    with closing(Deployment(tmp_path)) as deployment:
        yield deployment


@pytest.fixture
def cluster(tmp_path, postgres_url, kernels):
    with (
        scratch_queue() as queue,
        closing(Deployment(tmp_path, database_url=postgres_url, **queue)) as deployment,
    ):
        yield deployment


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Makes the jobs of in-process services follow `tests.support.script`."""
    monkeypatch.setattr(keynodes, "train", scripted(keynodes.train, tmp_path))
    script = Script(tmp_path)
    yield script
    script.release()


@pytest.fixture
def receiver():
    with closing(Receiver()) as receiver:
        yield receiver


def pytest_make_parametrize_id(val, argname):
    # An archive's bytes hold the time, and every worker must collect the same names.
    return argname if isinstance(val, bytes) else None
