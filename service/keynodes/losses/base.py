"""What every loss provides. Nothing outside this package asks which loss it has."""

import math
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from keynodes.arrays import Doubles, Floats
from keynodes.options.algorithm import TransferFunction
from keynodes.schema import Schema
from keynodes.transfer import TANGENTS, apply_functions
from keynodes.weighted import weighted_mean

Weights = Floats | None  # one for each row; None if the rows count alike


class Calibration(NamedTuple):
    """The served network's raw predictions are multiplied by `scale`, and `shift` is added."""

    scale: float = 1.0
    shift: Doubles | float = 0.0

    def apply(self, raw: Floats) -> Floats:
        return np.asarray(raw * np.float32(self.scale) + self.shift, np.float32)


class Calibrated(NamedTuple):
    calibration: Calibration
    raw: Floats


class Loss(Schema):
    """A loss with its link. The defaults are those of the squared error.

    `y` is the target on the network's scale, `[rows, outputs]`. `raw` is what arrives at the output
    nodes, and `inverse_link` makes that comparable with `y`. The per-row loss and its gradient are
    compiled: `kernel` says which of those in `kernels/losses.py` they are.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    kernel: ClassVar[int]
    link: ClassVar[Literal["identity", "logit", "log"]] = "identity"
    error_power: ClassVar[float] = 0.5  # `error` goes with this power of the mean row error
    # How often a regression is reweighted and repeated, to come near this loss's optimum.
    regression_steps: ClassVar[int] = 1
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

    @property
    def parameter(self) -> float:
        """The kernel's quantile or power."""
        return 0.0

    @cached_property
    def y_bounds(self) -> Floats:
        """`[2, outputs]`: the least and the greatest prediction, on the scale of `y`."""
        return np.outer([-np.inf, np.inf], np.ones(self.size)).astype(np.float32)

    def saturated(self, y: Floats) -> Floats:
        """Each row's kernel loss at a perfect prediction. Empty if that is zero."""
        return np.zeros(0, np.float32)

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
        return self.distances(self.inverse_link(raw), y)

    def distances(self, predictions: Floats, y: Floats) -> Floats:
        """`row_errors`, after the link."""
        misses = np.nan_to_num(predictions - y)
        errors: Floats = np.einsum("...o,...o->...", misses, misses)
        return errors

    def excess_errors(self, raw: Floats, predictions: Floats, mean_row_error: float) -> Floats:
        """About what a row's error would gain, were it given `raw` in place of good predictions."""
        return self.row_errors(raw, predictions)

    def error(self, mean_row_error: float) -> float:
        """That mean as users are told it."""
        raise NotImplementedError

    def best_constant(self, y: Floats, sample_weight: Weights) -> Doubles:
        """The raw prediction with the least loss, of those that are the same for every row."""
        return weighted_mean(self._linearised(y), sample_weight)

    def constant_loss(self, constant_error: float) -> float:
        """About the best constant's mean loss, or more, from its mean row error."""
        return constant_error / 2

    def residuals(self, raw: Floats, y: Floats) -> Doubles:
        """What a regression should add to `raw`."""
        return np.nan_to_num(
            self._linearised(y) - (raw.clip(*self.y_bounds) if self._is_linear else raw)
        )

    def residual_weights(self, raw: Floats, y: Floats) -> Doubles | None:
        """What each row counts for in that regression, if not alike."""
        return None

    def residual_scale(self, mean_row_error: float) -> float:
        """How far the raw predictions have yet to move, which sets the size of the steps."""
        return max(math.sqrt(mean_row_error / self.size), 1e-6)

    def curvature(self, predictions: Floats) -> Floats:
        """By row: how much a change in the raw prediction matters."""
        return np.ones(len(predictions), np.float32)

    def calibrate(self, raw: Floats, y: Floats, sample_weight: Weights) -> Calibrated:
        """Correct held-out raw predictions, as the served network's will be."""
        return Calibrated(Calibration(), raw)

    def _linearised(self, y: Floats) -> Doubles:
        """The raw predictions that would give `y`, along each output function's tangent."""
        places, values, slopes = np.array([TANGENTS[name] for name in self.functions]).T
        raw: Doubles = places + (y - values) / slopes
        return raw

    @cached_property
    def _is_linear(self) -> bool:
        return set(self.functions) == {"identity"}
