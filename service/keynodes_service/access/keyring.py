"""The keys in memory, so that checking one costs no SQL."""

import asyncio
import threading
import time
from contextlib import suppress
from typing import NamedTuple, get_args

from sqlalchemy import select
from starlette.types import Scope

from keynodes_service.access.keys import Role, digest_of
from keynodes_service.errors import ForbiddenError, UnauthorizedError
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import api_keys

_REFRESH_SECONDS = 1.0
_RANKS = {role: rank for rank, role in enumerate(get_args(Role))}
_ALL_KEYS = select(api_keys.c.digest, api_keys.c.id, api_keys.c.role, api_keys.c.revoked_at)


class Caller(NamedTuple):
    key_id: str
    role: Role


_OWNER = Caller("", "admin")


class Keyring:
    def __init__(self, database: Database, private_key: str | None = None) -> None:
        """A `private_key` is an admin key that only this process knows."""
        self._database = database
        self._private = {digest_of(private_key.encode()): _OWNER} if private_key else {}
        self._callers: dict[str, Caller] = {}
        self._refreshing = threading.Lock()
        self._refreshed_at = 0.0
        self.needs_key = bool(private_key)
        self.refresh()

    def check(self, scope: Scope, role: Role) -> Caller:
        """Who is calling, if they hold `role` or a higher one. Otherwise it raises."""
        if not self.needs_key:
            return _OWNER
        for name, value in scope["headers"]:
            if name == b"authorization" and value[:7].lower() == b"bearer ":
                caller = self._callers.get(digest_of(value[7:].strip()))
                break
        else:
            raise UnauthorizedError("This service needs a key, as `Authorization: Bearer KEY`.")
        if caller is None:
            raise UnauthorizedError("The key is unknown or has been revoked.")
        if _RANKS[caller.role] < _RANKS[role]:
            raise ForbiddenError(f"This needs the role {role}, and the key has {caller.role}.")
        return caller

    async def admit(self, scope: Scope, role: Role) -> Caller:
        """As `check`, but a key that was made elsewhere a moment ago is found too."""
        try:
            return self.check(scope, role)
        except UnauthorizedError:
            if time.monotonic() - self._refreshed_at < 0.05 or self._refreshing.locked():
                raise
        await self._refresh_if_possible()
        return self.check(scope, role)

    def refresh(self) -> None:
        # One at a time, or a slow old reading could bring a revoked key back.
        with self._refreshing:
            self._refreshed_at = time.monotonic()
            with self._database.read() as connection:
                rows = connection.execute(_ALL_KEYS).all()
            live = {row.digest: Caller(row.id, row.role) for row in rows if not row.revoked_at}
            self._callers = live | self._private
            self.needs_key = self.needs_key or bool(rows)

    async def keep_fresh(self) -> None:
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self._refresh_if_possible()

    async def _refresh_if_possible(self) -> None:
        # While the database is away no key can change, and loaded models go on answering.
        with suppress(*UNAVAILABLE):
            await asyncio.to_thread(self.refresh)
