"""What one server process holds, and hands to its routes."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from keynodes_service.access.keyring import Keyring
from keynodes_service.jobs.waking import Waker
from keynodes_service.jobs.watcher import Watcher
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database

_LARGE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    keyring: Keyring
    waker: Waker
    watcher: Watcher
    _large_inputs: asyncio.Lock = field(default_factory=asyncio.Lock)

    def turn_for(self, input_bytes: int) -> AbstractAsyncContextManager[object]:
        """Reading takes a few times an input's size in memory, so large ones take turns."""
        return self._large_inputs if input_bytes > _LARGE_BYTES else nullcontext()


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ContextDep = Annotated[Context, Depends(context_of)]
