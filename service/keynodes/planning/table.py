"""Plans a regression or a classification."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.options import Task, TrainingOptions
from keynodes.planning.key_nodes import settle_key_nodes
from keynodes.planning.plan import Plan
from keynodes.tables import Column, Table
from keynodes.tables.names import counted, listed, quote

FEWEST_ROWS = 10
_FEW_VALUES = 10  # whole numbers that may be classes
_RARE_CLASS = 5  # rows
LEFT_OUT, GROUPS_ROWS = "The job left it out.", "It groups the rows for validation."
UNUSABLE = {
    "identifier": "It identifies rows.",
    "text": "It is free text.",
    "constant": "It has one value.",
    "empty": "It is empty.",
}


def plan_table(table: Table, options: TrainingOptions, limits: Limits) -> Plan:
    warnings: list[str] = []
    names = [options.target] if isinstance(options.target, str) else options.target
    targets = [table[name] for name in names]
    if len({column.name for column in targets}) < len(targets):
        raise InputError("`target` names a column twice.")
    rows = rows_with_targets(targets, warnings)
    if has_blanks := len(rows) < table.rows:
        table = table.take(rows)
    targets = [table[name] for name in names]
    for column in targets:
        if np.ptp(column.values) == 0:
            advice = " If a blank cell means no, write that in it." if has_blanks else ""
            raise InputError(
                f"The target {quote(column.name)} has only one class or value: nothing to learn."
                + advice
            )

    categorical = {table[name].name for name in options.categorical}
    task = options.task or _infer_task(targets, categorical, warnings)
    if task == "classification":
        targets = [_as_classes(targets, limits, warnings)]
    else:
        _check_numbers(targets, categorical)

    groups, times = _validation_columns(table, options)
    inputs, left_out = _choose_inputs(table, options, targets, categorical)
    if unusable := [f"{quote(name)}" for name, why in left_out.items() if why in UNUSABLE.values()]:
        more = f" and {len(unusable) - 10} more" if len(unusable) > 10 else ""
        warnings.append(
            f"Left out as identifiers, text, constant or empty: {', '.join(unusable[:10])}{more}."
        )
    key_nodes = settle_key_nodes(table, options, [column.name for column in inputs])
    return Plan(task, targets, inputs, left_out, groups, times, key_nodes, warnings)


def rows_with_targets(targets: Sequence[Column], warnings: list[str]) -> Indices:
    known = ~np.any([np.isnan(column.values) for column in targets], axis=0)
    rows, names = np.flatnonzero(known), listed([column.name for column in targets])
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"Too few rows: {len(rows)} with a value for {names}, and training needs {FEWEST_ROWS}."
        )
    if len(rows) < len(known):
        warnings.append(
            f"Left out {counted(len(known) - len(rows), 'row')} with no value for {names}."
        )
    return rows


def _infer_task(targets: Sequence[Column], categorical: set[str], warnings: list[str]) -> Task:
    target = targets[0]
    if len(targets) > 1:
        return "regression"
    if target.rule.kind == "category" or target.name in categorical:
        return "classification"
    if len(np.unique(target.values[:1_000])) > _FEW_VALUES:
        return "regression"
    distinct = np.unique(target.values)
    if len(distinct) == 2:
        return "classification"
    if len(distinct) <= _FEW_VALUES and np.all(distinct % 1 == 0):
        warnings.append(
            f"{quote(target.name)} holds only {len(distinct)} whole numbers and was taken as a "
            'quantity. If they are classes, set `task` to "classification".'
        )
    return "regression"


def _as_classes(targets: Sequence[Column], limits: Limits, warnings: list[str]) -> Column:
    if len(targets) > 1:
        raise InputError("Classification takes one target; several targets must all be numbers.")
    target = targets[0].as_category()
    present, codes, counts = np.unique(target.values, return_inverse=True, return_counts=True)
    name = quote(target.name)
    if len(present) > limits.classes:
        raise LimitError(
            f"The target {name} has {len(present):,} classes; the limit is {limits.classes:,}."
        )
    if len(present) > max(_FEW_VALUES, len(codes) / 2):
        raise InputError(
            f"The target {name} has {len(present):,} classes in {len(codes):,} rows: too few rows "
            "of each to learn from. If it is a quantity, it must hold only numbers."
        )
    levels = [target.rule.levels[int(code)] for code in present]
    if rare := [level for level, count in zip(levels, counts, strict=True) if count < _RARE_CLASS]:
        warnings.append(
            f"These classes of {name} have fewer than {_RARE_CLASS} rows, and will seldom be "
            f"predicted: {listed(rare)}."
        )
    rule = target.rule.model_copy(update={"levels": levels})
    return Column(target.name, "category", rule, codes.astype(float))


def _check_numbers(targets: Sequence[Column], categorical: set[str]) -> None:
    for column in targets:
        if column.name in categorical:
            raise InputError(
                f"{quote(column.name)} is in `categorical`, but regression needs a number."
            )
        if column.rule.kind != "number":
            held = (
                "dates"
                if column.rule.kind == "datetime"
                else f"words, such as {listed(column.rule.levels[-2:])}"
            )
            raise InputError(
                f"Regression needs numbers, but the target {quote(column.name)} holds {held}."
            )


def _validation_columns(
    table: Table, options: TrainingOptions
) -> tuple[Doubles | None, Doubles | None]:
    group, time = options.validation.group, options.validation.time
    if group is not None and time is not None:
        raise InputError("Give `validation.group` or `validation.time`, not both.")
    if (name := group if time is None else time) is None:
        return None, None
    column, field = table[name], f"`validation.{'group' if time is None else 'time'}`"
    if time is not None and column.rule.kind == "category":
        raise InputError(f"{field} needs dates or numbers, but {quote(column.name)} holds words.")
    if missing := int(np.isnan(column.values).sum()):
        raise InputError(
            f"{field} needs a value in every row, but {quote(column.name)} lacks {missing:,}."
        )
    if len(np.unique(column.values)) < 2:
        raise InputError(f"{field} needs at least two different values in {quote(column.name)}.")
    return (column.values, None) if time is None else (None, column.values)


def _choose_inputs(
    table: Table, options: TrainingOptions, targets: Sequence[Column], categorical: set[str]
) -> tuple[list[Column], dict[str, str]]:
    target_names = {column.name for column in targets}
    ignored = {table[name].name for name in options.ignore}
    named = None if options.inputs is None else {table[name].name for name in options.inputs}
    for field, others in ("target", target_names), ("ignore", ignored):
        if both := sorted(others & (named or set())):
            raise InputError(f"{listed(both)} cannot be in both `inputs` and `{field}`.")
    group = None if options.validation.group is None else table[options.validation.group].name

    inputs, left_out = [], {}
    for column in table.columns:
        name = column.name
        if name in target_names:
            continue
        is_insisted_on = named is not None or name in categorical
        if name in ignored or (named is not None and name not in named):
            left_out[name] = LEFT_OUT
        elif reason := _why_unusable(column, is_insisted_on):
            left_out[name] = reason
        elif name == group and named is None:
            left_out[name] = GROUPS_ROWS
        else:
            inputs.append(column.as_category() if name in categorical else column)
    if not inputs:
        reasons = " ".join(f"{quote(name)}: {why}" for name, why in list(left_out.items())[:10])
        raise InputError(f"No column is left to use as an input. {reasons}".strip())
    return inputs, left_out


def _why_unusable(column: Column, is_insisted_on: bool) -> str | None:
    values = column.values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return UNUSABLE["empty"]
    if low == high and not np.isnan(values).any():  # with gaps, its presence may say something
        return UNUSABLE["constant"]
    return None if is_insisted_on else UNUSABLE.get(column.type)
