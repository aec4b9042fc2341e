"""The embedded pool: worker processes that sleep on one pipe. Each byte wakes one of them."""

import os
import select
from contextlib import suppress

from keynodes_workers.children import Children


class PipeWaker:
    def __init__(self, read_end: int, write_end: int) -> None:
        self.descriptors = read_end, write_end
        os.set_blocking(write_end, False)

    def wake(self, job_id: str) -> None:
        self._write(1)

    def remind(self, queued: int) -> None:
        unread, _, _ = select.select(self.descriptors[:1], [], [], 0)
        if not unread:
            self._write(queued)

    def _write(self, count: int) -> None:
        with suppress(BlockingIOError):  # A full pipe holds wake-ups enough.
            os.write(self.descriptors[1], b"." * count)


def embedded_pool(workers: int) -> tuple[Children, PipeWaker]:
    read_end, write_end = os.pipe()
    return Children("keynodes_workers.embedded", workers, [read_end]), PipeWaker(
        read_end, write_end
    )
