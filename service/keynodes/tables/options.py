"""What a user may say about a file, and what was assumed where they said nothing."""

from numbers import Real
from typing import Any, Literal

from pydantic import Field, field_validator

from keynodes.schema import Schema

Mark = Literal[".", ","]
DateOrder = Literal["day_first", "month_first"]


class ReadOptions(Schema):
    """Each field overrides what would be found from the bytes."""

    encoding: str | None = Field(None, max_length=40, description="Of a text file, as `cp1250`.")
    separator: str | None = Field(
        None, pattern=r"^([\t !#-~]|tab|\\t)$", description="One character, or `tab`."
    )
    decimal: Mark | None = Field(None, description="The decimal mark of numbers written as text.")
    date_order: DateOrder | None = Field(None, description="How to read 01/02/2024.")
    sheet: str | None = Field(
        None, max_length=255, coerce_numbers_to_str=True, description="Its name, or number from 1."
    )
    header_row: int | None = Field(
        None, ge=0, le=10_000, description="The line of column names, from 1; 0 if there is none."
    )
    missing: tuple[str, ...] | None = Field(
        None,
        max_length=100,
        description="Values that stand for missing, as `-999,unknown`, in place of inferred codes.",
    )

    @field_validator("missing", mode="before")
    @classmethod
    def _listed(cls, given: Any) -> Any:
        """One value or several, and text may hold several with commas between."""
        if given is None:
            return None
        values = given if isinstance(given, list | tuple | set) else [given]
        if not all(isinstance(value, Real | str) for value in values):
            raise ValueError("give numbers or words, such as -999")
        words = (word.strip() for value in values for word in str(value).split(","))
        return tuple(word for word in words if word)


NO_OPTIONS = ReadOptions()


class Assumed(Schema):
    """How the file was read. Fields that do not apply to its format are null."""

    format: Literal["csv", "workbook", "parquet", "json", "memory"] = "memory"
    encoding: str | None = None
    separator: str | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    sheets: list[str] | None = Field(None, description="All that the workbook has.")
    header_row: int | None = None
