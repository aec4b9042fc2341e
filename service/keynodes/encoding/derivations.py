"""How a derived input is computed from its columns. `training/derived/` finds them."""

from typing import Literal, NamedTuple, cast

import numpy as np

from keynodes.arrays import Doubles
from keynodes.kernels import derive as kernels
from keynodes.schema import Schema

Operation = Literal["difference", "ratio", "product", "category"]
CODES: dict[Operation, int] = {
    "difference": kernels.DIFFERENCE,
    "ratio": kernels.RATIO,
    "product": kernels.PRODUCT,
    "category": kernels.LOOKUP,
}
_SIGNS = {"difference": "-", "ratio": "/", "product": "*", "category": "&"}
_NO_CELLS = np.empty((0, 3))


class DerivedInput(NamedTuple):
    """`category` reads two columns' values together as one level, or one number's values."""

    operation: Operation
    first: str
    second: str  # the first again, for a number read as a category

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.first,) if self.first == self.second else (self.first, self.second)

    @property
    def reversed(self) -> DerivedInput:
        return DerivedInput(self.operation, self.second, self.first)

    @property
    def name(self) -> str:
        if self.first == self.second:
            return f"{self.first} as a category"
        return f"{self.first} {_SIGNS[self.operation]} {self.second}"


class Formula(NamedTuple):
    """The arguments of `kernels.derive`."""

    code: int
    low: float = -np.inf
    high: float = np.inf
    cells: Doubles = _NO_CELLS

    def apply(self, first: Doubles, second: Doubles) -> Doubles:
        # The types that the encode kernel passes, so that it is compiled only once.
        first, second = (np.require(one, float, ["C", "W"]) for one in (first, second))
        code, out = cast(int, np.int32(self.code)), np.empty(len(first))
        kernels.derive(code, first, second, self.low, self.high, self.cells, out)
        return out


class Arithmetic(Schema):
    """Held to the range that it had in training, since no column's own range bounds it."""

    operation: Literal["difference", "ratio", "product"]
    second: str
    low: float
    high: float

    @property
    def formula(self) -> Formula:
        return Formula(CODES[self.operation], self.low, self.high)


class Lookup(Schema):
    """An effect for each pair of values that training saw. The pairs are sorted."""

    operation: Literal["category"] = "category"
    second: str
    first_keys: list[float]
    second_keys: list[float]
    effects: list[float]

    @property
    def formula(self) -> Formula:
        cells = np.column_stack([self.first_keys, self.second_keys, self.effects])
        return Formula(kernels.LOOKUP, cells=cells)
