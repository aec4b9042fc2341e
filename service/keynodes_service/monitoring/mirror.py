"""Has shadows answer a share of their aliases' requests, after the callers have their replies."""

import asyncio
import threading
from collections import Counter
from contextlib import suppress
from functools import partial
from random import random
from time import monotonic
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import select
from starlette.concurrency import run_in_threadpool

from keynodes.arrays import Doubles
from keynodes.errors import InputError, KeynodesError
from keynodes.inference.comparable import why_not_comparable
from keynodes.tables import Cells
from keynodes_service.context import Context
from keynodes_service.logs import log_error
from keynodes_service.models.cache import ModelCache
from keynodes_service.models.loaded import Copier, Loaded
from keynodes_service.models.schemas import Question
from keynodes_service.monitoring.counts import HourlyCounts, Subject
from keynodes_service.monitoring.differences import no_sums, sums_of
from keynodes_service.store.database import UNAVAILABLE
from keynodes_service.store.tables import model_versions, shadows
from keynodes_service.web.budget import Turn

if TYPE_CHECKING:
    import keynodes

POLL_SECONDS = 1.0
_BATCH_SECONDS = 0.25
_TIME_SHARE = 0.2  # of the clock, at most, since shadows share the interpreter with callers
_MOST_ROWS = 10_000  # of one request
# Of the requests that wait, in each project.
_MOST_REQUESTS, _MOST_BYTES = 256, 2**25


class _Shadow(NamedTuple):
    subject: Subject
    project: str
    reference: str
    share: float


class _Copy(NamedTuple):
    cells: Cells
    asked: Question
    answer: keynodes.Prediction


class _Batch:
    """What waits for one shadow, from one version of its alias."""

    def __init__(self, given: Loaded) -> None:
        self.about = given.model.description
        self.copies: list[_Copy] = []
        self.skipped = 0


class Mirror:
    def __init__(self, context: Context, models: ModelCache, counts: HourlyCounts) -> None:
        self._context, self._models, self._counts = context, models, counts
        self._shadows: dict[tuple[str, str], _Shadow] = {}
        self._batches: dict[tuple[_Shadow, int], _Batch] = {}
        self._waiting_bytes = Counter[str]()
        self._lock, self._refreshing = threading.Lock(), threading.Lock()

    def copier(self, reference: str, given: Loaded, body_bytes: int) -> Copier | None:
        """What to call with a request's answer, if it falls in a shadow's share."""
        shadow = self._shadows.get((given.version.project, reference))
        if shadow is None or random() >= shadow.share:
            return None
        return partial(self._queue, shadow, given, body_bytes)

    def refresh(self) -> None:
        query = select(shadows, model_versions.c.id.label("version_id")).join(model_versions)
        # One at a time, or a slow old reading could undo a newer one.
        with self._refreshing, self._context.database.read() as connection:
            self._shadows = {
                (row.project, f"{row.name}@{row.alias}"): _Shadow(
                    Subject(row.version_id, row.id),
                    row.project,
                    f"{row.name}@{row.version}",
                    row.share,
                )
                for row in connection.execute(query)
            }

    async def keep_fresh(self) -> None:
        while True:
            try:
                with suppress(*UNAVAILABLE):
                    await run_in_threadpool(self.refresh)
            except Exception as error:
                log_error("shadows not refreshed", error)
            await asyncio.sleep(POLL_SECONDS)

    async def run(self) -> None:
        while True:
            with self._lock:
                batches, self._batches = self._batches, {}
                self._waiting_bytes.clear()
            worked = 0.0
            while batches:
                (shadow, version), batch = batches.popitem()
                try:
                    sums, seconds = await self._answer(shadow, batch)
                    self._counts.add(shadow.subject, {str(version): sums})
                    worked += seconds
                except Exception as error:
                    log_error("shadow failed", error)
                del batch
            await asyncio.sleep(max(_BATCH_SECONDS, worked * (1 / _TIME_SHARE - 1)))

    def _queue(
        self,
        shadow: _Shadow,
        given: Loaded,
        body_bytes: int,
        cells: Cells,
        asked: Question,
        answer: keynodes.Prediction,
    ) -> None:
        if not cells.rows:
            return
        values = cells.rows * (len(cells.names) + given.outputs * (1 + asked.explain))
        size = max(8 * body_bytes, 16 * values, _MOST_BYTES // _MOST_REQUESTS)
        with self._lock:
            key = shadow, given.version.version
            batch = self._batches.get(key) or self._batches.setdefault(key, _Batch(given))
            if self._waiting_bytes[shadow.project] + size > _MOST_BYTES:
                batch.skipped += 1
            else:
                self._waiting_bytes[shadow.project] += size
                batch.copies.append(_Copy(cells, asked, answer))

    async def _answer(self, shadow: _Shadow, batch: _Batch) -> tuple[Doubles, float]:
        """The sums, and how long the work took."""
        try:
            loaded = await self._models.get(shadow.project, shadow.reference)
            cost = loaded.cost(sum(min(one.cells.rows, _MOST_ROWS) for one in batch.copies))
            work = partial(_compare, loaded.model, batch)
            return await self._context.budget.run_unasked(shadow.project, work, cost)
        except (KeynodesError, *UNAVAILABLE):
            return no_sums(batch.about, skipped=batch.skipped + len(batch.copies)), 0


def _compare(model: keynodes.Model, batch: _Batch, turn: Turn) -> tuple[Doubles, float]:
    began, about = monotonic(), model.description
    if reason := why_not_comparable(about, batch.about):  # The alias was forced elsewhere.
        raise InputError(reason)
    total = no_sums(about, skipped=batch.skipped)
    for cells, asked, given in batch.copies:
        turn.check()
        first = cells if cells.rows <= _MOST_ROWS else cells.slice(0, _MOST_ROWS)
        try:
            answer = model.predict(first, variant=asked.variant, threshold=asked.threshold)
            total += sums_of(given, answer)
        except InputError:
            total += no_sums(about, failed=1)
    return total, monotonic() - began
