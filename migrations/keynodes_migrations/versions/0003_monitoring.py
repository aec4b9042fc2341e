"""Drift, track records, shadows, live workers, and a history that begins with today's aliases."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_promotion()
    _add_drift()
    op.create_table(
        "outcomes",
        *_numbered("outcomes"),
        *_of_version("outcomes"),
        *_required(sa.Text, "id", "digest", "result"),
        *_required(sa.Double, "created_at"),
        *_optional(sa.Text, "label", "dataset_id"),
        sa.UniqueConstraint("version_id", "digest", name="outcomes_version_id_digest_key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "workers",
        *_required(sa.Text, "machine"),
        *_required(sa.Integer, "pid"),
        *_required(sa.Double, "seen_at"),
        sa.PrimaryKeyConstraint("machine", "pid", name="workers_pk"),
    )


def _add_promotion() -> None:
    op.create_table(
        "alias_moves",
        *_numbered("alias_moves"),
        *_required(sa.Text, "project", "name", "alias", "action"),
        *_optional(sa.Integer, "version", "previous_version"),
        *_optional(sa.BigInteger, "rolls_back_to"),
        *_required(sa.Double, "created_at"),
        *_optional(sa.Text, "key_id", "gate"),
        sqlite_autoincrement=True,
    )
    _index("alias_moves", "project", "name", "alias", "number")
    op.execute(
        "INSERT INTO alias_moves (project, name, alias, action, version, created_at) "
        "SELECT project, name, alias, 'moved', version, updated_at FROM model_aliases"
    )
    op.create_table(
        "shadows",
        *_required(sa.Text, "project", "name", "alias", "id"),
        *_required(sa.Integer, "version"),
        *_required(sa.Double, "share", "created_at"),
        sa.PrimaryKeyConstraint("project", "name", "alias", name="shadows_pk"),
        sa.ForeignKeyConstraint(
            ["project", "name", "version"],
            ["model_versions.project", "model_versions.name", "model_versions.version"],
            name="shadows_project_fk",
            ondelete="CASCADE",
        ),
    )


def _add_drift() -> None:
    op.create_table(
        "hourly_counts",
        *_of_version("hourly_counts"),
        *_required(sa.Text, "id", "shadow_id"),
        *_required(sa.BigInteger, "hour"),
        *_required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("id", name="hourly_counts_pk"),
    )
    _index("hourly_counts", "hour")
    _index("hourly_counts", "version_id", "shadow_id", "hour")
    op.create_table(
        "drift_states",
        *_of_version("drift_states"),
        *_required(sa.Boolean, "has_new_counts"),
        *_required(sa.Double, "rested_at"),
        *_optional(sa.Double, "due_at"),
        *_optional(sa.BigInteger, "rows"),
        *_optional(sa.Integer, "drifted_inputs", "drifted_prediction"),
        *_optional(sa.Text, "drifted"),
        sa.PrimaryKeyConstraint("version_id", name="drift_states_pk"),
    )
    _index("drift_states", "due_at")
    op.create_table(
        "drift_alerts",
        *_numbered("drift_alerts"),
        *_of_version("drift_alerts"),
        *_required(sa.Text, "id", "project", "details"),
        *_required(sa.Double, "created_at"),
        *_optional(sa.Text, "webhook_url", "webhook_host", "webhook_status"),
        *_required(sa.Integer, "webhook_attempts"),
        *_optional(sa.Double, "webhook_due_at"),
        sqlite_autoincrement=True,
    )
    _index("drift_alerts", "version_id")
    _index("drift_alerts", "webhook_due_at")
    op.create_table(
        "drift_webhooks",
        *_required(sa.Text, "project", "name", "url", "host"),
        sa.PrimaryKeyConstraint("project", "name", name="drift_webhooks_pk"),
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _numbered(table: str) -> list[Any]:
    serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    return [*_required(serial, "number"), sa.PrimaryKeyConstraint("number", name=f"{table}_pk")]


def _of_version(table: str) -> list[Any]:
    owner = sa.ForeignKeyConstraint(
        ["version_id"], ["model_versions.id"], name=f"{table}_version_id_fk", ondelete="CASCADE"
    )
    return [*_required(sa.Text, "version_id"), owner]


def _index(table: str, *columns: str) -> None:
    op.create_index(f"{table}_{'_'.join(columns)}_index", table, list(columns))
