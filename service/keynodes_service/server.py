"""One HTTP server process."""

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

_DRAIN_SECONDS = 8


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
        self.context = Context(settings, database, keyring, waker, Watcher(database))
        self._reports = reports
        self._on_ready = on_ready
        self._on_stopping = on_stopping
        config = uvicorn.Config(
            create_app(self.context),
            loop="uvloop",
            http="httptools",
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

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_stopping()
        self.context.watcher.close()
        await super().shutdown(sockets)
