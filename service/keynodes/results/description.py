"""What a model says about itself."""

from typing import Literal

from pydantic import Field

from keynodes.options import Task, ValidationOptions
from keynodes.options.objective import Bounds, ObjectiveOptions
from keynodes.schema import Schema

Label = bool | int | float | str
Metrics = dict[str, float]
Intervals = dict[str, tuple[float, float]]
ERROR = "The model's `metric`; for classes, the root of half the Brier score."
INTERVALS = "For two classes: the 95% interval of each metric of the decision."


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
    derived_inputs: list[str] = Field(
        default=[], description="What it computes from those, such as `water / cement`."
    )
    hidden_nodes: int
    error: float = Field(description=ERROR)
    metrics: Metrics = Field(description="Measured on rows that were held out.")
    metric_intervals: Intervals | None = Field(None, description=INTERVALS)
    target_metrics: dict[str, Metrics] | None = Field(None, description="With several targets.")
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For two classes: the probability from which a row is `positive`.",
    )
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
    objective: ObjectiveOptions = Field(
        ObjectiveOptions(), description="The job's weight, loss, exposure and decision."
    )
    link: Literal["identity", "logit", "log"] | None = None
    metric: str | None = Field(None, description="For numbers: the metric that `error` repeats.")
    bounds: list[Bounds] | None = Field(
        None, description="For each target, the least and the greatest prediction; null for none."
    )
    exposure: InputDescription | None = Field(
        None, description="A column that every variant needs beside its `inputs`."
    )
    positive: Label | None = Field(None, description="Of two classes, the one that is looked for.")
    default_variant: str | None = Field(
        None, description="Answers when every column is sent: `full`, unless clearly beaten."
    )

    @property
    def request_columns(self) -> list[InputDescription]:
        """The inputs, and the exposure if there is one."""
        return [*self.inputs, self.exposure] if self.exposure else self.inputs
