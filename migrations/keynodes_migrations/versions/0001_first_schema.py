"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double()),
        sa.PrimaryKeyConstraint("id", name="api_keys_pk"),
        sa.UniqueConstraint("digest", name="api_keys_digest_key"),
    )
    op.create_table(
        "blobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("piece", sa.Integer(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", "piece", name="blobs_pk"),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Doubles and weights hardly compress, and trying takes most of the time to store them.
        op.execute("ALTER TABLE blobs ALTER COLUMN data SET STORAGE EXTERNAL")
    op.create_table(
        "datasets",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("rows", sa.BigInteger(), nullable=False),
        sa.Column("column_count", sa.Integer(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("description", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="datasets_pk"),
        sa.UniqueConstraint("id", name="datasets_id_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "job_times",
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("jobs", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("measure", "status", "bucket", name="job_times_pk"),
    )
    op.create_table(
        "jobs",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("model_name", sa.Text(), nullable=False),
        sa.Column("model_version", sa.Integer()),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("history_length", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("lost_attempts", sa.Integer(), nullable=False),
        sa.Column("lease_ends_at", sa.Double()),
        sa.Column("worker_machine", sa.Text()),
        sa.Column("worker_pid", sa.Integer()),
        sa.Column("previous_id", sa.Text()),
        sa.Column("earlier_datasets", sa.Text(), nullable=False),
        sa.Column("request_id", sa.Text()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_digest", sa.Text()),
        sa.Column("webhook_status", sa.Text()),
        sa.Column("webhook_attempts", sa.Integer(), nullable=False),
        sa.Column("webhook_due_at", sa.Double()),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("warnings", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("number", name="jobs_pk"),
        sa.UniqueConstraint("id", name="jobs_id_key"),
        sa.UniqueConstraint("idempotency_key", name="jobs_idempotency_key_key"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_dataset_id_number_index", "jobs", ["dataset_id", "number"])
    op.create_index("jobs_model_name_number_index", "jobs", ["model_name", "number"])
    op.create_index("jobs_status_number_index", "jobs", ["status", "number"])
    op.create_index("jobs_webhook_due_at_index", "jobs", ["webhook_due_at"])
    op.create_table(
        "model_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("last_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="model_names_pk"),
    )
    op.create_table(
        "job_checkpoints",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("round", sa.Integer(), nullable=False),
        sa.Column("history_length", sa.Integer(), nullable=False),
        sa.Column("blob_id", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="job_checkpoints_job_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "round", name="job_checkpoints_pk"),
    )
    op.create_table(
        "job_history",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("points", sa.Text(), nullable=False),
        sa.Column("events", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="job_history_job_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", "position", name="job_history_pk"),
    )
    op.create_table(
        "model_versions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("size_bytes", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("job_id", sa.Text()),
        sa.Column("dataset_id", sa.Text()),
        sa.Column("continued_from", sa.Text()),
        sa.Column("lineage", sa.Text()),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("report", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["name"], ["model_names.name"], name="model_versions_name_fk"),
        sa.PrimaryKeyConstraint("id", name="model_versions_pk"),
        sa.UniqueConstraint("job_id", name="model_versions_job_id_key"),
        sa.UniqueConstraint("name", "version", name="model_versions_name_version_key"),
    )
    op.create_table(
        "model_aliases",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["name", "version"],
            ["model_versions.name", "model_versions.version"],
            name="model_aliases_name_fk",
        ),
        sa.PrimaryKeyConstraint("name", "alias", name="model_aliases_pk"),
    )
