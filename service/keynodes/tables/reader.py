"""Applies a model's stored rules to a request. This is the hot path of serving."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from keynodes.errors import InputError
from keynodes.tables.cells import Cells
from keynodes.tables.names import fold, quote
from keynodes.tables.rule import Floats, Rule


class Match(NamedTuple):
    present: frozenset[str]
    unknown: list[str]


class Reader:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = {rule.name: rule for rule in rules}
        self._folded = {fold(name): name for name in self.rules}

    def _given(self, cells: Cells) -> dict[str, str]:
        return {self._folded[fold(n)]: n for n in cells.names if fold(n) in self._folded}

    def match(self, cells: Cells) -> Match:
        given = self._given(cells)
        return Match(frozenset(given), [n for n in cells.names if fold(n) not in self._folded])

    def read(self, cells: Cells, names: Sequence[str]) -> tuple[Floats, list[str]]:
        from keynodes.tables.inference import key

        given, warnings = self._given(cells), []
        out = np.full((len(names), cells.rows), np.nan)
        for index, name in enumerate(names):
            rule = self.rules[name]
            levels = {key(level): i for i, level in enumerate(rule.levels)}
            for row, value in enumerate(cells.series(given[name])):
                if value is None or value != value or value == "":
                    continue
                place = f"{cells.where(row, name)}: {quote(value)}"
                if rule.kind == "category":
                    out[index, row] = levels.get(key(value), -1)
                    if key(value) not in levels:
                        warnings.append(f"{place} was not seen in training.")
                elif rule.kind == "datetime":
                    out[index, row] = np.datetime64(value, "s").astype(float)
                elif isinstance(key(value), float):
                    out[index, row] = key(value)
                else:
                    raise InputError(f"{place} is not a number.")
        return out, warnings
