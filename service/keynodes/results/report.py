"""The key-node report, as it is stored and served."""

from pydantic import Field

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
    cost: float | None = None


class RoundReport(Schema):
    inputs: list[str]
    validation_error: float
    variant: str
    cost: float | None = Field(None, description="Of measuring these inputs, if costs were given.")


class Verification(Schema):
    """Validation errors that test whether the other inputs can go."""

    original: float = Field(description="The full network on all inputs.")
    zeroed_at_test: float = Field(description="The full network with the other inputs zeroed.")
    zeroed_in_training: float = Field(description="Retrained at full width with them zeroed.")
    retrained: float = Field(description="Retrained on the key nodes alone.")


class KeyNodeReport(Schema):
    finding: str = Field(description="The result in one sentence.")
    threshold: float
    key_nodes: list[str] = Field(description="Where validated extraction ended.")
    threshold_nodes: list[str] = Field(description="The paper's first cut, at the threshold.")
    inputs: list[InputReport] = Field(description="By falling contribution.")
    rounds: list[RoundReport]
    stopped: str | None = Field(description="Why extraction stopped.")
    verification: Verification | None
