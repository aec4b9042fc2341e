"""`keynodes train`."""

import argparse
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from keynodes_cli.arguments import (
    Subparsers,
    add_read_options,
    read_options,
    table_file,
)
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.job_flags import add_job_flags, job_options
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import print_json, print_line, print_notice
from keynodes_cli.terminal.progress import progress_bar
from keynodes_cli.terminal.report import show_model

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.replies import Job, Model


def register(subparsers: Subparsers) -> None:
    summary = "train on a table, and show the inputs that matter"
    parser = add_command(subparsers, "train", _train, summary, creates_store=True)
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    add = parser.add_argument
    add("file", type=table_file, metavar="FILE", help="CSV, xlsx, Parquet or JSON; - for stdin")

    add_job_flags(parser)
    add_read_options(parser)


def _train(client: Client, options: argparse.Namespace) -> None:
    target = options.target[0] if len(options.target) == 1 else options.target
    read, fields = read_options(options), job_options(options)
    if options.no_wait:
        if not options.url:
            raise CommandError(
                "--no-wait needs a service to go on with the job: --url.", Exit.USAGE
            )
        job = client.start(options.file, target, read=read, **fields)
        print_json(job) if options.json else print_line(job["id"])
        return
    with progress_bar("Reading the table") as progress:
        job = client.start(options.file, target, read=read, **fields)
        model = _wait_or_cancel(client, job, progress)
    show_model(client, model, as_json=options.json)


def _wait_or_cancel(client: Client, job: Job, progress: Callable[[Job], None] | None) -> Model:
    """Unlike `Client.train`, this says what has become of a job that it leaves."""
    from keynodes_client import ClientError, Unavailable, Unreachable

    try:
        return client.wait(job, progress=progress)
    except (KeyboardInterrupt, Unreachable, Unavailable) as error:
        outcome = f"was left as it is: see `keynodes jobs show {job['id']}`"
        if isinstance(error, KeyboardInterrupt):
            with suppress(ClientError):
                client.cancel(job)
                outcome = "was cancelled"
        print_notice(f"Job {job['id']} {outcome}.")
        raise
