"""How the rows are split for validation."""

from pydantic import Field

from keynodes.schema import Schema


class ValidationOptions(Schema):
    """Keeps rows that are not independent on the same side of every split."""

    group: str | None = Field(None, description="Rows that share this column's value.")
    time: str | None = Field(None, description="Validate on rows later than those trained on.")
