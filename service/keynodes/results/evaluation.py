"""The records that describe how a model behaves."""

from pydantic import Field

from keynodes.results.description import Label, Metrics
from keynodes.schema import Schema


class VariantEvaluation(Schema):
    name: str
    inputs: list[str]
    error: float = Field(description="RMSE, or for classes the root of half the Brier score.")
    metrics: Metrics
    target_metrics: dict[str, Metrics] | None = Field(None, description="With several targets.")


class Evaluation(Schema):
    rows: int = Field(description="How many rows had a target, and were scored.")
    variants: list[VariantEvaluation] = Field(description="Each one that the columns allow.")
    baseline: Metrics = Field(description="Of always answering the training rows' average.")
    warnings: list[str]


class ResponseCurve(Schema):
    input: str
    type: str = Field(description="`number`, `category` or `datetime`.")
    values: list[Label] = Field(description="Rising numbers, ISO dates, or levels.")
    responses: list[list[float]] = Field(
        description="For each of `outputs`, the average prediction at each of `values`."
    )


class ResponseCurves(Schema):
    variant: str
    outputs: list[Label] = Field(description="The targets, or the classes whose probability it is.")
    curves: list[ResponseCurve] = Field(description="By falling contribution.")


class TargetFit(Schema):
    target: str
    actual: list[float]
    predicted: list[float]


class HeldOutFit(Schema):
    """Answers for training rows, by networks that did not learn from those rows."""

    variant: str
    rows: int = Field(description="How many rows it shows.")
    samples: list[TargetFit] | None = Field(None, description="For numbers: one for each target.")
    classes: list[Label] | None = None
    confusion: list[list[int]] | None = Field(
        None, description="For classes: a row for each actual one, a column for each predicted."
    )
