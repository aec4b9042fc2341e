"""Results go to standard output, and everything else to standard error. Names stay plain text."""

import re
import sys
from collections.abc import Sequence
from datetime import datetime

# Control characters, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With anything that a terminal would obey spelt out, as `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_line(text: str = "") -> None:
    _write(printable(text))


def print_notice(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn(sentence: str) -> None:
    print_notice(f"Warning: {sentence}")


def print_json(document: object) -> None:
    import orjson

    if not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout.buffer.write(orjson.dumps(document) + b"\n")
        return
    for line in orjson.dumps(document, option=orjson.OPT_INDENT_2).decode().split("\n"):
        _write(_UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", line))


def print_deleted(what: str, *, as_json: bool) -> None:
    print_json({"deleted": what}) if as_json else print_line(f"Deleted {what}.")


def local_time(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"


class RightAligned(str):
    """A cell that lines up on the right."""


def format_number(number: float | None) -> RightAligned:
    """Four significant digits, and every digit before the point."""
    if number is None:
        return RightAligned()
    return RightAligned(f"{number:,.0f}" if 999.95 <= abs(number) < 1e15 else f"{number:#.4g}")


def format_share(share: float | None) -> RightAligned | None:
    return None if share is None else RightAligned(f"{share:.0%}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Nothing is cut or wrapped, so a row is a line for `grep`. An empty column is left out."""
    from rich.cells import cell_len

    if not rows:
        print_notice("There are none.")
        return
    columns = []
    for title, *cells in zip(header, *rows, strict=True):
        texts = [printable("" if cell is None else str(cell)) for cell in (title, *cells)]
        if any(texts[1:]):
            lengths = list(map(cell_len, texts))
            width = max(lengths)
            pads = [" " * (width - length) for length in lengths]
            is_right = any(isinstance(cell, RightAligned) or type(cell) is int for cell in cells)
            pairs = zip(pads, texts, strict=True) if is_right else zip(texts, pads, strict=True)
            columns.append(list(map("".join, pairs)))
    _write("\n".join("  ".join(cells).rstrip() for cells in zip(*columns, strict=True)))


def _write(text: str) -> None:
    """A name that the terminal's encoding lacks is escaped, rather than an error."""
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding) + "\n")
