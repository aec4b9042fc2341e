"""Plans a regression or a classification."""

from collections.abc import Sequence

import numpy as np

from keynodes.arrays import Indices
from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.options import Task, TrainingOptions
from keynodes.planning.inputs import choose_inputs, with_numeric
from keynodes.planning.key_nodes import settle_key_nodes
from keynodes.planning.objective import counted_rows, implied_task, plan_objective
from keynodes.planning.plan import Plan
from keynodes.planning.validation import check_validation
from keynodes.tables import Column, Table
from keynodes.tables.names import counted, listed, quote

FEWEST_ROWS = 10
_FEW_VALUES = 10  # whole numbers that may be classes
_RARE_CLASS = 5  # rows


def plan_table(table: Table, options: TrainingOptions, limits: Limits) -> Plan:
    """All but how the rows are split, which `inspection` settles."""
    table, warnings = with_numeric(table, options), list[str]()
    names = options.targets
    targets = [table[name] for name in names]
    if len({column.name for column in targets}) < len(targets):
        raise InputError("`target` names a column twice.")
    rows = learned_rows(table, options, warnings)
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
    is_numeric = any(table[name].name == targets[0].name for name in options.numeric)
    task = implied_task(options) or _infer_task(targets, categorical, is_numeric, warnings)
    if task == "classification":
        targets = [_as_classes(targets, limits, warnings)]
    else:
        _check_numbers(targets, categorical)

    check_validation(table, options.validation)
    inputs, left_out = choose_inputs(table, options, targets, warnings)
    key_nodes = settle_key_nodes(table, options, [column.name for column in inputs])
    objective = plan_objective(table, options, task, targets)
    return Plan(
        task, targets, inputs, left_out, None, None, key_nodes, warnings, objective=objective
    )


def learned_rows(table: Table, options: TrainingOptions, warnings: list[str]) -> Indices:
    """Those with a target, a weight above zero and some exposure."""
    rows = rows_with_targets([table[name] for name in options.targets], warnings)
    rows = counted_rows(table, options, rows, warnings)
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"Only {len(rows)} rows have a weight or an exposure above zero. To learn any class "
            f"or value, training needs {FEWEST_ROWS}."
        )
    return rows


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


def _infer_task(
    targets: Sequence[Column], categorical: set[str], is_numeric: bool, warnings: list[str]
) -> Task:
    target = targets[0]
    if len(targets) > 1 or is_numeric:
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
