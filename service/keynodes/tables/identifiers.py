"""Tells columns that only name their rows from those that measure something."""

import re
from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from keynodes.tables.rule import Floats

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|#")
_TIME = re.compile(
    r"\b(t|ts|yr|(year|time|timestamp|date|datetime|quarter|month|week|day|hour|minute|second|"
    r"period|step|timestep|epoch|cycle|age)s?)\b"
)
_ID = re.compile(
    r"\b(id|uid|uuid|guid)$|^id\b|^(column|unnamed|index|idx|key|code|no|nr|#|rownames)$|"
    r"^(row|record|serial|obs|observation|case|sample|order|invoice|ticket|account|customer|"
    r"patient|user|item|part|employee|product)( ?(id|no|nr|num|number|code|key|index|#))$|"
    r"^(row|record|serial)$"
)
_POSTAL_CODE = re.compile(
    r"\b(zip|zipcode|postcode|postalcode|postal|plz|postleitzahl|cep|fips|zcta|pincode|postnummer|"
    r"(post|pin|area) code)$|^(zip|postal|post) code\b|^(cp|npa|邮编|郵便番号)$"
)
_CODE = re.compile(r"(?<!\bof) code$")
_DATE = re.compile(
    r"(?<!\bto )\b(date|datetime|timestamp|datum|fecha|dob)$|^(date|datum|fecha)\b|[^ ]datum$|日期$"
    r"|^(day|week|month)$|ed (at|on)$"
)
_SPAN = re.compile(r"\b(days|since|until|diff|difference|count|id|key|code)\b")
_FEWEST_ROWS = 10  # Fewer are all distinct by chance.


@lru_cache(64)
def words_of(name: str) -> str:
    return " ".join(_WORDS.findall(name)).lower()


def named_like_time(name: str) -> bool:
    return bool(_TIME.search(words_of(name)))


def named_like_id(name: str) -> bool:
    return bool(_ID.search(words_of(name))) and not named_like_time(name)


def named_like_date(name: str) -> bool:
    words = words_of(name)
    return bool(_DATE.search(words)) and not _SPAN.search(words)


def named_like_postal_code(name: str) -> bool:
    return bool(_POSTAL_CODE.search(words_of(name)))


def are_recurring_codes(name: str, known: Floats, low: float, high: float) -> bool:
    """Whole numbers that name a place or a kind, and recur as the levels of a category do."""
    if low < 100 and not (low > 0 and named_like_postal_code(name)):
        return False
    is_named = named_like_postal_code(name) or (high < 10 * low and _CODE.search(words_of(name)))
    if not is_named or (known != np.floor(known)).any():
        return False
    return len(np.unique(known)) <= len(known) / 2


def is_counter(name: str, known: Floats, low: float, high: float) -> bool:
    """Whole numbers that count the rows, in any order, or that are distinct and called an id."""
    rows = len(known)
    if rows < 3 or high - low + 1 < 0.95 * rows or low % 1 or high % 1:
        return False
    named = named_like_id(name)
    if (
        named
        and 180_001 <= low <= high <= 210_012
        and high - low > 12
        and ((known - 1) % 100 < 12).all()
    ):
        return False  # Months, as 202401.
    counts = low in (0, 1) and high - low + 1 == rows >= _FEWEST_ROWS and not named_like_time(name)
    if not (named or counts) or (known != np.floor(known)).any():
        return False
    distinct = 1 + np.count_nonzero(np.diff(np.sort(known)))
    return bool(distinct >= (0.95 * rows if named else rows))


def kind_of_words(name: str, text: pl.Series) -> Literal["category", "identifier", "text"]:
    """A category's levels recur. Cells that seldom do are codes or, with several words, prose."""
    if len(text) > 10_000 and text.approx_n_unique() < 0.05 * text.count():  # type: ignore[operator]
        return "category"
    filled = text.filter(text != "")
    rows, distinct = len(filled), filled.n_unique()
    if distinct < 3 or distinct <= 0.1 * rows:
        return "category"
    sample = filled.gather_every(1 + rows // 200).to_list()
    words = sum(len(cell.split()) for cell in sample) / len(sample)
    if distinct > 0.5 * rows and words >= (2.5 if rows >= 50 else 4):
        return "text"
    if distinct > 100 and words >= 8:
        return "text"
    if distinct >= 0.9 * rows and (rows >= _FEWEST_ROWS or named_like_id(name)):
        return "identifier"
    return "category"
