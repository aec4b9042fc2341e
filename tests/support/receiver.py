"""A webhook receiver on loopback."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "whsec_" + base64.b64encode(b"thirty-two bytes, only for tests").decode()


class Receiver(ThreadingHTTPServer):
    """Keeps each request's headers and body, and answers with `status` and `location`."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook?token=in-the-url"
        self.settings = {"webhook_hosts": self.host, "webhook_secret": SECRET}
        self.status = 204
        self.location = None
        self.retry_after = None
        self.answering = threading.Event()
        self.answering.set()
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(self.server.status)
        self.server.requests.append((dict(self.headers), body))
        self.server.answering.wait()
        if self.server.retry_after:
            self.send_header("retry-after", self.server.retry_after)
        if self.server.location:
            self.send_header("location", self.server.location)
        self.send_header("content-length", "0")
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass
