"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


@contextmanager
def writing(output: str | os.PathLike[str] | BinaryIO) -> Iterator[BinaryIO]:
    """A file to write to. If the block fails, what was at that path stays as it was."""
    if not isinstance(output, str | os.PathLike):
        yield output
        return
    path = Path(output).expanduser()
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".keynodes-{uuid4().hex}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(output)
        raise
    finally:
        draft.unlink(missing_ok=True)
