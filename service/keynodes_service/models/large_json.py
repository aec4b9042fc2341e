"""Large JSON, in pieces: one call over all of it would hold the interpreter throughout."""

import secrets
from math import inf
from typing import Any

import numpy as np
import orjson

from keynodes.errors import InputError, LimitError
from keynodes.limits import Limits
from keynodes.tables import Cells, ReadOptions, parse_json, read_cells
from keynodes_service.models.wire import to_json

_PIECE_BYTES, _PIECE_ROWS = 2**17, 2_000
# Looking at each list costs more than parsing a short one, so many lists are left to the parser.
_MOST_LISTS = 50_000


def read_large(body: bytes, options: ReadOptions, limits: Limits, most_rows: float = inf) -> Cells:
    """As `read_cells`, but other threads get their turns."""
    document = (
        None if options.encoding or options.separator else _in_pieces(body, limits, most_rows)
    )
    return read_cells(body if document is None else document, options, limits)


def parse_large(body: bytes, limits: Limits) -> object:
    """As `parse_json`, but other threads get their turns."""
    return _in_pieces(body, limits, inf) or parse_json(body, limits)


def write_large(reply: dict[str, Any], rows: int) -> bytes:
    """As `to_json`, for a reply whose long values each have an item for each of `rows`."""
    if rows <= _PIECE_ROWS:
        return to_json(reply)

    def written(value: Any) -> Any:
        if not isinstance(value, list | np.ndarray) or len(value) != rows:
            return value
        starts = range(0, rows, _PIECE_ROWS)
        pieces = [to_json(value[start : start + _PIECE_ROWS])[1:-1] for start in starts]
        return orjson.Fragment(b"[%b]" % b",".join(pieces))

    return to_json({name: written(value) for name, value in reply.items()})


def _in_pieces(body: bytes, limits: Limits, longest: float) -> list[Any] | dict[str, Any] | None:
    """Each long list is parsed apart, and a marker holds its place in the rest.

    Where to cut is a guess. A wrong one, inside a string, leaves text that does not parse, and
    then the answer is None, as it is for anything else that needs the whole to be seen.
    """
    if len(body) <= 2 * _PIECE_BYTES or not body[:64].lstrip().startswith((b"{", b"[")):
        return None
    marker, lists, rest = f"x{secrets.token_hex(16)}-", {}, []
    done = end = 0
    try:
        for number in range(_MOST_LISTS):
            after, end = end, body.find(b"]", end) + 1
            if not end:
                break
            start = body.rfind(b"[", after, end)
            if start >= 0 and end - start > 1024:
                lists[f"{marker}{number}"] = _parse_list(body, start + 1, end - 1, limits, longest)
                rest += [body[done:start], f'"{marker}{number}"'.encode()]
                done = end
        if not lists:
            return None
        document = _put_back(parse_json(b"".join([*rest, body[done:]]), limits), lists)
    except LimitError:
        raise
    except InputError:
        return None
    return None if lists else document


def _parse_list(body: bytes, start: int, end: int, limits: Limits, longest: float) -> list[Any]:
    comma = {b"{": b"},", b'"': b'",'}.get(body[start : start + 64].lstrip()[:1], b",")
    values: list[Any] = []
    while start <= end:
        found = body.find(comma, start + _PIECE_BYTES, end)
        cut = end if found < 0 else found + len(comma) - 1
        piece = parse_json(b"[" + body[start:cut] + b"]", limits)
        if not isinstance(piece, list) or not piece:
            raise InputError("A comma has no value beside it.")
        values += piece
        if len(values) > longest:
            raise LimitError(
                f"The request has over {longest:,} rows, the limit. `/score` takes more."
            )
        start = cut + 1
    return values


def _put_back(node: Any, lists: dict[str, list[Any]]) -> Any:
    if not lists:
        return node
    if isinstance(node, dict):
        return {key: _put_back(value, lists) for key, value in node.items()}
    if isinstance(node, list):
        return [_put_back(value, lists) for value in node]
    return lists.pop(node, node) if isinstance(node, str) else node
