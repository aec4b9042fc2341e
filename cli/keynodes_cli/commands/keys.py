"""`keynodes keys`. It works on the store itself, so it needs no key and no running server."""

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from keynodes_cli.arguments import Subparsers
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.store import add_data_dir, load_settings, open_database

if TYPE_CHECKING:
    from sqlalchemy import Connection


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "keys",
        help="create, list and revoke API keys",
        description="From the first key on, every route that touches data needs one.",
    )
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    create = actions.add_parser("create", help="print a new key, which cannot be shown again")
    create.add_argument("name", metavar="NAME", help="who or what will use it")
    create.add_argument("--role", choices=["predict", "train", "admin"], required=True)
    create.add_argument(
        "--project", default="default", help="the only one that it sees (default: %(default)s)"
    )
    listing = actions.add_parser("list", help="show each key's id, role, state, project and name")
    revoke = actions.add_parser("revoke", help="end a key, on every server within 2 s")
    revoke.add_argument("key", metavar="ID_OR_NAME")
    for action, run in ((create, _create), (listing, _list), (revoke, _revoke)):
        add_data_dir(action)
        action.set_defaults(run=run)


@contextmanager
def _transaction(options: argparse.Namespace) -> Iterator[Connection]:
    from keynodes.errors import KeynodesError

    try:
        with open_database(load_settings(options.data_dir)) as database:
            with database.write() as connection:
                yield connection
            # A key in the wrong folder's store protects nothing, so say which one this is.
            print(f"Database: {database.engine.url.database}", file=sys.stderr)
    except KeynodesError as error:
        raise CommandError(str(error)) from None


def _create(options: argparse.Namespace) -> None:
    from pydantic import ValidationError

    from keynodes_service.access.keys import KeyRequest, create_key

    try:
        request = KeyRequest(name=options.name, role=options.role, project=options.project)
    except ValidationError as error:
        if error.errors()[0]["loc"] == ("project",):
            rule = "up to 64 lower-case letters, digits and ._-, starting with a letter or a digit"
            raise CommandError(f"--project must be {rule}.", Exit.USAGE) from None
        raise CommandError("NAME must be 1 to 100 printable characters.", Exit.USAGE) from None
    with _transaction(options) as connection:
        key = create_key(connection, request)
    print(key.key)


def _list(options: argparse.Namespace) -> None:
    from keynodes_service.access.keys import list_keys

    with _transaction(options) as connection:
        keys = list_keys(connection)
    for key in keys:
        state = "revoked" if key.revoked_at else "active"
        made = f"{key.created_at:%Y-%m-%d}"
        print(f"{key.id}  {key.role:7}  {state:7}  {made}  {key.project:10}  {key.name}")


def _revoke(options: argparse.Namespace) -> None:
    from keynodes_service.access.keys import revoke_key

    with _transaction(options) as connection:
        key = revoke_key(connection, options.key)
    print(f"Revoked {key.id} ({key.name}).")
