"""What workers on one machine share: its cores, and the compiled kernels."""

import fcntl
import math
import os
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path

import keynodes

_compiling = threading.Lock()


@cache
def usable_cores() -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # No such file, or a quota of "max".
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores or 1, math.ceil(quota / period))
    return cores or 1


def default_workers(cores: int) -> int:
    """Two at least, so that one long job blocks nobody. Threads use the cores beyond four."""
    return min(max(cores, 2), 4)


def load_kernels() -> None:
    with _compiling:
        _load_kernels_once()


def load_kernels_in_background() -> None:
    threading.Thread(target=load_kernels, name="compile", daemon=True).start()


@cache
def _load_kernels_once() -> None:
    compile_kernels = keynodes.compile_kernels
    # One worker of an install compiles, and the others then find its cache. The lock is on a
    # file of the install itself, which works even where nothing there can be written.
    with Path(keynodes.__file__).open("rb") as install:
        with suppress(OSError):  # NFS locks only files that are open for writing.
            fcntl.flock(install, fcntl.LOCK_EX)
        compile_kernels()
