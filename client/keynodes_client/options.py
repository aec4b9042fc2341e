"""The keyword arguments that calls pass on. The service checks them, and knows the defaults."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from keynodes_client.replies import Label, Task


class ReadOptions(TypedDict, total=False):
    encoding: str
    separator: str
    decimal: Literal[".", ","]
    date_order: Literal["day_first", "month_first"]
    sheet: str | int
    header_row: int
    missing: str | float | Sequence[str | float]


class ValidationOptions(TypedDict, total=False):
    group: str
    time: str
    shuffle: bool


class MistakeCosts(TypedDict):
    false_negative: float
    false_positive: float


class DecisionOptions(TypedDict, total=False):
    positive: Label
    sensitivity: float
    precision: float
    threshold: float
    costs: MistakeCosts


class InputGroup(TypedDict):
    name: str
    inputs: Sequence[str]
    cost: float


class KeyNodeOptions(TypedDict, total=False):
    threshold: float
    tolerance: float
    sizes: Sequence[int]
    keep: Sequence[str]
    costs: Mapping[str, float]
    groups: Sequence[InputGroup]
    budget: float
    extract: bool


class ForecastOptions(TypedDict, total=False):
    time: str
    horizon: int
    series: str
    covariates: Sequence[str]
    gaps: Literal["missing", "zero"]


class JobOptions(TypedDict, total=False):
    model: str
    task: Task
    inputs: Sequence[str]
    ignore: Sequence[str]
    categorical: Sequence[str]
    numeric: Sequence[str]
    keep_outliers: bool
    weight: str
    loss: Literal["auto", "squared", "absolute", "quantile", "poisson", "tweedie"]
    quantile: float
    tweedie_power: float
    exposure: str
    bounds: tuple[float | None, float | None]
    decision: DecisionOptions
    effort: Literal["fast", "balanced", "best"]
    seed: int
    time_limit_seconds: float
    validation: ValidationOptions
    key_nodes: KeyNodeOptions
    algorithm: Mapping[str, Any]
    forecast: ForecastOptions
    continue_from: str
    webhook_url: str
