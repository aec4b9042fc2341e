"""What release 0.1.0 stored still opens, and answers as it did. See README.md."""

import json
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import alembic.command
import alembic.config
import numpy as np
import pytest
import sqlalchemy as sa

import keynodes
import keynodes_migrations
from tests.released.record import mixes, rows_of
from tests.support.backends import scratch_database
from tests.support.service import running

with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
    FILES = {member.name: archive.extractfile(member).read() for member in archive}

RECORDED = json.loads(FILES["replies.json"])
KEYS, EXCHANGES = RECORDED["keys"], RECORDED["exchanges"]
MODELS = ["strength@1", "strength@2", "passed@1", "grade@1", "both@1", "improved@1", "sales@1"]
# What the service adds to the library's results.
SERVICE_FIELDS = {"model", "name", "version", "aliases", "created_at", "size_bytes", "job_id"}
SERVICE_FIELDS |= {"dataset_id", "continued_from", "explained_classes"}


def assert_same(actual, expected, where):
    """`actual` may be JSON or the library's objects, and may have gained fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            found = actual[name] if isinstance(actual, dict) else getattr(actual, name)
            assert_same(found, value, f"{where}.{name}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for index, value in enumerate(expected):
            assert_same(actual[index], value, f"{where}[{index}]")
    elif isinstance(expected, float):
        # Processors round float32 sums differently. The targets are about 1 to 10.
        assert actual == pytest.approx(expected, rel=1e-5, abs=1e-5), where
    else:
        assert actual == expected, where


def assert_replies(actual, exchange, without=()):
    expected = {name: value for name, value in exchange["reply"].items() if name not in without}
    if exchange["body"] and (warnings := expected.pop("warnings", None)):
        # These are written anew for each request, so their wording may improve.
        found = actual["warnings"] if isinstance(actual, dict) else actual.warnings
        assert len(found) >= len(warnings), exchange["path"]
    assert_same(actual, expected, f"{exchange['path']} {exchange['query']}")


def replay(api, exchange, path=None):
    method = "POST" if exchange["body"] else "GET"
    return api.ok(method, path or exchange["path"], params=exchange["query"], json=exchange["body"])


def exchanges_of(reference):
    found = [one for one in EXCHANGES if one["path"].startswith(f"/v1/models/{reference}")]
    assert len(found) >= 5
    return found


def load(reference, folder):
    path = folder / "model.keynodes"
    path.write_bytes(FILES[f"{reference}.keynodes"])
    return keynodes.Model.load(path)


def copy_to_postgresql(file, url):
    """Leaves the database at schema 0001, so that the service has to migrate it."""
    source = sa.create_engine(f"sqlite:///{file}", poolclass=sa.NullPool)
    url = sa.make_url(url).set(drivername="postgresql+psycopg")
    with source.connect() as old, sa.create_engine(url, poolclass=sa.NullPool).begin() as new:
        config = alembic.config.Config(attributes={"connection": new})
        config.set_main_option("script_location", str(Path(keynodes_migrations.__file__).parent))
        alembic.command.upgrade(config, "0001")
        schema = sa.MetaData()
        schema.reflect(new, only=lambda name, _: name != "alembic_version")
        for table in schema.sorted_tables:
            if rows := old.execute(sa.text(f"SELECT * FROM {table.name}")).mappings().all():
                new.execute(table.insert(), rows)
        for name in ("datasets", "jobs"):
            sequence = f"pg_get_serial_sequence('{name}', 'number')"
            new.execute(sa.text(f"SELECT setval({sequence}, max(number)) FROM {name}"))


@contextmanager
def released_service(folder, database):
    file = folder / "keynodes.db"
    file.write_bytes(FILES["keynodes.db"])
    with ExitStack() as stack:
        url = None
        if database == "postgresql":
            url = stack.enter_context(scratch_database())
            copy_to_postgresql(file, url)
            file.unlink()
        api = stack.enter_context(running(folder, database_url=url))
        api.headers["Authorization"] = f"Bearer {KEYS['admin']}"
        yield api


@pytest.fixture(params=["sqlite", "postgresql"])
def released(request, tmp_path):
    with released_service(tmp_path, request.param) as api:
        yield api


def test_the_store_gives_the_replies_that_it_gave(released):
    for exchange in EXCHANGES:
        assert_replies(replay(released, exchange), exchange)

    def status(key, path):
        return released.get(path, headers={"Authorization": f"Bearer {KEYS[key]}"}).status_code

    assert status("shop", "/v1/models") == 200
    assert status("shop", "/v1/datasets") == 403
    assert status("revoked", "/v1/models") == 401


def test_a_stored_dataset_trains_and_a_stored_model_is_continued(released):
    datasets = {one["name"]: one for one in released.ok("GET", "/v1/datasets")["items"]}
    inputs = ["cement", "water", "site", "supplier", "poured"]
    fresh = released.train(datasets["mixes"], target="strength", inputs=inputs, model="fresh")

    dataset = released.ok("POST", "/v1/datasets", json={"columns": mixes(40, 5)})
    continued = released.train(dataset, target="strength", continue_from="strength@2")
    assert continued == "strength@3"
    model = released.ok("GET", f"/v1/models/{continued}")
    assert (model["rows"], model["aliases"]) == (150 + 50 + 40, {"production": 1})

    unseen = mixes(200, 6)
    for reference in (fresh, continued):
        reply = released.ok("POST", f"/v1/models/{reference}/predict", json={"columns": unseen})
        assert_accurate(reply["predictions"], unseen["strength"])


def assert_accurate(predictions, y):
    assert np.mean((np.asarray(predictions) - y) ** 2) < 0.4 * np.var(y)


@pytest.mark.parametrize("reference", MODELS)
def test_a_model_file_is_imported_and_answers_as_it_did(api, reference):
    model = api.ok("POST", "/v1/models/import", content=FILES[f"{reference}.keynodes"])
    for exchange in exchanges_of(reference):
        if "dataset_id" not in (exchange["body"] or {}):
            path = exchange["path"].replace(reference, f"{model['name']}@{model['version']}")
            assert_replies(replay(api, exchange, path), exchange, without=SERVICE_FIELDS)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("reference", MODELS)
def test_the_library_answers_from_a_model_file_as_it_did(reference, saved_again, tmp_path):
    model = load(reference, tmp_path)
    if saved_again:
        model.save(tmp_path / "again.keynodes")
        model = keynodes.Model.load(tmp_path / "again.keynodes")
    calls = {
        reference: lambda: model.description,
        "key-nodes": lambda: model.report,
        "predict": lambda rows, **query: model.predict(rows, **query),
        "evaluate": lambda rows: model.evaluate(rows),
        "curves": lambda: model.response_curves(),
        "fit": lambda: model.held_out_fit(),
        "forecast": lambda **fields: model.forecast(**fields),
    }
    for exchange in exchanges_of(reference):
        route, body = exchange["path"].rpartition("/")[2], exchange["body"] or {}
        if route != "fitted" and "dataset_id" not in body:
            result = calls[route](**body, **exchange["query"])
            assert_replies(result, exchange, without=SERVICE_FIELDS)


def test_a_model_file_is_continued_without_its_datasets(tmp_path):
    table = keynodes.read_table(rows_of(mixes(60, 5)))
    options = keynodes.TrainingOptions(target="strength", effort="fast")
    model = keynodes.train(table, options, previous=load("strength@1", tmp_path))
    unseen = mixes(200, 6)
    assert model.description.rows == 150 + 60
    assert_accurate(model.predict(unseen).predictions, unseen["strength"])
