"""What one server process needs to answer from models: the cache, and threads for slow work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from keynodes_service.context import Context
from keynodes_service.jobs.schemas import Job
from keynodes_service.models.cache import ModelCache

Result = TypeVar("Result")

# Each thread competes with the event loop for the interpreter, so there are few.
_LIGHT_THREADS, _HEAVY_THREADS = 4, 2
# So much JSON is read in a millisecond or two.
QUICK_BYTES = 2**18


class Serving:
    def __init__(self, context: Context) -> None:
        self.database = context.database
        self.limits = context.settings.limits
        self.models = ModelCache(context.database, self.limits, context.settings.model_cache_bytes)
        self._turn_for = context.turn_for
        self._light = ThreadPoolExecutor(_LIGHT_THREADS, "light")
        self._heavy = ThreadPoolExecutor(_HEAVY_THREADS, "heavy")

    async def aside(
        self, work: Callable[[], Result], input_bytes: int = 0, *, is_heavy: bool = False
    ) -> Result:
        """Do `work` off the event loop.

        Heavy work has threads of its own, so that a small file never queues behind it, and the
        largest inputs take turns, which bounds their memory.
        """
        threads = self._heavy if is_heavy or input_bytes > QUICK_BYTES else self._light
        async with self._turn_for(input_bytes):
            return await asyncio.get_running_loop().run_in_executor(threads, work)

    def announce(self, project: str, job: Job) -> Job:
        """Call before showing a job to a client, who may ask for its model by name at once."""
        if job.model:
            self.models.references.saw(project, job.model.name, job.model.version)
        return job

    def close(self) -> None:
        for threads in (self._light, self._heavy):
            threads.shutdown(wait=False, cancel_futures=True)


async def serving_of(request: Request) -> Serving:
    serving: Serving = request.app.state.serving
    return serving


ServingDep = Annotated[Serving, Depends(serving_of)]
