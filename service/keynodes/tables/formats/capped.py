"""Parses a workbook or a Parquet file in a process of its own, under a memory cap.

A few kilobytes of either can stand for terabytes, and their parsers abort the process when memory
runs out. This file is run as a script, with the bytes on standard input; to start quickly it
imports nothing of the package.
"""

import io
import os
import sys
from datetime import timedelta
from typing import IO, Any, NoReturn

import orjson

REFUSED, TOO_LARGE, UNWRITTEN = 3, 4, 5
_BATCH_CELLS = 2**19


def fail(status: int, message: str) -> NoReturn:
    sys.stderr.buffer.write(message.encode(errors="replace"))
    sys.stderr.flush()
    os._exit(status)  # A usual exit would wait for the parser's threads.


def check_shape(rows: int, columns: int, job: dict[str, Any]) -> None:
    if columns > job["columns"] or rows * columns > job["cells"]:
        fail(
            TOO_LARGE,
            f"it has {rows:,} rows of {columns:,} columns, and the limits are "
            f"{job['columns']:,} columns and {job['cells']:,} cells",
        )


def workbook(file: IO[bytes], job: dict[str, Any]) -> None:
    """Writes a line of JSON about the sheet, then one for each of its columns."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if (wanted := job["sheet"]) is None:
        choices = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    else:
        choices = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        choices += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not choices:
            fail(REFUSED, f"it has no `sheet` {wanted!r}, only {', '.join(map(repr, names[:20]))}")
        del choices[1:]
    # The first sheet that is more than a few notes, or else the fullest.
    loaded = []
    for name in choices:
        loaded.append(sheet := book.get_sheet_by_name(name, load_merged_cells=False))
        if sheet.width > 1 and sheet.height > 10:
            break
    sheet = max(loaded, key=lambda sheet: (sheet.width > 1, sheet.height))
    check_shape(sheet.height, sheet.width, job)
    about = {"sheet": sheet.name, "sheets": names, "top": (sheet.start or (0, 0))[0]}
    sys.stdout.buffer.write(orjson.dumps(about) + b"\n")
    for column in zip(*sheet.to_python(empty_as_none=True), strict=True):
        # A workbook keeps every number as a float.
        cells = [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell
            for cell in column
        ]
        sys.stdout.buffer.write(orjson.dumps(cells, default=timedelta.total_seconds) + b"\n")


def parquet(file: IO[bytes], job: dict[str, Any]) -> None:
    """Writes batches of rows as uncompressed Arrow, each after its length."""
    import polars as pl

    if file.seekable():
        file.seek(0)
    scan = pl.scan_parquet(file if file.seekable() else file.read())
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    check_shape(rows, columns, job)
    batch_rows = max(_BATCH_CELLS // max(columns, 1), 100)
    batches = scan.collect_batches(chunk_size=batch_rows) if rows > batch_rows else [scan.collect()]
    size = 0
    for batch in batches:
        text = batch.select(pl.col(pl.String, pl.Binary).cast(pl.Binary).bin.size().cast(pl.Int64))
        size += max(int(batch.estimated_size()), sum(int(column.sum()) for column in text))
        if size > job["bytes"]:
            fail(TOO_LARGE, f"it is over the limit of {job['bytes']:,} bytes after decompression")
        data = batch.write_ipc_stream(None, compat_level=pl.CompatLevel.newest()).getbuffer()
        try:
            sys.stdout.buffer.writelines([len(data).to_bytes(8), data])
            sys.stdout.buffer.flush()
        except OSError as error:
            fail(UNWRITTEN, f"\n{error.strerror}")


def main() -> None:
    job = orjson.loads(sys.argv[1])
    if sys.platform == "linux":
        import resource

        _, hard = resource.getrlimit(resource.RLIMIT_DATA)
        memory = job["memory"] if hard == resource.RLIM_INFINITY else min(job["memory"], hard)
        resource.setrlimit(resource.RLIMIT_DATA, (memory, hard))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        {"workbook": workbook, "parquet": parquet}[job["format"]](sys.stdin.buffer, job)
    except SystemExit:
        raise
    except MemoryError:
        sys.exit(TOO_LARGE)
    except BaseException as error:  # A parser's panic is not an Exception.
        if "Cell limit exceeded" in str(error):
            sys.exit(TOO_LARGE)
        fail(REFUSED, f"\nit is damaged, locked or of another kind ({str(error)[:200]!r})")


if __name__ == "__main__":
    main()
