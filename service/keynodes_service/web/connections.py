"""Closes connections that have stalled. Uvicorn times out only those idle between requests."""

import asyncio
import json
from time import monotonic
from typing import cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from keynodes_service.web.transport import JoiningTransport

# A body that gains less than this within the time allowed counts as stalled.
_LEAST_PROGRESS_BYTES = 1024
_MOST_HEAD_BYTES = 2**20
# A reader may be slow for its own good reasons, such as a pager.
_READER_PATIENCE = 6

_PROBLEM = json.dumps(
    {
        "type": "about:blank",
        "title": "Request Timeout",
        "status": 408,
        "detail": "The request's body stopped arriving.",
        "request_id": None,
    }
).encode()
_TIMEOUT_REPLY = (
    b"HTTP/1.1 408 Request Timeout\r\nconnection: close\r\n"
    b"content-type: application/problem+json\r\ncontent-length: %d\r\n\r\n%b"
) % (len(_PROBLEM), _PROBLEM)


class Connection(HttpToolsProtocol):
    """The server looks each over once a second, so a request costs no timer."""

    _requests = 0
    _received = 0
    _head_received = 0
    _state: object = None
    _state_since = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, JoiningTransport(transport, self.loop))

    def data_received(self, data: bytes | memoryview) -> None:
        self._received += len(data)
        cycle = self.cycle
        had_body_to_come = cycle is not None and cycle.more_body
        super().data_received(data)
        if self.cycle is not cycle:
            self._requests += 1
            self._head_received = 0
        elif not had_body_to_come:
            # The parser would keep an endless header whole.
            self._head_received += len(data)
            if self._head_received > _MOST_HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")

    def on_message_complete(self) -> None:
        super().on_message_complete()
        # Uvicorn leaves it true after an early reply.
        self.cycle.more_body = False

    def close_if_stalled(self, seconds: float) -> None:
        cycle, awaits_body = self.cycle, False
        state: object = None
        if unsent := self.transport.get_write_buffer_size():
            state, seconds = ("reply", self._requests, unsent), seconds * _READER_PATIENCE
        elif cycle is None or cycle.response_complete:
            if self.timeout_keep_alive_task is None:
                state = "head", self._requests
        elif cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue):
            state, awaits_body = (
                ("body", self._requests, self._received // _LEAST_PROGRESS_BYTES),
                True,
            )
        if state is None or state != self._state:
            self._state, self._state_since = state, monotonic()
        elif monotonic() - self._state_since >= seconds:
            if awaits_body and not cycle.response_started:
                self.transport.write(_TIMEOUT_REPLY)
            self.transport.abort()
