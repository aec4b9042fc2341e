from typing import Annotated

from fastapi import Query, Request, Response
from starlette.concurrency import run_in_threadpool

from keynodes.tables import read_table
from keynodes_service.context import ContextDep
from keynodes_service.datasets import queries
from keynodes_service.datasets.schemas import NAME_LENGTH, Dataset, DatasetSummary, UploadQuery
from keynodes_service.web.bodies import read_upload, table_body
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
    context: ContextDep,
) -> Dataset:
    """Store a table: CSV and its relatives, a workbook, Parquet or JSON rows, gzipped or not."""
    limits = context.settings.limits
    upload = await read_upload(request, limits)
    name = (query.name or upload.filename or "")[:NAME_LENGTH] or None
    async with context.turn_for(len(upload.data)):
        table = await run_in_threadpool(read_table, upload.data, query, limits)
        del upload
        dataset = await run_in_threadpool(queries.save_dataset, context.database, table, name)
    response.headers["Location"] = f"/v1/datasets/{dataset.id}"
    return dataset


@router.get("/v1/datasets")
def list_datasets(
    context: ContextDep, limit: PageSize = 100, cursor: Cursor = None
) -> Page[DatasetSummary]:
    """Newest first."""
    with context.database.read() as connection:
        return queries.list_datasets(connection, limit=limit, cursor=cursor)


@router.get("/v1/datasets/{dataset_id}")
def get_dataset(dataset_id: str, context: ContextDep) -> Dataset:
    with context.database.read() as connection:
        return queries.get_dataset(connection, dataset_id)


@router.delete("/v1/datasets/{dataset_id}", status_code=204)
def delete_dataset(dataset_id: str, context: ContextDep) -> None:
    """Models trained on it keep working. While a queued or running job needs it, this is a 409."""
    with context.database.write() as connection:
        queries.delete_dataset(connection, dataset_id)
