"""`keynodes serve`."""

import argparse

from keynodes_cli.arguments import Subparsers, whole_number
from keynodes_cli.store import add_data_dir, load_settings


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "serve",
        help="run the service",
        description="Run the API and the dashboard. Without KEYNODES_BROKER_URL, workers too.",
    )
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="any but a loopback address needs an API key to exist (default: %(default)s)",
    )
    parser.add_argument(
        "--port",
        type=whole_number(0, 65_535),
        default=8000,
        help="0 picks a free one (default: %(default)s)",
    )
    add_data_dir(parser)
    parser.add_argument(
        "--workers",
        type=whole_number(0, 256),
        metavar="N",
        help="how many jobs train at once (default: one a core, from 2 to 4)",
    )
    parser.add_argument(
        "--processes",
        type=whole_number(1, 256),
        default=1,
        metavar="N",
        help="how many processes answer requests on the port (default: %(default)s)",
    )
    parser.add_argument(
        "--demo", action="store_true", help="train on a generated example, then keep serving"
    )
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> None:
    settings = load_settings(options.data_dir)

    from keynodes_cli.serving import serve

    serve(
        settings,
        host=options.host,
        port=options.port,
        workers=options.workers,
        processes=options.processes,
        demo=options.demo,
    )
