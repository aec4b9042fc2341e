"""Checks a job's `key_nodes` against the inputs."""

from collections.abc import Sequence

from keynodes.errors import InputError
from keynodes.options import KeyNodeOptions, TrainingOptions
from keynodes.tables import Table
from keynodes.tables.names import listed


def settle_key_nodes(
    table: Table, options: TrainingOptions, inputs: Sequence[str]
) -> KeyNodeOptions:
    asked, usable = options.key_nodes, set(inputs)
    keep = list(dict.fromkeys(table[name].name for name in asked.keep))
    costs = {table[name].name: cost for name, cost in asked.costs.items()}
    if strangers := [name for name in keep if name not in usable]:
        raise InputError(
            f"`key_nodes.keep` names {listed(strangers)}, which is not among the inputs."
        )
    for size in asked.sizes:
        if size > len(inputs):
            raise InputError(
                f"`key_nodes.sizes` asks for {size} inputs, but there are {len(inputs)}."
            )
        if size < len(keep):
            raise InputError(
                f"`key_nodes.sizes` asks for {size} inputs, but `keep` pins {len(keep)}."
            )
    if asked.extract is False and asked.sizes:
        raise InputError("`key_nodes.sizes` needs extraction, but `extract` is false.")
    extract = (
        options.effort != "fast" or bool(asked.sizes) if asked.extract is None else asked.extract
    )
    return asked.model_copy(update={"keep": keep, "costs": costs, "extract": extract})
