"""Checks a job's `key_nodes` against the inputs."""

from collections.abc import Sequence

from keynodes.errors import InputError
from keynodes.options import KeyNodeOptions, TrainingOptions
from keynodes.options.key_nodes import InputGroup
from keynodes.tables import Table
from keynodes.tables.names import listed, quote


def settle_key_nodes(
    table: Table, options: TrainingOptions, inputs: Sequence[str]
) -> KeyNodeOptions:
    """The options with each column as the table spells it, and nothing left open."""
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
    needed_by = "sizes" if asked.sizes else "budget" if asked.budget is not None else None
    if asked.extract is False and needed_by:
        raise InputError(f"`key_nodes.{needed_by}` needs extraction, but `extract` is false.")
    is_usual = options.effort != "fast" or bool(needed_by)
    settled = asked.model_copy(
        update={
            "keep": keep,
            "costs": costs,
            "groups": _settle_groups(table, asked.groups, costs),
            "extract": is_usual if asked.extract is None else asked.extract,
        }
    )
    _check_budget(settled, inputs)
    return settled


def _settle_groups(
    table: Table, groups: Sequence[InputGroup], costs: dict[str, float]
) -> list[InputGroup]:
    settled: dict[str, InputGroup] = {}
    group_of: dict[str, str] = {}
    for group in groups:
        if group.name in settled:
            raise InputError(f"`key_nodes.groups` has two groups named {quote(group.name)}.")
        inputs = list(dict.fromkeys(table[name].name for name in group.inputs))
        for name in inputs:
            if group_of.setdefault(name, group.name) != group.name:
                both = listed([group_of[name], group.name])
                raise InputError(
                    f"{quote(name)} is in two of `key_nodes.groups`, {both}. Keep it in one."
                )
            if name in costs:
                raise InputError(
                    f"{quote(name)} has a price in `key_nodes.costs`, and is also paid for with "
                    f"the group {quote(group.name)}. Remove one of the two."
                )
        settled[group.name] = group.model_copy(update={"inputs": inputs})
    return list(settled.values())


def _check_budget(options: KeyNodeOptions, inputs: Sequence[str]) -> None:
    if options.budget is None:
        return
    prices = {name: group.cost for group in options.groups for name in group.inputs} | options.costs
    least = options.bill(options.keep or [min(inputs, key=lambda name: prices.get(name, 1.0))])
    if least > options.budget:
        what = "the inputs in `keep` cost" if options.keep else "the cheapest input costs"
        raise InputError(f"`key_nodes.budget` is {options.budget:g}, but {what} {least:g}.")
