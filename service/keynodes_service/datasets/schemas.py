from datetime import datetime

from pydantic import Field

from keynodes.schema import Schema
from keynodes.tables import ReadOptions, TableDescription
from keynodes_service.store.tables import AnyRow

NAME_LENGTH = 255


class UploadQuery(ReadOptions):
    name: str | None = Field(
        None, max_length=NAME_LENGTH, description="Default: the uploaded file's name, if any."
    )


class DatasetSummary(Schema):
    id: str
    name: str | None
    rows: int
    column_count: int
    size_bytes: int = Field(description="As stored.")
    created_at: datetime


class Dataset(TableDescription, DatasetSummary):
    @classmethod
    def of(cls, row: AnyRow) -> Dataset:
        summary = {name: getattr(row, name) for name in DatasetSummary.model_fields}
        return cls(**summary | row.description)
