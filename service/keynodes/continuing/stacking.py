"""Makes one table of several, whatever their spellings, with no row counted twice."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from keynodes.arrays import Doubles, Indices
from keynodes.planning.copies import hash_rows
from keynodes.tables import Column, Label, Reader, Rule, Table, read_cells
from keynodes.tables.categories import Levels
from keynodes.tables.units import convert

_MOSTLY_DISTINCT = 0.75  # of a table's rows; with fewer, equal rows come by chance


def stack(tables: Sequence[Table], rules: Sequence[Rule]) -> Table:
    """Each rule's column from every table in turn, missing where a table lacks it."""
    columns = []
    for rule in rules:
        parts = []
        for table in tables:
            if rule.name in table and not np.isnan(table[rule.name].values).all():
                read = _read_levels if rule.kind == "category" else _read_numbers
                rule, values = read(rule, table[rule.name])
            else:
                values = np.full(table.rows, np.nan)
            parts.append(values)
        columns.append(_in_order(Column(rule.name, rule.kind, rule, np.concatenate(parts))))
    return Table(sum(table.rows for table in tables), tuple(columns))


def unrepeated(columns: Sequence[Column], batches: Sequence[Indices]) -> list[Indices]:
    """Of each batch of rows, those that no batch before it has given.

    A batch may be an earlier one again, or a longer or later export of the same records.
    """
    hashes, kept, seen = hash_rows(columns), [], np.empty(0, np.uint64)
    for rows in batches:
        # Numbering equal rows lets a batch's third copy through where two came before.
        own = pl.DataFrame({"row": hashes[rows]})
        own = own.with_columns(copy=pl.int_range(pl.len()).over("row"))
        keys = own.hash_rows().to_numpy()
        is_repeat = np.isin(keys, seen)
        is_chance = own["row"].n_unique() < _MOSTLY_DISTINCT * len(rows)
        if is_chance and is_repeat.sum() < min(len(rows), len(np.unique(seen))):
            is_repeat[:] = False
        kept.append(rows[~is_repeat])
        seen = np.concatenate([seen, keys])
    return kept


def _read_numbers(rule: Rule, column: Column) -> tuple[Rule, Doubles]:
    if rule.kind == column.rule.kind == "number":
        values, family, unit = rule.without_codes(column.values), rule.unit_family, column.rule.unit
        if family and family == column.rule.unit_family and unit and rule.unit:
            values = convert(values, unit, rule.unit, family)
        return rule, values
    cells = read_cells({rule.name: column.to_series()})
    return rule, Reader([rule]).read(cells, [rule.name])[0][0]


def _read_levels(rule: Rule, column: Column) -> tuple[Rule, Doubles]:
    """The rule gains, at its end, the levels that it lacks."""
    column, known, levels = column.as_category(), Levels(rule), list(rule.levels)
    places = []
    for level in column.rule.levels:
        if not (place := known.find(level)) >= 0:
            place = len(levels)
            levels.append(level)
        places.append(place)
    is_alike = len(levels) == len(rule.levels) or column.rule.levels_of == rule.levels_of
    update = {"levels": levels, "levels_of": rule.levels_of if is_alike else None}
    return rule.model_copy(update=update), _recoded(column.values, np.array(places, float))


def _in_order(column: Column) -> Column:
    if not (levels := column.rule.levels):
        return column

    def rank(index: int) -> tuple[bool, Label]:
        return isinstance(levels[index], str), levels[index]

    order = sorted(range(len(levels)), key=rank)
    rule = column.rule.model_copy(update={"levels": [levels[index] for index in order]})
    values = _recoded(column.values, np.argsort(order).astype(float))
    return Column(rule.name, column.type, rule, values)


def _recoded(codes: Doubles, places: Doubles) -> Doubles:
    return np.append(places, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]
