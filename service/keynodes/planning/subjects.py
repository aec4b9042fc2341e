"""Finds a recurring id whose rows belong together, as opposed to a category that new rows share.

The rows cannot say whether new ones will come from the same patients, or the same shops. So the
column's name counts for much. Where it says nothing, the rows must look like repeated measures.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from keynodes.arrays import Doubles, Indices
from keynodes.planning.residuals import residuals, standardised, target_matrix
from keynodes.tables import Column
from keynodes.tables.identifiers import named_like_postal_code, named_like_time, words_of

_ID = r"(id|uid|uuid|guid|no|nr|num|number|code|key|ref|name|identifier|#)"
_SUBJECT = re.compile(
    r"(^id )?\b(patient|subject|subj|participant|respondent|volunteer|proband|donor|^individual|"
    r"^person|student|pupil|athlete|speaker|animal|mouse|rat|specimen|mrn|usubjid|pid|"
    rf"paciente|paziente|sujet|sujeto) ?{_ID}?$"
)
_RECURRING = re.compile(
    r"\b(customer|client|user|member|account|employee|household|family|player|driver|child|"
    rf"sample|batch|lot|session|device|machine|engine|vehicle|unit|case) ?{_ID}?$|"
    r"\b(id|uid|uuid|guid)$|^id\b"
)
_SHARED = re.compile(
    r"\b(shop|store|branch|outlet|site|location|warehouse|depot|station|market|office|"
    r"region|area|zone|district|county|city|town|state|province|country|neighbou?rhood|"
    r"product|item|sku|article|brand|make|model|supplier|vendor|merchant|seller|route|"
    r"category|type|class|department|dept|channel|segment|source|status|role|"
    r"laden|filiale|tienda|magasin|loja|negozio) ?(id|no|nr|code|name)?\b"
)
_FEWEST_NAMED, _FEWEST_SUBJECTS = 8, 20
_FEW_ROWS = 20  # that a typical row shares its subject with
_ALIKE, _FIXED = 0.1, 0.8  # intraclass correlations: of the target, and of a subject's own traits
_MOST_TRAITS, _MOST_PAIRS, _MOST_TRIED = 50, 5_000, 5


def find_subjects(
    candidates: Sequence[Column], inputs: Sequence[Column], targets: Sequence[Column]
) -> Column | None:
    """The one of `candidates` that says whose each row is."""
    found = [_Grouping(column) for column in candidates if _could_be_id(column)]
    found = [one for one in found if one.count >= _FEWEST_NAMED and one.recurs]
    found.sort(key=lambda one: (not one.is_named, one.count))
    if subjects := [one for one in found if one.is_named_as_subject]:
        return subjects[0].column
    for one in [one for one in found if one.looks_repeated(inputs)][:_MOST_TRIED]:
        others = [column for column in inputs if not is_same_grouping(column, one.column)]
        if one.are_alike(residuals(others, target_matrix(targets)), _ALIKE):
            return one.column
    return None


def group_numbers(column: Column) -> Indices:
    """Each row's group. A row with no id is a group of its own."""
    return np.unique(column.values, return_inverse=True, equal_nan=False)[1]


def is_same_grouping(column: Column, ids: Column) -> bool:
    """Whether it is the id, or a word for each id, such as the subject's name."""
    if column.rule.kind != "category" or len(column.rule.levels) < _FEWEST_NAMED:
        return column.name == ids.name
    ours, theirs = group_numbers(column), group_numbers(ids)
    return bool(ours.max() == theirs.max() == len(np.unique(ours * len(ours) + theirs)) - 1)


def _could_be_id(column: Column) -> bool:
    name, values = column.name, column.values
    if column.rule.kind == "category":
        is_label = len(column.rule.levels) >= _FEWEST_NAMED and column.type != "text"
    else:
        is_label = column.rule.kind == "number" and not (values[:200] % 1 > 0).any()
    if not is_label or _SUBJECT.search(words_of(name)):
        return is_label
    is_shared = _SHARED.search(words_of(name)) or named_like_postal_code(name)
    return not (is_shared or named_like_time(name))


class _Grouping:
    def __init__(self, column: Column) -> None:
        self.column, self._words = column, words_of(column.name)
        ordered = np.sort(column.values)
        self._ids, self._sizes = np.unique(ordered[~np.isnan(ordered)], return_counts=True)
        self.count, self._rows = len(self._sizes), int(self._sizes.sum())
        self.recurs = self._rows > max(1.05 * self.count, len(ordered) / 2)
        self.is_named = bool(_RECURRING.search(self._words) or _SUBJECT.search(self._words))

    @property
    def is_named_as_subject(self) -> bool:
        """A few plain words under `subject` are more likely maths and history."""
        is_coded = any(re.search(r"\d", str(level)) for level in self.column.rule.levels[:5] or [0])
        is_plain = not is_coded and self.count < _FEWEST_SUBJECTS and " " not in self._words
        return bool(_SUBJECT.search(self._words)) and not is_plain

    def looks_repeated(self, inputs: Sequence[Column]) -> bool:
        """Rows that were drawn from a population would come in any order and any numbers."""
        if self.count < _FEWEST_SUBJECTS:
            return False
        sizes, changes = self._sizes, np.count_nonzero(np.diff(self.column.values) ** 2 > 0)
        is_designed = changes < 1.1 * self.count or sizes.var() < 0.3 * (sizes.mean() - 1)
        is_small = sizes @ sizes <= _FEW_ROWS * self._rows
        if self.is_named:
            return bool(is_small or is_designed)
        if self.column.rule.kind == "number":  # else it may be a quantity that is fixed a subject
            return bool(is_small and is_designed and np.ptp(self._ids) < 1.2 * self.count)
        return bool(is_small and (is_designed or self._has_traits(inputs)))

    def are_alike(self, values: Doubles, least: float) -> bool:
        """Whether, in any column, a group's rows are more alike than those of neighbouring ids.

        Against its neighbours, a quantity that the values follow smoothly shows nothing.
        """
        z, (within, between) = standardised(values), self._pairs
        inside, across = ((z[one[0]] - z[one[1]]) ** 2 / 2 for one in (within, between))
        error = np.sqrt(2 / len(inside) + 2 / len(across)) * inside.mean(axis=0)
        return bool(
            (across.mean(axis=0) - inside.mean(axis=0) > np.maximum(least, 3 * error)).any()
        )

    def _has_traits(self, inputs: Sequence[Column]) -> bool:
        numbers = [column.values for column in inputs if column.rule.kind == "number"]
        return bool(numbers) and self.are_alike(np.column_stack(numbers[:_MOST_TRAITS]), _FIXED)

    @cached_property
    def _pairs(self) -> tuple[Indices, Indices]:
        """`[2, pairs]` of rows: with the same id, and with neighbouring ids."""
        random = np.random.default_rng(0)
        order = random.permutation(len(self.column.values))
        order = order[np.argsort(self.column.values[order], kind="stable")][: self._rows]
        group = np.repeat(np.arange(self.count), self._sizes)
        at = random.permutation(self._rows - 1)[:_MOST_PAIRS]
        same, inner = at[group[at] == group[at + 1]], at[group[at] < self.count - 1]
        following = group[inner] + 1
        other = np.cumsum(self._sizes)[following] - 1 - random.integers(self._sizes[following])
        return order[np.array([same, same + 1])], order[np.array([inner, other])]
