"""One budget of memory and threads for all of a process's costly work.

Work states its cost before it starts, and waits until that is free. It is refused if the wait is
too long, and stopped if its caller leaves or its time runs out.
"""

import asyncio
import contextvars
import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic, thread_time
from typing import Literal, NamedTuple, cast

from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Receive, Scope

from keynodes.errors import LimitError
from keynodes_service.access.caller import CALLER
from keynodes_service.access.keyring import Keyring
from keynodes_service.errors import BusyError, TooManyError
from keynodes_service.web.replies import spooled

Lane = Literal["light", "medium", "long"]

# Each lane has threads of its own, so no request waits behind a much costlier one. They are few,
# since each competes with the event loop for the interpreter.
_THREADS: dict[Lane, int] = {"light": 4, "medium": 2, "long": 3}
_LONG_THREADS_OF_A_PROJECT = 2
_LIGHT_BYTES, _LIGHT_SECONDS, _MEDIUM_SECONDS = 2**21, 0.05, 2
_WAIT_SECONDS = 30
_WAITING_OF_A_PROJECT = 256


class Cost(NamedTuple):
    memory_bytes: int = 0
    seconds: float = 0

    @classmethod
    def of_reading(cls, file_bytes: int) -> Cost:
        return cls(8 * file_bytes, file_bytes / 50e6)

    @classmethod
    def of_stored(cls, stored_bytes: int) -> Cost:
        """Of loading a dataset or a model, with the copies that checking it makes."""
        return cls(4 * stored_bytes, stored_bytes / 100e6)

    @property
    def lane(self) -> Lane:
        if self.seconds <= _LIGHT_SECONDS and self.memory_bytes <= _LIGHT_BYTES:
            return "light"
        return "medium" if self.seconds <= _MEDIUM_SECONDS else "long"


class _Costlier(BaseException):
    """Unwinds work that must queue again. No `except Exception` on the way may catch it."""

    def __init__(self, cost: Cost) -> None:
        self.cost = cost


@dataclass(eq=False)
class Turn:
    """What running work is given, to call from its thread."""

    project: str
    cost: Cost
    most_seconds: float
    deadline: float = math.inf
    stop: Exception | None = None
    started_cpu: float = 0
    granted: asyncio.Event = field(default_factory=asyncio.Event)

    def check(self) -> None:
        """Raise if the work is to stop, or has proved too long for its lane."""
        if self.stop:
            raise self.stop
        if monotonic() > self.deadline:
            raise BusyError(
                f"The request was stopped at the limit of {self.most_seconds:g} s. "
                "Try again when the server is less busy, or send fewer rows."
            )
        if self.cost.lane != "long" and thread_time() - self.started_cpu > 5 * _MEDIUM_SECONDS:
            raise _Costlier(self.cost._replace(seconds=5 * _MEDIUM_SECONDS))

    def run[Result](self, work: Callable[[Turn], Result]) -> Result:
        self.deadline, self.started_cpu = monotonic() + self.most_seconds, thread_time()
        result = work(self)
        return cast(Result, spooled(result)) if isinstance(result, Response) else result

    def expect(self, cost: Cost) -> None:
        """State a cost that is known only now. If it is far higher, the work starts over at it."""
        if cost.seconds > self.most_seconds:
            raise LimitError(
                f"The request would take about {cost.seconds:,.0f} s; the limit is "
                f"{self.most_seconds:g} s. Send fewer rows at a time."
            )
        held = self.cost
        cost = Cost(max(cost.memory_bytes, held.memory_bytes), max(cost.seconds, held.seconds))
        if cost.lane != held.lane or cost.memory_bytes > max(2 * held.memory_bytes, _LIGHT_BYTES):
            raise _Costlier(cost)


class Budget:
    """Belongs to the event loop."""

    def __init__(self, memory_bytes: int, keyring: Keyring) -> None:
        self._memory_bytes = memory_bytes
        self._keyring = keyring
        self._threads = {lane: ThreadPoolExecutor(n, lane) for lane, n in _THREADS.items()}
        self._waiting: list[Turn] = []
        self._running: set[Turn] = set()
        self._served_at: dict[str, float] = {}

    async def run[Result](
        self,
        scope: Scope,
        receive: Receive,
        work: Callable[[Turn], Result],
        cost: Cost,
        most_seconds: float = math.inf,
    ) -> Result:
        """Do `work` in a thread, for a request whose body has been received.

        It may be started again, so it must change nothing before its last call to its turn.
        """
        return await self._run(scope[CALLER].project, work, cost, most_seconds, scope, receive)

    async def run_unasked[Result](
        self, project: str, work: Callable[[Turn], Result], cost: Cost
    ) -> Result:
        """As `run`, for work that no caller waits for."""
        return await self._run(project, work, cost, math.inf, None, asyncio.Future)

    async def _run[Result](
        self,
        project: str,
        work: Callable[[Turn], Result],
        cost: Cost,
        most_seconds: float,
        scope: Scope | None,
        receive: Receive,
    ) -> Result:
        while True:
            turn = Turn(project, cost, most_seconds)
            watching = asyncio.create_task(_stop_when_abandoned(turn, receive))
            try:
                await self._wait_for(turn, scope)
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads[cost.lane], contextvars.copy_context().run, turn.run, work
                )
            except _Costlier as costlier:
                cost = costlier.cost
            finally:
                watching.cancel()
                # If this task was cancelled, the thread is still at work.
                turn.stop = ClientDisconnect()
                self._running.discard(turn)
                self._grant()

    def stop_all(self) -> None:
        for turn in (*self._waiting, *self._running):
            turn.stop = BusyError("The server is stopping. Try again.")
            turn.granted.set()

    def close(self) -> None:
        for threads in self._threads.values():
            threads.shutdown(wait=False)

    async def _wait_for(self, turn: Turn, scope: Scope | None) -> None:
        self._waiting.append(turn)
        self._grant()
        if turn in self._running:
            return
        try:
            if sum(one.project == turn.project for one in self._waiting) > _WAITING_OF_A_PROJECT:
                raise TooManyError("The project has too many requests waiting. Try again shortly.")
            with suppress(TimeoutError):
                await asyncio.wait_for(turn.granted.wait(), _WAIT_SECONDS)
        finally:
            if turn not in self._running:
                self._waiting.remove(turn)
        if turn.stop:
            raise turn.stop
        if turn not in self._running:
            raise BusyError("The server is busy with other large requests. Try again shortly.")
        if scope:
            self._keyring.check(scope, "predict")  # It may have been revoked meanwhile.

    def _grant(self) -> None:
        """Start all that fits: first for the project with least running, or served longest ago."""
        while self._waiting and (turn := self._next()):
            self._waiting.remove(turn)
            self._running.add(turn)
            self._served_at[turn.project] = monotonic()
            turn.granted.set()

    def _next(self) -> Turn | None:
        lanes = Counter(turn.cost.lane for turn in self._running)
        own = Counter((turn.project, turn.cost.lane) for turn in self._running)
        projects = Counter(turn.project for turn in self._running)
        free = self._memory_bytes - sum(map(self._memory_of, self._running))

        def rank(turn: Turn) -> tuple[int, float]:
            return projects[turn.project], self._served_at.get(turn.project, 0)

        for turn in sorted(self._waiting, key=rank):
            lane = turn.cost.lane
            if lanes[lane] >= _THREADS[lane] or (
                lane == "long" and own[turn.project, lane] >= _LONG_THREADS_OF_A_PROJECT
            ):
                continue
            if self._memory_of(turn) <= free:
                return turn
            free = 0  # Or a stream of smaller ones would keep it waiting for ever.
        return None

    def _memory_of(self, turn: Turn) -> int:
        """Small work is bounded by the threads alone, and the very largest runs one at a time."""
        wanted, whole = turn.cost.memory_bytes, self._memory_bytes
        return 0 if wanted <= whole // 16 else min(wanted, whole * 3 // 4)


async def _stop_when_abandoned(turn: Turn, receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    turn.stop = ClientDisconnect()
    turn.granted.set()
