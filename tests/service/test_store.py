import hashlib
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, insert, select, text, update

from keynodes_service.errors import SetupError
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database
from keynodes_service.store.tables import metadata, model_names
from tests.released.test_released import released_service
from tests.support.api import refusal
from tests.support.data import regression_csv
from tests.support.store import assert_consistent, query


@pytest.fixture
def connect(tmp_path, database_url):
    return lambda: closing(Database(Settings(data_dir=tmp_path, database_url=database_url)))


def test_the_migrations_make_exactly_the_tables(connect):
    with connect() as database:
        database.migrate()
        with database.read() as connection:
            options = {"compare_server_default": True}
            context = MigrationContext.configure(connection, opts=options)
            assert compare_metadata(context, metadata) == []


def test_a_database_from_a_later_version_is_left_alone(connect):
    with connect() as database:
        database.migrate()
        with database.write() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
        with pytest.raises(SetupError, match="9999"):
            database.migrate()


def test_transactions_roll_back_and_lose_no_update(connect):
    count = select(model_names.c.last_version)

    def add_twenty(_):
        with connect() as own:
            for _ in range(20):
                with own.write() as connection:
                    value = connection.scalar(count.with_for_update())
                    connection.execute(update(model_names).values(last_version=value + 1))

    with connect() as database, ThreadPoolExecutor(4) as pool:
        database.migrate()
        with database.write() as connection:
            connection.execute(insert(model_names).values(project="p", name="a", last_version=0))
        with pytest.raises(ZeroDivisionError), database.write() as connection:
            connection.execute(update(model_names).values(last_version=1000))
            raise ZeroDivisionError
        list(pool.map(add_twenty, range(4)))
        assert query(database, "SELECT last_version FROM model_names") == [(80,)]


def test_the_file_is_private_and_shrinks_when_data_goes(start_api, tmp_path):
    api, file = start_api(), tmp_path / "data" / "keynodes.db"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    dataset = api.upload(regression_csv(rows=20_000))
    api.ok("DELETE", f"/v1/datasets/{dataset['id']}")
    assert query(api.context.database, "PRAGMA freelist_count") == [(0,)]


def test_an_upload_that_does_not_fit_is_a_507_and_leaves_nothing(start_api):
    api = start_api()
    database = api.context.database
    # Past this many pages SQLite fails just as it does on a full disk.
    event.listen(
        database.engine, "checkout", lambda raw, *_: raw.execute("PRAGMA max_page_count=99")
    )
    assert "disk is full" in refusal(api.post("/v1/datasets", content=regression_csv(80_000)), 507)
    assert api.ok("GET", "/v1/datasets")["items"] == []
    api.upload()
    assert_consistent(database)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_what_the_first_release_stored_is_in_default_and_has_digests(tmp_path, database):
    with released_service(tmp_path, database) as api:
        me, models = api.ok("GET", "/v1/me"), api.ok("GET", "/v1/models")["items"]
        assert (me["project"], me["usage"]["storage_bytes"] > 0) == ("default", True)
        assert models
        for model in models:
            file = api.get(f"/v1/models/{model['name']}/export").content
            assert hashlib.sha256(file).hexdigest() == model["digest"]
