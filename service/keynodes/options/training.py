"""A training job's options. The service's job request has these same fields."""

from typing import Annotated, Literal

from pydantic import Field

from keynodes.options.algorithm import Algorithm, Effort
from keynodes.options.forecast import ForecastOptions
from keynodes.options.key_nodes import KeyNodeOptions
from keynodes.options.objective import ObjectiveOptions
from keynodes.options.validation import ValidationOptions

Task = Literal["regression", "classification", "forecasting"]


class TrainingOptions(ObjectiveOptions):
    target: str | Annotated[list[str], Field(min_length=1)] = Field(
        description="The column to predict, or a list of number columns."
    )
    task: Task | None = Field(
        None, description="Left out: words or two values are classes, other numbers regression."
    )
    inputs: list[str] | None = Field(None, description="Use exactly these columns.")
    ignore: list[str] = Field([], description="Leave these columns out.")
    categorical: list[str] = Field([], description="Read these columns as categories.")
    numeric: list[str] = Field([], description="Read these columns as quantities.")
    keep_outliers: bool = Field(
        False, description="Learn from lone impossible cells too, instead of taking them as blank."
    )
    effort: Effort = "balanced"
    seed: int = Field(
        0,
        ge=0,
        lt=2**63,
        description="The same seed gives the same model on the same kind of processor.",
    )
    time_limit_seconds: float | None = Field(
        None, gt=0, description="At the limit, the best so far is kept."
    )
    validation: ValidationOptions = ValidationOptions()
    key_nodes: KeyNodeOptions = KeyNodeOptions()
    algorithm: Algorithm = Algorithm()
    forecast: ForecastOptions | None = None

    @property
    def targets(self) -> list[str]:
        return [self.target] if isinstance(self.target, str) else self.target

    @property
    def is_forecast(self) -> bool:
        return self.task == "forecasting" or self.forecast is not None
