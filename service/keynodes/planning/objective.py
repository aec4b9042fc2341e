"""Checks a job's weights, loss, exposure and decision against its table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.errors import InputError
from keynodes.options import Task, TrainingOptions
from keynodes.options.objective import Bounds, ObjectiveOptions
from keynodes.tables import Column, Table
from keynodes.tables.categories import Levels
from keynodes.tables.names import counted, listed, quote

REASONS = {"weight": "It holds the rows' weights.", "exposure": "It is the exposure."}
_DEFAULT_POWER = 1.5
_NEAR_ONE, _NEAR_HUNDRED, _FEWEST_PERCENTAGES = 0.75, 99, 50


@dataclass(frozen=True)
class Objective:
    options: ObjectiveOptions = field(default_factory=ObjectiveOptions)  # spelt as in the table
    bounds: list[Bounds] | None = None  # of each target
    weight: Column | None = None
    exposure: Column | None = None

    @property
    def weights(self) -> Doubles | None:
        """With a mean of 1."""
        if self.weight is None:
            return None
        shares = self.weight.values / self.weight.values.max()
        return np.asarray(shares / shares.mean())

    def take(self, rows: Indices) -> Objective:
        weight, exposure = (one and one.take(rows) for one in (self.weight, self.exposure))
        return replace(self, weight=weight, exposure=exposure)


def implied_task(options: TrainingOptions) -> Task | None:
    if options.task or (options.loss == "auto" and not options.decision):
        return options.task
    return "classification" if options.decision else "regression"


def reserved_columns(table: Table, options: TrainingOptions) -> dict[str, str]:
    """The weight and the exposure, each with the reason why it is no input."""
    reserved: dict[str, str] = {}

    for role, column in _columns(table, options).items():
        if column.name in {*reserved, *(table[name].name for name in options.targets)}:
            raise InputError(f"{quote(column.name)} cannot be the `{role}` too.")
        if column.name in {table[name].name for name in options.inputs or ()}:
            raise InputError(f"{quote(column.name)} cannot be in both `inputs` and `{role}`.")
        reserved[column.name] = REASONS[role]
    return reserved


def counted_rows(
    table: Table, options: TrainingOptions, rows: Indices, warnings: list[str]
) -> Indices:
    """Of these rows, those with some weight and exposure. Refuses a value that cannot be."""
    _check_settings(options)

    targets = [table[name] for name in options.targets if table[name].rule.kind == "number"]
    for target in targets if options.is_deviance else ():
        why = f'is negative, which a `loss` of "{options.loss}" does not allow'
        _refuse(table, target, rows[target.values[rows] < 0], why)
    for target in targets if options.bounds else ():
        low, high = np.array(options.bounds, float)
        values = target.values[rows]
        _refuse(table, target, rows[(values < low) | (values > high)], "lies outside `bounds`")
    for role, column in _columns(table, options).items():
        values = column.values[rows]
        _refuse(
            table, column, rows[np.isnan(values)], f"is missing, and every row needs its {role}"
        )
        _refuse(table, column, rows[values < 0], f"is negative, which no {role} can be")
        idle = rows[values == 0]
        for target in targets if role == "exposure" else ():
            why = f"is zero, so {quote(target.name)} should be too"
            _refuse(table, column, idle[target.values[idle] != 0], why)
        if len(idle) == len(rows):
            raise InputError(f"Every {role} in {quote(column.name)} is zero.")
        if len(idle):
            warnings.append(f"Left out {counted(len(idle), 'row')} whose {role} is zero.")
        rows = rows[values > 0]
    return rows


def plan_objective(
    table: Table, options: TrainingOptions, task: Task, targets: Sequence[Column]
) -> Objective:
    """`table` holds only the rows that are learned from."""
    columns, decision, classes = _columns(table, options), options.decision, targets[0].rule.levels
    if task == "classification" and (options.loss != "auto" or options.bounds):
        raise InputError("`loss` and `bounds` are for numbers, but this job predicts classes.")
    if decision and len(classes) != 2:
        held = f"has {len(classes):,}" if classes else "is a number"
        raise InputError(f"`decision` needs two classes, but {quote(targets[0].name)} {held}.")
    if decision and decision.positive is not None:
        if not (place := Levels(targets[0].rule).find(decision.positive)) >= 0:
            raise InputError(
                f"`decision.positive` is {quote(decision.positive)}, but the classes are "
                f"{listed(classes)}."
            )
        decision = decision.model_copy(update={"positive": classes[int(place)]})
    settled = ObjectiveOptions(
        loss=options.loss,
        quantile=options.quantile,
        tweedie_power=options.tweedie_power
        or (_DEFAULT_POWER if options.loss == "tweedie" else None),
        bounds=options.bounds,
        decision=decision,
        weight=columns["weight"].name if "weight" in columns else None,
        exposure=columns["exposure"].name if "exposure" in columns else None,
    )
    bounds: list[Bounds] | None = None
    if task == "regression" and options.is_deviance:
        bounds = [(0.0, None)] * len(targets)
    elif task == "regression":
        bounds = [options.bounds or evident_bounds(target.values) for target in targets]
    return Objective(settled, bounds, columns.get("weight"), columns.get("exposure"))


def evident_bounds(values: Doubles) -> Bounds:
    """Never negative, never positive, a share or a percentage."""
    low, high = values.min(), values.max()
    if low < 0:
        return None, 0.0 if high <= 0 else None
    if _NEAR_ONE <= high <= 1:
        return 0.0, 1.0
    is_percentage = _NEAR_HUNDRED <= high <= 100 and len(values) >= _FEWEST_PERCENTAGES
    return 0.0, 100.0 if is_percentage else None


def refuse_for_forecasts(options: TrainingOptions) -> None:
    for name, known in ObjectiveOptions.model_fields.items():
        if getattr(options, name) != known.default:
            raise InputError(f"`{name}` does not apply to forecasting.")


def _check_settings(options: TrainingOptions) -> None:
    if (options.loss == "quantile") != (options.quantile is not None):
        raise InputError('A `loss` of "quantile" and a `quantile`, such as 0.9, go together.')
    if options.tweedie_power and options.loss != "tweedie":
        raise InputError('`tweedie_power` needs a `loss` of "tweedie".')
    if not options.is_deviance and options.exposure is not None:
        raise InputError('`exposure` needs a `loss` of "poisson" or "tweedie".')
    if options.is_deviance and options.bounds:
        raise InputError(f'A `loss` of "{options.loss}" is never negative, and takes no `bounds`.')
    if options.is_deviance and set(options.algorithm.output_functions) != {"identity"}:
        raise InputError(f'A `loss` of "{options.loss}" has its own link: no `output_functions`.')


def _columns(table: Table, options: ObjectiveOptions) -> dict[str, Column]:
    names = {role: getattr(options, role) for role in REASONS}
    return {role: table[name].as_number() for role, name in names.items() if name is not None}


def _refuse(table: Table, column: Column, rows: Indices, fault: str) -> None:
    if len(rows):
        more = f" The same goes for {counted(len(rows) - 1, 'more row')}." * (len(rows) > 1)
        where = f"Row {table.row_number(rows[0])}, column {quote(column.name)}"
        raise InputError(f"{where}: the value {fault}.{more}")
