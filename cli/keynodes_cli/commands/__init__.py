"""Commands that work through the HTTP API."""

from keynodes_cli.main import Subparsers


def register(subparsers: Subparsers) -> None:
    """Add each command's parser, with `set_defaults(run=function)`."""
