from datetime import datetime
from typing import Literal

from pydantic import Field

from keynodes.results.comparison import Comparison, Outcome
from keynodes.results.drift import DriftReport
from keynodes.results.evaluation import Evaluation
from keynodes.schema import Schema
from keynodes.tables import ReadOptions
from keynodes_service.web.paging import Page


class DriftQuery(Schema):
    hours: int = Field(24, ge=1, le=24 * 366, description="Whole hours before the present one.")


class DriftReply(DriftReport):
    model: str = Field(description="The version whose rows these are.")
    since: datetime = Field(description="The start of the first hour that is covered.")
    supported: bool = Field(description="False if this version counts nothing; see `finding`.")


class DriftAlert(Schema):
    id: str
    created_at: datetime
    model: str
    finding: str
    rows: int
    inputs: list[str] = Field(description="Those that had just begun to drift.")
    prediction: bool = Field(description="Whether the predictions had.")
    webhook_status: Literal["pending", "delivered", "failed"] | None


class DriftWebhook(Schema):
    url: str = Field(max_length=2000, examples=["https://hooks.example.com/drift"])


class EvaluateQuery(ReadOptions):
    record: bool = Field(False, description="Add it to the track record. Needs the role `train`.")
    label: str | None = Field(None, max_length=200, description="With `record`: such as `March`.")
    variant: str | None = Field(
        None,
        max_length=100,
        description="With `record`: the one to judge. Default: the one that answers these columns.",
    )


class RecordedOutcome(Outcome):
    id: str
    created_at: datetime
    label: str | None
    dataset_id: str | None


class EvaluationReply(Evaluation):
    recorded: RecordedOutcome | None = Field(None, description="With `record`: the new entry.")


class TrackRecord(Page[RecordedOutcome]):
    model: str


class Gate(Schema):
    dataset_id: str = Field(max_length=100, description="Rows that neither version learned from.")
    tolerance: float = Field(
        0, ge=0, le=100, description="How much higher the error may be: 0.05 is 5%."
    )
    variant: str | None = Field(None, max_length=100, description="Compare only this variant.")


class ComparisonQuery(Gate):
    previous: str = Field(max_length=200, description="The other model, such as `name@live`.")


class ComparisonReply(Comparison):
    model: str
    previous_model: str
    dataset_id: str


class AliasMove(Schema):
    created_at: datetime
    action: Literal["moved", "rolled_back", "deleted"]
    version: int | None = Field(description="Null once deleted.")
    previous_version: int | None
    key_name: str | None
    gate: ComparisonReply | None


class AliasHistory(Page[AliasMove]):
    rollback_version: int | None = Field(description="Where a rollback would lead.")


class RollbackRequest(Schema):
    from_version: int | None = Field(
        None,
        ge=1,
        lt=10**9,
        strict=True,
        description="Roll back only from this version, so that a repeat goes no further.",
    )
    force: bool = Field(False, description="Even if present callers would then fail.")


class ShadowRequest(Schema):
    version: int = Field(ge=1, lt=10**9, strict=True, examples=[4])
    share: float = Field(0.1, gt=0, le=1, description="Of the alias's requests.")


class TargetDifference(Schema):
    target: str
    mean_difference: float = Field(description="The shadow's answer less the alias's.")
    mean_absolute_difference: float


class Shadow(Schema):
    finding: str = Field(description="The result so far, in one sentence.")
    name: str
    alias: str
    version: int = Field(description="The shadow.")
    alias_version: int = Field(description="The version that it is compared with.")
    share: float
    created_at: datetime
    requests: int = Field(description="That both answered.")
    rows: int
    failed_requests: int = Field(description="That the alias answered and the shadow refused.")
    skipped_requests: int = Field(description="Of its share, left out since the server was busy.")
    differences: list[TargetDifference] | None = Field(description="For numbers.")
    agreement: float | None = Field(description="For classes: the share of rows answered alike.")
    probability_difference: float | None = Field(
        description="For classes: how much of a row's probability lies elsewhere, on average."
    )
    warnings: list[str]
