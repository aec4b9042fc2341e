import hashlib
from typing import Annotated

from fastapi import Query, Request, Response

from keynodes.errors import LimitError
from keynodes.limits import Limits
from keynodes.tables import Table, read_table
from keynodes.tables.formats.signatures import is_binary
from keynodes_service.access.guard import CallerDep
from keynodes_service.context import ContextDep
from keynodes_service.datasets import queries
from keynodes_service.datasets.schemas import NAME_LENGTH, Dataset, DatasetSummary, UploadQuery
from keynodes_service.store.blobs import purge_loose_blobs
from keynodes_service.store.tables import datasets
from keynodes_service.web.bodies import Body, table_body
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.idempotency import IdempotencyKey, make_once
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import Cursor, PageSize, api_router

router = api_router("Datasets", role="train")

_ALWAYS_COVERED_BYTES = 2**23
_EXAMPLE = {
    "rows": [
        {"cement": 540, "age": 28, "site": "north", "strength": 79.9},
        {"cement": 332.5, "age": 270, "site": "south", "strength": 40.3},
    ]
}


@router.post("/v1/datasets", status_code=201, openapi_extra=table_body(_EXAMPLE))
async def upload_dataset(
    request: Request,
    response: Response,
    query: Annotated[UploadQuery, Query()],
    caller: CallerDep,
    context: ContextDep,
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Store a table: CSV and its relatives, a workbook, Parquet or JSON rows, gzipped or not."""
    database, limits = context.database, context.settings.limits

    def work(turn: Turn) -> Dataset:
        data, filename = body.upload(turn)
        name = (query.name or filename or "")[:NAME_LENGTH] or None

        def fingerprint() -> bytes:
            options = query.model_dump_json(exclude_defaults=True)
            return options.encode() + hashlib.sha256(data).digest()

        def store(columns: dict[str, str]) -> Dataset:
            table = _read_within_cost(data, query, limits, turn)
            turn.check()
            return queries.save_dataset(database, caller, table, limits, name=name, **columns)

        return make_once(
            database, datasets, caller, idempotency_key, fingerprint, store, Dataset.of
        )[0]

    with await Body.receive(request.scope, request.receive, limits.upload_bytes) as body:
        dataset = await context.budget.run(request.scope, request.receive, work, body.cost)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.get("/v1/datasets")
def list_datasets(
    caller: CallerDep,
    context: ContextDep,
    search: Annotated[
        str, Query(max_length=NAME_LENGTH, description="Part of the name, in any case.")
    ] = "",
    limit: PageSize = 100,
    cursor: Cursor = None,
) -> Page[DatasetSummary]:
    """Newest first."""
    with context.database.read() as connection:
        return queries.list_datasets(
            connection, caller.project, search=search, limit=limit, cursor=cursor
        )


@router.get("/v1/datasets/{dataset_id}")
def get_dataset(dataset_id: str, caller: CallerDep, context: ContextDep) -> Dataset:
    with context.database.read() as connection:
        return queries.get_dataset(connection, caller.project, dataset_id)


@router.delete("/v1/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, caller: CallerDep, context: ContextDep) -> None:
    """Models trained on it keep working. While a queued or running job needs it, this is a 409."""
    context.database.free(queries.delete_dataset, caller, dataset_id)
    purge_loose_blobs(context.database)


def _read_within_cost(data: bytes, query: UploadQuery, limits: Limits, turn: Turn) -> Table:
    """A compressed file may hold far more than it declares, and must then wait for the memory."""
    covered = max(turn.cost.memory_bytes // 4, _ALWAYS_COVERED_BYTES)
    if is_binary(data) and covered < limits.upload_bytes:
        try:
            return read_table(data, query, limits.model_copy(update={"upload_bytes": covered}))
        except LimitError:
            turn.expect(Cost.of_reading(limits.upload_bytes))
    return read_table(data, query, limits)
