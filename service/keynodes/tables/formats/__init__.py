"""A file's bytes as `Cells`. The format is found from the bytes, never from a name."""

import math
import re

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.archives import unpack, workbook_size
from keynodes.tables.formats.binary import is_parquet, read_parquet, read_workbook
from keynodes.tables.formats.delimited import read_delimited
from keynodes.tables.formats.json import read_json
from keynodes.tables.formats.text import FORMATS, as_utf8
from keynodes.tables.options import ReadOptions

_JSON = re.compile(rb'\s*(\{|\[\s*[\[\]{"0-9-]|(//|/\*|```)[^\n]*\n\s*[\[{])')
_MARKUP = re.compile(rb"\s*<(\?xml|!doctype|html|table)", re.IGNORECASE)


def is_delimited(text: bytes) -> bool:
    return not (_JSON.match(text) or _MARKUP.match(text))


def read_bytes(
    data: bytes,
    options: ReadOptions,
    limits: Limits,
    *,
    keep_text: bool,
    most_rows: float = math.inf,
) -> Cells:
    """Without `keep_text`, a large CSV's plain numbers may come already parsed."""
    data = unpack(data, limits)
    if is_parquet(data):
        return read_parquet(data, options, limits)
    if size := workbook_size(data):
        return read_workbook(data, size, options, limits)
    encoding = "utf-8"  # What JSON is in, so a request does not wait for detection.
    if options.encoding or not _JSON.match(data):
        data, encoding = as_utf8(data, options.encoding)
    if _JSON.match(data) and not options.separator:
        return read_json(data, options, limits, most_rows)
    if _MARKUP.match(data):
        raise InputError(f"The file is HTML or XML. {FORMATS}")
    return read_delimited(data, encoding, options, limits, keep_text=keep_text)
