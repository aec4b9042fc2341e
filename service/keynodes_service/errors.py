"""What the service raises, beside the library's errors. `web.problems` gives each its status."""

from keynodes.errors import KeynodesError


class NotFoundError(KeynodesError):
    """No such dataset, job, model or key."""


class ConflictError(KeynodesError):
    """The request is sound, but the present state forbids it."""


class UnauthorizedError(KeynodesError):
    """The request has no valid key."""


class ForbiddenError(KeynodesError):
    """The caller may not do this."""


class TooManyError(KeynodesError):
    """The project has too many jobs waiting, or sends too many requests."""


class BusyError(KeynodesError):
    """The server cannot do this now, but may shortly."""


class StorageFullError(KeynodesError):
    """There is no room to store it."""


class SetupError(KeynodesError):
    """The service cannot start as configured."""
