"""A version's errors on rows whose outcomes came in later, beside the error that it promised."""

import hashlib

import orjson
from sqlalchemy import Connection, delete, insert, select

from keynodes.errors import InputError
from keynodes.results.comparison import Outcome
from keynodes_service.access.caller import Caller
from keynodes_service.errors import NotFoundError
from keynodes_service.models.queries import lock_name
from keynodes_service.models.store import Version, resolve
from keynodes_service.monitoring.schemas import RecordedOutcome, TrackRecord
from keynodes_service.projects import audit
from keynodes_service.store.database import new_id
from keynodes_service.store.tables import AnyRow, outcomes
from keynodes_service.web.paging import newest_first


def add_outcome(
    connection: Connection,
    caller: Caller,
    version: Version,
    outcome: Outcome,
    label: str | None,
    dataset_id: str | None,
) -> RecordedOutcome:
    """The same result under the same label is one entry, so a request is safe to repeat."""
    lock_name(connection, version.project, version.name)
    if dataset_id in resolve(connection, version.project, version.reference).lineage:
        raise InputError(
            f"{version.reference} learned from this dataset, so its error there is no track "
            "record. Record rows that it has not seen."
        )
    result = outcome.model_dump(mode="json")
    digest = hashlib.sha256(orjson.dumps([result, label])).hexdigest()
    own = {"version_id": version.id, "digest": digest}
    if (row := connection.execute(select(outcomes).filter_by(**own)).first()) is None:
        values = own | {"id": new_id(), "label": label, "dataset_id": dataset_id, "result": result}
        row = connection.execute(insert(outcomes).returning(outcomes), values).one()
        details = {"id": row.id, "error": outcome.error, "worse": outcome.worse}
        audit.record(connection, caller, "outcome.recorded", version.reference, **details)
    return _outcome_of(row)


def get_track_record(
    connection: Connection, project: str, reference: str, *, limit: int, cursor: str | None
) -> TrackRecord:
    version = resolve(connection, project, reference)
    query = select(outcomes).filter_by(version_id=version.id)
    page = newest_first(
        connection, query, outcomes.c.number, limit=limit, cursor=cursor, item=_outcome_of
    )
    return TrackRecord(model=version.reference, **dict(page))


def delete_outcome(connection: Connection, caller: Caller, reference: str, outcome_id: str) -> None:
    version = resolve(connection, caller.project, reference)
    own = delete(outcomes).filter_by(version_id=version.id, id=outcome_id)
    if not connection.execute(own).rowcount:
        raise NotFoundError(f"The track record of {version.reference} has no entry with that id.")
    audit.record(connection, caller, "outcome.deleted", version.reference, id=outcome_id)


def _outcome_of(row: AnyRow) -> RecordedOutcome:
    return RecordedOutcome(
        **row.result,
        id=row.id,
        created_at=row.created_at,
        label=row.label,
        dataset_id=row.dataset_id,
    )
