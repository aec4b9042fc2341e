"""A job's progress bar, on standard error if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keynodes_client.replies import Job


@contextmanager
def progress_bar(first_step: str) -> Iterator[Callable[[Job], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    with Progress(
        "{task.description}",
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        # Warnings pass through this console while the bar is up, and they quote the user's names.
        console=Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(first_step, total=None)

        def show(job: Job) -> None:
            if job["status"] == "queued":
                bar.update(task, description="Waiting for a worker")
            else:
                bar.update(task, description="Training", total=1, completed=job["progress"])

        yield show
