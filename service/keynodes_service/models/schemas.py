from datetime import datetime

from keynodes.models.description import ModelDescription
from keynodes.options import Task
from keynodes.schema import Schema


class VersionSummary(Schema):
    name: str
    version: int
    task: Task
    size_bytes: int
    created_at: datetime
    job_id: str | None
    dataset_id: str | None
    continued_from: str | None


class ModelReply(ModelDescription, VersionSummary):
    pass
