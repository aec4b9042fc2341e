"""Accepting a job: everything that can be checked now is, and then one row is written."""

from typing import Any

import orjson
from sqlalchemy import insert

import keynodes
from keynodes_service.access.caller import Caller
from keynodes_service.datasets import queries as datasets
from keynodes_service.errors import NotFoundError
from keynodes_service.jobs.schemas import Job, JobRequest
from keynodes_service.jobs.webhooks import check_webhook_url
from keynodes_service.logs import request_id
from keynodes_service.models.naming import default_model_name, free_name, signature_of_plan
from keynodes_service.models.queries import get_model
from keynodes_service.models.store import hold_version, load_model, resolve
from keynodes_service.projects import audit
from keynodes_service.projects.quotas import check_room
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import jobs
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.idempotency import make_once

_INSERT = insert(jobs).returning(jobs)


def submit(
    database: Database,
    settings: Settings,
    caller: Caller,
    request: JobRequest,
    idempotency_key: str | None,
    turn: Turn,
) -> tuple[Job, bool]:
    """The job, and whether it is new."""
    return make_once(
        database,
        jobs,
        caller,
        idempotency_key,
        request=lambda: _canonical(request),
        make=lambda columns: _accept(database, settings, caller, request, columns, turn),
        of_row=Job.of,
        # For a job that another release accepted, with other fields in its digest.
        is_same=lambda row: _canonical(JobRequest(**row.request)) == _canonical(request),
    )


def _canonical(request: JobRequest) -> bytes:
    fields = request.model_dump(mode="json", exclude_defaults=True)
    return orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)


def _accept(
    database: Database,
    settings: Settings,
    caller: Caller,
    request: JobRequest,
    columns: dict[str, Any],
    turn: Turn,
) -> Job:
    project, limits, options = caller.project, settings.limits, request.training_options()
    if request.webhook_url is not None:
        host = check_webhook_url(request.webhook_url, settings)
        columns = columns | {"webhook_status": "pending", "webhook_host": host}
    with database.read() as connection:
        check_room(connection, project, limits, new_jobs=1)
        dataset = datasets.get_summary(connection, project, request.dataset_id)
        version, size = None, dataset.size_bytes
        if request.continue_from is not None:
            version = resolve(connection, project, request.continue_from)
            size += get_model(connection, project, version.reference).size_bytes
        turn.expect(Cost.of_stored(size))
        table = datasets.load_table(connection, project, dataset.id)
        previous = load_model(connection, version.id, limits) if version else None
    plan = keynodes.plan(table, options, limits=limits, previous=previous)
    signature, warnings = signature_of_plan(plan, options), list(plan.warnings)
    if (options.time_limit_seconds or 0) > limits.job_seconds:
        warnings.append(f"This service stops every job after {limits.job_seconds:g} s.")

    stored = request.model_dump(mode="json", exclude_unset=True)
    if version:
        stored["continue_from"] = version.reference
    values = {
        "id": new_id(),
        "project": project,
        "key_id": caller.key_id,
        "status": "queued",
        "dataset_id": dataset.id,
        "task": plan.task,
        "signature": signature,
        "warnings": warnings,
        "request": stored,
        "request_id": request_id.get(),
        "previous_id": version and version.id,
    }
    earlier = list(version.lineage) if version else []
    with database.write() as connection:
        check_room(connection, project, limits, new_jobs=1, lock=True)
        held = datasets.hold_datasets(connection, [dataset.id, *earlier])
        if dataset.id not in held:
            raise datasets.no_dataset(dataset.id)
        if version and not hold_version(connection, version.id):
            raise NotFoundError(f"The model {version.reference} has just been deleted.")
        values["earlier_datasets"] = [other for other in earlier if other in held]
        name = request.model or (version and version.name)
        if not name:
            wanted = default_model_name(dataset.name, request.target)
            name = free_name(connection, project, wanted, signature, limits)
        job = Job.of(connection.execute(_INSERT, values | columns | {"model_name": name}).one())
        audit.record(connection, caller, "job.submitted", job.id, model=name, dataset_id=dataset.id)
    return job
