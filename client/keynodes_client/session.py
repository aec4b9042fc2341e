"""What all of the client's calls share: its settings, paths, pages and warnings."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self
from urllib.parse import quote

from keynodes_client.connection import Connection
from keynodes_client.errors import KeynodesWarning

_LONG_POLL_SECONDS = 20.0  # Proxies close a connection that stays silent.


class Session:
    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 600,
        retries: int = 3,
        on_warning: Callable[[str], object] | None = None,
    ) -> None:
        url = url or os.environ.get("KEYNODES_URL") or "http://127.0.0.1:8000"
        key = os.environ.get("KEYNODES_KEY", "") if key is None else key
        self._connection = Connection(url, key.strip(), timeout, retries)
        self._long_poll = min(_LONG_POLL_SECONDS, timeout / 2)
        self._on_warning = on_warning or _warn_the_caller

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def _pages(self, path: str, **query: object) -> Iterator[Any]:
        while True:
            page = self._connection.json("GET", path, query=query)
            yield from page["items"]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def _emit_warnings[Reply: Mapping[str, Any]](
        self, reply: Reply, emitted: Sequence[str] = ()
    ) -> Reply:
        for sentence in reply["warnings"]:
            if sentence not in emitted:
                self._on_warning(sentence)
        return reply


def id_of(resource: str | Mapping[str, Any]) -> str:
    return resource if isinstance(resource, str) else str(resource["id"])


def path_of(*parts: str) -> str:
    for part in parts:
        # Even quoted, these would lead to another route.
        if not part.strip(".") or "/" in part:
            raise ValueError(f"{part!r} is not a name or an id.")
    return "/v1/" + "/".join(quote(part, safe="@", errors="replace") for part in parts)


def _warn_the_caller(sentence: str) -> None:
    """`warnings.warn` would remember every sentence for good, and hide one that comes again."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    file, module = frame.f_code.co_filename, frame.f_globals.get("__name__")
    warnings.warn_explicit(sentence, KeynodesWarning, file, frame.f_lineno, module or file)
