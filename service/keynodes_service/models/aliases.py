"""Moving, rolling back and deleting aliases. No move may fail the requests that one gets today."""

from typing import Literal

from sqlalchemy import Connection, delete, insert, update

from keynodes.limits import Limits
from keynodes_service.access.caller import Caller
from keynodes_service.errors import ConflictError
from keynodes_service.models.compatibility import failures, forecast_failures, surprises
from keynodes_service.models.queries import get_model, lock_name, version_numbers
from keynodes_service.models.schemas import Alias
from keynodes_service.monitoring import alias_history
from keynodes_service.monitoring.schemas import ComparisonReply, RollbackRequest
from keynodes_service.monitoring.shadows import end_shadow
from keynodes_service.projects import audit
from keynodes_service.store.tables import model_aliases


def move_alias(
    connection: Connection,
    caller: Caller,
    name: str,
    alias: str,
    version: int,
    limits: Limits,
    *,
    force: bool,
    gate: ComparisonReply | None = None,
    action: Literal["moved", "rolled_back"] = "moved",
) -> Alias:
    project = caller.project
    own = {"project": project, "name": name, "alias": alias}
    lock_name(connection, project, name)
    new = get_model(connection, project, f"{name}@{version}")
    previous, warnings = new.aliases.get(alias), []
    if previous is None:
        connection.execute(insert(model_aliases), {**own, "version": version})
    elif previous != version:
        old = get_model(connection, project, f"{name}@{previous}")
        if old.task == new.task == "forecasting":
            warnings = forecast_failures(connection, project, old, new, limits)
        else:
            warnings = failures(old, new)
        if warnings and not force:
            raise ConflictError(
                f"Requests that {name}@{previous} answers would fail on {name}@{version}. "
                f'{" ".join(warnings)} Send "force": true to move the alias anyway.'
            )
        warnings += surprises(old, new)
        connection.execute(update(model_aliases).filter_by(**own).values(version=version))
    if previous != version or action == "rolled_back":
        details: dict[str, object] = {"version": version, "previous_version": previous}
        details |= {"gate_dataset_id": gate.dataset_id} if gate else {}
        audit.record(connection, caller, f"alias.{action}", f"{name}@{alias}", **details)
        alias_history.add_move(connection, caller, name, alias, action, version, gate)
        end_shadow(connection, caller, name, alias, version=version)
    return Alias(
        name=name,
        alias=alias,
        version=version,
        previous_version=previous,
        gate=gate,
        warnings=warnings + (gate.warnings if gate else []),
    )


def roll_back(
    connection: Connection,
    caller: Caller,
    name: str,
    alias: str,
    asked: RollbackRequest,
    limits: Limits,
) -> Alias:
    lock_name(connection, caller.project, name)
    present, earlier = alias_history.present_and_rollback_versions(
        connection, caller.project, name, alias
    )
    if asked.from_version not in (None, present):
        raise ConflictError(f"{name}@{alias} is not version {asked.from_version} now.")
    if earlier is None:
        raise ConflictError(f"{name}@{alias} has no earlier version to roll back to.")
    if earlier not in version_numbers(connection, caller.project, name):
        raise ConflictError(
            f"Before, {name}@{alias} was version {earlier}, which has been deleted. "
            "Move the alias to a version that remains."
        )
    return move_alias(
        connection, caller, name, alias, earlier, limits, force=asked.force, action="rolled_back"
    )


def delete_alias(connection: Connection, caller: Caller, name: str, alias: str) -> None:
    lock_name(connection, caller.project, name)
    own = delete(model_aliases).filter_by(project=caller.project, name=name, alias=alias)
    version = connection.scalar(own.returning(model_aliases.c.version))
    if version is None:
        raise alias_history.no_alias(name, alias)
    end_shadow(connection, caller, name, alias)
    audit.record(connection, caller, "alias.deleted", f"{name}@{alias}", previous_version=version)
    alias_history.add_move(connection, caller, name, alias, "deleted", None)
