"""A version's drift report, and the checks that keep its metrics and alerts up to date."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from time import thread_time
from typing import TYPE_CHECKING

from sqlalchemy import select, update
from starlette.concurrency import run_in_threadpool

from keynodes.errors import KeynodesError
from keynodes_service.context import Context
from keynodes_service.logs import log_error
from keynodes_service.models.cache import ModelCache
from keynodes_service.models.store import VERSIONS, Version, load_model
from keynodes_service.monitoring.alerts import save_check
from keynodes_service.monitoring.counts import HOUR, HourlyCounts, Subject
from keynodes_service.monitoring.schemas import DriftReply
from keynodes_service.store.database import UNAVAILABLE
from keynodes_service.store.tables import drift_states, model_versions, now
from keynodes_service.web.budget import Cost, Turn

if TYPE_CHECKING:
    import keynodes

POLL_SECONDS = 2.0
CHECK_SECONDS = 10.0
# A check may take this share of the time until the next one.
_CPU_SHARE = 0.01
# How long a due check is left to a process that has the model in memory.
_PATIENCE_SECONDS = 30
# Of one check. Checks are repeated as rows come in, and each is another chance of a false alarm.
_FALSE_ALARMS = 0.003
_SECONDS_AN_INPUT = 5e-4


def drift_reply(
    counts: HourlyCounts,
    version: Version,
    model: keynodes.Model,
    hours: int,
    turn: Turn,
    **strictness: float,
) -> DriftReply:
    first_hour = counts.first_hour(hours)
    turn.expect(Cost(seconds=_SECONDS_AN_INPUT * len(model.description.inputs)))
    report = model.drift(counts.read(Subject(version.id), first_hour, turn), **strictness)
    return DriftReply(
        **dict(report),
        model=version.reference,
        since=datetime.fromtimestamp(first_hour * HOUR, UTC),
        supported=model.drift_counter() is not None,
    )


class DriftChecker:
    """Judges each version whose counts have changed. Any number may run at once, on any hosts."""

    def __init__(self, context: Context, models: ModelCache, counts: HourlyCounts) -> None:
        self._context, self._models, self._counts = context, models, counts

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            try:
                with suppress(*UNAVAILABLE):
                    await self._check_due()
            except Exception as error:
                log_error("drift not checked", error)

    async def _check_due(self) -> None:
        for version, late_seconds in await run_in_threadpool(self._due):
            loaded = self._models.in_memory(version.id)
            if (loaded or late_seconds > _PATIENCE_SECONDS) and await run_in_threadpool(
                self._claim, version
            ):
                work = partial(self._check, version, loaded.model if loaded else None)
                with suppress(KeynodesError):  # Busy, or deleted. If it remains, it is due again.
                    await self._context.budget.run_unasked(version.project, work, Cost())

    def _due(self) -> list[tuple[Version, float]]:
        late = now() - drift_states.c.due_at
        query = VERSIONS.add_columns(late).join(drift_states).where(drift_states.c.due_at <= now())
        with self._context.database.read() as connection:
            rows = connection.execute(query.order_by(drift_states.c.due_at).limit(1000)).all()
        return [(Version(*row[:-1]), row[-1]) for row in rows]

    def _claim(self, version: Version) -> bool:
        """Put the check off, so that it comes up again if we die while making it."""
        states = drift_states.c
        claim = update(drift_states).where(states.version_id == version.id, states.due_at <= now())
        values = {"due_at": now() + 60, "has_new_counts": False}
        with self._context.database.write() as connection:
            return bool(connection.execute(claim.values(values)).rowcount)

    def _check(self, version: Version, model: keynodes.Model | None, turn: Turn) -> None:
        database, settings, began = self._context.database, self._context.settings, thread_time()
        if model is None:  # Not through the cache, which is for what callers ask.
            with database.read() as connection:
                size = select(model_versions.c.size_bytes).filter_by(id=version.id)
                turn.expect(Cost.of_stored(connection.scalar(size) or 0))
                model = load_model(connection, version.id, settings.limits)
        report = drift_reply(
            self._counts,
            version,
            model,
            settings.drift_alert_hours,
            turn,
            false_alarms=_FALSE_ALARMS,
        )
        pause = max(CHECK_SECONDS, (thread_time() - began) / _CPU_SHARE)
        with database.write() as connection:
            save_check(connection, version, report, pause)
