"""Words as levels: found in training, and matched again in whatever spelling a request uses."""

import math
import unicodedata
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from keynodes.errors import InputError
from keynodes.tables.cells import Cells, as_text, index_distinct
from keynodes.tables.names import (
    MISSING_MARKERS,
    SHEET_ERRORS,
    as_windows_1252,
    fold,
    listed,
    quote,
)
from keynodes.tables.rule import Floats, Label, Rule

UNKNOWN = -1.0
_ANSWERS = {
    **dict.fromkeys(("yes", "true", "y", "t", "1"), True),
    **dict.fromkeys(("no", "false", "n", "f", "0"), False),
}
_MOST_ANSWERS = 12
_PAIRS = ({"true", "false"}, {"yes", "no"}, {"y", "n"})


def check_text(cells: Cells, name: str, text: pl.Series) -> None:
    """Levels are stored and shown, and databases refuse NUL."""
    if cells.assumed.format != "csv" and (nul := text.str.contains("\0", literal=True)).any():
        raise InputError(f"{cells.where(nul.arg_true()[0], name)}: the cell holds a NUL character.")


def find_levels(
    cells: Cells, name: str, text: pl.Series, warnings: list[str]
) -> tuple[list[Label], Floats, dict[str, str]]:
    """The sorted levels in their commonest spellings, each row's index, and the short forms."""
    spellings, spelling_of = index_distinct(text)
    keys = [fold(spelling) for spelling in spellings]
    short = _short_forms(set(keys) - MISSING_MARKERS)
    keys = [short.get(key, key) for key in keys]
    words = set(keys) - MISSING_MARKERS
    missing = MISSING_MARKERS if any(words <= pair for pair in _PAIRS) else SHEET_ERRORS
    uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key, spelling, count in zip(
        keys, spellings, np.bincount(spelling_of).tolist(), strict=True
    ):
        if key not in missing:
            uses[key][spelling.strip()] += count
    labels: dict[str, Label] = {
        key: min(counts, key=lambda one: (fold(one) != key, -counts[one], one))
        for key, counts in uses.items()
    }
    if short:
        pairs = ", ".join(f"{quote(one)} as {quote(labels[word])}" for one, word in short.items())
        warnings.append(f"Column {quote(name)} spells an answer in several ways: read {pairs}.")
    if words <= _PAIRS[0]:
        labels = {key: key == "true" for key in labels}
    elif not short and (
        merged := sorted(sorted(counts) for counts in uses.values() if len(counts) > 1)
    ):
        warnings.append(
            f"In column {quote(name)}, spellings that differ only in case or spaces are one level, "
            f"such as {listed(merged[0], 3)}."
        )
    order = sorted(labels, key=lambda key: unicodedata.normalize("NFC", str(labels[key])))
    index = {key: float(position) for position, key in enumerate(order)}
    values = np.array([index.get(key, np.nan) for key in keys])[spelling_of]
    levels = [labels[key] for key in order]
    given = cells.columns[name]
    if not isinstance(given, pl.Series) and set(map(type, given)) & {int, float, bool}:
        native = {as_text(cell): cell for cell in given if type(cell) in (int, float, bool)}
        finite = {text: cell for text, cell in native.items() if abs(cell) < 2**63}
        levels = [finite.get(str(level), level) for level in levels]
    return levels, values, short


def _short_forms(words: set[str]) -> dict[str, str]:
    """The words that only repeat another: Y beside Yes, or M and F beside Male and Female."""
    if len(words) > _MOST_ANSWERS:
        return {}
    forms: dict[str, str] = {}
    # N may be north and T a type, so beside other words they need a plain yes to go by.
    answers = [word for word in _ANSWERS if word in words]
    if len(answers) < len(words):
        answers = [w for w in ("yes", "y", "no", "n") if w in words and words & {"yes", "y"}]
    if any(len(word) > 1 for word in answers):
        for answer in (True, False):
            alike = [word for word in answers if _ANSWERS[word] is answer]
            forms |= dict.fromkeys(alike[1:], next(iter(alike), ""))
    letters = sorted(word for word in words if len(word) == 1 and word.isascii() and word.isalpha())
    wholes = sorted(
        word for word in words - set(letters) if len(word) > 2 or word in ("ja", "no", "si", "sí")
    )
    is_paired = len(letters) > 1 and len(letters) + len(wholes) == len(words)
    if (
        not forms
        and is_paired
        and letters == [w[0] for w in wholes]
        and all(map(str.isalpha, wholes))
    ):
        return dict(zip(letters, wholes, strict=True))
    return forms


def list_levels(text: pl.Series) -> tuple[list[Label], Floats]:
    """The same for codes and free text: nearly all distinct, and their letter case counts."""
    text = text.str.strip_chars().replace("", None)
    order = text.arg_sort(nulls_last=True).head(text.count())
    ordered = text.gather(order)
    first = ordered.ne_missing(ordered.shift())
    values = np.full(len(text), np.nan)
    values[order.to_numpy()] = first.to_numpy().cumsum() - 1
    return ordered.filter(first).to_list(), values


class Levels:
    """Finds the level that a cell means: as spelt, then whatever its case, then by its value."""

    def __init__(self, rule: Rule) -> None:
        self._levels, self._short_forms = rule.levels, rule.short_forms
        self.exact: dict[Any, float] = {None: np.nan, "": np.nan}
        for index, level in enumerate(rule.levels):
            self.exact[level] = self.exact[as_text(level)] = float(index)
            if type(level) is int:
                self.exact[f"{level}.0"] = float(index)
        if rule.short_forms:
            indexes = {fold(as_text(level) or ""): i for i, level in enumerate(rule.levels)}
            for form, whole in rule.short_forms.items():
                for spelling in (form, form.upper(), form.title()) if whole in indexes else ():
                    self.exact.setdefault(spelling, float(indexes[whole]))
        if rule.missing:  # A request's `missing` may name a level.
            for cell in [cell for cell in self.exact if fold(as_text(cell) or "") in rule.missing]:
                self.exact[cell] = np.nan
        for answer in (False, True):  # Python takes True for 1, but here they may be two levels.
            word = as_text(answer)
            if (word in self.exact or word in rule.stray_words) and str(int(answer)) in self.exact:
                self.exact.pop(answer, None)
        if rule.levels_of == "number":  # "1.234" may be a thousand and more.
            for level in rule.levels:
                if isinstance(level, float) and repr(level)[-4:-3] == ".":
                    self.exact.pop(repr(level), None)

    @cached_property
    def _alike(self) -> dict[object, float]:
        """Each level under its looser keys. A key that two levels share tells nothing."""
        alike: dict[object, float] = {}
        texts = [fold(as_text(level) or "") for level in self._levels]
        answers = any(set(texts) <= pair for pair in (*_PAIRS, {"0", "1"}))
        for index, text in enumerate(texts):
            keys: list[object] = [text, _number(text)]
            if answers:
                keys = [word for word, answer in _ANSWERS.items() if answer == _ANSWERS[text]]
                keys.append(float(_ANSWERS[text]))
            for key in keys:
                alike[key] = UNKNOWN if key in alike else index
        alike.pop(None, None)
        return alike

    def find(self, cell: Label | None) -> float:
        """The level's index; NaN for a missing value; UNKNOWN."""
        text = (as_text(cell) or "").strip()
        if text in self.exact:
            return self.exact[text]
        key = fold(text)
        key = self._short_forms.get(key, key)
        if key in self._alike:
            return self._alike[key]
        if key in MISSING_MARKERS:
            return np.nan
        number = self._alike.get(_number(key), UNKNOWN)
        return self._alike.get(fold(as_windows_1252(text)), number)


def _number(text: str) -> float | None:
    """1.0 is the level "1", and a spreadsheet turns the code 00501 into 501."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and abs(number) < 2**53 and "_" not in text else None
