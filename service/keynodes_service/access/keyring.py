"""The keys in memory, so that checking one costs no SQL."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

from sqlalchemy import select
from starlette.types import Scope

from keynodes_service.access.caller import CALLER, OPERATOR, Caller, Role
from keynodes_service.access.keys import digest_of
from keynodes_service.access.rates import Rates
from keynodes_service.errors import ForbiddenError, UnauthorizedError
from keynodes_service.logs import log_error
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import api_keys, projects

_REFRESH_SECONDS = 0.5
_UNKNOWN_KEY_SECONDS = 0.01
_PATIENCE_SECONDS = 1
_RANKS = {role: rank for rank, role in enumerate(get_args(Role))}
_ALL_KEYS = select(api_keys, projects.c.requests_per_second).outerjoin(
    projects, projects.c.name == api_keys.c.project
)


class Keyring:
    def __init__(self, database: Database, rates: Rates, private_key: str | None = None) -> None:
        """A `private_key` is an admin key that only this process knows."""
        self._database = database
        self._rates = rates
        self._private = {digest_of(private_key.encode()): OPERATOR} if private_key else {}
        self._callers: dict[str, Caller] = {}
        self._refreshing = threading.Lock()
        self._polling = asyncio.Lock()
        self._next_refresh: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, "keys")
        self.needs_key = bool(private_key)
        self.refresh()

    def check(self, scope: Scope, role: Role) -> Caller:
        """Who is calling, if they hold `role` or a higher one. Otherwise it raises."""
        if not self.needs_key:
            return OPERATOR
        for name, value in scope["headers"]:
            if name == b"authorization" and value[:7].lower() == b"bearer ":
                caller = self._callers.get(digest_of(value[7:].strip()))
                break
        else:
            raise UnauthorizedError("This service needs a key, as `Authorization: Bearer KEY`.")
        if caller is None:
            raise UnauthorizedError("The key is unknown or has been revoked.")
        return _with_role(caller, role)

    async def admit(self, scope: Scope, role: Role) -> Caller:
        """As `check`, and the request counts, once, towards its project's rate."""
        if CALLER not in scope:
            try:
                caller = self.check(scope, "predict")
            except UnauthorizedError:
                if not any(name == b"authorization" for name, _ in scope["headers"]):
                    raise
                # The key may have been made elsewhere a moment ago.
                self._next_refresh = self._next_refresh or asyncio.create_task(self._refresh_soon())
                await asyncio.wait([self._next_refresh], timeout=_PATIENCE_SECONDS)
                caller = self.check(scope, "predict")
            scope[CALLER] = caller
            self._rates.count(caller.project)
        return _with_role(scope[CALLER], role)

    def refresh(self) -> None:
        # One at a time, or a slow old reading could bring a revoked key back.
        with self._refreshing:
            with self._database.read_reserved() as connection:
                rows = connection.execute(_ALL_KEYS).all()
            live = {
                row.digest: Caller(row.project, row.id, row.role)
                for row in rows
                if not row.revoked_at
            }
            self._callers = live | self._private
            self._rates.own_limits = {
                row.project: row.requests_per_second for row in rows if row.requests_per_second
            }
            self.needs_key = self.needs_key or bool(rows)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._refresh_if_possible()

    async def _refresh_soon(self) -> None:
        """One reading serves all the unknown keys that came before it, however many."""
        await asyncio.sleep(_UNKNOWN_KEY_SECONDS)
        await self._refresh_if_possible(asked=True)

    async def _refresh_if_possible(self, *, asked: bool = False) -> None:
        try:
            async with self._polling:
                if asked:
                    self._next_refresh = None
                await asyncio.get_running_loop().run_in_executor(self._thread, self.refresh)
        except UNAVAILABLE:
            pass  # While the database is away no key can change, and loaded models go on answering.
        except Exception as error:  # Were the polling to end, no key would be revoked again.
            log_error("keys not refreshed", error)


def _with_role(caller: Caller, role: Role) -> Caller:
    if _RANKS[caller.role] < _RANKS[role]:
        raise ForbiddenError(f"This needs the role {role}, and the key has {caller.role}.")
    return caller
