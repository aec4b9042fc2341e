"""Every failure as a reply: an RFC 9457 problem document, or under `/v2` that protocol's shape."""

import json
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import Scope

from keynodes.errors import InputError, KeynodesError, LimitError, TrainingError
from keynodes.schema import Schema
from keynodes_service import errors
from keynodes_service.logs import log, log_error, request_id
from keynodes_service.store.database import UNAVAILABLE, cause_of, is_full

MEDIA_TYPE = "application/problem+json"
EXPECTED = (KeynodesError, HTTPException, RequestValidationError, ClientDisconnect, *UNAVAILABLE)

_STATUSES: dict[type[Exception], int] = {
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooManyError: 429,
    errors.BusyError: 503,
    errors.StorageFullError: 507,
    LimitError: 413,
    InputError: 422,
    TrainingError: 422,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Problem(Schema):
    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(examples=["There is no column 'strenght'. Did you mean 'strength'?"])
    request_id: str | None = Field(description="Finds this request in the logs.")


def problem_response(error: Exception, scope: Scope) -> Response:
    """The reply for any exception. It is an ASGI app: `await reply(scope, receive, send)`."""
    status, detail = _explain(error, scope)
    headers = {**_HEADERS.get(status, {}), **(getattr(error, "headers", None) or {})}
    if f"{scope['path']}/".startswith("/v2/"):
        return Response(json.dumps({"error": detail}), status, headers, "application/json")
    problem = Problem.model_construct(
        title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=request_id.get()
    )
    return Response(json.dumps(dict(problem)), status, headers, MEDIA_TYPE)


def describe_mistakes(mistakes: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's errors as sentences that name the field."""
    sentences = []
    for mistake in mistakes[:10]:
        place = list(mistake["loc"])
        if len(place) > 1 and place[0] in ("body", "query", "path", "header"):
            del place[0]
        message = mistake["msg"].removeprefix("Value error, ").rstrip(".")
        if mistake["type"] == "extra_forbidden":
            message = "there is no such field"
        field = ".".join(str(part)[:100] for part in place)
        sentences.append(f"{field}: {message}." if field else f"{message}.")
    return " ".join(sentences)


def _explain(error: Exception, scope: Scope) -> tuple[int, str]:
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    if isinstance(error, RequestValidationError):
        return 422, describe_mistakes(error.errors())
    if isinstance(error, HTTPException):
        if error.status_code in (404, 405) and error.detail == HTTPStatus(error.status_code).phrase:
            return error.status_code, f"There is no {scope['method']} {scope['path']}. See /docs."
        return error.status_code, str(error.detail)
    if isinstance(error, ClientDisconnect):
        return 400, "The caller closed the connection."
    if isinstance(error, UNAVAILABLE):
        log("database unavailable", logging.ERROR, cause=cause_of(error))
        if is_full(error):
            return 507, "The database's disk is full, so nothing was stored."
        return 503, "The database is unavailable. Try again shortly."
    log_error("request failed", error)
    if isinstance(error, MemoryError):
        return 503, "The server ran out of memory. Try again shortly, or send less at a time."
    return 500, "The server failed. Its log has the cause, under this request's id."
