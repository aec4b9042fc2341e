"""Each project's rate of requests, held to its limit by a token bucket."""

from time import monotonic

from keynodes_service.errors import TooManyError


class Rates:
    """Only `own_limits` may be set off the event loop."""

    def __init__(self, default_limit: int) -> None:
        self.own_limits: dict[str, int] = {}
        self._default_limit = default_limit
        # When each project's bucket, which holds one second's requests, will be full again.
        self._full_at: dict[str, float] = {}

    def count(self, project: str) -> None:
        limit, now = self.own_limits.get(project, self._default_limit), monotonic()
        owed = max(self._full_at.get(project, now) - now, 0) + 1 / limit
        if owed > 1:
            raise TooManyError(f"The project's limit of {limit:,} requests a second is reached.")
        self._full_at[project] = now + owed
