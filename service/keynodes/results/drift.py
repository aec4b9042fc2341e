"""How the rows that a model has answered differ from those that it learned from."""

from typing import Literal

from pydantic import Field

from keynodes.schema import Schema

DriftKind = Literal[
    "missing", "unknown_levels", "stuck", "out_of_range", "higher", "lower", "values"
]


class Drift(Schema):
    drifted: bool
    distance: float = Field(description="The largest difference in a share of the rows, 0 to 1.")
    kind: DriftKind | None = Field(None, description="What has changed, if it has drifted.")


class InputDrift(Drift):
    name: str
    rows: int = Field(description="How many of the rows held this input.")
    impact: float = Field(
        description="How far its drift moves a row's answer, over the answers' own spread. "
        "0 unless it has drifted."
    )
    missing: float = Field(description="The share of those rows in which it was missing.")
    training_missing: float
    unknown: float | None = Field(None, description="Of a category: the share of unknown levels.")


class DriftReport(Schema):
    finding: str = Field(description="The result in one sentence.")
    drifted: bool = Field(description="Whether any input has, or the predictions.")
    rows: int
    inputs: list[InputDrift] = Field(description="Drifted ones first, by falling impact.")
    prediction: Drift | None = Field(description="Null if no answer was counted.")
