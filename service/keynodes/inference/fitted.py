"""What training leaves: all that is needed to answer, as plain data."""

from dataclasses import dataclass

from keynodes.arrays import Doubles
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
