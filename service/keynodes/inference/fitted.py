"""What training leaves: all that is needed to answer, as plain data."""

from dataclasses import dataclass

from keynodes.arrays import Doubles
from keynodes.drift.histograms import DriftReference
from keynodes.inference.decisions import DecisionRule, positive_class
from keynodes.inference.record import Record
from keynodes.losses import Loss
from keynodes.network.network import Network
from keynodes.results.description import ModelDescription
from keynodes.results.report import KeyNodeReport
from keynodes.tables import Rule


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    description: ModelDescription
    report: KeyNodeReport
    target_rules: list[Rule]
    loss: Loss
    networks: dict[str, Network]  # by variant; two variants may share one


@dataclass(frozen=True, eq=False, repr=False)
class FittedTable(FittedModel):
    """A regression or a classification."""

    rules: list[Rule]  # of the inputs
    records: dict[str, Record]  # by variant
    # `[inputs, rows]`, as `Reader` gives them: synthetic rows that resemble the training rows.
    reference_rows: Doubles
    # The best constant answer for the training rows: of each target, or for each class.
    average: Doubles
    exposure_rule: Rule | None = None
    weight_rule: Rule | None = None  # only `evaluate` reads that column
    drift_reference: DriftReference | None = None  # the first file format has none

    def decision_rule(self, variant: str) -> DecisionRule | None:
        """None unless there are two classes."""
        about = self.description
        if about.classes is None or len(about.classes) != 2:
            return None
        threshold = next(one.threshold for one in about.variants if one.name == variant)
        positive = positive_class(about.classes, self.average, about.positive)
        return DecisionRule(positive, 0.5 if threshold is None else threshold)
