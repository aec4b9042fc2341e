"""What a model says about itself."""

from pydantic import Field

from keynodes.options import Task, ValidationOptions
from keynodes.schema import Schema

Label = bool | int | float | str
Metrics = dict[str, float]


class InputDescription(Schema):
    name: str
    type: str = Field(description="`number`, `category` or `datetime`.")
    levels: list[Label] | None = None
    minimum: float | None = Field(None, description="In training; Unix seconds for a datetime.")
    maximum: float | None = None
    typical: Label | None = Field(None, description="The median, or the commonest level.")
    had_missing: bool = False


class VariantDescription(Schema):
    name: str
    inputs: list[str] = Field(description="In the dataset's order.")
    hidden_nodes: int
    error: float = Field(
        description="RMSE; for classes, the root of half the Brier score; for a forecast, RMSE "
        "in units of each window's scale."
    )
    metrics: Metrics = Field(description="Measured on rows that were held out.")
    target_metrics: dict[str, Metrics] | None = Field(None, description="With several targets.")
    cost: float | None = None


class ModelDescription(Schema):
    task: Task
    targets: list[str]
    classes: list[Label] | None
    rows: int = Field(description="How many rows it learned from.")
    inputs: list[InputDescription]
    left_out: dict[str, str] = Field(description="Columns that were not used, and why.")
    variants: list[VariantDescription]
    baseline: Metrics = Field(
        description="Of always answering the average, or of the seasonal naive forecast."
    )
    warnings: list[str]
    validation: ValidationOptions | None = Field(
        None, description="How the rows were split. Null for a forecast, or an older model."
    )
    validation_inferred: bool = Field(False, description="Whether the job left that open.")
