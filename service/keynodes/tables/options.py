"""What a user may say about a file, and what was assumed where they said nothing."""

from typing import Literal

from pydantic import Field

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


NO_OPTIONS = ReadOptions()


class Assumed(Schema):
    """How the file was read. Fields that do not apply to its format are null."""

    format: Literal["csv", "workbook", "parquet", "json", "memory"] = "memory"
    encoding: str | None = None
    separator: str | None = None
    decimal: Mark | None = None
    date_order: DateOrder | None = None
    sheet: str | None = None
    header_row: int | None = None
