"""What a forecasting model answers."""

from pydantic import Field

from keynodes.schema import Schema
from keynodes.tables import Label

Time = int | float | str  # ISO 8601, or a number if the time column held numbers


class ForecastStep(Schema):
    series: Label | None = Field(description="Null if the job named no series column.")
    time: Time = Field(description="ISO 8601, or a number if the time column held numbers.")
    value: float
    lower: float
    upper: float


class Forecast(Schema):
    variant: str
    interval: float = Field(description="The share of outcomes that the bands should hold.")
    forecasts: list[ForecastStep] = Field(description="Series by series, each in order of time.")
    warnings: list[str]


class FittedStep(Schema):
    time: Time
    value: float | None = Field(description="As observed; null in a gap.")
    fitted: float | None = Field(description="As forecast one step before; null at the start.")


class Fitted(Schema):
    names: list[Label] = Field(description="Every series; empty if the job named no series column.")
    series: Label | None = Field(description="The one whose history this is.")
    variant: str
    frequency: str = Field(description="One step, such as `3 months`.")
    season: int | None = Field(description="In steps.")
    horizon: int
    history: list[FittedStep]
