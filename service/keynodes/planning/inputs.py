"""Which columns are inputs, and how each is read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keynodes.errors import InputError
from keynodes.options import TrainingOptions
from keynodes.planning.counters import is_quantity
from keynodes.planning.objective import reserved_columns
from keynodes.tables import Column, Table
from keynodes.tables.names import listed, quote

LEFT_OUT, GROUPS_ROWS = "The job left it out.", "It groups the rows for validation."
UNUSABLE = {
    "identifier": "It identifies rows.",
    "text": "It is free text.",
    "constant": "It has one value.",
    "empty": "It is empty.",
}
_MOST_COUNTERS = 5  # that are tried as quantities


def with_numeric(table: Table, options: TrainingOptions) -> Table:
    """The table, with the columns that `numeric` names as quantities."""
    numeric = {table[name].name for name in options.numeric}
    if not numeric:
        return table
    if both := sorted(numeric & {table[name].name for name in options.categorical}):
        raise InputError(f"{listed(both)} cannot be in both `numeric` and `categorical`.")
    columns = (one.as_number() if one.name in numeric else one for one in table.columns)
    return replace(table, columns=tuple(columns))


def choose_inputs(
    table: Table, options: TrainingOptions, targets: Sequence[Column], warnings: list[str]
) -> tuple[list[Column], dict[str, str]]:
    """The inputs, and why each other column is left out."""
    target_names = {column.name for column in targets}
    ignored = {table[name].name for name in options.ignore}
    categorical = {table[name].name for name in options.categorical}
    named = None if options.inputs is None else {table[name].name for name in options.inputs}
    for field, others in ("target", target_names), ("ignore", ignored):
        if both := sorted(others & (named or set())):
            raise InputError(f"{listed(both)} cannot be in both `inputs` and `{field}`.")
    group = None if options.validation.group is None else table[options.validation.group].name

    inputs, left_out = {}, reserved_columns(table, options)
    for column in table.columns:
        name = column.name
        if name in target_names or name in left_out:
            continue
        is_insisted_on = named is not None or name in categorical
        if name in ignored or (named is not None and name not in named):
            left_out[name] = LEFT_OUT
        elif reason := _why_unusable(column, is_insisted_on):
            left_out[name] = reason
        elif name == group and named is None:
            left_out[name] = GROUPS_ROWS
        else:
            inputs[name] = column.as_category() if name in categorical else column
            if name in categorical and len(words := column.rule.stray_words) > 1:
                warnings.append(
                    f"{quote(name)} was not read as words, so {listed(words)} are all one missing "
                    "level. To tell them apart, upload it with a letter before each code."
                )

    ids = [table[name] for name, why in left_out.items() if why == UNUSABLE["identifier"]]
    for counter in [one for one in ids if one.may_be_quantity][:_MOST_COUNTERS]:
        if counter.name != group and is_quantity(counter, list(inputs.values()), targets):
            inputs[counter.name] = counter.as_number()
            del left_out[counter.name]
            warnings.append(
                f"{quote(counter.name)} counts like a row number, but the target follows it, so it "
                "was taken as a quantity. If it only numbers the rows, `ignore` it."
            )
    if not inputs:
        reasons = " ".join(f"{quote(name)}: {why}" for name, why in list(left_out.items())[:10])
        raise InputError(f"No column is left to use as an input. {reasons}".strip())
    if unusable := [quote(name) for name, why in left_out.items() if why in UNUSABLE.values()]:
        more = f" and {len(unusable) - 10} more" if len(unusable) > 10 else ""
        warnings.append(
            f"Left out as identifiers, text, constant or empty: {', '.join(unusable[:10])}{more}."
        )
    return [inputs[name] for name in table.names if name in inputs], left_out


def _why_unusable(column: Column, is_insisted_on: bool) -> str | None:
    values = column.values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low):
        return UNUSABLE["empty"]
    if low == high and not np.isnan(values).any():  # with gaps, its presence may say something
        return UNUSABLE["constant"]
    return None if is_insisted_on else UNUSABLE.get(column.type)
