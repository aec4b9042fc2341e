"""`keynodes train`."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from keynodes_cli.arguments import (
    Subparsers,
    add_read_options,
    read_options,
    table_file,
    without_unset,
)
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import print_json, print_line, print_notice
from keynodes_cli.terminal.progress import progress_bar
from keynodes_cli.terminal.report import show_model

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.options import JobOptions
    from keynodes_client.replies import Job, Model


def register(subparsers: Subparsers) -> None:
    summary = "train on a table, and show the inputs that matter"
    parser = add_command(subparsers, "train", _train, summary, creates_store=True)
    parser.usage = "%(prog)s FILE --target COLUMN [options]"
    add = parser.add_argument
    add("file", type=table_file, metavar="FILE", help="CSV, xlsx, Parquet or JSON; - for stdin")

    def columns(add: Callable[..., object], flag: str, summary: str, **more: object) -> None:
        add(flag, nargs="+", action="extend", metavar="COLUMN", help=summary, **more)

    add = parser.add_argument_group("the job").add_argument
    add(
        "--target",
        required=True,
        action="append",
        metavar="COLUMN",
        help="the column to predict; repeat it for several numbers",
    )
    add("--model", metavar="NAME", help="its name (default: from the file and the target)")
    add("--task", choices=["regression", "classification", "forecasting"])
    add("--effort", choices=["fast", "balanced", "best"], help="default: balanced")
    columns(add, "--inputs", "use exactly these columns")
    columns(add, "--ignore", "leave these columns out")
    columns(add, "--categorical", "read these columns as categories")
    add("--validation-group", metavar="COLUMN", help="rows that share its value stay together")
    add("--validation-time", metavar="COLUMN", help="validate on later rows")
    add("--seed", type=int, metavar="N", help="the same seed gives the same model")
    add("--time-limit", type=float, metavar="SECONDS", help="then keep the best so far")
    add("--continue-from", metavar="MODEL", help="go on training this model")
    add(
        "--algorithm",
        type=_setting,
        action="append",
        metavar="FIELD=VALUE",
        help="such as preset=improved or hidden_nodes=8; may be repeated",
    )
    add("--webhook-url", metavar="URL", help="told when the job ends")
    add("--no-wait", action="store_true", help="print the job's id and leave it to the service")

    add = parser.add_argument_group("key nodes").add_argument
    add("--extract", action=argparse.BooleanOptionalAction, help="default: yes, unless fast")
    add("--tolerance", type=float, metavar="SHARE", help="error to give up for fewer inputs")
    add("--threshold", type=float, metavar="SHARE", help="of the contribution, for the first cut")
    add("--sizes", type=int, nargs="+", action="extend", metavar="K", help="also train top-K")
    columns(add, "--keep", "never drop these inputs")
    add(
        "--cost",
        type=_cost,
        action="append",
        metavar="COLUMN=COST",
        help="what measuring it costs (default: 1); may be repeated",
    )

    add = parser.add_argument_group("forecasting").add_argument
    add("--time", metavar="COLUMN", help="the column of times")
    add("--horizon", type=int, metavar="STEPS", help="how far to forecast")
    add("--series", metavar="COLUMN", help="tells several series apart")
    columns(add, "--covariates", "columns whose values are known ahead")
    add_read_options(parser)


def _train(client: "Client", options: argparse.Namespace) -> None:
    target = options.target[0] if len(options.target) == 1 else options.target
    read, fields = read_options(options), _job_options(options)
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


def _wait_or_cancel(
    client: "Client", job: "Job", progress: Callable[["Job"], None] | None
) -> "Model":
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


def _job_options(options: argparse.Namespace) -> "JobOptions":
    fields = without_unset(
        model=options.model,
        task=options.task,
        effort=options.effort,
        inputs=options.inputs,
        ignore=options.ignore,
        categorical=options.categorical,
        validation=without_unset(group=options.validation_group, time=options.validation_time),
        seed=options.seed,
        time_limit_seconds=options.time_limit,
        continue_from=options.continue_from,
        algorithm=dict(options.algorithm or ()),
        webhook_url=options.webhook_url,
        key_nodes=without_unset(
            extract=options.extract,
            tolerance=options.tolerance,
            threshold=options.threshold,
            sizes=options.sizes,
            keep=options.keep,
            costs=dict(options.cost or ()),
        ),
        forecast=without_unset(
            time=options.time,
            horizon=options.horizon,
            series=options.series,
            covariates=options.covariates,
        ),
    )
    return cast("JobOptions", fields)


def _setting(text: str) -> tuple[str, object]:
    """The value is JSON, or else a word."""
    field, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must look like hidden_nodes=8")
    try:
        return field, json.loads(value)
    except ValueError:
        return field, value


def _cost(text: str) -> tuple[str, float]:
    column, _, cost = text.rpartition("=")
    with suppress(ValueError):
        if column:
            return column, float(cost)
    raise argparse.ArgumentTypeError("must look like cement=2.5")
