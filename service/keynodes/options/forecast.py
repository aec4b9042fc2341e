"""What a forecasting job is told about its series."""

from typing import Literal

from pydantic import Field

from keynodes.schema import Schema

Gaps = Literal["missing", "zero"]


class ForecastOptions(Schema):
    time: str = Field(description="The column of timestamps, dates or years.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps to forecast.")
    series: str | None = Field(None, description="The column that tells several series apart.")
    covariates: list[str] = Field([], description="Columns whose values are known ahead.")
    gaps: Gaps | None = Field(
        None,
        description="What a step with no row is: `missing`, as a sensor's lost reading is, or "
        "`zero`, as a day with no sales is. Inferred if left out.",
    )
