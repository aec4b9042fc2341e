"""Slow work that many requests want at once is done once."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from typing import Any


class Flights[Result]:
    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[Result]] = {}

    def join(
        self, key: Hashable, start: Callable[[], Coroutine[Any, Any, Result]]
    ) -> Awaitable[Result]:
        """The result of the work under way for `key`. One caller's leaving does not stop it."""

        def land(task: asyncio.Task[Result]) -> None:
            del self._tasks[key]
            if not task.cancelled():
                task.exception()  # Or asyncio logs an error that nobody stayed to see.

        if key not in self._tasks:
            self._tasks[key] = asyncio.create_task(start())
            self._tasks[key].add_done_callback(land)
        return asyncio.shield(self._tasks[key])
