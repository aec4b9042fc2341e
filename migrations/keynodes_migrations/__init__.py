"""The database schema, as Alembic revisions."""

from pathlib import Path

from sqlalchemy import Connection

_FOLDER = Path(__file__).parent

# Oldest first. Read from the file names, so that a start with nothing to do never loads Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in _FOLDER.glob("versions/[0-9]*.py"))


def upgrade(connection: Connection) -> None:
    """Migrate inside the caller's transaction, which holds the lock."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_FOLDER).replace("%", "%%"))
    command.upgrade(config, "head")
