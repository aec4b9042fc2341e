"""The actions of `keynodes models` that show drift and track records."""

import argparse
from typing import TYPE_CHECKING

from keynodes_cli.arguments import Subparsers, add_model, whole_number
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import (
    format_number,
    format_share,
    local_time,
    print_deleted,
    print_json,
    print_line,
    print_table,
)

if TYPE_CHECKING:
    from keynodes_client import Client

_MAX_STEADY_INPUTS = 10


def register(actions: Subparsers) -> None:
    drift = add_command(actions, "drift", _drift, "compare a model's requests with its training")
    add_model(drift)
    drift.add_argument("--hours", type=whole_number(1, 24 * 366), metavar="N", help="default: 24")
    add_model(add_command(actions, "alerts", _alerts, "list the times that drift began"))
    webhook = add_command(actions, "webhook", _webhook, "show or set who is told of drift")
    webhook.add_argument("name", metavar="NAME")
    add = webhook.add_mutually_exclusive_group().add_argument
    add("address", nargs="?", metavar="URL", help="on one of KEYNODES_WEBHOOK_HOSTS")
    add("--delete", action="store_true", help="tell nobody")
    record = add_command(
        actions, "track-record", _track_record, "list recorded errors beside the promised one"
    )
    add_model(record)
    record.add_argument("--delete", metavar="ID", help="remove this entry")


def _drift(client: Client, options: argparse.Namespace) -> None:
    report = client.drift(options.model, hours=options.hours)
    if options.json:
        return print_json(report)
    print_line(f"{report['model']}: {report['rows']:,} rows since {local_time(report['since'])}")
    print_line()
    print_line(report["finding"])
    if inputs := report["inputs"]:
        shown = sum(one["drifted"] for one in inputs) + _MAX_STEADY_INPUTS
        print_line()
        print_table(
            ["input", "drift", "distance", "impact", "missing", "in training"],
            [
                [
                    one["name"],
                    one["kind"] and one["kind"].replace("_", " "),
                    format_share(one["distance"]),
                    format_share(one["impact"] if one["drifted"] else None),
                    format_share(one["missing"] or None),
                    format_share(one["training_missing"] if one["missing"] else None),
                ]
                for one in inputs[:shown]
            ],
        )
        if len(inputs) > shown:
            print_line(f"and {len(inputs) - shown:,} more")
    return None


def _alerts(client: Client, options: argparse.Namespace) -> None:
    alerts = list(client.drift_alerts(options.model))
    if options.json:
        return print_json(alerts)
    rows = [
        [local_time(one["created_at"]), one["webhook_status"], one["finding"]] for one in alerts
    ]
    return print_table(["time", "webhook", "finding"], rows)


def _webhook(client: Client, options: argparse.Namespace) -> None:
    if options.delete:
        client.delete_drift_webhook(options.name)
        return print_deleted(f"the webhook of {options.name}", as_json=options.json)
    if options.address is not None:
        client.set_drift_webhook(options.name, options.address)
    url = client.drift_webhook(options.name)
    return print_json({"url": url}) if options.json else print_line(url)


def _track_record(client: Client, options: argparse.Namespace) -> None:
    if options.delete is not None:
        client.delete_outcome(options.model, options.delete)
        return print_deleted(options.delete, as_json=options.json)
    record = list(client.track_record(options.model))
    if options.json:
        return print_json(record)
    metric = record[0]["metric"] if record else ""
    return print_table(
        ["time", "label", "rows", "variant", metric, "promised", "worse", "id"],
        [
            [
                local_time(one["created_at"]),
                one["label"],
                one["rows"],
                one["variant"],
                format_number(one["error"]),
                format_number(one["promised_error"]),
                "yes" if one["worse"] else "no",
                one["id"],
            ]
            for one in record
        ],
    )
