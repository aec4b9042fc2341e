from typing import Annotated

from pydantic import Field

from keynodes.schema import Schema
from keynodes_service.access.caller import Role

# Lower case, so that `Lab` and `lab` cannot be two projects by mistake.
PROJECT_NAME = r"^[a-z0-9][a-z0-9._-]{0,63}$"

_Limit = Annotated[int, Field(gt=0, lt=2**63, strict=True)]


class LimitsRequest(Schema):
    """A limit that is left out, or null, is the operator's setting for all projects."""

    storage_bytes: _Limit | None = None
    queued_jobs: _Limit | None = None
    requests_per_second: _Limit | None = None


class Usage(Schema):
    storage_bytes: int = Field(description="Of datasets and models.")
    queued_jobs: int


class ProjectLimits(Usage):
    requests_per_second: int = Field(description="To each server process.")


class Project(Schema):
    name: str
    limits: ProjectLimits
    usage: Usage


class Me(Schema):
    key_id: str | None = Field(description="Null on a service without keys.")
    name: str | None = Field(description="The key's.")
    role: Role
    project: str
    limits: ProjectLimits
    usage: Usage
