"""One line an event, as JSON, or as plain text on a terminal. Never secrets or row data."""

import json
import logging
import sys
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_logger = logging.getLogger("keynodes")


def log(message: str, level: int = logging.INFO, /, **fields: object) -> None:
    _logger.log(level, message, extra={"fields": fields})


def log_error(message: str, error: BaseException, /, **fields: object) -> None:
    _logger.error(message, exc_info=error, extra={"fields": fields})


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(plain=sys.stderr.isatty(), debug=level == "debug"))
    # Other libraries stay at warnings: below that they log URLs and statements.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _Formatter(logging.Formatter):
    def __init__(self, *, plain: bool, debug: bool) -> None:
        super().__init__()
        self._plain = plain
        self._debug = debug

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        fields = {"request_id": request_id.get(), **getattr(record, "fields", {})}
        fields = {name: value for name, value in fields.items() if value is not None}
        trace = self._trace(record.exc_info[1]) if record.exc_info else ""
        if self._plain:
            pairs = "".join(f" {name}={json.dumps(value)}" for name, value in fields.items())
            line = f"{time.astimezone():%H:%M:%S} {record.levelname:7} {record.getMessage()}"
            return f"{line}{pairs}\n{trace}".rstrip()
        entry = {
            "time": time.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
        }
        return json.dumps(entry | fields | ({"traceback": trace} if trace else {}))

    def _trace(self, error: BaseException | None) -> str:
        if error is None:
            return ""
        if self._debug:
            return "".join(traceback.format_exception(error))
        # An exception's message may quote a cell of someone's table.
        return "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
