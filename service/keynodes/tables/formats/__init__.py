"""A file's bytes as `Cells`. The format is found from the bytes, never from a name."""

import io
import math

from keynodes.errors import InputError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.archives import measure, unpack
from keynodes.tables.formats.binary import read_parquet, read_workbook
from keynodes.tables.formats.delimited import read_delimited
from keynodes.tables.formats.json import read_json
from keynodes.tables.formats.signatures import XLS, ZIP, is_binary, is_json, is_markup, is_parquet
from keynodes.tables.formats.sizes import RequestLimits, check_size
from keynodes.tables.formats.text import FORMATS, as_utf8, pieces_of
from keynodes.tables.options import NO_OPTIONS, ReadOptions


def read_request(
    body: bytes,
    options: ReadOptions = NO_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
    most_rows: float = math.inf,
) -> Cells:
    """The cells of a body that a server reads whole. Too much is refused before it is expanded."""
    if is_json(body) and not (options.encoding or options.separator):
        check_size(len(body), limits)
        return read_json(body, options, limits, most_rows)
    if is_binary(body):
        limits = RequestLimits.of(len(body), limits)
    return read_bytes(body, options, limits, for_training=False, most_rows=most_rows)


def read_bytes(
    data: bytes,
    options: ReadOptions,
    limits: Limits,
    *,
    for_training: bool,
    most_rows: float = math.inf,
) -> Cells:
    """With `for_training`, a large CSV's plain numbers may come already parsed."""
    is_plain = not is_binary(data)
    data = unpack(data, limits, most_rows)
    if is_parquet(data):
        return read_parquet(data, options, limits, most_rows)
    if data.startswith((ZIP, XLS)):
        return read_workbook(data, options, limits, most_rows, for_training=for_training)
    encoding = "utf-8"  # What JSON is in, so a request does not wait for detection.
    if options.encoding or not is_json(data):
        data, encoding = as_utf8(data, options.encoding)
    if is_json(data) and not options.separator:
        return read_json(data, options, limits, most_rows)
    if is_markup(data):
        raise InputError(f"The file is HTML or XML. {FORMATS}")
    if is_plain and len(data) > most_rows and data.count(b"\n") > most_rows:
        measure(pieces_of(io.BytesIO(data)), limits, most_rows)
    return read_delimited(data, encoding, options, limits, for_training=for_training)
