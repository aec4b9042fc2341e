"""Every SQL table. Times are Unix seconds on the database's clock, so hosts need not agree."""

from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.expression import FunctionElement

AnyRow = Row[*tuple[Any, ...]]


class now(FunctionElement[float]):
    type = Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


class Words(TypeDecorator[str]):
    """Text that may come from a user. PostgreSQL would reject a NUL in it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Json(TypeDecorator[Any]):
    """JSON as text: JSONB would reorder keys and reject an escaped NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else orjson.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else orjson.loads(value)


# SQLite counts up only a column that is declared INTEGER.
_Serial = BigInteger().with_variant(Integer(), "sqlite")

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_index",
    }
)

DEFAULT_PROJECT = "default"

# A project's row is made with its first key. A null limit means the operator's setting.
projects = Table(
    "projects",
    metadata,
    Column("name", Words, primary_key=True),
    Column("storage_bytes", BigInteger),
    Column("queued_jobs", BigInteger),
    Column("requests_per_second", BigInteger),
)

# A blob's id is that of the dataset, model version or checkpoint whose bytes it holds.
blobs = Table(
    "blobs",
    metadata,
    Column("id", Words, primary_key=True),
    Column("piece", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Blobs that nothing owns: an upload under way, or what is left of something deleted.
loose_blobs = Table(
    "loose_blobs",
    metadata,
    Column("id", Words, primary_key=True),
    Column("expires_at", Double, nullable=False),
)

datasets = Table(
    "datasets",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Words, nullable=False, unique=True),
    Column("name", Words),
    Column("rows", BigInteger, nullable=False),
    Column("column_count", Integer, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False, default=now()),
    Column("description", Json, nullable=False),
    Column("project", Words, nullable=False, server_default=DEFAULT_PROJECT),
    Column("idempotency_key", Words, unique=True, index=True),
    Column("request_digest", Words),
    Index(None, "project", "number", "size_bytes"),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Words, nullable=False, unique=True),
    Column("status", Words, nullable=False),
    Column("dataset_id", Words, nullable=False),
    Column("model_name", Words, nullable=False),
    Column("model_version", Integer),
    Column("task", Words, nullable=False),
    Column("progress", Double, nullable=False, default=0.0),
    Column("history_length", Integer, nullable=False, default=0),
    Column("error", Words),
    Column("created_at", Double, nullable=False, default=now()),
    Column("started_at", Double),
    Column("finished_at", Double),
    # The lease. `attempt` fences every write that a worker makes.
    Column("attempt", Integer, nullable=False, default=0),
    Column("lost_attempts", Integer, nullable=False, default=0),
    Column("lease_ends_at", Double),
    Column("worker_machine", Words),
    Column("worker_pid", Integer),
    # For `continue_from`: the version, and the datasets that it and its ancestors learned from.
    Column("previous_id", Words),
    Column("earlier_datasets", Json, nullable=False),
    Column("request_id", Words),
    Column("idempotency_key", Words, unique=True),
    Column("request_digest", Words),
    Column("webhook_status", Words),
    Column("webhook_attempts", Integer, nullable=False, default=0),
    Column("webhook_due_at", Double, index=True),
    Column("request", Json, nullable=False),
    Column("warnings", Json, nullable=False),
    Column("project", Words, nullable=False, server_default=DEFAULT_PROJECT),
    # Empty if it was submitted without a stored key.
    Column("key_id", Words, nullable=False, server_default=text("''")),
    # A digest of the task, targets and inputs; see `models.naming`.
    Column("signature", Words),
    Column("webhook_host", Words),
    Index(None, "project", "number"),
    Index(None, "status", "project", "key_id", "number"),
    Index(None, "status", "number"),
    Index(None, "model_name", "number"),
    Index(None, "dataset_id", "number"),
    sqlite_autoincrement=True,
)

# When a worker last took a job from each key: the higher `turn`, the later.
job_turns = Table(
    "job_turns",
    metadata,
    Column("project", Words, primary_key=True),
    Column("key_id", Words, primary_key=True),
    Column("turn", BigInteger, nullable=False),
)

job_history = Table(
    "job_history",
    metadata,
    Column("job_id", Words, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("points", Json, nullable=False),
    Column("events", Json, nullable=False),
)

job_checkpoints = Table(
    "job_checkpoints",
    metadata,
    Column("job_id", Words, ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("round", Integer, primary_key=True),
    Column("history_length", Integer, nullable=False),
    Column("blob_id", Words, nullable=False),
)

# Histograms of job times. They live here so that every server reports every worker's jobs.
job_times = Table(
    "job_times",
    metadata,
    Column("project", Words, primary_key=True),
    Column("measure", Words, primary_key=True),
    Column("status", Words, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("jobs", BigInteger, nullable=False),
    Column("seconds", Double, nullable=False),
)

# A name's row outlives its versions, so that no number is used twice.
model_names = Table(
    "model_names",
    metadata,
    Column("project", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("last_version", Integer, nullable=False),
)

model_versions = Table(
    "model_versions",
    metadata,
    Column("id", Words, primary_key=True),
    Column("project", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", Words, nullable=False),
    Column("task", Words, nullable=False),
    Column("size_bytes", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False, default=now()),
    # Null for an imported model. The job and the dataset may since have been deleted.
    Column("job_id", Words, unique=True),
    Column("dataset_id", Words),
    Column("continued_from", Words),
    # The datasets that this version and its ancestors learned from, oldest first.
    Column("lineage", Json),
    Column("description", Json, nullable=False),
    Column("report", Json, nullable=False),
    UniqueConstraint("project", "name", "version"),
    ForeignKeyConstraint(["project", "name"], ["model_names.project", "model_names.name"]),
)

model_aliases = Table(
    "model_aliases",
    metadata,
    Column("project", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("alias", Words, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("updated_at", Double, nullable=False, default=now(), onupdate=now()),
    ForeignKeyConstraint(
        ["project", "name", "version"],
        ["model_versions.project", "model_versions.name", "model_versions.version"],
    ),
)

# Every change of an alias. `rolls_back_to` is the move that a rollback from here would restore.
alias_moves = Table(
    "alias_moves",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("project", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("alias", Words, nullable=False),
    Column("action", Words, nullable=False),
    Column("version", Integer),
    Column("previous_version", Integer),
    Column("rolls_back_to", BigInteger),
    Column("created_at", Double, nullable=False, default=now()),
    Column("key_id", Words),
    Column("gate", Json),
    Index(None, "project", "name", "alias", "number"),
    sqlite_autoincrement=True,
)

shadows = Table(
    "shadows",
    metadata,
    Column("project", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("alias", Words, primary_key=True),
    Column("id", Words, nullable=False),
    Column("version", Integer, nullable=False),
    Column("share", Double, nullable=False),
    Column("created_at", Double, nullable=False, default=now()),
    ForeignKeyConstraint(
        ["project", "name", "version"],
        ["model_versions.project", "model_versions.name", "model_versions.version"],
        ondelete="CASCADE",
    ),
)


def _version_id(**options: Any) -> Column[str]:
    """For a row that is deleted with its version."""
    owner = ForeignKey("model_versions.id", ondelete="CASCADE")
    return Column("version_id", Words, owner, nullable=False, **options)


# What one process counted in one hour: for drift, or with a `shadow_id` for that shadow.
hourly_counts = Table(
    "hourly_counts",
    metadata,
    Column("id", Words, primary_key=True),
    _version_id(),
    Column("shadow_id", Words, nullable=False),
    Column("hour", BigInteger, nullable=False, index=True),
    Column("data", LargeBinary, nullable=False),
    Index(None, "version_id", "shadow_id", "hour"),
)

# When each version's drift is next judged, and what was found the last time.
drift_states = Table(
    "drift_states",
    metadata,
    _version_id(primary_key=True),
    Column("has_new_counts", Boolean, nullable=False),
    Column("rested_at", Double, nullable=False),
    Column("due_at", Double, index=True),
    Column("rows", BigInteger),
    Column("drifted_inputs", Integer),
    Column("drifted_prediction", Integer),
    Column("drifted", Json),
)

drift_alerts = Table(
    "drift_alerts",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Words, nullable=False),
    _version_id(index=True),
    Column("project", Words, nullable=False),
    Column("created_at", Double, nullable=False, default=now()),
    Column("details", Json, nullable=False),
    Column("webhook_url", Words),
    Column("webhook_host", Words),
    Column("webhook_status", Words),
    Column("webhook_attempts", Integer, nullable=False, default=0),
    Column("webhook_due_at", Double, index=True),
    sqlite_autoincrement=True,
)

drift_webhooks = Table(
    "drift_webhooks",
    metadata,
    Column("project", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("url", Words, nullable=False),
    Column("host", Words, nullable=False),
)

# The versions' track records.
outcomes = Table(
    "outcomes",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("id", Words, nullable=False),
    _version_id(),
    Column("digest", Words, nullable=False),
    Column("created_at", Double, nullable=False, default=now()),
    Column("label", Words),
    Column("dataset_id", Words),
    Column("result", Json, nullable=False),
    UniqueConstraint("version_id", "digest"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    Column("machine", Words, primary_key=True),
    Column("pid", Integer, primary_key=True),
    Column("seen_at", Double, nullable=False, default=now()),
)

# A revoked key keeps its row: once any row exists, the service stays closed.
api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Words, primary_key=True),
    Column("name", Words, nullable=False),
    Column("role", Words, nullable=False),
    Column("digest", Words, nullable=False, unique=True),
    Column("created_at", Double, nullable=False, default=now()),
    Column("revoked_at", Double),
    Column("project", Words, nullable=False, server_default=DEFAULT_PROJECT),
)

audit_events = Table(
    "audit_events",
    metadata,
    Column("number", _Serial, primary_key=True),
    Column("project", Words, nullable=False),
    Column("time", Double, nullable=False, default=now()),
    Column("key_id", Words),
    Column("action", Words, nullable=False),
    Column("subject", Words, nullable=False),
    Column("details", Json, nullable=False),
    Column("request_id", Words),
    Index(None, "project", "number"),
    sqlite_autoincrement=True,
)
