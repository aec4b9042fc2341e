"""A file's format, from its first bytes."""

import re

GZIP, ZIP, XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
is_json = re.compile(rb'\s*(\{|\[\s*[\[\]{"0-9-]|(//|/\*|```)[^\n]*\n\s*[\[{])').match
is_markup = re.compile(rb"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE).match


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1") and b"\0" in data[:4096]


def is_binary(data: bytes) -> bool:
    return data.startswith((GZIP, ZIP, XLS)) or is_parquet(data)


def is_delimited(data: bytes) -> bool:
    return not (is_binary(data) or is_json(data) or is_markup(data))
