"""`keynodes jobs`, `keynodes datasets` and `keynodes audit`."""

import argparse
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from keynodes_cli.arguments import Subparsers, whole_number
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import (
    RightAligned,
    format_number,
    local_time,
    print_deleted,
    print_json,
    print_notice,
    print_table,
)
from keynodes_cli.terminal.progress import progress_bar
from keynodes_cli.terminal.report import show_model

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.replies import Job


def register(subparsers: Subparsers) -> None:
    jobs = add_command(subparsers, "jobs", _list, "list, follow and cancel training jobs")
    jobs.add_argument("--status", choices=["queued", "running", "succeeded", "failed", "cancelled"])
    jobs.add_argument("--model", metavar="NAME", help="only those that train this model")
    actions = jobs.add_subparsers(title="actions", metavar="[ACTION]")
    for name, action, summary in (
        ("show", _show, "show a job"),
        ("wait", _wait, "wait for a job, and show its model"),
        ("cancel", _cancel, "end a job, with no model"),
        ("delete", _delete, "forget a job that has ended; its model stays"),
    ):
        add_command(actions, name, action, summary).add_argument("id", metavar="ID")

    datasets = add_command(subparsers, "datasets", _list_datasets, "list and delete stored tables")
    actions = datasets.add_subparsers(title="actions", metavar="[ACTION]")
    for name, action, summary in (
        ("show", _show_dataset, "show how each column was read"),
        ("delete", _delete_dataset, "delete a table; its models keep working"),
    ):
        add_command(actions, name, action, summary).add_argument("id", metavar="ID")
    datasets.add_argument("--search", metavar="TEXT", help="only those whose name has this in it")
    audit = add_command(subparsers, "audit", _list_audit, "list which key did what")
    audit.add_argument("--action", help="such as alias.moved")
    audit.add_argument("--subject", help="a dataset's or a job's id, or a model")
    for parser in (jobs, datasets, audit):
        parser.add_argument(
            "--limit",
            type=whole_number(1, 10**9),
            default=20,
            metavar="N",
            help="list the newest N (default: %(default)s)",
        )


def _newest[Item](items: Iterator[Item], limit: int) -> list[Item]:
    newest = list(islice(items, limit + 1))
    if len(newest) > limit:
        print_notice(f"These are the newest {limit}; --limit shows more.")
    return newest[:limit]


def _list(client: Client, options: argparse.Namespace) -> None:
    jobs = _newest(client.jobs(status=options.status, model=options.model), options.limit)
    print_json(jobs) if options.json else _print_jobs(jobs)


def _show(client: Client, options: argparse.Namespace) -> None:
    job = client.job(options.id)
    print_json(job) if options.json else _print_jobs([job])


def _wait(client: Client, options: argparse.Namespace) -> None:
    with progress_bar("Waiting") as show:

        def progress(job: Job) -> None:
            if job["status"] == "queued" and not options.url:
                raise CommandError(
                    "The job is queued for `keynodes serve`. Start it, and give its --url.",
                    Exit.UNAVAILABLE,
                )
            if show:
                show(job)

        model = client.wait(options.id, progress=progress)
    show_model(client, model, as_json=options.json)


def _cancel(client: Client, options: argparse.Namespace) -> None:
    job = client.cancel(options.id)
    print_json(job) if options.json else _print_jobs([job])


def _delete(client: Client, options: argparse.Namespace) -> None:
    client.delete_job(options.id)
    print_deleted(options.id, as_json=options.json)


def _print_jobs(jobs: list[Job]) -> None:
    print_table(
        ["id", "status", "progress", "model", "submitted", "error"],
        [
            [
                job["id"],
                job["status"],
                RightAligned(f"{job['progress']:.0%}"),
                job["model_name"] + (f"@{job['model']['version']}" if job["model"] else ""),
                local_time(job["created_at"]),
                job["error"],
            ]
            for job in jobs
        ],
    )


def _list_datasets(client: Client, options: argparse.Namespace) -> None:
    datasets = _newest(client.datasets(search=options.search), options.limit)
    if options.json:
        return print_json(datasets)
    return print_table(
        ["id", "name", "rows", "columns", "stored"],
        [
            [
                one["id"],
                one["name"],
                one["rows"],
                one["column_count"],
                local_time(one["created_at"]),
            ]
            for one in datasets
        ],
    )


def _list_audit(client: Client, options: argparse.Namespace) -> None:
    events = _newest(client.audit(action=options.action, subject=options.subject), options.limit)
    if options.json:
        return print_json(events)
    return print_table(
        ["time", "key", "action", "subject"],
        [[local_time(e["time"]), e["key_name"], e["action"], e["subject"]] for e in events],
    )


def _show_dataset(client: Client, options: argparse.Namespace) -> None:
    dataset = client.dataset(options.id)
    if options.json:
        return print_json(dataset)
    return print_table(
        ["column", "type", "missing", "min", "mean", "max", "levels"],
        [
            [
                *(column["name"], column["type"], column["missing"]),
                column["earliest"] or format_number(column["min"]),
                format_number(column["mean"]),
                column["latest"] or format_number(column["max"]),
                column["level_count"],
            ]
            for column in dataset["columns"]
        ],
    )


def _delete_dataset(client: Client, options: argparse.Namespace) -> None:
    client.delete_dataset(options.id)
    print_deleted(options.id, as_json=options.json)
