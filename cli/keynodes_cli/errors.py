"""How a command fails, and its exit codes."""

import signal
from enum import IntEnum


class Exit(IntEnum):
    OTHER = 1
    USAGE = 2
    REFUSED = 3
    NOT_FOUND = 4
    DENIED = 5
    UNAVAILABLE = 6
    NO_MODEL = 7
    BROKEN_PIPE = 128 + signal.SIGPIPE


class CommandError(Exception):
    """Ends the command with this message and exit code, and no traceback."""

    def __init__(self, message: str, exit_code: int = Exit.OTHER) -> None:
        super().__init__(message)
        self.exit_code = exit_code
