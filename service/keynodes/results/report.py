"""The key-node report, as it is stored and served."""

from pydantic import Field

from keynodes.options.key_nodes import InputGroup
from keynodes.schema import Schema


class InputReport(Schema):
    name: str
    contribution: float = Field(description="Its contribution rate in the full network.")
    contribution_spread: float = Field(description="The rate's deviation over the committee.")
    plain_contribution: float = Field(description="The paper's rate: summed absolute weights.")
    cumulative: float
    key: bool
    permutation_importance: float = Field(
        description="Its share of the rise in validation error when each input is shuffled."
    )
    replaced_by: str | None = Field(None, description="The key node that stands in for it.")
    cost: float | None = Field(None, description="Of measuring it alone, or its whole group.")
    group: str | None = Field(None, description="The group that it is measured in.")
    selection_frequency: float | None = Field(
        None, ge=0, le=1, description="How often it is chosen from about half of the rows."
    )
    substitutes: list[str] = Field(
        [], description="Inputs that can replace this key node, or key nodes that this can replace."
    )


class RoundReport(Schema):
    inputs: list[str]
    validation_error: float = Field(description="That of its variant.")
    variant: str
    cost: float | None = Field(None, description="Its bill, if costs were given.")
    search_error: float | None = Field(
        None, description="That of the same small networks in every round, to compare rounds by."
    )


class ErrorChange(Schema):
    """A relative change in error, with a 90% interval. 0.01 is a rise of 1%."""

    value: float
    lower: float
    upper: float


class Step(Schema):
    measure: list[str] = Field(description="The inputs that this step adds.")
    variant: str = Field(description="Which answers once they are measured.")
    cost: float = Field(description="The bill up to here. An input with no cost counts as 1.")


class StepwiseSetting(Schema):
    """A stopping rule, and how it did on held-out rows."""

    name: str
    mean_inputs: float = Field(description="How many inputs a row needed, on average.")
    mean_cost: float
    error: float
    error_change: float = Field(description="Relative to always measuring the key nodes.")
    sensitivity: float | None = Field(None, description="For two classes, at `key`'s threshold.")
    specificity: float | None = None
    stop_below: list[float] = Field(
        description="For each step but the last: the uncertainty under which a row is settled."
    )


class StepwiseReport(Schema):
    steps: list[Step] = Field(min_length=1)
    settings: list[StepwiseSetting] = Field(min_length=1, description="From dearest to cheapest.")
    default: str = Field(description="The setting that `stepwise=true` takes.")


class Verification(Schema):
    """Validation errors that test whether the other inputs can go."""

    original: float = Field(description="The full network on all inputs.")
    zeroed_at_test: float = Field(description="The full network with the other inputs zeroed.")
    zeroed_in_training: float = Field(description="Retrained at full width with them zeroed.")
    retrained: float = Field(description="Retrained on the key nodes alone.")


class DerivedInputReport(Schema):
    name: str = Field(description="Such as `water / cement`.")
    inputs: list[str] = Field(description="What it is computed from. They get its credit.")
    key: bool = Field(description="Whether those are all key nodes, so that `key` has it too.")


class KeyNodeReport(Schema):
    finding: str = Field(description="The result, and how sure it is, in a few sentences.")
    threshold: float
    key_nodes: list[str] = Field(description="Where validated extraction ended.")
    threshold_nodes: list[str] = Field(description="The paper's first cut, at the threshold.")
    inputs: list[InputReport] = Field(description="By falling contribution.")
    rounds: list[RoundReport]
    stopped: str | None = Field(description="Why extraction stopped.")
    verification: Verification | None
    derived_inputs: list[DerivedInputReport] = Field(default=[], description="Those of `full`.")
    error_change: ErrorChange | None = Field(None, description="`key`'s error against `full`'s.")
    certain_nodes: list[str] | None = Field(
        None, description="The key nodes that are nearly always chosen, and have no substitute."
    )
    stepwise: StepwiseReport | None = Field(None, description="For measuring step by step.")
    groups: list[InputGroup] = Field([], description="As the job gave them.")
    budget: float | None = None
