"""Whether two models answer the same question."""

from keynodes.results.description import ModelDescription
from keynodes.tables.names import fold, listed


def why_not_comparable(new: ModelDescription, old: ModelDescription) -> str | None:
    if (new.task, [*map(fold, new.targets)]) == (old.task, [*map(fold, old.targets)]):
        return None
    return (
        f"A {new.task} of {listed(new.targets)} cannot be compared with "
        f"a {old.task} of {listed(old.targets)}."
    )
