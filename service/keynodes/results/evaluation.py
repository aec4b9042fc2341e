"""The records that describe how a model behaves."""

from pydantic import Field

from keynodes.results.description import ERROR, INTERVALS, Intervals, Label, Metrics
from keynodes.schema import Schema


class VariantEvaluation(Schema):
    name: str
    inputs: list[str]
    error: float = Field(description=ERROR)
    metrics: Metrics
    metric_intervals: Intervals | None = Field(None, description=INTERVALS)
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


class ThresholdRow(Schema):
    threshold: float
    sensitivity: float
    specificity: float
    precision: float
    flagged: float = Field(description="The share of all rows that are called positive.")


class CalibrationBin(Schema):
    predicted: float = Field(description="The mean probability of the positive class.")
    observed: float = Field(description="The share of these rows that were positive.")
    share: float = Field(description="Of all rows.")


class DecisionCurves(Schema):
    thresholds: list[ThresholdRow] = Field(max_length=100, description="By rising threshold.")
    calibration: list[CalibrationBin] = Field(max_length=100)


class HeldOutFit(Schema):
    """Answers for training rows, by networks that did not learn from those rows."""

    variant: str
    rows: int = Field(description="How many rows it shows.")
    samples: list[TargetFit] | None = Field(None, description="For numbers: one for each target.")
    classes: list[Label] | None = None
    confusion: list[list[int]] | None = Field(
        None, description="For classes: a row for each actual one, a column for each predicted."
    )
    positive: Label | None = Field(None, description="For two classes, as are the rest.")
    threshold: float | None = None
    thresholds: list[ThresholdRow] | None = Field(None, description="What others would give.")
    calibration: list[CalibrationBin] | None = None
