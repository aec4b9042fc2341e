"""The name of a model that was given none.

It joins an existing name only if callers of that name could ask it the same questions.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

import orjson
from sqlalchemy import Connection, select

from keynodes.limits import Limits
from keynodes.options import TrainingOptions
from keynodes.tables.names import fold
from keynodes_service.errors import NotFoundError
from keynodes_service.jobs.schemas import ACTIVE
from keynodes_service.models.queries import columns_of, get_model
from keynodes_service.models.store import load_reference
from keynodes_service.store.tables import jobs

if TYPE_CHECKING:
    import keynodes
    from keynodes.planning import Plan

_EXTENSIONS = re.compile(r"(\.[A-Za-z][A-Za-z0-9]{0,6}){1,2}$")


def default_model_name(dataset_name: str | None, target: str | list[str]) -> str:
    """`concrete.csv` and `Strength (MPa)` give `concrete-strength-mpa`."""
    stem = _EXTENSIONS.sub("", PurePosixPath(dataset_name or "").name)
    targets = [target] if isinstance(target, str) else target
    parts = dict.fromkeys(part.casefold() for part in [stem, *targets])
    letters = unicodedata.normalize("NFKD", " ".join(parts))
    words = "".join(letter for letter in letters if not unicodedata.combining(letter))
    name = re.sub(r"[^a-z0-9_]+", "-", words).strip("-_")
    if name and len(name) <= 64 and not any(c.isalnum() and not c.isascii() for c in words):
        return name
    # What was cut away must still tell two targets apart.
    return _with_digest(name or "model", words)


def signature_of_plan(plan: Plan, options: TrainingOptions) -> str:
    columns = [column.name for column in plan.inputs]
    if plan.objective.exposure:
        columns.append(plan.objective.exposure.name)
    if options.forecast:
        columns.append(options.forecast.time)
    return _signature(plan.task, [column.name for column in plan.targets], columns)


def signature_of_model(model: keynodes.Model) -> str:
    about = model.description
    return _signature(about.task, about.targets, columns_of(about, lambda: model))


def free_name(
    connection: Connection,
    project: str,
    wanted: str,
    signature: str,
    limits: Limits,
    *,
    among_jobs: bool = True,
) -> str:
    """`wanted`, or else it with a suffix, if its newest version or a job for it is another kind."""
    name = wanted
    while _stored_signature(connection, project, name, limits) not in (None, signature) or (
        among_jobs and _is_promised_to_another(connection, project, name, signature)
    ):
        name = _with_digest(wanted, name + signature)
    return name


def _stored_signature(
    connection: Connection, project: str, name: str, limits: Limits
) -> str | None:
    try:
        about = get_model(connection, project, name)
        columns = columns_of(about, lambda: load_reference(connection, project, name, limits))
    except NotFoundError:
        return None
    return _signature(about.task, about.targets, columns)


def _is_promised_to_another(
    connection: Connection, project: str, name: str, signature: str
) -> bool:
    query = (
        select(jobs.c.number)
        .filter_by(project=project, model_name=name)
        .where(jobs.c.status.in_(ACTIVE), jobs.c.signature != signature)
    )
    return connection.scalar(query.limit(1)) is not None


def _signature(task: str, targets: list[str], columns: Iterable[str]) -> str:
    folded = list(map(fold, targets))
    inputs = sorted(set(map(fold, columns)).difference(folded))
    return hashlib.sha256(orjson.dumps([task, folded, inputs])).hexdigest()


def _with_digest(name: str, of: str) -> str:
    return f"{name[:55]}-{hashlib.sha256(of.encode()).hexdigest()[:8]}"
