"""A job's error curve and events, and the checkpoints that let another attempt resume it.

History is a row of numbered stretches. A checkpoint closes one, so a new attempt can drop exactly
the stretches that it is about to repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection, delete, func, insert, select

from keynodes.monitor import Event, Point
from keynodes_service.jobs.schemas import History
from keynodes_service.store.blobs import read_blob, write_blob
from keynodes_service.store.database import new_id
from keynodes_service.store.tables import blobs, job_checkpoints, job_history, jobs

CURSOR = r"^[0-9]{1,9}\.[0-9]{1,9}$"

_INSERT = insert(job_history)


@dataclass
class Stretch:
    position: int
    points: list[Point] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    # The round that ended here, and its bytes.
    checkpoint: tuple[int, bytes] | None = None


def append_history(connection: Connection, job_id: str, stretches: Sequence[Stretch]) -> None:
    for stretch in stretches:
        row = {
            "job_id": job_id,
            "position": stretch.position,
            "points": [point.model_dump() for point in stretch.points],
            "events": [event.model_dump() for event in stretch.events],
        }
        connection.execute(_INSERT, row)
        if stretch.checkpoint:
            (index, data), blob_id = stretch.checkpoint, new_id()
            write_blob(connection, blob_id, data)
            connection.execute(
                insert(job_checkpoints).values(
                    job_id=job_id, round=index, history_length=stretch.position + 1, blob_id=blob_id
                )
            )


def rewind_history(connection: Connection, job_id: str) -> int:
    """Drop what came after the last checkpoint, and return the length that is left."""
    last = select(func.max(job_checkpoints.c.history_length)).filter_by(job_id=job_id)
    length = connection.scalar(last) or 0
    connection.execute(
        delete(job_history).filter_by(job_id=job_id).where(job_history.c.position >= length)
    )
    return length


def read_history(
    connection: Connection, project: str, job_id: str, after: str | None
) -> History | None:
    """What follows the cursor; or everything, if another attempt has begun since it was given."""
    attempt, start = map(int, (after or "0.0").split("."))
    wanted = (job_history.c.position >= start) | (jobs.c.attempt != attempt)
    # One statement, so that the stretches and the attempt are of the same moment.
    rows = connection.execute(
        select(jobs.c.attempt, jobs.c.history_length, job_history.c.points, job_history.c.events)
        .outerjoin(job_history, (job_history.c.job_id == jobs.c.id) & wanted)
        .where(jobs.c.id == job_id, jobs.c.project == project)
        .order_by(job_history.c.position)
    ).all()
    if not rows:
        return None
    return History(
        points=[point for row in rows for point in row.points or ()],
        events=[event for row in rows for event in row.events or ()],
        cursor=f"{rows[0].attempt}.{rows[0].history_length}",
        reset=start == 0 or rows[0].attempt != attempt,
    )


def read_checkpoints(connection: Connection, job_id: str) -> list[bytes]:
    query = select(job_checkpoints.c.blob_id).filter_by(job_id=job_id).order_by("round")
    found = [read_blob(connection, blob_id) for blob_id in connection.scalars(query).all()]
    # They vanish only all together, when the job ends.
    return [] if None in found else [data for data in found if data is not None]


def delete_checkpoints(connection: Connection, job_id: str) -> None:
    blob_ids = select(job_checkpoints.c.blob_id).filter_by(job_id=job_id)
    connection.execute(delete(blobs).where(blobs.c.id.in_(blob_ids)))
    connection.execute(delete(job_checkpoints).filter_by(job_id=job_id))
