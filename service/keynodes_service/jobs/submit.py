"""Accepting a job: everything that can be checked now is, and then one row is written."""

import hashlib
import re
import unicodedata
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, bindparam, exc, func, insert, select

import keynodes
from keynodes.errors import InputError
from keynodes_service.datasets import queries as datasets
from keynodes_service.errors import NotFoundError, QueueFullError
from keynodes_service.jobs.schemas import Job, JobRequest
from keynodes_service.jobs.webhooks import check_webhook_url
from keynodes_service.logs import request_id
from keynodes_service.models.store import hold_version, load_model, resolve
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import jobs

_INSERT = insert(jobs).returning(jobs)
_QUEUED = select(func.count()).where(jobs.c.status == "queued")
_BY_KEY = select(jobs).where(jobs.c.idempotency_key == bindparam("key"))


class Submission(NamedTuple):
    job: Job
    is_new: bool


def submit(
    database: Database, settings: Settings, request: JobRequest, idempotency_key: str | None
) -> Submission:
    if idempotency_key is None:
        return Submission(_accept(database, settings, request, {}), is_new=True)
    canonical = orjson.dumps(request.model_dump(mode="json"), option=orjson.OPT_SORT_KEYS)
    key, digest = _digest(idempotency_key.encode()), _digest(canonical)
    if job := _repeated(database, key, digest):
        return Submission(job, is_new=False)
    try:
        extra = {"idempotency_key": key, "request_digest": digest}
        return Submission(_accept(database, settings, request, extra), is_new=True)
    except (exc.IntegrityError, QueueFullError):
        # Its twin may have been accepted in the meantime.
        if job := _repeated(database, key, digest):
            return Submission(job, is_new=False)
        raise


def default_model_name(dataset_name: str | None, target: str | list[str]) -> str:
    """`concrete.csv` and `Strength (MPa)` give `concrete-strength-mpa`."""
    stem = PurePosixPath(dataset_name or "").name.partition(".")[0]
    parts = dict.fromkeys(part.casefold() for part in [stem, *_as_list(target)])
    letters = unicodedata.normalize("NFKD", " ".join(parts))
    words = "".join(letter for letter in letters if not unicodedata.combining(letter))
    name = re.sub(r"[^a-z0-9_]+", "-", words).strip("-_")
    if name and len(name) <= 64 and not any(c.isalnum() and not c.isascii() for c in words):
        return name
    # What was cut away must still tell two targets apart.
    return f"{name[:55] or 'model'}-{_digest(words.encode())[:8]}"


def _as_list(target: str | list[str]) -> list[str]:
    return [target] if isinstance(target, str) else target


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _repeated(database: Database, key: str, digest: str) -> Job | None:
    with database.read() as connection:
        row = connection.execute(_BY_KEY, {"key": key}).first()
    if row and row.request_digest != digest:
        raise InputError(f"This Idempotency-Key was used for job {row.id}, with another body.")
    return Job.of(row) if row else None


def _accept(
    database: Database, settings: Settings, request: JobRequest, extra: dict[str, Any]
) -> Job:
    if request.webhook_url is not None:
        check_webhook_url(request.webhook_url, settings)
    with database.read() as connection:
        _refuse_if_full(connection, settings)
        dataset = datasets.get_summary(connection, request.dataset_id)
        table = datasets.load_table(connection, dataset.id)
        version = previous = None
        if request.continue_from is not None:
            version = resolve(connection, request.continue_from)
            previous = load_model(connection, version.id, settings.limits)
    plan = keynodes.plan(
        table, request.training_options(), limits=settings.limits, previous=previous
    )

    stored = request.model_dump(mode="json", exclude_unset=True)
    if version:
        stored["continue_from"] = version.reference
    name = version.name if version else default_model_name(dataset.name, request.target)
    values = {
        "id": new_id(),
        "status": "queued",
        "dataset_id": dataset.id,
        "model_name": request.model or name,
        "task": plan.task,
        "warnings": list(plan.warnings),
        "request": stored,
        "request_id": request_id.get(),
        "previous_id": version and version.id,
        "webhook_status": None if request.webhook_url is None else "pending",
    }
    earlier = list(version.lineage) if version else []
    with database.write() as connection:
        held = datasets.hold_datasets(connection, [dataset.id, *earlier])
        if dataset.id not in held:
            raise datasets.no_dataset(dataset.id)
        if version and not hold_version(connection, version.id):
            raise NotFoundError(f"The model {version.reference} has just been deleted.")
        values["earlier_datasets"] = [other for other in earlier if other in held]
        return Job.of(connection.execute(_INSERT, values | extra).one())


def _refuse_if_full(connection: Connection, settings: Settings) -> None:
    limit = settings.limits.queued_jobs
    if (connection.scalar(_QUEUED) or 0) >= limit:
        raise QueueFullError(f"The limit of {limit:,} queued jobs is reached. Try again later.")
