"""Spares Python's garbage collector the objects that a process makes while it starts."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused(*, freeze: bool) -> Iterator[None]:
    """With `freeze`, as after imports, no later collection looks through what now exists."""
    gc.disable()
    try:
        yield
    finally:
        if freeze:
            gc.freeze()
        gc.enable()
