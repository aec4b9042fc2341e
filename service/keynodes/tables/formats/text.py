"""Text in any encoding, as UTF-8."""

import codecs
import io
from collections import deque
from collections.abc import Iterator
from itertools import dropwhile, islice
from typing import IO

from keynodes.errors import InputError
from keynodes.tables.names import quote

FORMATS = "Send CSV, xlsx, Parquet or JSON, plain or in gzip or zip."
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "gb18030",
)
_PIECE = 2**19


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text and the encoding that it had. Piece by piece, so that other threads get a turn."""
    file = io.BytesIO(data)
    encoding = find_encoding(file, encoding)
    pieces = utf8_pieces(file, encoding)
    if codecs.lookup(encoding).name != "utf-8":
        return b"".join(pieces), encoding
    deque(pieces, 0)
    return data.removeprefix(codecs.BOM_UTF8), encoding


def pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    """From the start. It keeps its own place, so several can go through one file."""
    for start in range(0, file.seek(0, io.SEEK_END), _PIECE):
        file.seek(start)
        yield file.read(_PIECE)


def utf8_pieces(file: IO[bytes], encoding: str) -> Iterator[bytes]:
    try:
        for number, text in enumerate(codecs.iterdecode(pieces_of(file), encoding)):
            yield (text if number else text.removeprefix("\ufeff")).encode()
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise InputError(
            f"The file is not all {encoding} text ({reason}). Set `encoding`."
        ) from None


def find_encoding(file: IO[bytes], given: str | None) -> str:
    encoding = given or _detect(pieces_of(file))
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as zlib.
        # These are for host names, and quadratic in time.
        if codecs.lookup(encoding).name in ("punycode", "idna"):
            raise LookupError
    except LookupError, ValueError:
        raise InputError(f"`encoding` {quote(encoding)} is not a known text encoding.") from None
    return encoding.lower()


def _detect(pieces: Iterator[bytes]) -> str:
    # Only what is not plain ASCII tells encodings apart, and it may come late in a large file.
    telling = dropwhile(lambda piece: piece.isascii() and b"\0" not in piece[:8], pieces)
    if not (sample := b"".join(islice(telling, 3))):
        return "utf-8"
    import chardet

    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=2 * _PIECE,
        include_encodings=_ENCODINGS,
        no_match_encoding=None,
    )
    # A few Western accents can pass for Cyrillic letters, but only faintly.
    found = max(
        guesses, key=lambda one: one["confidence"] - 0.02 * (one["encoding"] == "Windows-1251")
    )
    if not found["encoding"]:
        raise InputError(
            f"The file is not text: it holds NUL or other binary bytes ({found['mime_type']}). "
            f"{FORMATS} For text in a rare encoding, set `encoding`."
        )
    return found["encoding"]
