"""What workers on one machine share: its cores, and the compiled kernels."""

import fcntl
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import keynodes
from keynodes_service.logs import log_error

_compiling = threading.Lock()


def default_workers(cores: int) -> int:
    """Two at least, so that one long job blocks nobody. Threads use the cores beyond four."""
    return min(max(cores, 2), 4)


def load_kernels() -> None:
    """Done before a job is claimed, so that no job waits on a cold worker beside a warm one."""
    with _compiling:
        try:
            _load_kernels_once()
        except Exception as error:
            # Jobs then fail the same way, with the reason, instead of waiting for ever.
            log_error("kernels did not compile", error)


@cache
def _load_kernels_once() -> None:
    compile_kernels = keynodes.compile_kernels
    # One worker of an install compiles, and the others then find its cache. The lock is on a
    # file of the install itself, which works even where nothing there can be written.
    with Path(keynodes.__file__).open("rb") as install:
        with suppress(OSError):  # NFS locks only files that are open for writing.
            fcntl.flock(install, fcntl.LOCK_EX)
        compile_kernels()
