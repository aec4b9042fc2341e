"""Compressed files. Each is measured as it expands, so a refusal takes little memory."""

import gzip
import io
import math
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import IO

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes.tables.formats.signatures import GZIP, ZIP, is_binary, is_json, is_parquet
from keynodes.tables.formats.sizes import (
    SPARE_ROWS,
    TextMeter,
    check_cells,
    check_rows,
    check_size,
    most_cells,
)
from keynodes.tables.names import listed

_WORKBOOK_PARTS = {"[Content_Types].xml", "content.xml"}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile)
_PIECE = 2**20
_UNMEASURED_BYTES = 2**24  # What expands to less is kept as it comes.
_USUAL_PARQUET_EXPANSION = 10
_FILLED_ROW = re.compile(rb"</(?:v|is)>\s*</c>(?:\s*<c [^>]*/>)*+\s*</row>")


def unpack(data: bytes, limits: Limits, most_rows: float = math.inf) -> bytes:
    """The file inside a gzip or zip file. A workbook stays zipped."""
    check_size(len(data), limits)
    for _ in range(3):
        if not data.startswith((GZIP, ZIP)) or not is_archive(file := io.BytesIO(data)):
            return data
        kept, size = [], 0
        for piece in (pieces := expanded(file, limits)):
            kept.append(piece)
            if (size := size + len(piece)) > _UNMEASURED_BYTES:
                size = measure(chain(kept, pieces), limits, most_rows)
                kept.clear()
                with _opened(file) as stream:
                    data = stream.read(size)
                break
        else:
            if size > most_rows:
                measure(kept, limits, most_rows)
            data = b"".join(kept)
    raise InputError("The file is compressed more than twice over.")


def is_archive(file: IO[bytes]) -> bool:
    """Whether it is gzip, or a zip file that is no workbook."""
    file.seek(0)
    top = file.read(len(ZIP))
    if top != ZIP:
        return top.startswith(GZIP)
    with _naming_damage(), zipfile.ZipFile(file) as archive:
        return _WORKBOOK_PARTS.isdisjoint(archive.namelist())


def expanded(file: IO[bytes], limits: Limits) -> Iterator[bytes]:
    size = 0
    with _opened(file) as stream:
        while piece := stream.read(_PIECE):
            check_size(size := size + len(piece), limits)
            yield piece


def measure(pieces: Iterable[bytes], limits: Limits, most_rows: float) -> int:
    """The size of a file that comes in pieces. Text with too many rows or cells is refused."""
    size, meter = 0, None
    for piece in pieces:
        if not size and not is_binary(piece):
            top = piece[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xfe\xff")
            meter = TextMeter(limits, most_rows, is_json=bool(is_json(top)))
        if meter:
            meter.add(piece)
        size += len(piece)
    return size


def expanded_bytes(file: bytes | IO[bytes]) -> int:
    """A quick estimate of a file's size once unpacked, from what it declares. It may be false."""
    file = io.BytesIO(file) if isinstance(file, bytes) else file
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    top, declared = file.read(4096), 0
    with suppress(*_DAMAGE):
        if top.startswith(GZIP):
            file.seek(-4, io.SEEK_END)
            declared = int.from_bytes(file.read(4), "little")
        elif top.startswith(ZIP):
            declared = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
        elif is_parquet(top):  # Its footer is safe to parse only in the child process.
            declared = _USUAL_PARQUET_EXPANSION * size
    return max(size, declared)


def check_workbook(data: bytes, limits: Limits, most_rows: float) -> None:
    """Refuses a workbook whose every table is too large, since a sheet is loaded whole."""
    check_size(size := expanded_bytes(data), limits)
    if not data.startswith(ZIP) or size < 20 * min(most_rows, most_cells(limits)):
        return
    with _naming_damage(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        shapes = [
            _sheet_shape(archive, part)
            for part in archive.infolist()
            if part.filename.startswith("xl/worksheets/") and _is_deflated(part)
        ]
    rows, cells = min((shape for shape in shapes if shape[0] > 10), default=(1, 0))
    check_rows(rows - SPARE_ROWS, most_rows)
    check_cells(rows, cells // rows, math.inf, limits)


def _sheet_shape(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> tuple[int, int]:
    """The rows and the cells that hold values."""
    rows = cells = 0
    with archive.open(part) as stream:
        while piece := stream.read(_PIECE):
            rows += len(_FILLED_ROW.findall(piece))
            cells += piece.count(b"</c>")
    return rows, cells


def _is_deflated(part: zipfile.ZipInfo) -> bool:
    """zipfile bounds what it inflates at one go for these two methods only."""
    return part.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@contextmanager
def _opened(file: IO[bytes]) -> Iterator[IO[bytes] | gzip.GzipFile]:
    file.seek(0)
    is_gzip = file.read(len(GZIP)) == GZIP
    file.seek(0)
    with _naming_damage(), gzip.open(file) if is_gzip else _only_member(file) as stream:
        yield stream


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    parts = archive.infolist()
    files = [p for p in parts if not p.is_dir() and not p.filename.startswith("__MACOSX/")]
    if len(files) != 1:
        names = listed([one.filename for one in files]) or "none"
        raise InputError(f"A zip file must hold one table, but its files are {names}.")
    if not _is_deflated(files[0]):
        raise InputError("The zip file must use the usual compression method, deflate.")
    return archive.open(files[0])


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"The compressed file is damaged or cut short: {error}.") from error
