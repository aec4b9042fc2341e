"""What a forecasting job is told about its series."""

from pydantic import Field

from keynodes.schema import Schema


class ForecastOptions(Schema):
    time: str = Field(description="The column of timestamps, dates or years.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps to forecast.")
    series: str | None = Field(None, description="The column that tells several series apart.")
    covariates: list[str] = Field([], description="Columns whose values are known ahead.")
