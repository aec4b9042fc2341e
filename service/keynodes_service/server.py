"""One HTTP server process."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn

from keynodes_service.access.keyring import Keyring
from keynodes_service.access.rates import Rates
from keynodes_service.app import create_app
from keynodes_service.context import Context
from keynodes_service.jobs.waking import Waker
from keynodes_service.jobs.watcher import Watcher
from keynodes_service.settings import Settings
from keynodes_service.store.database import Database
from keynodes_service.web.budget import Budget
from keynodes_service.web.connections import Connection

_DRAIN_SECONDS = 8
_TICKS_A_SECOND = 10


class Server(uvicorn.Server):
    def __init__(
        self,
        settings: Settings,
        database: Database,
        waker: Waker,
        *,
        private_key: str | None = None,
        reports: int | None = None,
        on_ready: Callable[[], None] = lambda: None,
        on_stopping: Callable[[], None] = lambda: None,
    ) -> None:
        keyring = Keyring(database, Rates(settings.limits.requests_per_second), private_key)
        budget = Budget(settings.request_memory_bytes, keyring)
        self.context = Context(settings, database, keyring, waker, Watcher(database), budget)
        self._reports = reports
        self._on_ready = on_ready
        self._on_stopping = on_stopping
        config = uvicorn.Config(
            create_app(self.context),
            loop="uvloop",
            http=Connection,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than proxies and clients keep an idle connection, so they close it first.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        if self._reports is not None:
            self.context.watcher.listen(self._reports)
        await super().startup(sockets)
        self._on_ready()

    async def on_tick(self, counter: int) -> bool:
        if counter % _TICKS_A_SECOND == 0:
            for connection in list(self.server_state.connections):
                assert isinstance(connection, Connection)
                connection.close_if_stalled(self.context.settings.stall_seconds)
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stopping()
        self.context.watcher.close()
        # Early enough for what is still at work to say why it stopped.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS - 2, self.context.budget.stop_all)
        await super().shutdown(sockets)
