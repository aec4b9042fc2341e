"""Whether a new version can take the requests that an old one gets today."""

from sqlalchemy import Connection

from keynodes.inference.variant_choice import candidates
from keynodes.limits import Limits
from keynodes.results.description import InputDescription, ModelDescription
from keynodes.tables.names import fold, listed, quote
from keynodes_service.models.queries import columns_of
from keynodes_service.models.schemas import ModelReply
from keynodes_service.models.store import load_reference


def forecast_failures(
    connection: Connection, project: str, old: ModelReply, new: ModelReply, limits: Limits
) -> list[str]:
    before, after = (_history_columns(connection, project, one, limits) for one in (old, new))
    if lacking := [after[key] for key in after if key not in before]:
        return [f"The new version needs {listed(lacking, 20)} in `history` or `future`."]
    return []


def _history_columns(
    connection: Connection, project: str, about: ModelReply, limits: Limits
) -> dict[str, str]:
    reference = f"{about.name}@{about.version}"
    names = columns_of(about, lambda: load_reference(connection, project, reference, limits))
    return {fold(name): name for name in names}


def failures(old: ModelDescription, new: ModelDescription) -> list[str]:
    """Why a request that the old version answers would be refused by the new one."""
    if "forecasting" in (old.task, new.task):
        return [f"The task changes from {old.task} to {new.task}."]
    found = []
    # A caller may send just the columns of any variant that answers unasked: the key nodes, say.
    for sent in sorted(candidates(old, None), key=lambda variant: -len(variant.inputs)):
        names = set(map(fold, sent.inputs))
        gaps = [[n for n in one.inputs if fold(n) not in names] for one in candidates(new, None)]
        if lacking := min(gaps, key=len):
            found.append(
                f"The new version needs {listed(lacking, 20)}, which callers who send the "
                f"columns of the variant {quote(sent.name)} do not have."
            )
            break
    before = {fold(one.name): one for one in old.request_columns}
    if new.exposure and not (old.exposure and fold(old.exposure.name) == fold(new.exposure.name)):
        found.append(f"The new version needs the exposure {quote(new.exposure.name)}.")
    for column in new.inputs:
        if (was := before.get(fold(column.name))) and not _takes_values_of(column, was):
            found.append(f"{quote(column.name)} changes from {was.type} to {column.type}.")
    return found[:10]


def _takes_values_of(new: InputDescription, old: InputDescription) -> bool:
    were_numbers = old.levels and all(type(level) in (int, float) for level in old.levels)
    return new.type in (old.type, "category") or bool(new.type == "number" and were_numbers)


def surprises(old: ModelDescription, new: ModelDescription) -> list[str]:
    """What else a caller may have relied on."""
    found = []
    if (old.task, old.targets) != (new.task, new.targets):
        found.append(
            f"The answers change from {old.task} of {listed(old.targets)} "
            f"to {new.task} of {listed(new.targets)}."
        )
    elif old.classes != new.classes:
        found.append("The classes change, and with them the order of `probabilities`.")
    if new.task == "forecasting":
        return found
    if old.exposure and not new.exposure:
        found.append(f"Answers are no longer multiplied by {quote(old.exposure.name)}.")
    if old.objective.quantile != new.objective.quantile:
        found.append("The answers are of another quantile, or no longer of one.")
    now = {one.name: set(map(fold, one.inputs)) for one in new.variants}
    changed = [
        one.name
        for one in old.variants
        if one.name not in now or not now[one.name] <= set(map(fold, one.inputs))
    ]
    if changed:
        found.append(
            f"Requests that name the variant {listed(changed, 20)} may fail: "
            "in the new version it is absent or needs other columns."
        )
    return found
