"""What training checks in the rows themselves, which would be too slow when a job is submitted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from keynodes.arrays import Indices
from keynodes.limits import Limits
from keynodes.options import TrainingOptions, ValidationOptions
from keynodes.planning.copies import find_originals, rows_of
from keynodes.planning.inputs import with_numeric
from keynodes.planning.outliers import find_outliers
from keynodes.planning.plan import Plan
from keynodes.planning.residuals import rates
from keynodes.planning.table import learned_rows, plan_table
from keynodes.planning.validation import settle_validation
from keynodes.tables import Column, Table
from keynodes.tables.identifiers import named_like_id
from keynodes.tables.names import quote

_MOST_NAMED = 10  # cells
_TAIL_LOSSES = ("quantile", "poisson", "tweedie")


def plan_training(table: Table, plan: Plan, options: TrainingOptions, limits: Limits) -> Plan:
    """The plan, with impossible cells blanked and validation settled."""
    table = with_numeric(table, options)
    originals = find_originals(plan.inputs, plan.targets, exposure := plan.objective.exposure)
    rows = learned_rows(table, options, [])
    found = impossible_cells(plan.inputs, plan.targets, exposure, originals, options)
    if not (cells := {name: rows[places] for name, places in found.items()}):
        table = table if len(rows) == table.rows else table.take(rows)
        return settle_validation(plan, table, options, originals)
    plan = plan_as_it_is(blanked(table, cells), options, limits)
    return replace(plan, warnings=describe_cells(table, cells, table.row_number) + plan.warnings)


def plan_as_it_is(
    table: Table,
    options: TrainingOptions,
    limits: Limits,
    inherited: ValidationOptions | None = None,
    synthetic: int = 0,
) -> Plan:
    """The plan with validation settled. The last `synthetic` rows are evidence of nothing."""
    plan = plan_table(table, options, limits)
    table = table.take(learned_rows(table, options, []))
    real = np.arange(plan.rows - synthetic)
    exposure = plan.objective.take(real).exposure
    originals = find_originals(rows_of(plan.inputs, real), rows_of(plan.targets, real), exposure)
    return settle_validation(plan, table, options, originals, inherited)


def impossible_cells(
    inputs: Sequence[Column],
    targets: Sequence[Column],
    exposure: Column | None,
    originals: Indices,
    options: TrainingOptions,
) -> dict[str, Indices]:
    """Their rows, by column. A cell in a copied row is lone all the same."""
    if options.keep_outliers:
        return {}
    splitting = options.validation.column
    inputs = [one for one in inputs if one.name != splitting and not named_like_id(one.name)]
    distinct = np.flatnonzero(originals == np.arange(len(originals)))
    inputs, targets = rows_of(inputs, distinct), rows_of(targets, distinct)
    is_tail_wanted = options.loss in _TAIL_LOSSES
    found = find_outliers(inputs, targets, is_tail_wanted)
    if exposure and any(target.name in found for target in targets):  # large for its exposure too
        as_rates = find_outliers([], rates(targets, exposure.take(distinct)), False)
        for name in found.keys() & {target.name for target in targets}:
            found[name] = found[name][np.isin(found[name], as_rates.get(name, ()))]
    pairs = [(name, distinct[rows]) for name, rows in found.items() if len(rows)]
    return {name: np.flatnonzero(np.isin(originals, rows)) for name, rows in pairs}


def blanked(table: Table, cells: Mapping[str, Indices]) -> Table:
    def blank(column: Column) -> Column:
        values = column.values.copy()
        values[cells[column.name]] = np.nan
        return replace(column, values=values)

    return replace(table, columns=tuple(blank(c) if c.name in cells else c for c in table.columns))


def describe_cells(
    table: Table, cells: Mapping[str, Indices], number: Callable[[int], int | None]
) -> list[str]:
    """A warning for each whose row has a `number`."""
    places = [(row, name) for name, rows in cells.items() for row in rows.tolist() if number(row)]
    warnings = []
    for row, name in sorted(places)[:_MOST_NAMED]:
        column, rest = table[name], np.delete(table[name].values, cells[name])
        value, low, high = (
            column.rule.write_time(x) if column.rule.kind == "datetime" else f"{x:.10g}"
            for x in (column.values[row], np.fmin.reduce(rest), np.fmax.reduce(rest))
        )
        warnings.append(
            f"Row {number(row)}, column {quote(name)}: {value} is far from the other "
            f"values, {low} to {high}, and was taken as blank. If it is true, set `keep_outliers`."
        )
    if len(places) > _MOST_NAMED:
        warnings.append(f"So were {len(places) - _MOST_NAMED:,} more such cells.")
    return warnings
