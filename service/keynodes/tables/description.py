"""What a user is told of a table."""

from pydantic import Field

from keynodes.schema import Schema
from keynodes.tables.options import Assumed
from keynodes.tables.rule import ColumnType, Label

LEVELS_SHOWN = 100


class ColumnDescription(Schema):
    name: str
    type: ColumnType
    missing: int
    missing_codes: list[float] | None = Field(None, description="Those inferred, such as -999.")
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    max: float | None = None
    levels: list[Label] | None = Field(None, description=f"The first {LEVELS_SHOWN}, sorted.")
    level_count: int | None = None
    earliest: str | None = None
    latest: str | None = None


class TableDescription(Schema):
    rows: int
    columns: list[ColumnDescription]
    warnings: list[str]
    assumed: Assumed
