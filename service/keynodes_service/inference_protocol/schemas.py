"""The protocol's records."""

from typing import Any

from pydantic import Field

from keynodes.schema import Schema

Parameters = dict[str, str | float | bool]


class Error(Schema):
    error: str = Field(examples=["There is no model 'strenght'."])


class ServerMetadata(Schema):
    name: str
    version: str
    extensions: list[str]


class ModelReady(Schema):
    name: str
    ready: bool


class TensorMetadata(Schema):
    name: str
    datatype: str
    shape: list[int] = Field(description="-1 stands for the number of rows.")


class ModelMetadata(Schema):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    parameters: Parameters = Field(
        description="`version`, `digest`, `variant`, and `classes` as JSON."
    )


class OutputTensor(TensorMetadata):
    data: list[Any] | None = Field(None, description="Flat. Absent if it is sent as binary.")
    parameters: Parameters | None = None


class InferenceReply(Schema):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: Parameters = Field(
        description="`variant`, `digest`; and as JSON, `classes` and `warnings` if there are any."
    )
    outputs: list[OutputTensor]
