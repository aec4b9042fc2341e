"""What one server process holds, and hands to its routes."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from keynodes_service.access.keyring import Keyring
from keynodes_service.jobs.waking import Waker
from keynodes_service.jobs.watcher import Watcher
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database
from keynodes_service.web.budget import Budget


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    keyring: Keyring
    waker: Waker
    watcher: Watcher
    budget: Budget


async def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


ContextDep = Annotated[Context, Depends(context_of)]
