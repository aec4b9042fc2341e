from collections.abc import Sequence

from sqlalchemy import Connection, Text, bindparam, delete, insert, select, type_coerce

from keynodes.tables import Table
from keynodes_service.datasets.schemas import Dataset, DatasetSummary
from keynodes_service.errors import NotFoundError
from keynodes_service.jobs.queries import refuse_if_needed
from keynodes_service.store.blobs import delete_blob, read_blob, write_blob
from keynodes_service.store.database import Database, new_id
from keynodes_service.store.tables import datasets, jobs
from keynodes_service.web.paging import Page, newest_first

_SUMMARY = [datasets.c[name] for name in DatasetSummary.model_fields]
_INSERT = insert(datasets).returning(*_SUMMARY)
_SUMMARY_OF = select(*_SUMMARY).where(datasets.c.id == bindparam("id"))
_HOLD = (
    select(datasets.c.id)
    .where(datasets.c.id.in_(bindparam("ids", expanding=True)))
    .with_for_update(read=True)
)


def save_dataset(database: Database, table: Table, name: str | None) -> Dataset:
    description, data = table.describe(), table.to_bytes()
    values = {
        "id": new_id(),
        "name": name,
        "rows": table.rows,
        "column_count": len(table.columns),
        "size_bytes": len(data),
        "description": description.model_dump(mode="json"),
    }
    with database.write() as connection:
        row = connection.execute(_INSERT, values).one()
        write_blob(connection, row.id, data)
    return Dataset(**{**row._mapping, **dict(description)})


def get_summary(connection: Connection, dataset_id: str) -> DatasetSummary:
    row = connection.execute(_SUMMARY_OF, {"id": dataset_id}).first()
    if row is None:
        raise no_dataset(dataset_id)
    return DatasetSummary(**row._mapping)


def get_dataset(connection: Connection, dataset_id: str) -> Dataset:
    query = _SUMMARY_OF.add_columns(datasets.c.description)
    row = connection.execute(query, {"id": dataset_id}).first()
    if row is None:
        raise no_dataset(dataset_id)
    fields = row._asdict()
    description = fields.pop("description")
    return Dataset(**fields | description)


def load_table(connection: Connection, dataset_id: str) -> Table:
    get_summary(connection, dataset_id)  # The id might be that of another kind of blob.
    data = read_blob(connection, dataset_id)
    if data is None:
        raise no_dataset(dataset_id)
    return Table.from_bytes(data)


def list_datasets(
    connection: Connection, *, limit: int, cursor: str | None
) -> Page[DatasetSummary]:
    return newest_first(
        connection,
        select(*_SUMMARY, datasets.c.number),
        datasets.c.number,
        limit=limit,
        cursor=cursor,
        item=lambda row: DatasetSummary.model_validate(row, from_attributes=True),
    )


def hold_datasets(connection: Connection, ids: Sequence[str]) -> set[str]:
    """Those of `ids` that exist. None of them can be deleted until the transaction ends."""
    return set(connection.scalars(_HOLD, {"ids": ids}))


def delete_dataset(connection: Connection, dataset_id: str) -> None:
    # Deleting first waits for any submission that holds the row, so the check sees its job.
    if not connection.execute(delete(datasets).where(datasets.c.id == dataset_id)).rowcount:
        raise no_dataset(dataset_id)
    as_earlier = type_coerce(jobs.c.earlier_datasets, Text).contains(dataset_id)
    refuse_if_needed(connection, "this dataset", (jobs.c.dataset_id == dataset_id) | as_earlier)
    delete_blob(connection, dataset_id)


def no_dataset(dataset_id: str) -> NotFoundError:
    return NotFoundError(f"There is no dataset with the id {dataset_id!r}.")
