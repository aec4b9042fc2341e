"""What every loss provides. Nothing outside this package asks which loss it has."""

import math
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import ConfigDict, Field

from keynodes.arrays import Doubles, Floats
from keynodes.options.algorithm import TransferFunction
from keynodes.schema import Schema
from keynodes.transfer import TANGENTS, apply_functions

Weights = Floats | None  # one for each row; None if the rows count alike


class Loss(Schema):
    """A loss with its link. The defaults are those of the squared error.

    `y` is the target on the network's scale, `[rows, outputs]`. `raw` is what arrives at the output
    nodes, and `inverse_link` makes that comparable with `y`. The per-row loss and its gradient are
    compiled: `kernel` says which of those in `kernels/losses.py` they are.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    kernel: ClassVar[int]
    link: ClassVar[Literal["identity", "logit"]] = "identity"
    # Where `residuals` gives only a direction: the lengths of step to try along it.
    step_lengths: ClassVar[Floats | None] = None

    name: str = Field(alias="loss")
    classes: int  # 0 for regression
    functions: list[TransferFunction]  # of the output nodes
    offsets: list[float]  # a target is its `y` times its scale, plus its offset
    scales: list[float]

    @property
    def size(self) -> int:
        """How many output nodes there are."""
        return len(self.functions)

    def encode(self, values: Doubles) -> Floats:
        """`y`, from `[rows, targets]` of values or of class indices."""
        raise NotImplementedError

    def inverse_link(self, raw: Floats) -> Floats:
        """Outputs are the last axis."""
        return raw if self._is_linear else apply_functions(self.functions, raw)

    def decode(self, raw: Floats) -> Doubles:
        """`[rows, targets]` in the targets' units, or `[rows, classes]` of probabilities."""
        raise NotImplementedError

    def row_errors(self, raw: Floats, y: Floats) -> Floats:
        """What every choice between networks minimises the mean of."""
        misses = np.nan_to_num(self.inverse_link(raw) - y)
        errors: Floats = np.einsum("...o,...o->...", misses, misses)
        return errors

    def error(self, mean_row_error: float) -> float:
        """That mean as users are told it."""
        raise NotImplementedError

    def best_constant(self, y: Floats, sample_weight: Weights) -> Doubles:
        """The raw prediction with the least loss, of those that are the same for every row."""
        return weighted_mean(self._linearised(y), sample_weight)

    def constant_error(self, y: Floats) -> float:
        """About the mean row error of the best constant."""
        return float(np.nanvar(y, axis=0).sum())

    def constant_loss(self, y: Floats) -> float:
        """About its mean loss, or more."""
        return self.constant_error(y) / 2

    def residuals(self, raw: Floats, y: Floats) -> Doubles:
        """What a regression should add to `raw`."""
        return np.nan_to_num(self._linearised(y) - raw)

    def residual_scale(self, mean_row_error: float) -> float:
        """How far the raw predictions have yet to move, which sets the size of the steps."""
        return max(math.sqrt(mean_row_error / self.size), 1e-6)

    def curvature(self, predictions: Floats) -> Floats:
        """By row: how much a change in the raw prediction matters."""
        return np.ones(len(predictions), np.float32)

    def calibrate(self, raw: Floats, y: Floats, sample_weight: Weights) -> tuple[float, Floats]:
        """A factor for the served network's raw predictions, and these as it would leave them."""
        return 1.0, raw

    def _linearised(self, y: Floats) -> Doubles:
        """The raw predictions that would give `y`, along each output function's tangent."""
        places, values, slopes = np.array([TANGENTS[name] for name in self.functions]).T
        raw: Doubles = places + (y - values) / slopes
        return raw

    @cached_property
    def _is_linear(self) -> bool:
        return set(self.functions) == {"identity"}


def weighted_mean(values: Floats | Doubles, sample_weight: Weights) -> Doubles:
    """Along the first axis."""
    if sample_weight is None:
        return np.asarray(np.nanmean(values, axis=0, dtype=float))
    weights = sample_weight.astype(float)
    return np.asarray(weights @ values / (weights.sum() or 1))
