"""Compressed files, opened no further than the upload limit."""

import gzip
import io

from keynodes.errors import LimitError
from keynodes.limits import Limits


def check_size(size: int, limits: Limits) -> None:
    if size > limits.upload_bytes:
        raise LimitError(f"The file is over the limit of {limits.upload_bytes:,} bytes.")


def gunzip(data: bytes, limits: Limits) -> bytes:
    data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.upload_bytes + 1)
    check_size(len(data), limits)
    return data
