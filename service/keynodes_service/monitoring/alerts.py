"""Whether each version is drifting, an alert for when that begins, and where alerts are sent."""

import logging
from typing import Any

from sqlalchemy import Connection, delete, insert, select, text, update

from keynodes.tables.names import quote
from keynodes_service.access.caller import Caller
from keynodes_service.errors import NotFoundError
from keynodes_service.jobs.webhooks import check_webhook_url
from keynodes_service.logs import log
from keynodes_service.models.queries import lock_name
from keynodes_service.models.store import Version, hold_version, resolve
from keynodes_service.monitoring.schemas import DriftAlert, DriftReply, DriftWebhook
from keynodes_service.projects import audit
from keynodes_service.settings import Settings
from keynodes_service.store.database import new_id
from keynodes_service.store.tables import AnyRow, drift_alerts, drift_states, drift_webhooks, now
from keynodes_service.web.paging import Page, newest_first

# The first few requests are often tests, or one caller's batch.
FEWEST_ROWS = 200
# Drift that returns within this long has not begun anew. Old hours leave the window as often.
_QUIET_SECONDS = 3600
_PREDICTION = ""  # among the inputs' names, of which none is empty

_NOTE_NEW_COUNTS = text(
    "INSERT INTO drift_states (version_id, has_new_counts, rested_at, due_at) "
    "VALUES (:id, TRUE, :now, :now) ON CONFLICT (version_id) DO UPDATE "
    "SET has_new_counts = TRUE, due_at = CASE WHEN drift_states.has_new_counts "
    "THEN drift_states.due_at WHEN drift_states.rested_at > :now "
    "THEN drift_states.rested_at ELSE :now END"
)


def note_new_counts(connection: Connection, version_ids: list[str]) -> None:
    """Make a check due for each, as soon as it has rested from the last one."""
    if version_ids:
        time = connection.scalar(select(now()))
        connection.execute(_NOTE_NEW_COUNTS, [{"id": one, "now": time} for one in version_ids])


def save_check(connection: Connection, version: Version, report: DriftReply, rest: float) -> None:
    """The next check comes no sooner than `rest` seconds from now."""
    if not hold_version(connection, version.id):
        return
    own = select(drift_states, now().label("time")).filter_by(version_id=version.id)
    state = connection.execute(own.with_for_update()).one()
    is_sure = report.rows >= FEWEST_ROWS
    inputs = [one.name for one in report.inputs if one.drifted and is_sure]
    prediction = bool(report.prediction and report.prediction.drifted and is_sure)
    # For each name that has drifted: null while it does, and then the time that it stopped.
    known = {
        name: ended_at or state.time
        for name, ended_at in (state.drifted or {}).items()
        if ended_at is None or ended_at > state.time - _QUIET_SECONDS
    }
    begun = [name for name in inputs if name not in known]
    # Predictions that follow a drifted input are no news.
    has_prediction_begun = prediction and _PREDICTION not in known and bool(begun or not inputs)
    if begun or has_prediction_begun:
        _raise_alert(connection, version, report, begun, has_prediction_begun)
    idle_due_at = state.time + _QUIET_SECONDS if report.rows else None
    values = {
        "rows": report.rows,
        "drifted_inputs": len(inputs),
        "drifted_prediction": int(prediction),
        "drifted": known | dict.fromkeys(inputs + [_PREDICTION] * prediction),
        "rested_at": state.time + rest,
        "due_at": state.time + rest if state.has_new_counts else idle_due_at,
    }
    connection.execute(update(drift_states).filter_by(version_id=version.id).values(values))


def list_alerts(
    connection: Connection, project: str, reference: str, *, limit: int, cursor: str | None
) -> Page[DriftAlert]:
    query = select(drift_alerts).filter_by(version_id=resolve(connection, project, reference).id)
    return newest_first(
        connection, query, drift_alerts.c.number, limit=limit, cursor=cursor, item=_alert_of
    )


def alert_message(row: AnyRow) -> tuple[str, dict[str, Any]]:
    """The address and the body of an alert's webhook."""
    data = _alert_of(row).model_dump(mode="json", exclude={"webhook_status"})
    message = {"type": "drift.began", "timestamp": data["created_at"], "data": data}
    return row.webhook_url, message


def get_webhook(connection: Connection, project: str, name: str) -> DriftWebhook:
    url = connection.scalar(select(drift_webhooks.c.url).filter_by(project=project, name=name))
    if url is None:
        raise _no_webhook(name)
    return DriftWebhook(url=url)


def set_webhook(
    connection: Connection, caller: Caller, name: str, url: str, settings: Settings
) -> None:
    own = {"project": caller.project, "name": name}
    lock_name(connection, caller.project, name)
    resolve(connection, caller.project, name)
    host = check_webhook_url(url, settings, field="url")
    connection.execute(delete(drift_webhooks).filter_by(**own))
    connection.execute(insert(drift_webhooks), own | {"url": url, "host": host})
    # The rest of the address may hold a secret.
    audit.record(connection, caller, "drift_webhook.set", name, host=host)


def delete_webhook(connection: Connection, caller: Caller, name: str) -> None:
    own = delete(drift_webhooks).filter_by(project=caller.project, name=name)
    if not connection.execute(own).rowcount:
        raise _no_webhook(name)
    audit.record(connection, caller, "drift_webhook.deleted", name)


def _raise_alert(
    connection: Connection,
    version: Version,
    report: DriftReply,
    inputs: list[str],
    prediction: bool,
) -> None:
    found = {"finding": report.finding, "rows": report.rows, "inputs": inputs}
    values: dict[str, object] = {
        "id": new_id(),
        "version_id": version.id,
        "project": version.project,
        "details": {"model": version.reference, **found, "prediction": prediction},
    }
    own = select(drift_webhooks).filter_by(project=version.project, name=version.name)
    if webhook := connection.execute(own).first():
        values |= {"webhook_url": webhook.url, "webhook_host": webhook.host}
        values |= {"webhook_status": "pending", "webhook_due_at": now()}
    connection.execute(insert(drift_alerts).values(values))
    log("drift began", logging.WARNING, project=version.project, model=version.reference)


def _alert_of(row: AnyRow) -> DriftAlert:
    return DriftAlert(
        id=row.id, created_at=row.created_at, webhook_status=row.webhook_status, **row.details
    )


def _no_webhook(name: str) -> NotFoundError:
    return NotFoundError(f"The model {quote(name)} has no drift webhook.")
