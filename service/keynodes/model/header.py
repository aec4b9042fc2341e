"""The part of a model file that is JSON."""

from pydantic import Field

from keynodes.drift.histograms import DriftReference
from keynodes.encoding.features import Feature
from keynodes.forecasting.setup import ForecastSetup
from keynodes.losses import StoredLoss
from keynodes.results.description import ModelDescription
from keynodes.results.evaluation import DecisionCurves
from keynodes.results.report import KeyNodeReport
from keynodes.schema import Schema
from keynodes.tables import Rule


class Header(Schema):
    description: ModelDescription
    report: KeyNodeReport
    rules: list[Rule]
    target_rules: list[Rule]
    targets: StoredLoss
    features: list[Feature]  # of `full`; the other variants have those of their own columns
    segmented: bool
    clip: bool
    stored_as: dict[str, str]  # for each variant, the one whose arrays it uses
    forecast_setup: ForecastSetup | None
    exposure_rule: Rule | None = None
    weight_rule: Rule | None = None
    drift_reference: DriftReference | None = None
    curves: dict[str, DecisionCurves] = Field(default_factory=dict)  # by stored variant
