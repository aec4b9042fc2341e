"""What a forecasting model answers."""

from pydantic import Field

from keynodes.options.forecast import Gaps
from keynodes.schema import Schema
from keynodes.tables import Label

Time = int | float | str  # ISO 8601, or a number if the time column held numbers
_DATE = "Its start in ISO 8601, if `time` is a number that names a period, such as 202452."


class ForecastStep(Schema):
    series: Label | None = Field(description="Null if the job named no series column.")
    time: Time = Field(description="ISO 8601, or a number if the time column held numbers.")
    value: float = Field(description="The median: outcomes are as often above it as below.")
    lower: float
    upper: float
    mean: float = Field(description="The expected value. Means add up to an expected total.")
    date: str | None = Field(None, description=_DATE, exclude_if=lambda date: date is None)


class Forecast(Schema):
    variant: str
    interval: float = Field(description="The share of outcomes that the bands should hold.")
    forecasts: list[ForecastStep] = Field(description="Series by series, each in order of time.")
    warnings: list[str]


class FutureRows(Schema):
    time_column: str
    series_column: str | None
    covariates: list[str] = Field(description="Those that the variant needs.")
    names: list[Label] = Field(description="Every series; empty if the job named no series column.")
    complete: bool = Field(description="Whether training gave every value, so that `{}` will do.")
    rows: list[dict[str, Label | None]] = Field(description="One for each series and step ahead.")


class FittedStep(Schema):
    time: Time
    date: str | None = Field(description=_DATE)
    value: float | None = Field(description="As observed; null in a gap.")
    fitted: float | None = Field(description="As forecast one step before; null at the start.")


class Fitted(Schema):
    names: list[Label] = Field(description="Every series; empty if the job named no series column.")
    series: Label | None = Field(description="The one whose history this is.")
    variant: str
    frequency: str = Field(description="One step, such as `3 months`.")
    season: int | None = Field(description="In steps.")
    horizon: int
    gaps: Gaps = Field(description="What a step with no row is taken for.")
    history: list[FittedStep]
