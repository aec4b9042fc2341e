"""The service's replies. They are plain dicts, with the fields that the HTTP API gives them."""

from typing import Any, Literal, NotRequired, TypedDict

Label = str | bool | int | float
Metrics = dict[str, float]
Task = Literal["regression", "classification", "forecasting"]
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Column(TypedDict):
    name: str
    type: Literal["number", "category", "datetime", "identifier", "text", "constant", "empty"]
    missing: int
    mean: float | None
    std: float | None
    min: float | None
    max: float | None
    levels: list[Label] | None
    level_count: int | None
    earliest: str | None
    latest: str | None


class DatasetSummary(TypedDict):
    id: str
    name: str | None
    rows: int
    column_count: int
    size_bytes: int
    created_at: str


class Dataset(DatasetSummary):
    columns: list[Column]
    warnings: list[str]
    assumed: dict[str, Any]


class ModelVersion(TypedDict):
    name: str
    version: int


class Job(TypedDict):
    id: str
    status: Status
    attempt: int
    progress: float
    error: str | None
    model: ModelVersion | None
    model_name: str
    dataset_id: str
    task: Task
    warnings: list[str]
    created_at: str
    started_at: str | None
    finished_at: str | None
    request: dict[str, Any]


class History(TypedDict):
    points: list[dict[str, Any]]
    events: list[dict[str, Any]]


class ModelSummary(ModelVersion):
    aliases: dict[str, int]
    task: Task
    size_bytes: int
    created_at: str
    job_id: str | None
    dataset_id: str | None
    continued_from: str | None


class Scored(TypedDict):
    name: str
    inputs: list[str]
    error: float
    metrics: Metrics


class Variant(Scored):
    hidden_nodes: int
    target_metrics: dict[str, Metrics] | None
    cost: float | None


class Model(ModelSummary):
    targets: list[str]
    classes: list[Label] | None
    rows: int
    inputs: list[dict[str, Any]]
    left_out: dict[str, str]
    variants: list[Variant]
    baseline: Metrics
    warnings: list[str]


class Alias(TypedDict):
    name: str
    alias: str
    version: int
    previous_version: int | None
    warnings: list[str]


class RankedInput(TypedDict):
    name: str
    contribution: float
    contribution_spread: float
    plain_contribution: float
    cumulative: float
    key: bool
    permutation_importance: float
    replaced_by: str | None
    cost: float | None


class Round(TypedDict):
    inputs: list[str]
    validation_error: float
    variant: str
    cost: float | None


class KeyNodes(TypedDict):
    finding: str
    threshold: float
    key_nodes: list[str]
    threshold_nodes: list[str]
    inputs: list[RankedInput]
    rounds: list[Round]
    stopped: str | None
    verification: Metrics | None


class Prediction(TypedDict):
    model: str
    variant: str
    predictions: list[Any]
    warnings: list[str]
    targets: NotRequired[list[str]]
    classes: NotRequired[list[Label]]
    probabilities: NotRequired[list[list[float]]]
    lower: NotRequired[list[Any]]
    upper: NotRequired[list[Any]]
    baseline: NotRequired[list[Any]]
    effects: NotRequired[list[dict[str, Any]]]
    explained_classes: NotRequired[list[Label]]


class Evaluation(TypedDict):
    rows: int
    variants: list[Scored]
    baseline: Metrics
    warnings: list[str]


class ForecastStep(TypedDict):
    series: Label | None
    time: str | float
    value: float
    lower: float
    upper: float


class Forecast(TypedDict):
    model: str
    variant: str
    interval: float
    forecasts: list[ForecastStep]
    warnings: list[str]


class Saved(TypedDict):
    """Where a file came from, out of the reply's headers."""

    model: str
    variant: str | None
    warnings: list[str]
