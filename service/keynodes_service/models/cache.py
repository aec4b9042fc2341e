"""The models in this process's memory. Finding one that is there takes no SQL and no waiting."""

import asyncio
from contextlib import suppress
from itertools import count

from sqlalchemy import desc, select
from starlette.concurrency import run_in_threadpool

from keynodes.errors import InputError
from keynodes.limits import Limits
from keynodes_service.errors import NotFoundError
from keynodes_service.logs import log, log_error
from keynodes_service.models.flights import Flights
from keynodes_service.models.loaded import Loaded, warm_up
from keynodes_service.models.references import References, Scoped
from keynodes_service.models.store import Version, load_model
from keynodes_service.monitoring.counts import HourlyCounts
from keynodes_service.monitoring.metrics import ModelMetrics
from keynodes_service.monitoring.usage import Usage
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import AnyRow, model_versions

_REFRESH_SECONDS = 0.5
_LOADERS = 4


class ModelCache:
    """Belongs to the event loop. A request keeps its model, whatever becomes of it here."""

    def __init__(
        self,
        database: Database,
        limits: Limits,
        most_bytes: int,
        counts: HourlyCounts,
        metrics: ModelMetrics,
    ) -> None:
        self._counts, self._metrics = counts, metrics
        self.references = References(database)
        self._database = database
        self._limits = limits
        self._most_bytes = most_bytes
        self._loaded: dict[str, Loaded] = {}
        self._loadings = Flights[Loaded]()
        self._loaders = asyncio.Semaphore(_LOADERS)
        self._clock = count(1)

    @property
    def is_empty(self) -> bool:
        return not self._loaded

    def in_memory(self, version_id: str) -> Loaded | None:
        return self._loaded.get(version_id)

    async def get(self, project: str, reference: str) -> Loaded:
        version = self.references.known(scoped := (project, reference))
        loaded = (version and self._loaded.get(version.id)) or await self._fetch(scoped)
        loaded.last_used = next(self._clock)
        return loaded

    async def keep_fresh(self) -> None:
        await asyncio.sleep(_REFRESH_SECONDS)
        preloading = asyncio.create_task(self._preload())
        try:
            while True:
                await self._refresh()
                await asyncio.sleep(_REFRESH_SECONDS)
        finally:
            preloading.cancel()

    async def _refresh(self) -> None:
        versions = [loaded.version for loaded in self._loaded.values()]
        try:
            for deleted in await self.references.refresh(versions):
                self._loaded.pop(deleted.id, None)
                self._report_size()
        except UNAVAILABLE:
            pass  # Nothing can change while the database is away, so what is loaded still holds.
        except Exception as error:
            log_error("models not refreshed", error)

    async def _preload(self) -> None:
        """The first model takes a second or more, for the kernels. No request need wait for it."""

        def newest() -> AnyRow | None:
            query = select(*model_versions.c["project", "name"])
            with self._database.read() as connection:
                return connection.execute(query.order_by(desc("created_at")).limit(1)).first()

        with suppress(NotFoundError, InputError, *UNAVAILABLE):
            if not self._loaded and (found := await run_in_threadpool(newest)):
                await self.get(*found)

    async def _fetch(self, reference: Scoped) -> Loaded:
        while True:
            version = await self.references.find(reference)
            if loaded := self._loaded.get(version.id):
                return loaded
            try:
                return await self._loadings.join(version.id, lambda: self._load(version))  # noqa: B023
            except NotFoundError:
                # It was deleted in between, and the reference may mean another version by now.
                self.references.forget(reference)
                if (await self.references.find(reference)).id == version.id:
                    raise

    async def _load(self, version: Version) -> Loaded:
        def load() -> Loaded:
            with self._database.read() as connection:
                model = load_model(connection, version.id, self._limits)
            warm_up(model)
            usage = Usage(model, self._metrics.series(version.project, version.name))
            self._counts.track(version.id, usage, loaded := Loaded(version, model, usage))
            return loaded

        async with self._loaders:
            loaded = await run_in_threadpool(load)
        self._make_room(loaded.model.nbytes)
        loaded.last_used = next(self._clock)
        self._loaded[version.id] = loaded
        self._metrics.loads.inc()
        self._report_size()
        log(
            "model loaded",
            project=version.project,
            model=loaded.reference,
            bytes=loaded.model.nbytes,
        )
        return loaded

    def _make_room(self, wanted: int) -> None:
        """Drop the least recently used. A model larger than the whole cache ends up alone in it."""
        excess = wanted + sum(one.model.nbytes for one in self._loaded.values()) - self._most_bytes
        if excess <= 0:
            return
        for oldest in sorted(self._loaded.values(), key=lambda one: one.last_used):
            if excess <= 0:
                break
            del self._loaded[oldest.version.id]
            self.references.forget_version(oldest.version.id)
            excess -= oldest.model.nbytes
            self._metrics.evictions.inc()

    def _report_size(self) -> None:
        self._metrics.cached_models.set(len(self._loaded))
        self._metrics.cached_bytes.set(sum(one.model.nbytes for one in self._loaded.values()))
