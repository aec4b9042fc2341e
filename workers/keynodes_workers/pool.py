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


class Pool(Children):
    def __init__(self, workers: int) -> None:
        self.waker = PipeWaker(*os.pipe())
        # Each worker writes a byte to the other end when it has finished with a job.
        self.reports, reporting = os.pipe()
        os.set_blocking(reporting, False)
        super().__init__(
            "keynodes_workers.embedded", workers, [self.waker.descriptors[0], reporting]
        )
