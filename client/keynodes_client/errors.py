"""What the client raises, and what it warns with."""

from keynodes_client.replies import Job


class KeynodesWarning(UserWarning):
    """The service answered, with a doubt."""


class ClientError(Exception):
    """The base of every error below."""


class Unreachable(ClientError):
    """No whole reply came."""


class ApiError(ClientError):
    """The service refused or failed. `detail` names the cause, and `request_id` finds its logs."""

    def __init__(self, detail: str, status: int, request_id: str | None = None) -> None:
        super().__init__(detail, status, request_id)
        self.detail = detail
        self.status = status
        self.request_id = request_id

    def __str__(self) -> str:
        return self.detail


class InvalidInput(ApiError):
    """The table or the options cannot be used as given, or are past a limit."""


class AccessDenied(ApiError):
    """The key is missing, unknown or revoked, or its role is too low."""


class NotFound(ApiError):
    """There is no such dataset, job or model."""


class Conflict(ApiError):
    """The present state forbids it."""


class Unavailable(ApiError):
    """The queue or the disk is full, or the database is away. The same call may work later."""


class _JobError(ClientError):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.job = job


class JobFailed(_JobError):
    """The job failed or was cancelled, so there is no model."""

    def __str__(self) -> str:
        outcome = f"failed: {self.job['error']}" if self.job["error"] else "was cancelled."
        return f"Job {self.job['id']} {outcome}"


class WaitTimeout(_JobError, TimeoutError):
    """The wait ended before the job did. The job goes on."""

    def __str__(self) -> str:
        return f"Job {self.job['id']} is still {self.job['status']}."


BY_STATUS: dict[int, type[ApiError]] = {
    **dict.fromkeys((400, 413, 422), InvalidInput),
    **dict.fromkeys((401, 403), AccessDenied),
    404: NotFound,
    409: Conflict,
    **dict.fromkeys((429, 502, 503, 504, 507), Unavailable),
}
