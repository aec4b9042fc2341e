"""A file's bytes as `Cells`. The format is found from the bytes, never from a name."""

import re

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.archives import unpack, workbook_size
from keynodes.tables.formats.binary import read_parquet, read_workbook
from keynodes.tables.formats.delimited import read_delimited
from keynodes.tables.formats.json import read_json
from keynodes.tables.names import quote
from keynodes.tables.options import ReadOptions

FORMATS = "Send CSV, xlsx, Parquet or JSON, plain or in gzip or zip."
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030")
_JSON = re.compile(rb'\s*(\{|\[\s*[\[\]{"0-9-]|(//|/\*|```)[^\n]*\n\s*[\[{])')
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def read_bytes(data: bytes, options: ReadOptions, limits: Limits, *, keep_text: bool) -> Cells:
    """Without `keep_text`, a large CSV's plain numbers may come already parsed."""
    data = unpack(data, limits)
    if data.startswith(b"PAR1") and b"\0" in data[:4096]:
        return read_parquet(data, options, limits)
    if size := workbook_size(data):
        return read_workbook(data, size, options, limits)
    encoding = "utf-8"  # What JSON is in, so a request does not wait for detection.
    if options.encoding or not _JSON.match(data):
        data, encoding = _as_utf8(data, options.encoding)
    if _JSON.match(data) and not options.separator:
        return read_json(data, options, limits)
    if _MARKUP.match(data):
        raise InputError(f"The file is HTML or XML. {FORMATS}")
    return read_delimited(data, encoding, options, limits, keep_text=keep_text)


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    import chardet

    if not encoding:
        found = chardet.detect(
            data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
        )
        if not (encoding := found["encoding"]):
            raise InputError(
                f"The file is not text: it holds NUL or other binary bytes ({found['mime_type']}). "
                f"{FORMATS} For text in a rare encoding, set `encoding`."
            )
    try:
        if data.isascii() and encoding in ("Windows-1252", "utf-8"):
            return data, "utf-8"
        return data.decode(encoding).removeprefix("\ufeff").encode(), encoding.lower()
    except UnicodeError as error:
        raise InputError(f"The file is not {encoding} text ({error}). Set `encoding`.") from None
    except (LookupError, ValueError):
        raise InputError(f"`encoding` {quote(encoding)} is not a known text encoding.") from None
