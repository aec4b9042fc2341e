"""The one layer around everything: request id, Host and Origin check, metrics and access log.

Every prediction passes through here, so it is plain ASGI and does little.
"""

import ipaddress
import itertools
import logging
import re
import secrets
from collections.abc import Awaitable
from functools import lru_cache
from time import perf_counter
from urllib.parse import urlsplit

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from keynodes_service.access.caller import CALLER, OPERATOR
from keynodes_service.access.keyring import Keyring
from keynodes_service.errors import ForbiddenError
from keynodes_service.logs import log, log_error, request_id
from keynodes_service.operations.metrics import RequestMetrics
from keynodes_service.web.problems import problem_response

# A handler outside FastAPI names its route for the metrics: `scope[ROUTE] = "/v1/…/{ref}/…"`.
ROUTE = "keynodes.route"
# A handler may put a function here, which is given the seconds that the request took.
TIMER = "keynodes.timer"

_QUIET_ROUTES = ("/predict", "/infer", "/forecast", "/live", "/ready", "/metrics")
_WATCHED = frozenset([b"host", b"origin", b"x-request-id", b"forwarded", b"x-forwarded-for"])
_is_plain_id = re.compile(rb"[\w.:/+=-]{1,128}").fullmatch


class Edge:
    def __init__(
        self, app: ASGIApp, keyring: Keyring, metrics: RequestMetrics, *, log_all: bool
    ) -> None:
        self._app = app
        self._keyring = keyring
        self._metrics = metrics
        self._log_all = log_all
        self._ids = map(f"{secrets.token_hex(6)}-%x".encode().__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = perf_counter()
        headers = {name: value for name, value in scope["headers"] if name in _WATCHED}
        identity = headers.get(b"x-request-id")
        if identity is None or not _is_plain_id(identity):
            identity = next(self._ids)
        request_id.set(identity.decode())
        status = 0

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", identity)]
            return send(message)

        try:
            if not self._keyring.needs_key:
                _refuse_strangers(headers)
            await self._app(scope, receive, send_with_id)
        except Exception as error:
            if status:
                # Returning with the body unfinished makes the server break the connection.
                log_error("reply broke off", error)
            else:
                await problem_response(error, scope)(scope, receive, send_with_id)
        seconds = perf_counter() - started
        route = scope.get(ROUTE) or getattr(scope.get("route"), "path", "other")
        project = scope.get(CALLER, OPERATOR).project
        self._metrics.record(project, scope["method"], route, status, seconds)
        if timer := scope.get(TIMER):
            timer(seconds)
        if status >= 400 or self._log_all or not route.endswith(_QUIET_ROUTES):
            log(
                "request",
                logging.ERROR if status >= 500 else logging.INFO,
                method=scope["method"],
                path=scope["path"][:200],
                status=status,
                project=project,
                ms=round(seconds * 1000, 1),
            )
        return None


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_strangers(headers: dict[bytes, bytes]) -> None:
    """Without keys, any web page could call us: directly, or by pointing its own name here."""
    port = _loopback_port(b"//" + headers.get(b"host", b""))
    if port is None:
        reason = "the Host header names another"
    elif b"origin" in headers and _loopback_port(headers[b"origin"]) != port:
        reason = "the Origin header names another site"
    elif b"x-forwarded-for" in headers or b"forwarded" in headers:
        reason = "this request came through a proxy"
    else:
        return
    raise ForbiddenError(
        f"Without keys the service answers only its own machine, and {reason}. "
        "Make a key with `keynodes keys create`."
    )


@lru_cache(maxsize=64)
def _loopback_port(url: bytes) -> int | None:
    try:
        parts = urlsplit(url.decode())
        return (parts.port or 80) if is_loopback(parts.hostname or "") else None
    except ValueError:
        return None
