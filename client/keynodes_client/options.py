"""The keyword arguments that calls pass on. The service checks them, and knows the defaults."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from keynodes_client.replies import Task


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


class KeyNodeOptions(TypedDict, total=False):
    threshold: float
    tolerance: float
    sizes: Sequence[int]
    keep: Sequence[str]
    costs: Mapping[str, float]
    extract: bool


class ForecastOptions(TypedDict, total=False):
    time: str
    horizon: int
    series: str
    covariates: Sequence[str]


class JobOptions(TypedDict, total=False):
    model: str
    task: Task
    inputs: Sequence[str]
    ignore: Sequence[str]
    categorical: Sequence[str]
    effort: Literal["fast", "balanced", "best"]
    seed: int
    time_limit_seconds: float
    validation: ValidationOptions
    key_nodes: KeyNodeOptions
    algorithm: Mapping[str, Any]
    forecast: ForecastOptions
    continue_from: str
    webhook_url: str
