"""What one server process needs to answer from models: the cache, and the budget for slow work."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request
from starlette.types import Receive, Scope

from keynodes_service.context import Context
from keynodes_service.jobs.schemas import Job
from keynodes_service.models.cache import ModelCache
from keynodes_service.web.budget import Cost, Turn

Result = TypeVar("Result")

_LIGHT = Cost()


class Serving:
    def __init__(self, context: Context) -> None:
        self.database = context.database
        self.budget = context.budget
        self.limits = context.settings.limits
        self.models = ModelCache(context.database, self.limits, context.settings.model_cache_bytes)

    async def aside(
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
