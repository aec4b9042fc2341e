"""`keynodes worker`."""

import argparse
from typing import TYPE_CHECKING

from keynodes_cli.arguments import Subparsers, whole_number
from keynodes_cli.errors import CommandError, Exit
from keynodes_cli.store import add_data_dir, load_settings, open_database

if TYPE_CHECKING:
    from keynodes_service.settings import Settings


def register(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "worker",
        help="run a Celery worker for a cluster",
        description="Train jobs from KEYNODES_DATABASE_URL, woken through KEYNODES_BROKER_URL.",
    )
    parser.add_argument(
        "--workers",
        "--concurrency",
        type=whole_number(1, 256),
        metavar="N",
        help="how many jobs train at once (default: one a core, from 2 to 4)",
    )
    parser.add_argument(
        "--check", action="store_true", help="only see that the database and the broker answer"
    )
    add_data_dir(parser)
    parser.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    settings = load_settings(options.data_dir)
    if settings.broker_url is None:
        raise CommandError(
            "A worker needs KEYNODES_BROKER_URL. Without it, `keynodes serve` runs its own.",
            Exit.USAGE,
        )

    from keynodes_service.logs import configure_logging, log

    configure_logging(settings.log_level)
    # Migrated, and closed again before Celery forks.
    with open_database(settings, wait=not options.check):
        pass
    if options.check:
        return _check_broker(settings)

    from keynodes.cores import usable_cores
    from keynodes_workers.celery_worker import run_celery_worker
    from keynodes_workers.machine import default_workers

    workers = options.workers or default_workers(settings.cores or usable_cores())
    log("worker starting", workers=workers)
    return run_celery_worker(settings, workers)


def _check_broker(settings: Settings) -> int:
    from redis import RedisError

    from keynodes_service.jobs.broker import redis_client

    try:
        redis_client(settings).ping()
    except RedisError as error:
        raise CommandError(f"The broker does not answer: {error}") from None
    return 0
