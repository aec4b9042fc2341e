"""Text in any encoding, as UTF-8."""

import codecs

from keynodes.errors import InputError
from keynodes.tables.names import quote

FORMATS = "Send CSV, xlsx, Parquet or JSON, plain or in gzip or zip."
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_PIECE = 2**19


def as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """The text and the encoding that it had. Piece by piece, so that other threads get a turn."""
    encoding = encoding or _detect(data)
    try:
        "".encode(encoding)  # Refuses codecs that are not for text, such as zlib.
        codec = codecs.lookup(encoding).name
        if codec in ("punycode", "idna"):  # For host names, and quadratic in time.
            raise LookupError
    except (LookupError, ValueError):
        raise InputError(f"`encoding` {quote(encoding)} is not a known text encoding.") from None
    pieces = (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))
    try:
        if codec == "utf-8":
            sum(map(len, codecs.iterdecode(pieces, codec)))
        else:
            data = b"".join(text.encode() for text in codecs.iterdecode(pieces, codec))
    except UnicodeError as error:
        reason = getattr(error, "reason", error)
        raise InputError(
            f"The file is not all {encoding} text ({reason}). Set `encoding`."
        ) from None
    return data.removeprefix(codecs.BOM_UTF8), encoding.lower()


def _detect(data: bytes) -> str:
    import chardet

    # Only what is not plain ASCII tells encodings apart, and it may come late in a large file.
    for start in range(0, len(data), _PIECE):
        piece = data[start : start + _PIECE]
        if not piece.isascii() or b"\0" in piece[:8]:
            break
    else:
        return "utf-8"
    sample = data[start : start + 3 * _PIECE]
    found = chardet.detect(
        sample, max_bytes=2 * _PIECE, include_encodings=_ENCODINGS, no_match_encoding=None
    )
    if not found["encoding"]:
        raise InputError(
            f"The file is not text: it holds NUL or other binary bytes ({found['mime_type']}). "
            f"{FORMATS} For text in a rare encoding, set `encoding`."
        )
    return found["encoding"]
