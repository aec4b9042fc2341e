"""Column names and other words: compared forgivingly, made unique, and quoted in messages."""

import difflib
import unicodedata
from collections.abc import Iterable, Sequence

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits

LONGEST_NAME = 1_000
# Missing among words too: nobody names a level after a spreadsheet's error.
SHEET_ERRORS = frozenset({"", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"})
# Missing among numbers, dates and yes/no answers. Among words, NA may be North America.
MISSING_MARKERS = SHEET_ERRORS | {
    *("na", "n/a", "n.a.", "n.a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil"),
    *("missing", "\\n", "?", ".", "..", "...", "…", "-", "--", "---", "–", "—"),
}


def fold(word: str) -> str:
    """What is left to compare once letter case and stray spaces are set aside."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split())


def as_windows_1252(word: str) -> str:
    """Cyrillic as a model has it if it was trained on a Windows-1251 file read as Windows-1252."""
    try:
        return word.encode("cp1251").decode("cp1252")
    except UnicodeError:
        return word


def quote(value: object) -> str:
    """A user's value, short and printable."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list | tuple | dict):
        return "an object" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return repr(value if len(value) <= 80 else value[:79] + "…")
    if isinstance(value, int) and value.bit_length() > 256:
        return "a number of over 77 digits"
    return str(value)[:80]


def listed(values: Sequence[object], most: int = 5) -> str:
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quote, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def no_such_column(name: str, names: Sequence[str]) -> InputError:
    folded = {fold(known): known for known in names}
    near = difflib.get_close_matches(fold(name[:LONGEST_NAME]), folded)
    hint = (
        f"Did you mean {listed([folded[key] for key in near])}?"
        if near
        else f"The columns are {listed(names, 20)}."
    )
    return InputError(f"There is no column {quote(name)}. {hint}")


def check_width(columns: int, limits: Limits) -> None:
    if columns > limits.columns:
        raise LimitError(f"The table has {columns:,} columns; the limit is {limits.columns:,}.")


def unique_names(given: Iterable[object], warnings: list[str]) -> list[str]:
    """Trims names, calls an unnamed third column `column_3` and a second `x` `x_2`."""
    trimmed = [str(name).strip() for name in given]
    taken, uses = set(trimmed), dict[str, int]()
    names, repeats = [], []
    for position, name in enumerate(trimmed, 1):
        if len(name) > LONGEST_NAME:
            raise LimitError(f"Column {position}'s name is over {LONGEST_NAME:,} characters long.")
        if "\0" in name or name.encode(errors="replace").decode() != name:
            raise InputError(f"Column {position}'s name, {quote(name)}, is not valid text.")
        if name and name not in uses:
            uses[name] = 1
            names.append(name)
            continue
        stem = fresh = name or f"column_{position}"
        while fresh in taken:
            uses[stem] = uses.get(stem, 1) + 1
            fresh = f"{stem}_{uses[stem]}"
        taken.add(fresh)
        names.append(fresh)
        if name:
            repeats.append(fresh)
    if repeats:
        warnings.append(f"Repeated column names were numbered: {listed(repeats)}.")
    return names
