"""Checks a job against the model that it continues, and settles which columns it reads."""

from dataclasses import dataclass, replace

from keynodes.errors import InputError
from keynodes.inference.fitted import FittedModel, FittedTable
from keynodes.options import TrainingOptions, ValidationOptions
from keynodes.planning.table import GROUPS_ROWS, LEFT_OUT, UNUSABLE, rows_with_targets
from keynodes.tables import Rule, Table
from keynodes.tables.names import fold, listed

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
    revived: list[str]  # inputs that had one value or none before, and may vary now
    warnings: list[str]

    def without_earlier_rows(self, previous: FittedTable) -> "Terms":
        """Nothing says what the revived inputs were; and new rows cannot judge old key nodes."""
        inputs = [name for name in self.options.inputs or () if name not in self.revived]
        asked = self.options.key_nodes
        needed = previous.report.key_nodes or previous.report.threshold_nodes
        keep = [*asked.keep, *(name for name in needed if name in inputs)]
        if min(asked.sizes, default=len(keep)) >= len(set(map(fold, keep))):
            asked = asked.model_copy(update={"keep": keep})
        return replace(
            self,
            options=self.options.model_copy(update={"inputs": inputs, "key_nodes": asked}),
            left_out=self.left_out | dict.fromkeys(self.revived, _NEW),
        )


def agree_terms(table: Table, options: TrainingOptions, previous: FittedTable) -> Terms:
    _check_aim(table, options, previous)
    before, warnings = previous.description, list[str]()
    rows_with_targets([table[name] for name in before.targets], warnings)
    old_rules = {table[r.name].name: r for r in previous.rules if r.name in table}
    old_reasons = {table[name].name: why for name, why in before.left_out.items() if name in table}
    dropped = set(map(fold, options.ignore))
    absent = [r.name for r in previous.rules if r.name not in table and fold(r.name) not in dropped]
    if absent and options.inputs is None:
        raise InputError(
            f"The table lacks {listed(absent, 20)}, which the model in `continue_from` reads. "
            "To go on without, `ignore` what is lacking."
        )
    lacking = {fold(rule.name) for rule in previous.rules if rule.name not in table}
    ignored = {table[name].name for name in options.ignore if fold(name) not in lacking}
    named = None if options.inputs is None else {table[name].name for name in options.inputs}
    targets = {table[name].name for name in before.targets}
    if both := sorted((targets | ignored) & (named or set())):
        raise InputError(f"{listed(both)} cannot be in both `inputs` and `target` or `ignore`.")

    validation, asked = options.validation, options.key_nodes
    if validation == ValidationOptions():
        group = next((name for name, why in old_reasons.items() if why == GROUPS_ROWS), None)
        validation = ValidationOptions(group=group)
    group = validation.group and table[validation.group].name
    referred = {table[name].name for name in (*asked.costs, *asked.keep, *options.categorical)}
    referred |= {table[name].name for name in (validation.group, validation.time) if name}
    rules, inputs, left_out, revived = [*previous.target_rules], [], {}, []
    for column in table.columns:
        name, rule = column.name, old_rules.get(column.name, column.rule)
        if name in targets:
            continue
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
            left_out[name] = old_reasons.get(name, _NEW)
        if rule.name not in left_out or name in referred:
            rules.append(rule)
    if new := [name for name, why in left_out.items() if why == _NEW and name not in old_reasons]:
        warnings.append(
            f"Left out as new to the earlier model: {listed(new)}. `inputs` can add columns."
        )
    settled = {"task": before.task, "target": before.targets, "inputs": inputs, "ignore": []}
    options = options.model_copy(update=settled | {"validation": validation})
    return Terms(options, rules, left_out, revived, warnings)


def continuable(previous: FittedModel) -> FittedTable:
    if not isinstance(previous, FittedTable):
        raise InputError(_NO_FORECASTS)
    return previous


def _check_aim(table: Table, options: TrainingOptions, previous: FittedTable) -> None:
    before = previous.description
    if options.is_forecast:
        raise InputError(_NO_FORECASTS)
    asked = [options.target] if isinstance(options.target, str) else options.target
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
