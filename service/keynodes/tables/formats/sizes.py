"""Refusals of files that are, or stand for, more than the limits allow."""

from collections import Counter

import numpy as np

from keynodes.errors import LimitError
from keynodes.limits import Limits

SPARE_ROWS = 200  # Titles, names and notes, which a count of lines cannot tell from rows.
_ALWAYS_ALLOWED_CELLS = 5_000_000
_SPARSEST = 20
_ALWAYS_ALLOWED_BYTES = 2**25
_MOST_EXPANSION = 100
_SEPARATORS = (b",", b";", b"\t", b"|")


class RequestLimits(Limits):
    """For a request that is read whole: a small body may not stand for a vast table."""

    @classmethod
    def of(cls, size: int, limits: Limits) -> Limits:
        most = max(_ALWAYS_ALLOWED_BYTES, _MOST_EXPANSION * size)
        if most >= limits.upload_bytes:
            return limits
        return cls(**limits.model_dump(include=set(Limits.model_fields)) | {"upload_bytes": most})


def check_size(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise LimitError(
            f"The file is over the limit of {limits.upload_bytes:,} bytes, "
            f"counted after decompression.{_advice(limits)}"
        )


def _advice(limits: Limits) -> str:
    if isinstance(limits, RequestLimits):
        return " That is the limit for a request of its size: send plain CSV instead."
    return ""


def check_rows(rows: float, most_rows: float) -> None:
    if rows > most_rows:
        raise LimitError(
            f"The request has over {most_rows:,} rows, the limit. `/score` takes more."
        )


def most_cells(limits: Limits) -> int:
    return max(limits.upload_bytes // 4, _ALWAYS_ALLOWED_CELLS)


def check_cells(rows: int, columns: int, written: float, limits: Limits) -> None:
    """Short rows are padded, so a small file could otherwise stand for a vast grid."""
    most = min(most_cells(limits), max(_SPARSEST * written, _ALWAYS_ALLOWED_CELLS))
    if rows * columns > most:
        raise LimitError(
            f"The table has at least {rows:,} rows of {columns:,} columns, counting empty cells; "
            f"the limit for a file of its size is {most:,} cells.{_advice(limits)}"
        )


class TextMeter:
    """Counts the rows and cells of CSV or JSON as it streams by, and refuses too many.

    The counts err low, so that a table within the limits always passes.
    """

    def __init__(self, limits: Limits, most_rows: float, *, is_json: bool) -> None:
        self._limits, self._most_rows, self._is_json = limits, most_rows, is_json
        self._counts = Counter[bytes]()
        self._in_quotes = False
        self._lines = self._filled_lines = self._width = 0

    def add(self, piece: bytes) -> None:
        if self._is_json:
            self._add_json(self._unquoted(piece.replace(b"\\\\", b"").replace(b'\\"', b"")))
        else:
            self._add_lines(self._unquoted(piece))

    def _unquoted(self, piece: bytes) -> bytes:
        """Without what stands between quotes."""
        if not self._in_quotes and b'"' not in piece:
            return piece
        array = np.frombuffer(piece, np.uint8)
        inside = np.logical_xor.accumulate(array == ord('"')) ^ self._in_quotes
        self._in_quotes = bool(inside[-1]) if len(inside) else self._in_quotes
        return array[~inside].tobytes()

    def _add_json(self, text: bytes) -> None:
        self._counts.update({mark: text.count(mark) for mark in (b"{", b"[", b":", b",")})
        objects, lists, keys, commas = self._counts.values()
        rows = max(objects, lists - self._limits.columns, commas // (keys + lists + 1))
        check_rows(rows - SPARE_ROWS, self._most_rows)
        check_cells(rows, commas // max(rows, 1), np.inf, self._limits)

    def _add_lines(self, text: bytes) -> None:
        self._width = self._width or 1 + max(map(text.partition(b"\n")[0].count, _SEPARATORS))
        self._lines += text.count(b"\n") or text.count(b"\r")
        self._counts.update({mark: text.count(mark) for mark in _SEPARATORS if mark in text})
        # Of one column with blank lines or decimal commas, or of many.
        per_line = max(self._counts.values(), default=0) // (self._lines + 1)
        width = max(min(self._width, self._limits.columns) if b"\n" in text else 1, per_line)
        check_cells(self._lines, width, np.inf, self._limits)
        if self._most_rows < np.inf:
            ends = np.frombuffer(text.translate(None, b",;\t| \0"), np.uint8) <= ord("\r")
            self._filled_lines += int(np.count_nonzero(ends[1:] & ~ends[:-1]))
            check_rows(self._filled_lines - SPARE_ROWS, self._most_rows)
