"""A typed client for the Keynodes HTTP API."""

from keynodes_client.client import Client
from keynodes_client.errors import (
    AccessDenied,
    ApiError,
    ClientError,
    Conflict,
    InvalidInput,
    JobFailed,
    KeynodesWarning,
    NotFound,
    Unavailable,
    Unreachable,
    WaitTimeout,
)

__all__ = [
    "AccessDenied",
    "ApiError",
    "Client",
    "ClientError",
    "Conflict",
    "InvalidInput",
    "JobFailed",
    "KeynodesWarning",
    "NotFound",
    "Unavailable",
    "Unreachable",
    "WaitTimeout",
]
