"""Where an alias has pointed. Rollbacks undo its moves one by one."""

from typing import Literal

from sqlalchemy import Connection, insert, select

from keynodes.tables.names import quote
from keynodes_service.access.caller import Caller
from keynodes_service.errors import NotFoundError
from keynodes_service.monitoring.schemas import AliasHistory, AliasMove, ComparisonReply
from keynodes_service.store.tables import AnyRow, alias_moves, api_keys
from keynodes_service.web.paging import newest_first

_MOVES = select(alias_moves, api_keys.c.name.label("key_name")).outerjoin(
    api_keys, api_keys.c.id == alias_moves.c.key_id
)


def add_move(
    connection: Connection,
    caller: Caller,
    name: str,
    alias: str,
    action: Literal["moved", "rolled_back", "deleted"],
    version: int | None,
    gate: ComparisonReply | None = None,
) -> None:
    """The caller has locked the name."""
    last, target = _last_move(connection, caller.project, name, alias)
    if action == "rolled_back":
        assert target
        rolls_back_to = target.rolls_back_to
    else:
        rolls_back_to = last and (last.rolls_back_to if last.version is None else last.number)
    values = {
        "project": caller.project,
        "name": name,
        "alias": alias,
        "action": action,
        "version": version,
        "previous_version": last and last.version,
        "rolls_back_to": rolls_back_to,
        "key_id": caller.key_id or None,
        "gate": gate and gate.model_dump(mode="json"),
    }
    connection.execute(insert(alias_moves), values)


def present_and_rollback_versions(
    connection: Connection, project: str, name: str, alias: str
) -> tuple[int | None, int | None]:
    last, target = _last_move(connection, project, name, alias)
    if last is None:
        raise no_alias(name, alias)
    return last.version, None if target is None else target.version


def get_history(
    connection: Connection, project: str, name: str, alias: str, *, limit: int, cursor: str | None
) -> AliasHistory:
    _, rollback_version = present_and_rollback_versions(connection, project, name, alias)
    moves = alias_moves.c
    page = newest_first(
        connection,
        _MOVES.where(moves.project == project, moves.name == name, moves.alias == alias),
        moves.number,
        limit=limit,
        cursor=cursor,
        item=lambda row: AliasMove.model_validate(row._asdict(), extra="ignore"),
    )
    return AliasHistory(rollback_version=rollback_version, **dict(page))


def no_alias(name: str, alias: str) -> NotFoundError:
    return NotFoundError(f"The model {quote(name)} has no alias {quote(alias)}.")


def _last_move(
    connection: Connection, project: str, name: str, alias: str
) -> tuple[AnyRow | None, AnyRow | None]:
    """With the move that a rollback would restore."""
    own = select(alias_moves).filter_by(project=project, name=name, alias=alias)
    last = connection.execute(own.order_by(alias_moves.c.number.desc()).limit(1)).first()
    if last is None or last.rolls_back_to is None:
        return last, None
    return last, connection.execute(own.filter_by(number=last.rolls_back_to)).one()
