"""How one column is read. Training infers the rule, and the model keeps it for predictions."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from keynodes.schema import Schema
from keynodes.tables.options import DateOrder, Mark

ColumnType = Literal["number", "category", "datetime", "identifier", "text", "constant", "empty"]
Label = str | bool | int | float
Floats = NDArray[np.float64]


class Rule(Schema):
    name: str
    kind: Literal["number", "category", "datetime"]
    levels: list[Label] = Field([], description="A category's labels as uploaded, sorted.")
    levels_of: Literal["number", "datetime"] | None = Field(
        None, description="What the cells are read as before they are matched to levels."
    )
    decimal: Mark | None = Field(None, description="Null where the usual point went unquestioned.")
    grouped: bool = Field(False, description="Whether the other mark separated thousands.")
    unit: str | None = Field(None, description="What stood beside the numbers: %, $, kg.")
    stray_words: list[str] = Field([], description="Words that training took as missing values.")
    date_order: DateOrder | None = None
    date_only: bool = Field(False, description="Whether every time was a midnight.")
    time_zone: str | None = Field(None, description="The source's IANA zone, if it named one.")
    utc_offset: int | None = Field(
        None, gt=-86_400, lt=86_400, description="Of the latest row, in seconds. Null: naive times."
    )

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, OSError) as error:
            raise ValueError(f"unknown time zone {name!r}") from error

    @property
    def zone(self) -> tzinfo | None:
        """The named zone, else the latest offset; None where times were naive."""
        if self.time_zone:
            return ZoneInfo(self.time_zone)
        return None if self.utc_offset is None else timezone(timedelta(seconds=self.utc_offset))

    def write_time(self, seconds: float) -> str:
        """Unix seconds in ISO 8601, with a time and an offset only if the source had them."""
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))
        zone = self.zone
        if zone:
            return moment.astimezone(zone).isoformat()
        return moment.isoformat().removesuffix("T00:00:00+00:00" if self.date_only else "+00:00")
