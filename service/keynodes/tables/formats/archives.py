"""Compressed files, opened no further than the upload limit."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.formats.sizes import check_size
from keynodes.tables.names import listed

GZIP, ZIP, XLS = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile)


def unpack(data: bytes, limits: Limits) -> bytes:
    """The file inside a gzip or zip file. A workbook stays zipped."""
    check_size(len(data), limits)
    try:
        for _ in range(3):
            if data.startswith(GZIP):
                data = _gunzip(data, limits)
            elif data.startswith(ZIP) and (inner := _unzip(data, limits)) is not None:
                data = inner
            else:
                return data
    except InputError:
        raise
    except _DAMAGE as error:
        raise _damaged(error) from error
    raise InputError("The file is compressed more than twice over.")


def gunzipped(file: IO[bytes], limits: Limits) -> Iterator[bytes]:
    file.seek(size := 0)
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as stream:
            while piece := stream.read(2**20):
                check_size(size := size + len(piece), limits)
                yield piece
    except InputError:
        raise
    except _DAMAGE as error:
        raise _damaged(error) from error


def _damaged(error: Exception) -> InputError:
    return InputError(f"The compressed file is damaged or cut short: {error}.")


def workbook_size(data: bytes) -> int:
    """The unzipped size of an unpacked file that is a workbook, or else 0."""
    if data.startswith(ZIP):
        return 1 + sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
    return len(data) if data.startswith(XLS) else 0


def _gunzip(data: bytes, limits: Limits) -> bytes:
    # The stream is measured before any of it is kept, so that a bomb takes no memory.
    size = sum(map(len, gunzipped(io.BytesIO(data), limits)))
    with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
        return stream.read(size)


def _unzip(data: bytes, limits: Limits) -> bytes | None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        check_size(sum(part.file_size for part in parts), limits)
        if _WORKBOOK_PARTS & set(archive.namelist()):
            return None
        files = [p for p in parts if not p.is_dir() and not p.filename.startswith("__MACOSX/")]
        if len(files) != 1:
            names = listed([file.filename for file in files]) or "none"
            raise InputError(f"A zip file must hold one table, but its files are {names}.")
        # zipfile bounds what it inflates at one go for these two methods only.
        if files[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("The zip file must use the usual compression method, deflate.")
        with archive.open(files[0]) as stream:
            return stream.read(files[0].file_size + 1)
