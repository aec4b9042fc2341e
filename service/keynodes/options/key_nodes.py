"""How the key nodes are chosen and priced."""

import math
from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field

from keynodes.schema import Schema

_DETOUR = 0.1  # of the key nodes' bill

Cost = Annotated[float, Field(ge=0, le=1e15)]


class InputGroup(Schema):
    """Inputs that one measurement yields, such as a blood panel."""

    name: str = Field(min_length=1, max_length=200)
    inputs: list[str] = Field(min_length=1)
    cost: Cost = Field(description="Paid once, if any of its inputs is used.")


class KeyNodeOptions(Schema):
    threshold: float = Field(0.9, gt=0, le=1, description="θ, the share of contribution kept.")
    tolerance: float = Field(
        0.01, ge=0, le=10, description="How far, relatively, `key` may be above the best error."
    )
    sizes: list[Annotated[int, Field(ge=1)]] = Field(
        [], max_length=100, description="Numbers of inputs that must each get a `top-K` variant."
    )
    keep: list[str] = Field([], description="Inputs that are never dropped.")
    costs: dict[str, Cost] = Field(
        {}, description="What measuring each input costs. One left out costs 1."
    )
    groups: list[InputGroup] = Field(
        [], max_length=10_000, description="Inputs that are measured together, for one price."
    )
    budget: Cost | None = Field(
        None, description="Adds the variant `budget`: the most accurate set that costs no more."
    )
    extract: bool | None = Field(
        None, description="Whether to run rounds of extraction. Default: yes, but not under `fast`."
    )

    @property
    def is_priced(self) -> bool:
        return bool(self.costs or self.groups) or self.budget is not None

    @property
    def named_inputs(self) -> list[str]:
        """Every column that these options refer to."""
        return [*self.keep, *self.costs, *(name for one in self.groups for name in one.inputs)]

    def bill(self, inputs: Iterable[str]) -> float:
        """What measuring these costs."""
        alone = set(inputs)
        paid = [group for group in self.groups if not alone.isdisjoint(group.inputs)]
        alone.difference_update(*(group.inputs for group in paid))
        prices = [group.cost for group in paid] + [self.costs.get(name, 1.0) for name in alone]
        return float(f"{math.fsum(prices):.15g}")  # so that 0.1 and 0.2 are within a budget of 0.3

    def leads_to(self, inputs: Collection[str], key: Collection[str]) -> bool:
        """Whether measuring these first wastes little, should all of `key` be needed."""
        return self.bill([*inputs, *key]) <= (1 + _DETOUR) * self.bill(key)
