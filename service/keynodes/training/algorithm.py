"""The trainer's settings."""

from typing import Literal

from pydantic import Field

from keynodes.schema import Schema

Effort = Literal["fast", "balanced", "best"]
Preset = Literal["auto", "classic", "improved", "self_adjusting"]


class Algorithm(Schema):
    preset: Preset = "auto"
    hidden_nodes: int | None = Field(
        None, ge=1, description="The served network's exact size: no growing or pruning."
    )
