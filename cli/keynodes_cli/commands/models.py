"""`keynodes models` and `keynodes export`."""

import argparse
import re
import sys
from typing import TYPE_CHECKING

from keynodes_cli.arguments import Subparsers, add_model, add_read_options, read_options, table_file
from keynodes_cli.commands import aliases, monitoring
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.session import add_command
from keynodes_cli.terminal.output import (
    local_time,
    print_deleted,
    print_json,
    print_line,
    print_table,
)
from keynodes_cli.terminal.report import print_errors, print_saved, show_model

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.replies import ModelSummary


def register(subparsers: Subparsers) -> None:
    models = add_command(subparsers, "models", _list, "list, show and manage models")
    actions = models.add_subparsers(title="actions", metavar="[ACTION]")
    add_model(add_command(actions, "show", _show, "show a model's key nodes and errors"))
    versions = add_command(actions, "versions", _versions, "list a model's versions")
    versions.add_argument("name", metavar="NAME")
    add_model(add_command(actions, "delete", _delete, "delete NAME@3, or every version of NAME"))
    evaluate = add_command(actions, "evaluate", _evaluate, "measure a model on another table")
    add_model(evaluate)
    evaluate.add_argument("file", type=table_file, metavar="FILE", help="with the target's column")
    add = evaluate.add_argument
    add("--record", action="store_true", help="add the error to the version's track record")
    add("--label", help="with --record: such as March")
    add("--variant", help="with --record: the one to judge (default: the one that answers FILE)")
    add_read_options(evaluate)
    monitoring.register(actions)
    aliases.register(actions)
    importing = add_command(
        actions, "import", _import, "store an exported model", creates_store=True
    )
    importing.add_argument("file", type=table_file, metavar="FILE")
    importing.add_argument("--name", help="default: imported-TARGET")

    export = add_command(subparsers, "export", _export, "save a model as a file")
    add_model(export)
    add = export.add_argument
    add("-o", "--output", metavar="FILE", help="default: NAME-VERSION.FORMAT; - for stdout")
    add("--format", choices=["keynodes", "onnx"], help="default: onnx for a FILE so named")
    add("--variant", help="for ONNX: key, full or top-K")


def _list(client: Client, options: argparse.Namespace) -> None:
    _print_models(list(client.models()), as_json=options.json, all_aliases=True)


def _versions(client: Client, options: argparse.Namespace) -> None:
    _print_models(list(client.versions(options.name)), as_json=options.json, all_aliases=False)


def _print_models(models: list[ModelSummary], *, as_json: bool, all_aliases: bool) -> None:
    if as_json:
        return print_json(models)
    return print_table(
        ["model", "task", "stored", "aliases"],
        [
            [
                f"{one['name']}@{one['version']}",
                one["task"],
                local_time(one["created_at"]),
                " ".join(
                    alias if version == one["version"] else f"{alias}={version}"
                    for alias, version in one["aliases"].items()
                    if version == one["version"] or all_aliases
                ),
            ]
            for one in models
        ],
    )


def _show(client: Client, options: argparse.Namespace) -> None:
    show_model(client, client.model(options.model), as_json=options.json)


def _delete(client: Client, options: argparse.Namespace) -> None:
    client.delete_model(options.model)
    print_deleted(options.model, as_json=options.json)


def _evaluate(client: Client, options: argparse.Namespace) -> None:
    evaluation = client.evaluate(
        options.model,
        options.file,
        record=options.record,
        label=options.label,
        variant=options.variant,
        read=read_options(options),
    )
    if options.json:
        return print_json(evaluation)
    print_line(f"On {evaluation['rows']:,} rows:")
    print_errors(evaluation["variants"], evaluation["baseline"])
    if recorded := evaluation["recorded"]:
        print_line()
        print_line(recorded["finding"])
    return None


def _import(client: Client, options: argparse.Namespace) -> None:
    model = client.import_model(options.file, name=options.name)
    print_json(model) if options.json else print_line(f"Stored {model['name']}@{model['version']}.")


def _export(client: Client, options: argparse.Namespace) -> None:
    model, output = options.model, options.output
    if output == "-":
        if options.json or sys.stdout.isatty():
            raise CommandError("`-o -` needs a pipe or a file, and no --json.", Exit.USAGE)
        client.export(model, sys.stdout.buffer, format=options.format, variant=options.variant)
        return
    if output is None:
        model = client.model(model)
        parts = (model["name"], model["version"], options.variant)
        # The service chose the name, so it must not be able to choose the folder.
        stem = re.sub(r"[^\w.-]", "_", "-".join(map(str, filter(None, parts))))
        output = f"{stem}.{options.format or 'keynodes'}"
    saved = client.export(model, output, format=options.format, variant=options.variant)
    print_saved(saved, output, as_json=options.json)
