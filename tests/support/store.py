"""Looking straight into a service's database."""

from contextlib import closing

from sqlalchemy import text

from keynodes_service.settings import Settings
from keynodes_service.store.database import Database


def database_of(deployment):
    return closing(Database(Settings(**deployment.settings)))


def query(database, sql, **parameters):
    with database.read() as connection:
        return [tuple(row) for row in connection.execute(text(sql), parameters)]


def assert_consistent(database):
    """One model for each job that succeeded and none for another, and no bytes left over."""
    made = query(database, "SELECT job_id, name, version FROM model_versions")
    succeeded = "SELECT id, model_name, model_version FROM jobs WHERE status = 'succeeded'"
    assert sorted(made) == sorted(query(database, succeeded))
    assert query(database, "SELECT * FROM job_checkpoints") == []
    owners = query(database, "SELECT id FROM datasets UNION SELECT id FROM model_versions")
    assert set(query(database, "SELECT id FROM blobs")) == set(owners)
