"""Writes ONNX nodes as Python expressions."""

from collections.abc import Collection
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

Tensor = str  # the name of a value in the graph


class Builder:
    """An argument that is not a tensor's name becomes a constant, of its own NumPy type."""

    def __init__(self, taken: Collection[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._taken, self._count = taken, 0

    def __call__(self, operator: str, *arguments: Any, **attributes: Any) -> Tensor:
        return self.several(1, operator, *arguments, **attributes)[0]

    def several(
        self, count: int, operator: str, *arguments: Any, **attributes: Any
    ) -> list[Tensor]:
        inputs = [one if isinstance(one, str) else self.constant(one) for one in arguments]
        outputs = [self._name(operator) for _ in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def constant(self, value: Any) -> Tensor:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self._name("constant")))
        return self.constants[-1].name

    def rename(self, tensor: Tensor, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [tensor], [name]))

    def take(self, tensor: Tensor, places: Any, axis: int = 1) -> Tensor:
        return self("Gather", tensor, np.asarray(places, np.int64), axis=axis)

    def clip(self, tensor: Tensor, low: Any, high: Any) -> Tensor:
        return self("Min", self("Max", tensor, low), high)

    def _name(self, stem: str) -> Tensor:
        self._count += 1
        name = f"{stem}_{self._count}"
        return self._name(stem) if name in self._taken else name
