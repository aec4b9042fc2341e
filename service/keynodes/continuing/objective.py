"""The weights, the loss and the decision of a continued model."""

from dataclasses import replace
from typing import Any

import numpy as np

from keynodes.arrays import Indices
from keynodes.errors import InputError
from keynodes.options import TrainingOptions
from keynodes.options.objective import ObjectiveOptions
from keynodes.planning.objective import REASONS
from keynodes.tables import Column, Table
from keynodes.tables.names import fold, quote

_WITH_LOSS = ("loss", "quantile", "tweedie_power", "exposure")


def inherit_objective(
    table: Table, options: TrainingOptions, earlier: ObjectiveOptions
) -> TrainingOptions:
    """The job, with the earlier model's value in each field that it leaves at its default."""
    fields = ObjectiveOptions.model_fields
    names = {name for name in fields if getattr(options, name) == fields[name].default}
    if options.loss not in ("auto", earlier.loss):
        names -= {*_WITH_LOSS, "bounds"} if options.is_deviance else {*_WITH_LOSS}
    if options.is_deviance and options.exposure is None:
        names.add("exposure")
    inherited: dict[str, Any] = {name: getattr(earlier, name) for name in names}
    for role in REASONS:
        if (column := inherited.get(role)) is None:
            continue
        if fold(column) in map(fold, options.ignore):
            del inherited[role]
        elif column not in table:
            raise InputError(
                f"The table lacks {quote(column)}, the `{role}` of the model in `continue_from`. "
                "To go on without, `ignore` it."
            )
    return options.model_copy(update=inherited)


def with_usual(table: Table, name: str, rows: Indices) -> Table:
    """Gives `rows`, which have no weight or exposure, the mean of those that have."""
    values = table[name].values.copy()
    values[rows] = values[values > 0].mean()
    columns = (replace(one, values=values) if one is table[name] else one for one in table.columns)
    return replace(table, columns=tuple(columns))


def within_bounds(target: Column, options: TrainingOptions) -> Column:
    """The earlier model may have had other bounds than the job allows."""
    low, high = (0.0, None) if options.is_deviance else options.bounds or (None, None)
    values = np.fmin(np.fmax(target.values, np.float64(low)), np.float64(high))  # None is NaN
    return replace(target, values=values)
