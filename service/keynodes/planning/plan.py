"""A job, settled against its table."""

from dataclasses import dataclass

from keynodes.arrays import Doubles
from keynodes.options import KeyNodeOptions, Task
from keynodes.tables import Column


@dataclass(frozen=True)
class Plan:
    """Every column here holds only the rows that have a target."""

    task: Task
    targets: list[Column]
    inputs: list[Column]
    left_out: dict[str, str]
    groups: Doubles | None
    times: Doubles | None
    key_nodes: KeyNodeOptions  # names spelt as the table spells them, and `extract` settled
    warnings: list[str]

    @property
    def rows(self) -> int:
        return len(self.targets[0].values)
