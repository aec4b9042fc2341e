"""A job, settled against its table."""

from dataclasses import KW_ONLY, dataclass, field

from keynodes.arrays import Doubles, Indices
from keynodes.options import KeyNodeOptions, Task, ValidationOptions
from keynodes.planning.objective import Objective
from keynodes.planning.wandering import Level
from keynodes.tables import Column

_SHUFFLED = ValidationOptions(shuffle=True)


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
    _: KW_ONLY
    objective: Objective = field(default_factory=Objective)
    validation: ValidationOptions = _SHUFFLED  # names the column of `groups` or `times`
    is_validation_inferred: bool = False
    originals: Indices | None = None  # where there are copies, the row that each is a copy of
    levels: list[Level] = field(default_factory=list)  # that wander with `times`, an input

    @property
    def rows(self) -> int:
        return len(self.targets[0].values)
