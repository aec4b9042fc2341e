"""What the commands that run on the store itself share: its flag, its settings, and opening it."""

import argparse
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from keynodes_cli.errors import CommandError, Exit

if TYPE_CHECKING:
    from keynodes_service.settings import Settings
    from keynodes_service.store.database import Database


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=Path,
        metavar="DIR",
        help="where the SQLite database lives (default: $KEYNODES_DATA_DIR, or ./keynodes-data)",
    )


def load_settings(data_dir: Path | None) -> Settings:
    from pydantic import ValidationError

    from keynodes_service.settings import Settings

    if data_dir is not None:
        # Child processes read their settings from the environment too.
        os.environ["KEYNODES_DATA_DIR"] = str(data_dir)
    try:
        return Settings()
    except ValidationError as error:
        lines = []
        for detail in error.errors():
            variable = "_".join(["KEYNODES", *map(str, detail["loc"])]).upper()
            message = detail["msg"].removeprefix("Value error, ")
            lines.append(f"{variable}: {message}" if detail["loc"] else message)
        raise CommandError("; ".join(lines), Exit.USAGE) from None


@contextmanager
def open_database(settings: Settings, *, wait: bool = False) -> Iterator[Database]:
    """The database, with its schema up to date."""
    from sqlalchemy.exc import DBAPIError

    from keynodes_service.errors import SetupError
    from keynodes_service.store.database import Database, cause_of

    try:
        database = Database(settings)
        if wait:
            database.wait_until_up(settings.database_wait_seconds)
        database.migrate()
    except SetupError as error:
        raise CommandError(str(error), Exit.USAGE) from None
    except (DBAPIError, OSError) as error:
        raise CommandError(f"The database cannot be opened: {cause_of(error)}") from None
    with closing(database):
        yield database
