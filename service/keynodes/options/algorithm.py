"""The trainer's settings. A preset is one choice of all of them."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from keynodes.schema import Schema

Effort = Literal["fast", "balanced", "best"]
Preset = Literal["auto", "classic", "improved", "self_adjusting"]
TransferFunction = Literal["threshold", "sigmoid", "piecewise_linear", "identity", "bell", "sine"]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Functions = Annotated[list[TransferFunction], Field(min_length=1, max_length=1_000)]

_MOST_COMPARED = 2_000  # nodes in one batch: merging compares every pair
_JUDGING_RULES = ("dynamic", "self_adjusting")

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
    "skip_learning": False,
    "weight_decay": 0.0,
    "group_shrinkage": 0.0,
    "committee": 1,
    "select_nodes": False,
    "outgoing_rate": 1.0,
    "growth_gain": 0.0,
    "validation_checks": None,
    "portfolio": False,
    "derived_inputs": False,
    "warm_start": False,
    "extraction": "threshold",
}
_IMPROVED = _CLASSIC | {
    "direct_links": True,
    "hidden_functions": ["sigmoid", "bell", "sine", "piecewise_linear"],
    "node_batches": [4] * 24,
    "initial_weights": "fitted",
    "patience": 80,
    "step_rule": "dynamic",
    "learning_rate": 2.0,
    "momentum": 0.9,
    "annealing": True,
    "skip_learning": True,
}
_SELF_ADJUSTING = _CLASSIC | {
    "node_batches": [48],
    "patience": 200,
    "step_rule": "self_adjusting",
    "momentum": 0.9,
    "weight_decay": 0.0001,
    "merge_nodes": True,
    "delete_nodes": True,
}
_PRESETS = {"classic": _CLASSIC, "improved": _IMPROVED, "self_adjusting": _SELF_ADJUSTING}


class Algorithm(Schema):
    """A field that is left out takes the preset's value. Where that is null, the table decides."""

    preset: Preset = Field("auto", description="Gives every field that is left out its value.")
    hidden_nodes: Count | None = Field(
        None, description="The served network's exact size: no growing or pruning."
    )
    soft_clip: bool = Field(True, description="Bend standardised inputs to stay within ±4.")
    segments: int | None = Field(
        None,
        ge=0,
        le=256,
        description="Of the piecewise-linear function on each link; 0 for none. Usually 32.",
    )
    segment_rate: float | None = Field(
        None, ge=0, le=10, description="The share of the learning rate at which segments learn."
    )
    direct_links: bool | None = Field(
        None, description="Link inputs straight to outputs, by regression."
    )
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
    patience: Count | None = Field(
        None, description="End a batch of nodes after this many epochs with no validation gain."
    )
    step_rule: Literal["scaled", "fixed", "dynamic", "self_adjusting"] = Field(
        "scaled",
        description="`fixed` is plain descent. `scaled` divides each weight's step by its recent "
        "gradient size. `dynamic` raises η and α while the error falls, and takes back a step "
        "that raises it. `self_adjusting` finds η by a line search.",
    )
    learning_rate: float = Field(0.03, gt=0, le=1e6, description="η, or its starting value.")
    momentum: float = Field(0.9, ge=0, lt=1, description="α, or its starting value.")
    annealing: bool = Field(True, description="Start η large, and let it fall.")
    skip_learning: bool | None = Field(
        None, description="Leave out, for a while, rows already learned."
    )
    skip_threshold: float | None = Field(
        None, gt=0, le=1, description="A learned row's error is under this share of the mean."
    )
    weight_decay: float | None = Field(None, ge=0, le=10, description="Pulls weights towards zero.")
    group_shrinkage: float | None = Field(
        None, ge=0, le=100, description="Shrinks all of a weak input's weights together."
    )
    committee: int | None = Field(None, ge=1, le=64, description="Networks that are averaged.")
    select_nodes: bool = Field(True, description="Keep only the nodes that the outputs need.")
    merge_nodes: bool = Field(False, description="Make one node of two whose outputs correlate.")
    merge_correlation: float = Field(
        0.95, gt=0, le=1, description="C1: the least |r| at which two nodes merge."
    )
    delete_nodes: bool = Field(False, description="Remove nodes whose outputs hardly vary.")
    minimum_dispersion: float = Field(
        0.001, gt=0, le=1, description="C2: a node whose output has less variance hardly varies."
    )

    outgoing_rate: float = Field(
        0.5, gt=0, le=10, description="The share of the learning rate for the output layer."
    )
    growth_gain: float = Field(
        0.01, ge=0, lt=1, description="The share of the error that a new batch must remove to stay."
    )
    validation_checks: Count | None = Field(
        16, description="In one fit. Null checks every few epochs, and draws a fine error curve."
    )
    portfolio: bool = Field(True, description="Try several recipes for the settings left open.")
    derived_inputs: bool = Field(
        True, description="Look for differences, ratios and other combinations of the inputs."
    )
    warm_start: bool = Field(
        True, description="A round of extraction, or a continued model, starts from old weights."
    )
    extraction: Literal["validated", "threshold"] = Field(
        "validated",
        description="`validated` drops the inputs whose loss costs least. `threshold` is the "
        "paper's rule: rank by summed weights, and cut at θ.",
    )

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        unset = {name for name, field in cls.model_fields.items() if field.default is None}
        given = {k: value for k, value in given.items() if value is not None or k not in unset}
        preset = _PRESETS.get(str(given.get("preset")), {})
        return preset | _giving_way(preset | given) | given

    @model_validator(mode="after")
    def _refuse_nonsense(self) -> Self:
        if conflicts := list(self._conflicts()):
            raise ValueError(" ".join(conflicts))
        return self

    def _conflicts(self) -> Iterator[str]:
        if self.hidden_nodes:
            for name in "node_batches", "select_nodes", "merge_nodes", "delete_nodes":
                if getattr(self, name):
                    yield f"`hidden_nodes` fixes the network's size, which `{name}` would change."
            if (self.committee or 1) > self.hidden_nodes:
                yield "`committee` is larger than `hidden_nodes`, and every member needs a node."
        if self.merge_nodes and max(self.node_batches or [0]) > _MOST_COMPARED:
            yield f"`merge_nodes` takes `node_batches` of at most {_MOST_COMPARED:,} nodes each."
        if self.step_rule == "self_adjusting":
            finds = 'A `step_rule` of "self_adjusting" finds its own rate, so it takes no'
            if self.annealing:
                yield f"{finds} `annealing`."
            if self._is_chosen("learning_rate"):
                yield f"{finds} `learning_rate`."
        if self.step_rule in _JUDGING_RULES and self.group_shrinkage:
            yield (
                f'A `step_rule` of "{self.step_rule}" takes back steps that raise the error, '
                "as `group_shrinkage` does on purpose."
            )
        for name, is_used, needed in (
            ("segment_rate", self.segments != 0, "`segments`"),
            ("skip_threshold", self.skip_learning, "`skip_learning`"),
            ("merge_correlation", self.merge_nodes, "`merge_nodes`"),
            ("minimum_dispersion", self.prunes, "`merge_nodes` or `delete_nodes`"),
        ):
            if not is_used and self._is_chosen(name):
                yield f"`{name}` does nothing without {needed}."

    @property
    def prunes(self) -> bool:
        return self.merge_nodes or self.delete_nodes

    def _is_chosen(self, name: str) -> bool:
        """Judged by value, since a stored algorithm comes back with every field set."""
        usual = _PRESETS.get(self.preset, {}).get(name, Algorithm.model_fields[name].default)
        return bool(getattr(self, name) != usual)


def _giving_way(chosen: dict[str, Any]) -> dict[str, Any]:
    """What replaces those of a preset's values that would conflict with the user's."""
    changes: dict[str, Any] = {}
    if chosen.get("hidden_nodes"):
        changes = dict.fromkeys(["select_nodes", "merge_nodes", "delete_nodes"], False)
        changes["node_batches"] = None
    if chosen.get("step_rule") in _JUDGING_RULES:
        usual = {"batch_size": "full", "epochs": 300, "weight_decay": 0.0, "group_shrinkage": 0.0}
        changes |= usual | {name: chosen[name] for name in usual if name in chosen}
    if chosen.get("step_rule") == "self_adjusting":
        changes["annealing"] = False
    return changes
