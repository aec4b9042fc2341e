"""JSON text as lists and dicts.

A large one is parsed in pieces. One call of orjson is no faster, and holds the GIL for a second per
100 MB. polars' reader lets go of it, but takes twice as long and gives each column one type.
"""

import json
import math
import secrets
from itertools import chain
from typing import Any

import numpy as np
import orjson

from keynodes.errors import InputError, LimitError
from keynodes.limits import DEFAULT_LIMITS, Limits
from keynodes.tables.formats.sizes import check_rows

_PIECE_BYTES = 2**17
# Looking at each list costs more than parsing a short one, so many lists are left to the parser.
_MOST_LISTS = 50_000


def parse_json(data: bytes, limits: Limits = DEFAULT_LIMITS, most_rows: float = math.inf) -> object:
    """Strict JSON, except that a bare NaN is taken, as Python's clients write it.

    A large document is given up as soon as one of its lists has more than `most_rows`.
    """
    if len(data) > 2 * _PIECE_BYTES and (document := _in_pieces(data, limits, most_rows)):
        return document
    return _at_once(data, limits)


def _at_once(data: bytes, limits: Limits) -> object:
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError:
        document = _parse_with_nan(data, limits)
    if len(data) < 4096:
        brackets = data.count(b"[") + data.count(b"{")
    else:  # The two brackets differ in one bit.
        brackets = int(np.count_nonzero(np.frombuffer(data, np.uint8) | 32 == ord("{")))
    if brackets > limits.json_depth:
        _check_depth(document, brackets, limits)
    return document


def _finite(text: str) -> float:
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is not a finite number")
    return number


def _parse_with_nan(data: bytes, limits: Limits) -> object:
    try:
        document = json.loads(data, parse_float=_finite, parse_constant=_finite)
        if b"\\u" in data or not data.isascii():
            json.dumps(document, ensure_ascii=False).encode()
    except RecursionError:
        raise _too_deep(limits) from None
    except UnicodeError:
        raise InputError("The JSON is not valid text: a bad byte or a lone surrogate.") from None
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None
    return document


def _check_depth(document: object, brackets: int, limits: Limits) -> None:
    """Goes down a level at a time, until too few brackets are left to pass the limit."""
    level: list[Any] = [document]
    for depth in range(1, limits.json_depth + 2):
        level = [node for node in level if type(node) is dict or type(node) is list]
        brackets -= len(level)
        if not level or depth + brackets <= limits.json_depth:
            return
        level = list(chain.from_iterable(n.values() if type(n) is dict else n for n in level))
    raise _too_deep(limits)


def _too_deep(limits: Limits) -> LimitError:
    return LimitError(f"The JSON is nested deeper than the limit of {limits.json_depth} levels.")


def _in_pieces(body: bytes, limits: Limits, longest: float) -> list[Any] | dict[str, Any] | None:
    """Each long list is parsed apart, and a marker holds its place in the rest.

    Where to cut is a guess. A wrong one, inside a string, leaves text that does not parse, and
    then the answer is None, as it is for anything else that needs the whole to be seen.
    """
    if not body[:64].lstrip().startswith((b"{", b"[")):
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
        document = _put_back(_at_once(b"".join([*rest, body[done:]]), limits), lists)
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
        piece = _at_once(b"[" + body[start:cut] + b"]", limits)
        if not isinstance(piece, list) or not piece:
            raise InputError("A comma has no value beside it.")
        values += piece
        check_rows(len(values), longest)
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
