"""Projects, the audit list and model digests. All that exists goes to the project `default`."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

# Their keys gain the project, and SQLite cannot alter a key. Parents come before children.
_REBUILT = ("job_times", "model_names", "model_versions", "model_aliases")


def upgrade() -> None:
    _add_tables()
    _add_columns()
    old_columns = {
        table: ", ".join(one["name"] for one in sa.inspect(op.get_bind()).get_columns(table))
        for table in _REBUILT
    }
    for table in reversed(_REBUILT):
        op.execute(f"CREATE TABLE old_{table} AS SELECT * FROM {table}")
        op.drop_table(table)
    _create_with_projects()
    for table, columns in old_columns.items():
        new, values = "project", "'default'"
        if table == "model_versions":
            new, values = "project, digest", "'default', ''"
        op.execute(
            f"INSERT INTO {table} ({new}, {columns}) SELECT {values}, {columns} FROM old_{table}"
        )
        op.drop_table(f"old_{table}")
    _fill_digests()
    _fill_webhook_hosts()


def _text(name: str, **options: Any) -> sa.Column[str]:
    return sa.Column(name, sa.Text(), nullable=False, **options)


def _add_tables() -> None:
    op.create_table(
        "projects",
        _text("name"),
        sa.Column("storage_bytes", sa.BigInteger()),
        sa.Column("queued_jobs", sa.BigInteger()),
        sa.Column("requests_per_second", sa.BigInteger()),
        sa.PrimaryKeyConstraint("name", name="projects_pk"),
    )
    op.execute("INSERT INTO projects (name) VALUES ('default')")
    op.create_table(
        "job_turns",
        _text("project"),
        _text("key_id"),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("project", "key_id", name="job_turns_pk"),
    )
    op.create_table(
        "audit_events",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        _text("project"),
        sa.Column("time", sa.Double(), nullable=False),
        sa.Column("key_id", sa.Text()),
        _text("action"),
        _text("subject"),
        _text("details"),
        sa.Column("request_id", sa.Text()),
        sa.PrimaryKeyConstraint("number", name="audit_events_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_events_project_number_index", "audit_events", ["project", "number"])
    op.create_table(
        "loose_blobs",
        _text("id"),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="loose_blobs_pk"),
    )


def _add_columns() -> None:
    for table in ("api_keys", "datasets", "jobs"):
        op.add_column(table, _text("project", server_default="default"))
    for column in ("idempotency_key", "request_digest"):
        op.add_column("datasets", sa.Column(column, sa.Text()))
    op.create_index("datasets_idempotency_key_index", "datasets", ["idempotency_key"], unique=True)
    op.create_index(
        "datasets_project_number_size_bytes_index", "datasets", ["project", "number", "size_bytes"]
    )
    op.add_column("jobs", _text("key_id", server_default=""))
    for column in ("signature", "webhook_host"):
        op.add_column("jobs", sa.Column(column, sa.Text()))
    op.create_index("jobs_project_number_index", "jobs", ["project", "number"])
    op.create_index(
        "jobs_status_project_key_id_number_index", "jobs", ["status", "project", "key_id", "number"]
    )


def _create_with_projects() -> None:
    op.create_table(
        "job_times",
        *map(_text, ("project", "measure", "status")),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("jobs", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("project", "measure", "status", "bucket", name="job_times_pk"),
    )
    op.create_table(
        "model_names",
        *map(_text, ("project", "name")),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("project", "name", name="model_names_pk"),
    )
    op.create_table(
        "model_versions",
        *map(_text, ("id", "project", "name")),
        sa.Column("version", sa.Integer(), nullable=False),
        *map(_text, ("digest", "task")),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        *(
            sa.Column(name, sa.Text())
            for name in ("job_id", "dataset_id", "continued_from", "lineage")
        ),
        *map(_text, ("description", "report")),
        sa.ForeignKeyConstraint(
            ["project", "name"],
            ["model_names.project", "model_names.name"],
            name="model_versions_project_fk",
        ),
        sa.PrimaryKeyConstraint("id", name="model_versions_pk"),
        sa.UniqueConstraint("job_id", name="model_versions_job_id_key"),
        sa.UniqueConstraint(
            "project", "name", "version", name="model_versions_project_name_version_key"
        ),
    )
    op.create_table(
        "model_aliases",
        *map(_text, ("project", "name", "alias")),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["project", "name", "version"],
            ["model_versions.project", "model_versions.name", "model_versions.version"],
            name="model_aliases_project_fk",
        ),
        sa.PrimaryKeyConstraint("project", "name", "alias", name="model_aliases_pk"),
    )


def _fill_digests() -> None:
    connection = op.get_bind()
    pieces = sa.text("SELECT data FROM blobs WHERE id = :id ORDER BY piece")
    fill = sa.text("UPDATE model_versions SET digest = :digest WHERE id = :id")
    for version_id in connection.scalars(sa.text("SELECT id FROM model_versions")).all():
        digest = hashlib.sha256()
        for piece in connection.scalars(pieces, {"id": version_id}):
            digest.update(piece)
        connection.execute(fill, {"id": version_id, "digest": digest.hexdigest()})


def _fill_webhook_hosts() -> None:
    connection = op.get_bind()
    pending = sa.text("SELECT id, request FROM jobs WHERE webhook_status = 'pending'")
    fill = sa.text("UPDATE jobs SET webhook_host = :host WHERE id = :id")
    for job_id, request in connection.execute(pending).all():
        host = json.loads(request)["webhook_url"].split("/")[2]
        connection.execute(fill, {"id": job_id, "host": host})
