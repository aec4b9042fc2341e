"""Between the target's values and the network's outputs."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from keynodes.algorithm import TransferFunction
from keynodes.arrays import Doubles, Floats
from keynodes.network.transfer import RANGES, apply_functions
from keynodes.schema import Schema

Loss = Literal["squared", "absolute", "cross_entropy"]


class Targets(Schema):
    """An output node's value, times its scale, plus its offset, is a target or a class's chance.

    Under `cross_entropy` the outputs are logits instead, and two classes share one output.
    """

    loss: Loss
    classes: int  # 0 for regression
    functions: list[TransferFunction]
    offsets: list[float]
    scales: list[float]

    @classmethod
    def for_numbers(cls, values: Doubles, functions: Sequence[TransferFunction]) -> "Targets":
        """`values` is `[rows, targets]`. Each is standardised, or fitted into its node's range."""
        nodes = [functions[i % len(functions)] for i in range(values.shape[1])]
        offsets, scales = [], []
        for column, function in zip(values.T, nodes, strict=True):
            if function == "identity":
                size = np.abs(column).max() or 1.0
                scale, offset = size * (column / size).std() or 1.0, size * (column / size).mean()
            else:
                low, high = RANGES[function]
                scale = np.ptp(column) / (high - low) or 1.0
                offset = column.min() - low * scale
            offsets.append(offset)
            scales.append(scale)
        return cls(loss="squared", classes=0, functions=nodes, offsets=offsets, scales=scales)

    @classmethod
    def for_classes(cls, classes: int, functions: Sequence[TransferFunction]) -> "Targets":
        """A softmax, unless output functions are named: those learn 0 and 1 by squared error."""
        size = 1 if classes == 2 else classes
        return cls(
            loss="cross_entropy" if set(functions) == {"identity"} else "squared",
            classes=classes,
            functions=[functions[i % len(functions)] for i in range(size)],
            offsets=[0.0] * size,
            scales=[1.0] * size,
        )

    @property
    def size(self) -> int:
        return len(self.functions)

    def encode(self, values: Doubles) -> Floats:
        """What the outputs should be for `[rows, targets]` of values or of class indices."""
        if self.classes:
            return np.asarray(values == np.arange(self.classes)[-self.size :], np.float32)
        return np.ascontiguousarray((values - self.offsets) / self.scales, np.float32)

    def respond(self, sums: Floats) -> Floats:
        """The output nodes' values, comparable with `encode`'s. Outputs are the last axis."""
        if self.loss != "cross_entropy":
            return sums if self._is_linear else apply_functions(self.functions, sums)
        if self.size == 1:
            return np.asarray(1 / (1 + np.exp(-sums.clip(-30, 30))), np.float32)
        odds: Floats = np.exp(np.maximum(sums - sums.max(axis=-1, keepdims=True), -30))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds

    def decode(self, sums: Floats) -> Doubles:
        """`[rows, targets]` in the targets' units, or `[rows, classes]` of probabilities."""
        values: Doubles = self.respond(sums).astype(float)
        if not self.classes:
            scales, offsets = self._scaling
            return values * scales + offsets
        values = np.clip(np.hstack([1 - values, values]) if self.size == 1 else values, 1e-9, 1)
        probabilities: Doubles = values / values.sum(axis=1, keepdims=True)
        return probabilities

    def row_errors(self, sums: Floats, wanted: Floats) -> Floats:
        """Each row's summed squared error; for classes, half its Brier score."""
        misses = np.nan_to_num(self.respond(sums) - wanted)
        errors: Floats = np.einsum("...o,...o->...", misses, misses)
        if self.loss == "cross_entropy" and self.size > 1:
            errors /= 2
        return errors

    def error(self, mean_row_error: float) -> float:
        """RMSE in the targets' units, or the root of half the Brier score."""
        if self.classes:
            halved = self.loss == "cross_entropy" or self.size == 1
            return math.sqrt(mean_row_error if halved else mean_row_error / 2)
        return math.sqrt(mean_row_error) * math.hypot(*self.scales) / self.size

    @cached_property
    def _is_linear(self) -> bool:
        return set(self.functions) == {"identity"}

    @cached_property
    def _scaling(self) -> tuple[Doubles, Doubles]:
        return np.array(self.scales), np.array(self.offsets)
