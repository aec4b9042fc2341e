from collections.abc import Sequence

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, type_coerce

from keynodes.tables import Table
from keynodes_service.access.caller import Caller
from keynodes_service.datasets.schemas import Dataset, DatasetSummary
from keynodes_service.errors import NotFoundError
from keynodes_service.jobs.queries import refuse_if_needed
from keynodes_service.projects import audit
from keynodes_service.projects.quotas import check_room
from keynodes_service.settings import ServiceLimits
from keynodes_service.store.blobs import delete_blobs, read_blob, storing
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import datasets, jobs
from keynodes_service.web.paging import Page, newest_first

_SUMMARY = [datasets.c[name] for name in DatasetSummary.model_fields]
_INSERT = insert(datasets).returning(*_SUMMARY)
_SUMMARY_OF = select(*_SUMMARY).filter_by(id=bindparam("id"), project=bindparam("project"))
_HOLD = (
    select(datasets.c.id)
    .where(datasets.c.id.in_(bindparam("ids", expanding=True)))
    .with_for_update(read=True)
)


def save_dataset(
    database: Database,
    caller: Caller,
    table: Table,
    limits: ServiceLimits,
    **columns: str | None,
) -> Dataset:
    description, buffers = table.describe(), table.to_buffers()
    size = sum(map(len, buffers))
    values = {
        "project": caller.project,
        "rows": table.rows,
        "column_count": len(table.columns),
        "size_bytes": size,
        "description": description.model_dump(mode="json"),
    }
    blob_id = new_id()
    with storing(database, blob_id, *buffers) as connection:
        check_room(connection, caller.project, limits, new_bytes=size, lock=True)
        row = connection.execute(_INSERT, {"id": blob_id, **values, **columns}).one()
        audit.record(connection, caller, "dataset.created", row.id, name=row.name)
    return Dataset(**{**row._mapping, **dict(description)})


def get_summary(connection: Connection, project: str, dataset_id: str) -> DatasetSummary:
    row = connection.execute(_SUMMARY_OF, {"id": dataset_id, "project": project}).first()
    if row is None:
        raise no_dataset(dataset_id)
    return DatasetSummary(**row._mapping)


def get_dataset(connection: Connection, project: str, dataset_id: str) -> Dataset:
    query = _SUMMARY_OF.add_columns(datasets.c.description)
    row = connection.execute(query, {"id": dataset_id, "project": project}).first()
    if row is None:
        raise no_dataset(dataset_id)
    return Dataset.of(row)


def load_table(connection: Connection, project: str, dataset_id: str) -> Table:
    get_summary(connection, project, dataset_id)  # A blob's id may be anything's, in any project.
    data = read_blob(connection, dataset_id)
    if data is None:
        raise no_dataset(dataset_id)
    return Table.from_bytes(data)


def list_datasets(
    connection: Connection, project: str, *, search: str, limit: int, cursor: str | None
) -> Page[DatasetSummary]:
    query = select(*_SUMMARY, datasets.c.number).filter_by(project=project)
    if search:
        query = query.where(datasets.c.name.icontains(search, autoescape=True))
    return newest_first(
        connection,
        query,
        datasets.c.number,
        limit=limit,
        cursor=cursor,
        item=lambda row: DatasetSummary.model_validate(row, from_attributes=True),
    )


def hold_datasets(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Those of `ids` that exist. None of them can be deleted until the transaction ends."""
    return set(connection.scalars(_HOLD, {"ids": ids}))


def delete_dataset(connection: Connection, caller: Caller, dataset_id: str) -> None:
    # Deleting first waits for any submission that holds the row, so the check sees its job.
    own = delete(datasets).filter_by(id=dataset_id, project=caller.project)
    if (deleted := connection.execute(own.returning(datasets.c.name)).first()) is None:
        raise no_dataset(dataset_id)
    as_earlier = type_coerce(jobs.c.earlier_datasets, Text).contains(dataset_id)
    refuse_if_needed(connection, "this dataset", (jobs.c.dataset_id == dataset_id) | as_earlier)
    delete_blobs(connection, [dataset_id])
    audit.record(connection, caller, "dataset.deleted", dataset_id, name=deleted.name)


def no_dataset(dataset_id: str) -> NotFoundError:
    return NotFoundError(f"There is no dataset with the id {dataset_id!r}.")
