"""How one column is read. Training infers the rule, and the model keeps it for predictions."""

import math
from contextlib import suppress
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
UnitFamily = Literal[
    "magnitude",
    "mass",
    "length",
    "volume",
    "duration",
    "bytes",
    "frequency",
    "energy",
    "power",
    "pressure",
]
Floats = NDArray[np.float64]


def with_float32(codes: list[float]) -> list[float]:
    return sorted({*codes, *(float(np.float32(code)) for code in codes if code % 1)})


class Rule(Schema):
    """A field's default is how the models that were stored without it read their requests."""

    name: str
    kind: Literal["number", "category", "datetime"]
    levels: list[Label] = Field(
        default_factory=list, description="A category's labels as uploaded, sorted."
    )
    short_forms: dict[str, str] = Field(
        default_factory=dict, description="As y for yes, both in lower case."
    )
    levels_of: Literal["number", "datetime"] | None = Field(
        None, description="What the cells are read as before they are matched to levels."
    )
    decimal: Mark | None = Field(None, description="Null where the usual point went unquestioned.")
    grouped: bool = Field(False, description="Whether the other mark separated thousands.")
    unit: str | None = Field(None, description="What stood beside the numbers: %, $, kg.")
    unit_family: UnitFamily | None = Field(None, description="Its other units are converted.")
    checks_percentages: bool = Field(
        False, description="Whether a request's 60 is refused where training had values like 60%."
    )
    missing: list[str] = Field(
        default_factory=list, description="The `missing` option's values, in lower case."
    )
    missing_codes: list[float] = Field(
        default_factory=list, description="Numbers inferred to stand for missing."
    )
    unseen_codes: list[float] = Field(
        default_factory=list, description="Usual codes far outside the training range."
    )
    stray_words: list[str] = Field(
        default_factory=list, description="Words that training took as missing values."
    )
    date_order: DateOrder | None = None
    date_only: bool = Field(False, description="Whether every time was a midnight.")
    day_counts: bool = Field(False, description="Whether a number is a spreadsheet's day count.")
    late_hours: bool = Field(True, description="Whether a date's 24:59 is 00:59 of the next day.")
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
    def codes(self) -> list[float]:
        """Every number that stands for missing, whether given or inferred."""
        codes = {*self.missing_codes, *self.unseen_codes}
        for word in self.missing:
            with suppress(ValueError):
                codes.add(float(word))
        return sorted(filter(math.isfinite, codes))

    def without_codes(self, values: Floats) -> Floats:
        """With NaN for each code, also as a 32-bit float would hold it."""
        is_code = np.isin(values, with_float32(self.codes))
        return np.where(is_code, np.nan, values) if is_code.any() else values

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
