"""Refusals of files that are, or stand for, more than the limits allow."""

from keynodes.errors import LimitError
from keynodes.limits import Limits

_ALWAYS_ALLOWED_CELLS = 5_000_000
_SPARSEST = 20


def check_size(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise LimitError(
            f"The file is over the limit of {limits.upload_bytes:,} bytes, "
            "counted after decompression."
        )


def most_cells(limits: Limits) -> int:
    return max(limits.upload_bytes // 4, _ALWAYS_ALLOWED_CELLS)


def check_cells(rows: int, columns: int, written: int, limits: Limits) -> None:
    """Short rows are padded, so a small file could otherwise stand for a vast grid."""
    most = min(most_cells(limits), max(_SPARSEST * written, _ALWAYS_ALLOWED_CELLS))
    if rows * columns > most:
        raise LimitError(
            f"The table has {rows:,} rows of {columns:,} columns, counting empty cells; "
            f"the limit for a file of its size is {most:,} cells."
        )
