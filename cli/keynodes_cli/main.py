"""The `keynodes` command. Each subcommand imports what it needs only when it runs."""

import argparse
import os
import sys
from collections.abc import Sequence

from keynodes_cli.commands import jobs, keys, models, predict, serve, train, worker
from keynodes_cli.errors import CommandError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="keynodes",
        description="Train networks that size themselves, find the inputs that matter, "
        "and serve predictions.",
    )
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (serve, train, predict, models, jobs, keys, worker):
        module.register(subparsers)
    options = parser.parse_args(arguments)
    # Before NumPy loads: our own threads share out the cores, and BLAS's would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return int(options.run(options) or 0)
    except CommandError as error:
        print(f"keynodes: {error}", file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 130


class _ShowVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"keynodes {version('keynodes')}")
        parser.exit()
