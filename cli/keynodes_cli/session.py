"""What every command does around its own work: reach a service, and turn errors into exit codes."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from keynodes.garbage import collector_paused
from keynodes_cli.arguments import Subparsers
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.store import load_settings
from keynodes_cli.terminal.output import printable, warn

if TYPE_CHECKING:
    from keynodes_client import Client

Action = Callable[["Client", argparse.Namespace], None]


def add_command(
    subparsers: Subparsers, name: str, action: Action, summary: str, *, creates_store: bool = False
) -> argparse.ArgumentParser:
    """Only a command that `creates_store` something makes a data folder where there is none."""
    parser = subparsers.add_parser(
        name,
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        # An option added later must not change what a script's abbreviation meant.
        allow_abbrev=False,
    )
    # No defaults, or `jobs --json show ID` would lose the flag to the default of `show`.
    add = parser.add_argument_group("connection", argument_default=argparse.SUPPRESS).add_argument
    add("--url", help="a running service (default: $KEYNODES_URL)")
    add("--key", help="its API key (default: $KEYNODES_KEY)")
    add(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="with no URL, work on this folder (default: $KEYNODES_DATA_DIR, or ./keynodes-data)",
    )
    parser.add_argument(
        "--json", action="store_true", default=argparse.SUPPRESS, help="print JSON, for scripts"
    )
    parser.set_defaults(run=partial(_run, action, creates_store))
    return parser


def _run(action: Action, creates_store: bool, options: argparse.Namespace) -> int:
    defaults = {"url": None, "key": None, "json": False, "data_dir": None}
    options = argparse.Namespace(**defaults | vars(options))
    if options.url is not None and (options.data_dir or not options.url):
        raise CommandError("Give --url an address, or give --data-dir, but not both.", Exit.USAGE)
    if options.data_dir is None:
        options.url = options.url or os.environ.get("KEYNODES_URL") or None
    # httpx would load click and rich for a command line of its own, which is half of its import.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

    from keynodes_client import errors

    codes = {
        errors.InvalidInput: Exit.REFUSED,
        errors.Conflict: Exit.REFUSED,
        errors.NotFound: Exit.NOT_FOUND,
        errors.AccessDenied: Exit.DENIED,
        errors.Unavailable: Exit.UNAVAILABLE,
        errors.Unreachable: Exit.UNAVAILABLE,
        errors.JobFailed: Exit.NO_MODEL,
    }
    try:
        with _connect(options, creates_store) as client:
            action(client, options)
            sys.stdout.flush()
    except errors.ClientError as error:
        code = codes.get(type(error), Exit.OTHER)
        hint = " Set KEYNODES_KEY, or give --key." if code == Exit.DENIED else ""
        raise CommandError(printable(f"{error}{hint}"), code) from None
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python must not flush to it again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.BROKEN_PIPE
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        raise CommandError(printable(cause)) from None
    except ValueError as error:
        raise CommandError(printable(str(error)), Exit.USAGE) from None
    return 0


@contextmanager
def _connect(options: argparse.Namespace, creates_store: bool) -> Iterator[Client]:
    from keynodes_client import Client

    if options.url:
        with Client(options.url, options.key, on_warning=warn) as client:
            yield client
        return
    if options.key:
        raise CommandError("--key is for a service, so give its --url too.", Exit.USAGE)
    settings = load_settings(options.data_dir)
    if not (creates_store or settings.database_url or settings.data_dir.expanduser().is_dir()):
        raise CommandError(
            f"There is no data folder at {printable(str(settings.data_dir.absolute()))}. "
            "Train a model first, or give --data-dir or --url.",
            Exit.NOT_FOUND,
        )

    with collector_paused(freeze=True):
        from keynodes_cli.local import local_service

    atexit.register(gc.freeze)  # the exit frees everything anyway
    # A job here ends with this process, so it is cancelled rather than left to look alive.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        local_service(settings) as service,
        Client(service.url, service.key, on_warning=warn) as client,
    ):
        yield client
