"""The trainer's settings. A preset is one choice of all of them."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from keynodes.schema import Schema

Effort = Literal["fast", "balanced", "best"]
Preset = Literal["auto", "classic", "improved", "self_adjusting"]
TransferFunction = Literal["threshold", "sigmoid", "piecewise_linear", "identity", "bell", "sine"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Functions = Annotated[list[TransferFunction], Field(min_length=1, max_length=1_000)]

_CLASSIC: dict[str, Any] = {
    "soft_clip": False,
    "segments": 0,
    "direct_links": False,
    "hidden_functions": ["sigmoid"],
    "node_batches": [16],
    "initial_weights": "random",
    "batch_size": "full",
    "epochs": 5_000,
    "step_rule": "fixed",
    "learning_rate": 0.1,
    "momentum": 0.0,
    "annealing": False,
    "weight_decay": 0.0,
    "group_shrinkage": 0.0,
    "committee": 1,
    "select_nodes": False,
}
_PRESETS: dict[str, dict[str, Any]] = {
    "classic": _CLASSIC,
    "improved": _CLASSIC,
    "self_adjusting": _CLASSIC,
}


class Algorithm(Schema):
    """A field that is left out takes the preset's value. Where that is null, the table decides."""

    preset: Preset = "auto"
    hidden_nodes: Count | None = Field(
        None, description="The served network's exact size: no growing or pruning."
    )
    soft_clip: bool = Field(True, description="Bend standardised inputs to stay within ±4.")
    segments: int = Field(
        32, ge=0, le=256, description="Of the piecewise-linear function on each link; 0 for none."
    )
    segment_rate: float | None = Field(
        None, ge=0, le=10, description="The share of the learning rate at which segments learn."
    )
    direct_links: bool = Field(True, description="Link inputs straight to outputs, by regression.")
    hidden_functions: Functions | None = Field(None, description="Given to the nodes in turn.")
    output_functions: Functions = Field(["identity"], description="Given to the outputs in turn.")
    node_batches: Annotated[list[Count], Field(min_length=1, max_length=1_000)] | None = Field(
        None, description="Sizes of the batches of hidden nodes, added while they help."
    )
    initial_weights: Literal["fitted", "random"] = Field(
        "fitted", description="Suited to the data's range, or drawn from ±0.5."
    )
    batch_size: Count | Literal["full"] | None = Field(
        None, description="Rows a step: 1 is row by row."
    )
    epochs: Count | None = Field(None, description="At most, for each batch of nodes.")
    step_rule: Literal["scaled", "fixed"] = Field(
        "scaled", description="`scaled` divides each weight's step by its recent gradient size."
    )
    learning_rate: float = Field(0.02, gt=0, le=1e6, description="η, or its starting value.")
    momentum: float = Field(0.9, ge=0, lt=1, description="α, or its starting value.")
    annealing: bool = Field(True, description="Start η large, and let it fall.")
    weight_decay: float | None = Field(None, ge=0, le=10)
    group_shrinkage: float | None = Field(
        None, ge=0, le=100, description="Shrinks all of a weak input's weights together."
    )
    committee: int | None = Field(None, ge=1, le=64, description="Networks that are averaged.")
    select_nodes: bool = Field(True, description="Keep only the nodes that the outputs need.")

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("preset"), str):
            return _PRESETS.get(given["preset"], {}) | given
        return given
