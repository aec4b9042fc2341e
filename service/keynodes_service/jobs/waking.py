"""How the service wakes workers. A wake-up carries no work, so it is safe to lose or repeat."""

from typing import Protocol


class Waker(Protocol):
    def wake(self, job_id: str) -> None:
        """A job was submitted. Returns at once, and never raises."""

    def remind(self, queued: int) -> None:
        """Jobs are waiting: wake workers for them, unless earlier wake-ups are still unread."""
