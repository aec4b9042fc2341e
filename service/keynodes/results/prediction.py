"""What `Model.predict` returns, and its forms as JSON and as a table."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keynodes.arrays import Doubles
from keynodes.results.description import Label


@dataclass(slots=True)
class Prediction:
    """Each array has a row for each row asked, and with several targets a last axis for them."""

    variant: str
    warnings: list[str]
    predictions: Doubles | list[Label]
    targets: list[str]
    inputs: tuple[str, ...]  # the columns that the variant read
    classes: list[Label] | None = None
    probabilities: Doubles | None = None  # [rows, classes]
    lower: Doubles | None = None
    upper: Doubles | None = None
    baseline: Doubles | None = None  # the average prediction, which the effects start from
    effect_values: Doubles | None = None  # [rows, inputs]
    # Step by step: for each row, the variant that answered, and the inputs to measure next.
    variants: list[str | None] | None = None
    measure_next: list[list[str]] | None = None

    @property
    def effects(self) -> list[dict[str, Any]] | None:
        """For each row, each input's effect. With `baseline` they add up to the prediction.

        For classes they add up to the probability of the row's predicted class.
        """
        if self.effect_values is None:
            return None
        return [dict(zip(self.inputs, row, strict=True)) for row in self.effect_values.tolist()]

    def to_dict(self) -> dict[str, Any]:
        """The fields of a JSON reply. Arrays are C-contiguous, as orjson needs them."""
        reply: dict[str, Any] = {"variant": self.variant, "predictions": self.predictions}
        if len(self.targets) > 1:
            reply["targets"] = self.targets
        if self.classes is not None:
            reply["classes"], reply["probabilities"] = self.classes, self.probabilities
        if self.lower is not None:
            reply["lower"], reply["upper"] = self.lower, self.upper
        if self.baseline is not None:
            reply["baseline"], reply["effects"] = self.baseline, self.effects
            if self.classes is not None:
                reply["explained_classes"] = self.predictions
        if self.measure_next is not None:
            reply["variants"], reply["measure_next"] = self.variants, self.measure_next
        reply["warnings"] = self.warnings
        return reply

    def to_columns(self) -> dict[str, NDArray[Any] | list[Label]]:
        """Flat columns. With several targets, each name ends in its target's."""
        columns: dict[str, NDArray[Any] | list[Label]] = {}

        def put(name: str, values: NDArray[Any] | list[Label]) -> None:
            while name in columns:  # two names can join into the same one
                name += "_"
            columns[name] = values

        def add(name: str, values: Doubles | list[Label] | None) -> None:
            if isinstance(values, np.ndarray) and values.ndim == 2:
                for target, column in zip(self.targets, values.T.copy(), strict=True):
                    put(f"{name}_{target}", column)
            elif values is not None:
                put(name, values)

        add("prediction", self.predictions)
        if self.classes is not None and self.probabilities is not None:
            for label, column in zip(self.classes, self.probabilities.T.copy(), strict=True):
                put(
                    f"probability_{str(label).lower() if isinstance(label, bool) else label}",
                    column,
                )
        add("lower", self.lower)
        add("upper", self.upper)
        if self.measure_next is not None:
            put("measure_next", ["; ".join(names) for names in self.measure_next])
        add("baseline", self.baseline)
        if self.effect_values is not None:
            for name, column in zip(self.inputs, self.effect_values.swapaxes(0, 1), strict=True):
                add(f"effect_{name}", column.copy())
        return columns
