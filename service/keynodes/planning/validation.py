"""Settles how the rows are split: as the job says, or as their dependence on each other asks."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.options import TrainingOptions, ValidationOptions
from keynodes.planning.copies import (
    could_number_rows,
    earliest_times,
    find_originals,
    join_groups,
    rows_of,
)
from keynodes.planning.inputs import GROUPS_ROWS, LEFT_OUT, UNUSABLE
from keynodes.planning.plan import Plan
from keynodes.planning.residuals import rates
from keynodes.planning.subjects import find_subjects, group_numbers, is_same_grouping
from keynodes.planning.wandering import Level, could_be_clock, find_levels
from keynodes.tables import Column, Table
from keynodes.tables.names import counted, quote

_MOST_CLOCKS = 4  # that are tried
_MANY_COPIES = 0.05  # of the rows
_BRIEF = 0.2  # of the whole time, for a subject's rows
_OVERRIDE = "set `validation.shuffle`."


def check_validation(table: Table, asked: ValidationOptions) -> None:
    if asked.group is not None and asked.time is not None:
        raise InputError("Give `validation.group` or `validation.time`, not both.")
    if (name := asked.column) is None:
        return
    column, field = table[name], f"`validation.{'group' if asked.time is None else 'time'}`"
    if asked.shuffle:
        raise InputError(f"Give {field} or `validation.shuffle`, not both.")
    if asked.time is not None and column.rule.kind == "category":
        raise InputError(f"{field} needs dates or numbers, but {quote(column.name)} holds words.")
    if missing := int(np.isnan(column.values).sum()):
        raise InputError(
            f"{field} needs a value in every row, but {quote(column.name)} lacks {missing:,}."
        )
    if len(np.unique(column.values)) < 2:
        raise InputError(f"{field} needs at least two different values in {quote(column.name)}.")


def settle_validation(
    plan: Plan,
    table: Table,
    options: TrainingOptions,
    originals: Indices,
    inherited: ValidationOptions | None = None,
) -> Plan:
    """`table` has the plan's rows. `originals` has the row that each real one is a copy of."""
    real, originals = len(originals), np.append(originals, np.arange(len(originals), plan.rows))
    asked = inherited or options.validation
    if asked.column is not None and not np.ptp(_times(table[asked.column])) > 0:
        asked = options.validation  # the inherited column cannot split these rows
    if asked.shuffle:
        return replace(plan, validation=asked)
    grouped = [name for group in plan.key_nodes.groups for name in group.inputs]
    named = [*(options.inputs or ()), *options.categorical, *options.numeric]
    named += [*plan.key_nodes.keep, *grouped]
    insisted = {table[name].name for name in named}
    plan = _without_row_numbers(plan, originals, insisted)

    if asked.group is not None:
        plan = _by_group(plan, table[asked.group])
    elif asked.time is not None:
        clock = table[asked.time]
        plan = _by_time(
            plan,
            clock,
            find_levels(
                clock, plan.inputs, rates(plan.targets, plan.objective.exposure), originals
            ),
        )
    else:
        width, plan = len(plan.inputs), _infer(plan, table, originals, real, insisted)
        if len(plan.inputs) < width:  # a subject may have been entered twice
            originals = find_originals(plan.inputs, plan.targets, plan.objective.exposure)
    return _keep_copies_together(plan, originals)


def _infer(
    plan: Plan, table: Table, originals: Indices, real: int, insisted: Collection[str]
) -> Plan:
    unused = (LEFT_OUT, UNUSABLE["identifier"])
    columns = [*plan.inputs, *(table[name] for name, why in plan.left_out.items() if why in unused)]
    distinct = np.flatnonzero(originals[:real] == np.arange(real))
    outcomes = rates(plan.targets, plan.objective.exposure)
    free = [column for column in columns if column.name not in insisted]
    found = find_subjects(*(rows_of(some, distinct) for some in (free, plan.inputs, outcomes)))
    ids = table[found.name] if found else None
    if ids:
        names = {one.name for one in free if is_same_grouping(one, ids)}
        if not (fewer := _without(plan, names, GROUPS_ROWS)):
            ids = None
        plan = fewer or plan

    notes = []
    for clock in [column for column in columns if could_be_clock(column)][:_MOST_CLOCKS]:
        judged = _independent_rows(distinct, ids, clock)
        if len(judged) < len(distinct) + plan.rows - real:
            inputs, targets = rows_of(plan.inputs, judged), rows_of(outcomes, judged)
            if not find_levels(clock.take(judged), inputs, targets, np.arange(len(judged))):
                continue
        if levels := find_levels(clock, plan.inputs, outcomes, originals):
            plan = _by_time(plan, clock, levels)
            notes.append(
                f"The target's level wanders with {quote(clock.name)}, so the model was validated "
                "on later rows than it learned from, and its figures are for times to come. If "
                f"new rows will come from the same times as these, {_OVERRIDE}"
            )
            break
    if ids:
        subjects = counted(int(group_numbers(ids).max()) + 1, "subject")
        used = "" if notes else ", and each subject's rows were kept together in validation"
        plan = plan if notes else _by_group(plan, ids)
        notes.append(
            f"{quote(ids.name)} names {subjects} with repeated rows. It is not an input{used}, so "
            "that the figures hold for new subjects. If new rows will come from these same ones, "
            f"name it in `categorical`, or {_OVERRIDE}"
        )
    return replace(plan, warnings=plan.warnings + notes, is_validation_inferred=True)


def _independent_rows(rows: Indices, ids: Column | None, clock: Column) -> Indices:
    """One of each subject, if subjects come and go: their differences are no wandering."""
    if ids is None:
        return rows
    subjects, times = group_numbers(ids)[rows], _times(clock)[rows]
    _, firsts, subject_of = np.unique(subjects, return_index=True, return_inverse=True)
    is_brief = np.abs(times - times[firsts][subject_of]).mean() < _BRIEF * np.ptp(times) / 2
    return rows[np.sort(firsts)] if is_brief else rows


def _by_group(plan: Plan, ids: Column) -> Plan:
    groups = group_numbers(ids).astype(float)
    return replace(plan, groups=groups, validation=ValidationOptions(group=ids.name))


def _by_time(plan: Plan, clock: Column, levels: list[Level]) -> Plan:
    is_input = any(one.name == clock.name and one.rule.kind != "category" for one in plan.inputs)
    validation = ValidationOptions(time=clock.name)
    return replace(plan, times=_times(clock), validation=validation, levels=levels * is_input)


def _times(clock: Column) -> Doubles:
    """A row with no time is learned from, and never scored."""
    return np.where(np.isnan(clock.values), np.fmin.reduce(clock.values), clock.values)


def _without_row_numbers(plan: Plan, originals: Indices, insisted: Collection[str]) -> Plan:
    """A counter in which many copies differ, though their targets do not, numbers the rows."""
    if (originals != np.arange(plan.rows)).mean() < _MANY_COPIES:
        return plan
    names = {one.name for one in plan.inputs if one.name not in insisted and could_number_rows(one)}
    if not names or not (fewer := _without(plan, names, UNUSABLE["identifier"])):
        return plan
    starts = tuple(f"{quote(name)} counts like" for name in names)
    warnings = [warning for warning in plan.warnings if not warning.startswith(starts)]
    notes = [f"Left out {quote(name)}, which numbers the rows and their copies." for name in names]
    return replace(fewer, warnings=warnings + sorted(notes))


def _without(plan: Plan, names: Collection[str], why: str) -> Plan | None:
    """None if no input would be left."""
    inputs = [column for column in plan.inputs if column.name not in names]
    if not inputs:
        return None
    sizes = list(dict.fromkeys(min(size, len(inputs)) for size in plan.key_nodes.sizes))
    return replace(
        plan,
        inputs=inputs,
        left_out=plan.left_out | dict.fromkeys(sorted(names), why),
        key_nodes=plan.key_nodes.model_copy(update={"sizes": sizes}),
    )


def _keep_copies_together(plan: Plan, originals: Indices) -> Plan:
    if not (copies := np.count_nonzero(originals != np.arange(plan.rows))):
        return plan
    if plan.groups is not None:
        fewer = replace(plan, groups=(split := join_groups(plan.groups, originals)))
    elif plan.times is not None:
        fewer = replace(plan, times=(split := earliest_times(plan.times, originals)))
    else:
        fewer, split = plan, originals.astype(float)
    if np.ptp(split) == 0:
        raise InputError(
            f"The rows cannot be split by {quote(plan.validation.column or '')}: its values hold "
            f"copies of one another's rows. Remove the copies, or {_OVERRIDE}"
        )
    warning = (
        f"Found {counted(int(copies), 'copied row')}. Each was kept with its original in "
        f"validation, so that the figures hold for new rows. If they are independent, {_OVERRIDE}"
    )
    return replace(fewer, originals=originals, warnings=[*plan.warnings, warning])
