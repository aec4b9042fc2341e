import hashlib
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from keynodes.tables import read_table
from keynodes_service.access.guard import CallerDep
from keynodes_service.context import ContextDep
from keynodes_service.datasets import queries
from keynodes_service.datasets.schemas import NAME_LENGTH, Dataset, DatasetSummary, UploadQuery
from keynodes_service.store.tables import datasets
from keynodes_service.web.bodies import read_upload, table_body
from keynodes_service.web.idempotency import IdempotencyKey, make_once
from keynodes_service.web.paging import Page
from keynodes_service.web.routing import Cursor, PageSize, api_router

router = api_router("Datasets", role="train")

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
    upload = await read_upload(request, limits)
    name = (query.name or upload.filename or "")[:NAME_LENGTH] or None

    def fingerprint() -> bytes:
        options = query.model_dump_json(exclude_defaults=True)
        return options.encode() + hashlib.sha256(upload.data).digest()

    def store(columns: dict[str, str]) -> Dataset:
        table = read_table(upload.data, query, limits)
        return queries.save_dataset(database, caller, table, limits, name=name, **columns)

    async with context.turn_for(len(upload.data)):
        dataset, _ = await run_in_threadpool(
            make_once, database, datasets, caller, idempotency_key, fingerprint, store, Dataset.of
        )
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
    with context.database.write() as connection:
        queries.delete_dataset(connection, caller, dataset_id)
