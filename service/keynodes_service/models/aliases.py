"""Aliases, and the rule that moving one must not fail the requests that it gets today."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection, delete, insert, update

from keynodes.inference.variant_choice import candidates
from keynodes.limits import Limits
from keynodes.results.description import InputDescription, ModelDescription
from keynodes.tables.names import fold, listed, quote
from keynodes_service.access.caller import Caller
from keynodes_service.errors import ConflictError, NotFoundError
from keynodes_service.models.queries import columns_of, get_model, lock_name
from keynodes_service.models.schemas import Alias, ModelReply
from keynodes_service.models.store import load_reference
from keynodes_service.projects import audit
from keynodes_service.store.tables import model_aliases

if TYPE_CHECKING:
    pass


def move_alias(
    connection: Connection,
    caller: Caller,
    name: str,
    alias: str,
    version: int,
    limits: Limits,
    *,
    force: bool,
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
            before, after = (
                _history_columns(connection, project, one, limits) for one in (old, new)
            )
            if lacking := [after[key] for key in after if key not in before]:
                warnings = [
                    f"The new version needs {listed(lacking, 20)} in `history` or `future`."
                ]
        else:
            warnings = _failures(old, new)
        if warnings and not force:
            raise ConflictError(
                f"Requests that {name}@{previous} answers would fail on {name}@{version}. "
                f'{" ".join(warnings)} Send "force": true to move the alias anyway.'
            )
        warnings += _surprises(old, new)
        moved = update(model_aliases).filter_by(**own).values(version=version)
        connection.execute(moved)
    if previous != version:
        details = {"version": version, "previous_version": previous}
        audit.record(connection, caller, "alias.moved", f"{name}@{alias}", **details)
    return Alias(
        name=name, alias=alias, version=version, previous_version=previous, warnings=warnings
    )


def delete_alias(connection: Connection, caller: Caller, name: str, alias: str) -> None:
    lock_name(connection, caller.project, name)
    own = delete(model_aliases).filter_by(project=caller.project, name=name, alias=alias)
    version = connection.scalar(own.returning(model_aliases.c.version))
    if version is None:
        raise NotFoundError(f"The model {quote(name)} has no alias {quote(alias)}.")
    audit.record(connection, caller, "alias.deleted", f"{name}@{alias}", previous_version=version)


def _history_columns(
    connection: Connection, project: str, about: ModelReply, limits: Limits
) -> dict[str, str]:
    reference = f"{about.name}@{about.version}"
    names = columns_of(about, lambda: load_reference(connection, project, reference, limits))
    return {fold(name): name for name in names}


def _failures(old: ModelDescription, new: ModelDescription) -> list[str]:
    """Why a request that the old version answers would be refused by the new one."""
    if "forecasting" in (old.task, new.task):
        return [f"The task changes from {old.task} to {new.task}."]
    failures = []
    # A caller may send just the columns of any variant that answers unasked: the key nodes, say.
    for sent in sorted(candidates(old, None), key=lambda variant: -len(variant.inputs)):
        names = set(map(fold, sent.inputs))
        gaps = [[n for n in one.inputs if fold(n) not in names] for one in candidates(new, None)]
        if lacking := min(gaps, key=len):
            failures.append(
                f"The new version needs {listed(lacking, 20)}, which callers who send the "
                f"columns of the variant {quote(sent.name)} do not have."
            )
            break
    before = {fold(one.name): one for one in old.request_columns}
    if new.exposure and not (old.exposure and fold(old.exposure.name) == fold(new.exposure.name)):
        failures.append(f"The new version needs the exposure {quote(new.exposure.name)}.")
    for column in new.inputs:
        if (was := before.get(fold(column.name))) and not _takes_values_of(column, was):
            failures.append(f"{quote(column.name)} changes from {was.type} to {column.type}.")
    return failures[:10]


def _takes_values_of(new: InputDescription, old: InputDescription) -> bool:
    were_numbers = old.levels and all(type(level) in (int, float) for level in old.levels)
    return new.type in (old.type, "category") or bool(new.type == "number" and were_numbers)


def _surprises(old: ModelDescription, new: ModelDescription) -> list[str]:
    """What else a caller may have relied on."""
    surprises = []
    if (old.task, old.targets) != (new.task, new.targets):
        surprises.append(
            f"The answers change from {old.task} of {listed(old.targets)} "
            f"to {new.task} of {listed(new.targets)}."
        )
    elif old.classes != new.classes:
        surprises.append("The classes change, and with them the order of `probabilities`.")
    if new.task == "forecasting":
        return surprises
    if old.exposure and not new.exposure:
        surprises.append(f"Answers are no longer multiplied by {quote(old.exposure.name)}.")
    if old.objective.quantile != new.objective.quantile:
        surprises.append("The answers are of another quantile, or no longer of one.")
    now = {one.name: set(map(fold, one.inputs)) for one in new.variants}
    changed = [
        one.name
        for one in old.variants
        if one.name not in now or not now[one.name] <= set(map(fold, one.inputs))
    ]
    if changed:
        surprises.append(
            f"Requests that name the variant {listed(changed, 20)} may fail: "
            "in the new version it is absent or needs other columns."
        )
    return surprises
