"""A file's bytes as `Cells`. The format is found from the bytes, never from a name."""

from keynodes.limits import Limits
from keynodes.tables.cells import Cells
from keynodes.tables.formats.archives import check_size, gunzip
from keynodes.tables.formats.delimited import read_delimited
from keynodes.tables.formats.json import from_document, parse_json
from keynodes.tables.options import ReadOptions


def read_bytes(data: bytes, options: ReadOptions, limits: Limits) -> Cells:
    check_size(len(data), limits)
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, limits)
    if data[:100].lstrip()[:1] in (b"{", b"["):
        return from_document(parse_json(data, limits), options, limits)
    return read_delimited(data, options, limits)
