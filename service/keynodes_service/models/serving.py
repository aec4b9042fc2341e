"""What one server process needs to answer from models: the cache, and the budget for slow work."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated

from fastapi import Depends, Request
from starlette.types import Receive, Scope

from keynodes_service.access.caller import CALLER
from keynodes_service.context import Context
from keynodes_service.jobs.schemas import Job
from keynodes_service.models.cache import ModelCache
from keynodes_service.models.loaded import Loaded
from keynodes_service.monitoring.counts import HourlyCounts
from keynodes_service.monitoring.drift import DriftChecker
from keynodes_service.monitoring.metrics import ModelMetrics
from keynodes_service.monitoring.mirror import Mirror
from keynodes_service.web.budget import Cost, Turn
from keynodes_service.web.edge import TIMER

_LIGHT = Cost()


class Serving:
    def __init__(self, context: Context, metrics: ModelMetrics) -> None:
        self.database = context.database
        self.budget = context.budget
        self.limits = context.settings.limits
        self.counts = HourlyCounts(context.database, context.settings.drift_keep_days)
        self.models = ModelCache(
            context.database, self.limits, context.settings.model_cache_bytes, self.counts, metrics
        )
        self.mirror = Mirror(context, self.models, self.counts)
        self._checker = DriftChecker(context, self.models, self.counts)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Do the work that no request asks for."""
        self.counts.start()
        loops = self.models.keep_fresh, self.mirror.keep_fresh, self.mirror.run, self._checker.run
        tasks = [asyncio.create_task(loop()) for loop in loops]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self.counts.stop()

    async def answering(self, scope: Scope, reference: str) -> Loaded:
        """The model for a request whose time counts in that model's latency."""
        loaded = await self.models.get(scope[CALLER].project, reference)
        scope[TIMER] = loaded.usage.series.observe_seconds
        return loaded

    async def aside[Result](
        self, scope: Scope, receive: Receive, work: Callable[[Turn], Result], cost: Cost = _LIGHT
    ) -> Result:
        """Do a model's work off the event loop, within the budget and the time for one request."""
        return await self.budget.run(scope, receive, work, cost, self.limits.request_seconds)

    def announce(self, project: str, job: Job) -> Job:
        """Call before showing a job to a client, who may ask for its model by name at once."""
        if job.model:
            self.models.references.saw(project, job.model.name, job.model.version)
        return job


async def serving_of(request: Request) -> Serving:
    serving: Serving = request.app.state.serving
    return serving


ServingDep = Annotated[Serving, Depends(serving_of)]
