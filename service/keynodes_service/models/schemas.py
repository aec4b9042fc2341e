from datetime import datetime
from typing import Annotated

from fastapi import Path
from pydantic import Field

from keynodes.options import Task
from keynodes.results.description import ModelDescription
from keynodes.schema import Schema
from keynodes_service.monitoring.schemas import ComparisonReply, Gate

Reference = Annotated[
    str, Path(description="`name` (its newest version), `name@3` or `name@alias`.")
]
Name = Annotated[str, Path(pattern=r"^[^@]+$", description="Without a version or an alias.")]
Share = Annotated[float, Field(gt=0, lt=1)]
AliasName = Annotated[
    str,
    Path(
        pattern=r"^[A-Za-z][A-Za-z0-9._-]{0,63}$",
        description="Starts with a letter, so that it is never taken for a version.",
    ),
]


DIGEST = "The SHA-256 of the version's file. It tells versions apart even after a restore."


class VersionSummary(Schema):
    name: str
    version: int
    digest: str = Field(description=DIGEST)
    aliases: dict[str, int] = Field(
        description="Every alias of this name, and its version.", examples=[{"production": 3}]
    )
    task: Task
    size_bytes: int
    created_at: datetime
    job_id: str | None = Field(description="Null if it was imported.")
    dataset_id: str | None
    continued_from: str | None


class ModelReply(ModelDescription, VersionSummary):
    pass


class AliasRequest(Schema):
    version: int = Field(ge=1, lt=10**9, strict=True, examples=[3])
    force: bool = Field(False, description="Move it even if present callers would then fail.")
    gate: Gate | None = Field(None, description="Move it only if it is no worse on this dataset.")


class Alias(Schema):
    name: str
    alias: str
    version: int
    previous_version: int | None = Field(description="Where it pointed, for rolling back.")
    gate: ComparisonReply | None = Field(description="What the gate found, if there was one.")
    warnings: list[str]


class VariantQuery(Schema):
    variant: str | None = Field(
        None, max_length=100, description="`full`, `key`, `budget` or `top-K`."
    )


class Question(Schema):
    """What any request for predictions may ask."""

    variant: str | None = Field(
        None,
        max_length=100,
        description="`full`, `key`, `budget`, `top-K` or `auto`. Default: the most accurate that "
        "the columns allow, out of `full` and those at least as accurate as `key`. "
        "`auto` may go below that.",
    )
    interval: Share | None = Field(None, description="Adds `lower` and `upper`; 0.9 is 90% bands.")
    explain: bool = Field(False, description="Adds each input's effect, and their `baseline`.")
    threshold: float | None = Field(
        None,
        ge=0,
        le=1,
        description="For two classes: the probability from which the positive one is answered.",
    )
    monitor: bool = Field(
        True, description="False for made-up rows: they then reach neither drift nor a shadow."
    )
