"""Sends one request, and sends it again only where that cannot do anything twice."""

import ipaddress
import random
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import httpx
import orjson

from keynodes_client.errors import BY_STATUS, ApiError, Unreachable

Body = bytes | Path

_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_CUT_OFF = (httpx.NetworkError, httpx.RemoteProtocolError)
_FIRST_PAUSE = 0.25
_MAX_PAUSE = 30.0


class Repeated(list[Any]):
    """A query parameter that is sent once for each value, since a value may hold a comma."""

    @classmethod
    def of(cls, values: object) -> Repeated | None:
        if values is None:
            return None
        return cls(values if isinstance(values, list | tuple) else [values])


class Connection:
    def __init__(self, url: str, key: str | None, timeout: float, retries: int) -> None:
        address = _address(url)
        if key and not all("!" <= character <= "~" for character in key):
            raise ValueError("An API key is printable ASCII, without spaces.")
        self.url = str(address.copy_with(userinfo=b"")).rstrip("/")
        self._retries = retries
        self._http = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            # Loading certificates takes longer than most calls. A bare context trusts nobody.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            # A proxy in the environment cannot reach this machine, and must not see its data.
            trust_env=address.scheme == "https" or not _is_loopback(address.host),
        )

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, **request: Any) -> Any:
        reply = self.send(method, path, **request)
        try:
            return None if reply.status_code == 204 else orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            detail = f"The reply is not JSON. Is {self.url} a Keynodes service?"
            raise ApiError(detail, reply.status_code) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, Any] | None = None,
        body: Body | None = None,
        headers: Mapping[str, str] | None = None,
        repeatable: bool = False,
        into: BinaryIO | None = None,
    ) -> httpx.Response:
        """The reply, if it is a success. Its body goes to `into`, if that is given.

        A GET, or a `repeatable` call, is tried again after any passing fault. The others are tried
        again only if the service is known not to have acted.
        """
        repeatable = repeatable or method == "GET"
        params = {name: _join(value) for name, value in (query or {}).items() if value is not None}
        # A pipe can be read only once.
        body = body.read_bytes() if isinstance(body, Path) and not body.is_file() else body
        for attempt in count():
            may_retry, is_written = attempt < self._retries, False
            pause = _FIRST_PAUSE * 2 ** min(attempt, 10) * random.uniform(0.75, 1.25)
            try:
                with (
                    _opened(body) as content,
                    self._http.stream(
                        method, path, params=params, content=content, headers=headers
                    ) as reply,
                ):
                    if reply.is_success and into:
                        for piece in reply.iter_bytes():
                            is_written = True
                            into.write(piece)
                    else:
                        reply.read()
            except httpx.RequestError as error:
                is_unsent = isinstance(error, _UNSENT)
                is_safe = is_unsent or (repeatable and isinstance(error, _CUT_OFF))
                if is_written or not (may_retry and is_safe):
                    doubt = "" if is_unsent or repeatable else " The service may have acted on it."
                    cause = str(error).rstrip(".") or type(error).__name__
                    raise Unreachable(f"No reply from {self.url}: {cause}.{doubt}") from error
            else:
                if reply.is_success:
                    break
                status = reply.status_code
                if not (may_retry and (status == 429 or (repeatable and 502 <= status <= 504))):
                    raise self._error(reply)
                with suppress(ValueError):
                    pause = max(pause, int(reply.headers.get("Retry-After", "")))
            time.sleep(min(pause, _MAX_PAUSE))
        return reply

    def _error(self, reply: httpx.Response) -> ApiError:
        try:
            detail = str(orjson.loads(reply.content)["detail"])
        except ValueError, LookupError, TypeError:
            # A proxy's page, or another program's.
            moved = f", pointing to {reply.headers['Location']}" if reply.next_request else ""
            detail = f"{self.url} answered {reply.status_code} {reply.reason_phrase}{moved}."
        kind = BY_STATUS.get(reply.status_code, ApiError)
        return kind(detail, reply.status_code, reply.headers.get("X-Request-ID"))


def _join(value: Any) -> Any:
    """The service takes a list as one parameter, separated by commas."""
    if isinstance(value, Repeated) or not isinstance(value, list | tuple):
        return value
    for item in value:
        if "," in str(item):
            raise ValueError(f"{item!r} has a comma, so it cannot be sent in a list of values.")
    return ",".join(map(str, value))


@contextmanager
def _opened(body: Body | None) -> Iterator[bytes | BinaryIO | None]:
    if isinstance(body, Path):
        with body.open("rb") as file:
            yield file
    else:
        yield body


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url if "://" in url else f"http://{url}")
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    raise ValueError("The URL must look like http://host:8000 or https://host.")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
