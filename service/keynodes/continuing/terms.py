"""Checks a job against the model that it continues, and settles which columns it reads."""

from dataclasses import dataclass, replace

from keynodes.continuing.objective import inherit_objective
from keynodes.errors import InputError
from keynodes.inference.fitted import FittedModel, FittedTable
from keynodes.options import TrainingOptions, ValidationOptions
from keynodes.planning.inputs import GROUPS_ROWS, LEFT_OUT, UNUSABLE
from keynodes.planning.objective import REASONS, reserved_columns
from keynodes.planning.table import learned_rows
from keynodes.results.description import ModelDescription
from keynodes.tables import Rule, Table
from keynodes.tables.names import fold, listed, quote

_NEW = "The earlier model did not use it. Name it in `inputs` to add it."
_NO_FORECASTS = (
    "`continue_from` does not apply to forecasting. A forecasting model follows new rows "
    "as it is: send it new `history`, or train on all the rows."
)
_FLAT = UNUSABLE["constant"], UNUSABLE["empty"]


@dataclass(frozen=True)
class Terms:
    options: TrainingOptions  # with the task, the targets and the inputs spelt out
    rules: list[Rule]  # of every column that is read; the earlier model's own, where it has one
    left_out: dict[str, str]
    inherited: ValidationOptions | None  # the earlier model's validation, unless the job has one
    revived: list[str]  # inputs that had one value or none before, and may vary now
    warnings: list[str]

    def without_earlier_rows(self, previous: FittedTable) -> Terms:
        """Nothing says what the revived inputs were; and new rows cannot judge old key nodes."""
        inputs = [name for name in self.options.inputs or () if name not in self.revived]
        asked = self.options.key_nodes
        needed = previous.report.key_nodes or previous.report.threshold_nodes
        keep = [*asked.keep, *(name for name in needed if name in inputs)]
        is_affordable = asked.budget is None or asked.bill(keep) <= asked.budget
        if is_affordable and min(asked.sizes, default=len(keep)) >= len(set(map(fold, keep))):
            asked = asked.model_copy(update={"keep": keep})
        return replace(
            self,
            options=self.options.model_copy(update={"inputs": inputs, "key_nodes": asked}),
            left_out=self.left_out | dict.fromkeys(self.revived, _NEW),
        )


def agree_terms(table: Table, options: TrainingOptions, previous: FittedTable) -> Terms:
    _check_aim(table, options, previous)
    before, warnings = previous.description, list[str]()
    options = inherit_objective(table, options, before.objective)
    learned_rows(table, options, warnings)
    reserved = reserved_columns(table, options)
    old_rules = {table[r.name].name: r for r in previous.rules if r.name in table}
    old_reasons = {table[name].name: why for name, why in before.left_out.items() if name in table}
    dropped = set(map(fold, options.ignore))
    absent = [r.name for r in previous.rules if r.name not in table and fold(r.name) not in dropped]
    if absent and options.inputs is None:
        raise InputError(
            f"The table lacks {listed(absent, 20)}, which the model in `continue_from` reads. "
            "To go on without, `ignore` what is lacking."
        )
    read = [*previous.rules, *filter(None, [previous.weight_rule, previous.exposure_rule])]
    lacking = {fold(rule.name) for rule in read if rule.name not in table}
    ignored = {table[name].name for name in options.ignore if fold(name) not in lacking}
    named = None if options.inputs is None else {table[name].name for name in options.inputs}
    targets = {table[name].name for name in before.targets}
    if both := sorted((targets | ignored) & (named or set())):
        raise InputError(f"{listed(both)} cannot be in both `inputs` and `target` or `ignore`.")

    inherited = _inherit(table, options, before, warnings)
    validation, asked = inherited or options.validation, options.key_nodes
    numeric = {table[name].name for name in options.numeric}
    group = validation.group and table[validation.group].name
    referred = {table[name].name for name in (*asked.named_inputs, *options.categorical)}
    referred |= numeric | {table[name].name for name in (validation.column,) if name}
    rules, inputs, left_out, revived = [*previous.target_rules], [], {}, []
    for column in table.columns:
        name, rule = column.name, old_rules.get(column.name, column.rule)
        if name in targets:
            continue
        if name in reserved:
            rules.append(column.as_number().rule)
            continue
        if name in numeric and rule.kind != "number":
            rule = column.rule.model_copy(update={"name": rule.name})
        if name in ignored or (named is not None and name not in named):
            left_out[rule.name] = LEFT_OUT
        elif name == group and named is None:
            left_out[rule.name] = GROUPS_ROWS
        elif name in old_rules or named is not None:
            inputs.append(rule.name)
        elif old_reasons.get(name) in _FLAT and column.type not in ("identifier", "text"):
            inputs.append(name)
            revived.append(name)
        else:
            why = old_reasons.get(name, _NEW)
            left_out[name] = LEFT_OUT if why in REASONS.values() else why
        if rule.name not in left_out or name in referred:
            rules.append(rule)
    if new := [name for name, why in left_out.items() if why == _NEW and name not in old_reasons]:
        warnings.append(
            f"Left out as new to the earlier model: {listed(new)}. `inputs` can add columns."
        )
    settled = {"task": before.task, "target": before.targets, "inputs": inputs, "ignore": []}
    spelt = {role: table[name].name for role in REASONS if (name := getattr(options, role))}
    return Terms(
        options.model_copy(update=settled | spelt), rules, left_out, inherited, revived, warnings
    )


def _inherit(
    table: Table, options: TrainingOptions, before: ModelDescription, warnings: list[str]
) -> ValidationOptions | None:
    """Rows that only seemed independent are looked at anew."""
    group = next((name for name, why in before.left_out.items() if why == GROUPS_ROWS), None)
    used = before.validation or ValidationOptions(group=group)  # an older model's says no more
    if options.validation != ValidationOptions():
        return None
    if used.column is None:
        return used if used.shuffle and not before.validation_inferred else None
    if used.column not in table:
        warnings.append(
            f"The earlier model was validated by {quote(used.column)}, which the table lacks. "
            "Without it, the figures may be too good."
        )
        return None
    return used


def continuable(previous: FittedModel) -> FittedTable:
    if not isinstance(previous, FittedTable):
        raise InputError(_NO_FORECASTS)
    return previous


def _check_aim(table: Table, options: TrainingOptions, previous: FittedTable) -> None:
    before = previous.description
    if options.is_forecast:
        raise InputError(_NO_FORECASTS)
    asked = options.targets
    if sorted(fold(table[name].name) for name in asked) != sorted(map(fold, before.targets)):
        raise InputError(
            f"The model in `continue_from` predicts {listed(before.targets)}, so it cannot go on "
            f"to predict {listed(asked)}. Train a new model instead."
        )
    if options.task not in (None, before.task):
        raise InputError(
            f"The model in `continue_from` is for {before.task}, so it cannot go on to "
            f"{options.task}. Train a new model instead."
        )
