"""Whose job starts next. Projects take turns, and so do the keys within a project."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, func, select, text

from keynodes_service.jobs.schemas import ACTIVE
from keynodes_service.store.tables import AnyRow, job_turns, jobs

_OWNER = (jobs.c.project, jobs.c.key_id)
_ACTIVE = (
    select(
        jobs.c.status, *_OWNER, func.count().label("jobs"), func.min(jobs.c.number).label("oldest")
    )
    .where(jobs.c.status.in_(ACTIVE))
    .group_by(jobs.c.status, *_OWNER)
)
_TURNS = select(job_turns)
_TAKE_TURN = text(
    "INSERT INTO job_turns "
    "VALUES (:project, :key_id, (SELECT coalesce(max(turn), 0) + 1 FROM job_turns)) "
    "ON CONFLICT (project, key_id) DO UPDATE SET turn = excluded.turn"
)


def waiting_keys(
    connection: Connection, conditions: Sequence[ColumnElement[bool]] = ()
) -> list[tuple[str, str]]:
    """The project and id of each key with a queued job, in the order of their turns.

    First is the project with the fewest jobs running, or among equals the one that was served
    longest ago. The same rule then orders its keys.
    """
    groups = connection.execute(_ACTIVE.where(*conditions) if conditions else _ACTIVE).all()
    waiting = [group for group in groups if group.status == "queued"]
    # Both are by project, and by project and key.
    running, last_turn = Counter[object](), Counter[object]()
    for group in groups:
        if group.status == "running":
            running[group.project] += group.jobs
            running[group.project, group.key_id] = group.jobs
    for row in connection.execute(_TURNS) if len(waiting) > 1 else ():
        last_turn[row.project] = max(last_turn[row.project], row.turn)
        last_turn[row.project, row.key_id] = row.turn

    def rank(group: AnyRow) -> tuple[int, ...]:
        project, key = group.project, (group.project, group.key_id)
        return running[project], last_turn[project], running[key], last_turn[key], group.oldest

    return [(one.project, one.key_id) for one in sorted(waiting, key=rank)]


def take_turn(connection: Connection, job: AnyRow) -> None:
    connection.execute(_TAKE_TURN, {"project": job.project, "key_id": job.key_id})
