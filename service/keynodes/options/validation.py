"""How the rows are split for validation."""

from pydantic import Field

from keynodes.schema import Schema


class ValidationOptions(Schema):
    """Keeps rows that are not independent on one side of every split. Left out, it is inferred."""

    group: str | None = Field(None, description="Rows that share this column's value.")
    time: str | None = Field(None, description="Validate on rows later than those trained on.")
    shuffle: bool = Field(
        False,
        description="The rows are independent, or new rows will come from the same groups and "
        "dates.",
    )

    @property
    def column(self) -> str | None:
        return self.group if self.time is None else self.time
