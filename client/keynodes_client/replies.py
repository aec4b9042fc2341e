"""The service's replies. They are plain dicts, with the fields that the HTTP API gives them."""

from typing import Any, Literal, NotRequired, TypedDict

Label = str | bool | int | float
Metrics = dict[str, float]
Task = Literal["regression", "classification", "forecasting"]
Role = Literal["predict", "train", "admin"]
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
    missing_codes: list[float] | None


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
    digest: str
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
    metric_intervals: dict[str, list[float]] | None


class Variant(Scored):
    hidden_nodes: int
    threshold: float | None
    target_metrics: dict[str, Metrics] | None
    cost: float | None


class Model(ModelSummary):
    targets: list[str]
    classes: list[Label] | None
    rows: int
    inputs: list[dict[str, Any]]
    left_out: dict[str, str]
    variants: list[Variant]
    validation: dict[str, Any] | None
    validation_inferred: bool
    objective: dict[str, Any]
    link: Literal["identity", "logit", "log"] | None
    metric: str | None
    bounds: list[list[float | None]] | None
    exposure: dict[str, Any] | None
    positive: Label | None
    baseline: Metrics
    warnings: list[str]


class Comparison(TypedDict):
    model: str
    previous_model: str
    dataset_id: str
    finding: str
    worse: bool
    rows: int
    metric: str
    variants: list[dict[str, Any]]
    warnings: list[str]


class Alias(TypedDict):
    name: str
    alias: str
    version: int
    previous_version: int | None
    gate: Comparison | None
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
    selection_frequency: float | None
    substitutes: list[str]
    group: str | None
    cost: float | None


class Round(TypedDict):
    inputs: list[str]
    validation_error: float
    search_error: float | None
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
    error_change: Metrics | None
    certain_nodes: list[str] | None
    stepwise: dict[str, Any] | None
    groups: list[dict[str, Any]]
    budget: float | None


class Prediction(TypedDict):
    model: str
    digest: str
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
    measure_next: NotRequired[list[list[str]]]
    variants: NotRequired[list[str | None]]


class Outcome(TypedDict):
    id: str
    created_at: str
    label: str | None
    dataset_id: str | None
    finding: str
    worse: bool
    rows: int
    variant: str
    metric: str
    error: float
    lower: float
    upper: float
    promised_error: float


class Evaluation(TypedDict):
    recorded: Outcome | None
    rows: int
    variants: list[Scored]
    baseline: Metrics
    warnings: list[str]


class InputDrift(TypedDict):
    name: str
    drifted: bool
    distance: float
    kind: str | None
    rows: int
    impact: float
    missing: float
    training_missing: float
    unknown: float | None


class Drift(TypedDict):
    model: str
    since: str
    supported: bool
    finding: str
    drifted: bool
    rows: int
    inputs: list[InputDrift]
    prediction: dict[str, Any] | None


class DriftAlert(TypedDict):
    id: str
    created_at: str
    model: str
    finding: str
    rows: int
    inputs: list[str]
    prediction: bool
    webhook_status: Literal["pending", "delivered", "failed"] | None


class AliasMove(TypedDict):
    created_at: str
    action: Literal["moved", "rolled_back", "deleted"]
    version: int | None
    previous_version: int | None
    key_name: str | None
    gate: Comparison | None


class Shadow(TypedDict):
    finding: str
    name: str
    alias: str
    version: int
    alias_version: int
    share: float
    created_at: str
    requests: int
    rows: int
    failed_requests: int
    skipped_requests: int
    differences: list[dict[str, Any]] | None
    agreement: float | None
    probability_difference: float | None
    warnings: list[str]


class ForecastStep(TypedDict):
    series: Label | None
    time: str | float
    date: NotRequired[str]
    value: float
    mean: float
    lower: float
    upper: float


class Forecast(TypedDict):
    model: str
    digest: str
    variant: str
    interval: float
    forecasts: list[ForecastStep]
    warnings: list[str]


class Key(TypedDict):
    id: str
    name: str
    role: Role
    project: str
    created_at: str
    revoked_at: str | None


class NewKey(Key):
    key: str


class Project(TypedDict):
    name: str
    limits: dict[str, int]
    usage: dict[str, int]


class Me(TypedDict):
    key_id: str | None
    name: str | None
    role: Role
    project: str
    limits: dict[str, int]
    usage: dict[str, int]


class AuditEvent(TypedDict):
    time: str
    key_id: str | None
    key_name: str | None
    action: str
    subject: str
    details: dict[str, Any]
    request_id: str | None


class Saved(TypedDict):
    """Where a file came from, out of the reply's headers."""

    model: str
    variant: str | None
    warnings: list[str]
