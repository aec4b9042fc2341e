"""The actions of `keynodes models` that promote a version, try it first, or go back."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keynodes_cli.arguments import Subparsers, add_model, add_read_options, read_options, table_file
from keynodes_cli.session import Action, add_command
from keynodes_cli.terminal.output import (
    local_time,
    print_deleted,
    print_json,
    print_line,
    print_table,
)

if TYPE_CHECKING:
    from keynodes_client import Client
    from keynodes_client.replies import Alias

_FORCE = "even if it needs columns that callers do not send"
_TABLE = "a table with the target, or a dataset's id"


def register(actions: Subparsers) -> None:
    def on_alias(name: str, action: Action, summary: str) -> argparse.ArgumentParser:
        parser = add_command(actions, name, action, summary)
        parser.add_argument("name", metavar="NAME")
        parser.add_argument("alias", metavar="ALIAS")
        return parser

    alias = add_command(actions, "alias", _alias, "point NAME@ALIAS at a version")
    add_model(alias)
    alias.add_argument("alias", metavar="ALIAS", help="such as production")
    alias.add_argument("--force", action="store_true", help=_FORCE)
    alias.add_argument("--gate", metavar="FILE", help=f"only if no worse on this: {_TABLE}")
    compare = add_command(actions, "compare", _compare, "see whether a model is worse than another")
    add_model(compare)
    compare.add_argument("previous", metavar="PREVIOUS", help="such as NAME@production")
    compare.add_argument("gate", metavar="FILE", help=_TABLE)
    for parser in (alias, compare):
        add = parser.add_argument
        add("--tolerance", type=float, metavar="SHARE", help="0.05 allows an error 5%% higher")
        add("--variant", help="compare only this one")
        add_read_options(parser)
    on_alias("unalias", _unalias, "delete an alias; its version stays")
    on_alias("history", _history, "list where an alias has pointed")
    add = on_alias("rollback", _rollback, "undo an alias's last move").add_argument
    add("--from-version", type=int, metavar="N", help="only if it points at this version")
    add("--force", action="store_true", help=_FORCE)
    shadow = on_alias("shadow", _shadow, "show, start or end an alias's shadow")
    add = shadow.add_mutually_exclusive_group().add_argument
    add("--version", type=int, metavar="N", help="have this version answer its requests too")
    add("--delete", action="store_true", help="end it")
    shadow.add_argument("--share", type=float, help="of the requests (default: 0.1)")


@contextmanager
def _dataset(client: Client, options: argparse.Namespace) -> Iterator[str | None]:
    """The id of the dataset that `gate` names. A file is stored only while the block runs."""
    from keynodes_client import ClientError

    given = options.gate
    if given is None or (_is_id(given) and not Path(given).exists()):
        yield given
        return
    try:
        dataset = client.upload(table_file(given), read=read_options(options))
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"FILE: {error}.") from None
    try:
        yield dataset["id"]
    finally:
        with suppress(ClientError):
            client.delete_dataset(dataset)


def _is_id(text: str) -> bool:
    return len(text) == 24 and set(text) <= set("0123456789abcdef")


def _judging(options: argparse.Namespace) -> dict[str, Any]:
    return {"tolerance": options.tolerance, "variant": options.variant}


def _alias(client: Client, options: argparse.Namespace) -> None:
    with _dataset(client, options) as gate:
        moved = client.set_alias(
            options.model, options.alias, force=options.force, gate=gate, **_judging(options)
        )
    _print_move(moved, as_json=options.json)


def _compare(client: Client, options: argparse.Namespace) -> None:
    with _dataset(client, options) as dataset:
        assert dataset
        found = client.compare(options.model, options.previous, dataset, **_judging(options))
    print_json(found) if options.json else print_line(found["finding"])


def _rollback(client: Client, options: argparse.Namespace) -> None:
    moved = client.rollback(
        options.name, options.alias, from_version=options.from_version, force=options.force
    )
    _print_move(moved, as_json=options.json)


def _print_move(moved: Alias, *, as_json: bool) -> None:
    if as_json:
        return print_json(moved)
    if moved["gate"]:
        print_line(moved["gate"]["finding"])
    before = f" It was version {moved['previous_version']}." if moved["previous_version"] else ""
    return print_line(f"{moved['name']}@{moved['alias']} is version {moved['version']}.{before}")


def _unalias(client: Client, options: argparse.Namespace) -> None:
    client.delete_alias(options.name, options.alias)
    print_deleted(f"{options.name}@{options.alias}", as_json=options.json)


def _history(client: Client, options: argparse.Namespace) -> None:
    moves = list(client.alias_history(options.name, options.alias))
    if options.json:
        return print_json(moves)
    return print_table(
        ["time", "action", "from", "to", "key", "gate"],
        [
            [
                local_time(one["created_at"]),
                one["action"].replace("_", " "),
                one["previous_version"],
                one["version"],
                one["key_name"],
                one["gate"] and f"error {one['gate']['variants'][0]['change']:+.1%}",
            ]
            for one in moves
        ],
    )


def _shadow(client: Client, options: argparse.Namespace) -> None:
    name, alias, version = options.name, options.alias, options.version
    if options.delete:
        client.delete_shadow(name, alias)
        return print_deleted(f"the shadow of {name}@{alias}", as_json=options.json)
    if version is None and options.share is None:
        shadow = client.shadow(name, alias)
    else:
        version = client.shadow(name, alias)["version"] if version is None else version
        share = {} if options.share is None else {"share": options.share}
        shadow = client.set_shadow(f"{name}@{version}", alias, **share)
    return print_json(shadow) if options.json else print_line(shadow["finding"])
