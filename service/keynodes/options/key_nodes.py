"""How the key nodes are chosen and priced."""

from typing import Annotated

from pydantic import Field

from keynodes.schema import Schema


class KeyNodeOptions(Schema):
    threshold: float = Field(0.9, gt=0, le=1, description="θ, the share of contribution kept.")
    tolerance: float = Field(
        0.01, ge=0, le=10, description="How far, relatively, `key` may be above the best error."
    )
    sizes: list[Annotated[int, Field(ge=1)]] = Field(
        [], max_length=100, description="Numbers of inputs that must each get a `top-K` variant."
    )
    keep: list[str] = Field([], description="Inputs that are never dropped.")
    costs: dict[str, Annotated[float, Field(ge=0, le=1e15)]] = Field(
        {}, description="What measuring each input costs. One left out costs 1."
    )
    extract: bool | None = Field(
        None, description="Whether to run rounds of extraction. Default: yes, but not under `fast`."
    )
