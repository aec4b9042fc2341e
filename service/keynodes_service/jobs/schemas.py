from datetime import datetime
from typing import Any, Literal

from pydantic import ConfigDict, Field

from keynodes.monitor import Event, Point
from keynodes.options import Task, TrainingOptions
from keynodes.schema import Schema
from keynodes_service.store.tables import AnyRow

ActiveStatus = Literal["queued", "running"]
EndStatus = Literal["succeeded", "failed", "cancelled"]
Status = Literal[ActiveStatus, EndStatus]
ACTIVE = ("queued", "running")

MODEL_NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"


class JobRequest(TrainingOptions):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "dataset_id": "5f0c9a1e7b3d2c4a6e8f1b0d",
                    "target": "strength",
                    "model": "strength",
                }
            ]
        }
    )

    dataset_id: str = Field(max_length=100)
    model: str | None = Field(
        None,
        pattern=MODEL_NAME,
        description="A name used before gets its next version. Default: from dataset and target.",
    )
    continue_from: str | None = Field(
        None, max_length=200, description="A model to go on training with this dataset."
    )
    webhook_url: str | None = Field(None, max_length=2000, description="Told when the job ends.")

    def training_options(self) -> TrainingOptions:
        given = self.model_fields_set & TrainingOptions.model_fields.keys()
        return TrainingOptions(**{name: getattr(self, name) for name in given})


class ModelVersion(Schema):
    name: str
    version: int


class Delivery(Schema):
    status: Literal["pending", "delivered", "failed"]
    attempts: int


class Job(Schema):
    id: str
    status: Status
    attempt: int = Field(description="How many times a worker has taken it.")
    progress: float = Field(description="From 0 to 1.")
    error: str | None = Field(description="Why it failed.")
    model: ModelVersion | None = Field(description="What it made, once it has succeeded.")
    model_name: str = Field(description="The name that its model gets.")
    dataset_id: str
    task: Task
    warnings: list[str]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    webhook: Delivery | None
    request: dict[str, Any] = Field(description="As given, with `continue_from` as a version.")

    @classmethod
    def of(cls, row: AnyRow) -> Job:
        fields: dict[str, Any] = {**row._asdict(), "model": None, "webhook": None}
        if row.model_version is not None:
            fields["model"] = {"name": row.model_name, "version": row.model_version}
        if row.webhook_status is not None:
            fields["webhook"] = {"status": row.webhook_status, "attempts": row.webhook_attempts}
        return cls.model_validate(fields, extra="ignore")


class History(Schema):
    points: list[Point]
    events: list[Event]
    cursor: str = Field(description="Pass it as `after` to get only what comes next.")
    reset: bool = Field(
        description="True if this starts from the beginning, so it replaces what you hold."
    )
