import socket
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from keynodes_client import Client, connection


@pytest.fixture(scope="module")
def client(api):
    with Client(api.url) as client:
        yield client


@pytest.fixture
def pauses(monkeypatch):
    """The client's pauses between tries, which are noted instead of taken."""
    pauses = []
    monkeypatch.setattr(connection, "time", SimpleNamespace(sleep=pauses.append))
    return pauses


@pytest.fixture
def closed_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def gateway(api):
    with closing(Gateway(api)) as gateway:
        yield gateway


class Gateway(ThreadingHTTPServer):
    """Passes requests on to the service, but spoils the next few as `faults` says.

    "lose" drops the reply after the service has acted, and "cut" sends half of it. A pair of a
    status and headers is the answer instead, and the service hears nothing.
    """

    def __init__(self, api):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.api, self.faults, self.seen = api, [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(f"{self.command} {self.path}")
        fault = self.server.faults.pop(0) if self.server.faults else None
        if isinstance(fault, tuple):
            status, headers, content = *fault, b"<html>A proxy's page</html>"
        else:
            passed = {name: value for name, value in self.headers.items() if name != "Host"}
            reply = self.server.api.request(self.command, self.path, content=body, headers=passed)
            status, headers, content = reply.status_code, {}, reply.content
        if fault == "lose":
            return
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_POST = do_DELETE = relay

    def log_message(self, *_):
        pass
