"""Sizes past which input is refused. All are set well above real use."""

from pydantic import BaseModel, ConfigDict, Field


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    upload_bytes: int = Field(2**30, gt=0, description="Of a file, after decompression.")
    columns: int = Field(20_000, gt=0, description="Of a table.")
    classes: int = Field(1_000, gt=1, description="Of a target.")
    request_rows: int = Field(100_000, gt=0, description="Of one request to predict.")
    json_depth: int = Field(32, gt=2, description="Of the nesting in a JSON body.")
    network_weights: int = Field(50_000_000, gt=0, description="Of one network.")


DEFAULT_LIMITS = Limits()
