"""A set of identical child processes, each replaced when it dies."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil

from keynodes_service.logs import log

# A child that cannot start must not be restarted in a tight loop.
_SHORTEST_LIFE_SECONDS = 1.0


class Children:
    """Each runs `python -m module PARENT_PID FD…`, and is to exit once its parent has."""

    def __init__(
        self,
        module: str,
        count: int,
        descriptors: Sequence[int],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._module = module
        self._count = count
        self._descriptors = descriptors
        self._environment = {**os.environ, **(environment or {})}
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lately_dead: deque[tuple[int, int]] = deque(maxlen=4 * count)
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self.on_death: Callable[[], None] = lambda: None

    def start(self) -> None:
        for _ in range(self._count):
            threading.Thread(target=self._keep_one, name=self._module, daemon=True).start()

    def ask_to_stop(self) -> None:
        with self._lock:
            if not self._stopping.is_set():
                self._stopping.set()
                for child in self._running:
                    child.terminate()

    def stop(self, patience: float) -> None:
        self.ask_to_stop()
        deadline = time.monotonic() + patience
        for child in list(self._running):
            with suppress(subprocess.TimeoutExpired):
                child.wait(max(0, deadline - time.monotonic()))
            child.kill()

    def exit_codes(self) -> dict[int, int | None]:
        """By process id; None for a child that is running."""
        with self._lock:
            return {**dict(self._lately_dead), **{child.pid: None for child in self._running}}

    def kill_frozen(self) -> None:
        for child in list(self._running):
            with suppress(psutil.Error):
                if psutil.Process(child.pid).status() == psutil.STATUS_STOPPED:
                    child.send_signal(signal.SIGKILL)

    def _keep_one(self) -> None:
        arguments = map(str, [os.getpid(), *self._descriptors])
        command = [sys.executable, "-P", "-m", self._module, *arguments]
        while True:
            started = time.monotonic()
            try:
                with self._lock:
                    if self._stopping.is_set():
                        return
                    child = subprocess.Popen(
                        command,
                        stdin=subprocess.DEVNULL,
                        pass_fds=self._descriptors,
                        env=self._environment,
                    )
                    self._running.add(child)
            except OSError as error:
                log("process could not start", logging.ERROR, module=self._module, cause=str(error))
            else:
                self._outlive(child)
            self._stopping.wait(started + _SHORTEST_LIFE_SECONDS - time.monotonic())

    def _outlive(self, child: subprocess.Popen[bytes]) -> None:
        code = child.wait()
        with self._lock:
            self._running.discard(child)
            self._lately_dead.append((child.pid, code))
        if not self._stopping.is_set():
            log("process died", logging.WARNING, module=self._module, child=child.pid, code=code)
            self.on_death()
