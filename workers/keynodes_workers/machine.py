"""What workers on one machine share: its cores, and the compiled kernels."""

import fcntl
import threading
from functools import cache
from pathlib import Path

import keynodes
from keynodes.garbage import collector_paused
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
@collector_paused(freeze=False)  # collecting would take a sixth of the compiler's time
def _load_kernels_once() -> None:
    from keynodes import warm_up

    # Each half is compiled by one worker of an install, and the others then find its cache. The
    # locks are on files of the install itself, which works even where nothing can be written.
    halves = {
        warm_up.__file__: warm_up.compile_training,
        keynodes.__file__: warm_up.compile_the_rest,
    }
    for waiting in fcntl.LOCK_NB, 0:  # first those that no other worker has taken
        for file in list(halves):
            with Path(file).open("rb") as install:
                try:
                    fcntl.flock(install, fcntl.LOCK_EX | waiting)
                except BlockingIOError:
                    continue
                except OSError:  # NFS locks only files that are open for writing.
                    pass
                halves.pop(file)()
