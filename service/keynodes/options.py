"""What a user may ask of a training run. The service's job request has these same fields."""

from typing import Annotated, Literal

from pydantic import Field

from keynodes.algorithm import Algorithm, Effort
from keynodes.schema import Schema

Task = Literal["regression", "classification", "forecasting"]


class ValidationOptions(Schema):
    """Keeps rows that are not independent on the same side of every split."""

    group: str | None = Field(None, description="Rows that share this column's value.")
    time: str | None = Field(None, description="Validate on rows later than those trained on.")


class KeyNodeOptions(Schema):
    threshold: float = Field(0.9, gt=0, le=1, description="θ, the share of contribution kept.")
    tolerance: float = Field(
        0.01, ge=0, le=10, description="How far, relatively, `key` may be above the best error."
    )
    sizes: list[Annotated[int, Field(ge=1)]] = Field(
        [], max_length=100, description="Numbers of inputs that must each get a `top-K` variant."
    )
    keep: list[str] = Field([], description="Inputs that are never dropped.")
    costs: dict[str, Annotated[float, Field(ge=0, le=1e15)]] = Field(
        {}, description="What measuring each input costs. One left out costs 1."
    )
    extract: bool | None = Field(
        None, description="Whether to run rounds of extraction. Default: yes, but not under `fast`."
    )


class ForecastOptions(Schema):
    time: str = Field(description="The column of timestamps, dates or years.")
    horizon: int = Field(ge=1, le=10_000, description="How many steps to forecast.")
    series: str | None = Field(None, description="The column that tells several series apart.")
    covariates: list[str] = Field([], description="Columns whose values are known ahead.")


class TrainingOptions(Schema):
    target: str | Annotated[list[str], Field(min_length=1)] = Field(
        description="The column to predict, or a list of number columns."
    )
    task: Task | None = Field(
        None, description="Left out: words or two values are classes, other numbers regression."
    )
    inputs: list[str] | None = Field(None, description="Use exactly these columns.")
    ignore: list[str] = Field([], description="Leave these columns out.")
    categorical: list[str] = Field([], description="Read these columns as categories.")
    effort: Effort = "balanced"
    seed: int = Field(0, ge=0, lt=2**63, description="The same seed gives the same model.")
    time_limit_seconds: float | None = Field(
        None, gt=0, description="At the limit, the best so far is kept."
    )
    validation: ValidationOptions = ValidationOptions()
    key_nodes: KeyNodeOptions = KeyNodeOptions()
    algorithm: Algorithm = Algorithm()
    forecast: ForecastOptions | None = None

    @property
    def is_forecast(self) -> bool:
        return self.task == "forecasting" or self.forecast is not None
