"""Waking Celery workers through Redis. The service knows them only by the task's name."""

import logging
import os
import queue
import threading

from celery import Celery
from redis import Redis

from keynodes_service.logs import log
from keynodes_service.settings import Settings

TASK_NAME = "keynodes.work"

# By default, a frozen Redis holds a sender for over a minute.
_TIMEOUTS = {"socket_timeout": 2, "socket_connect_timeout": 2}


def celery_app(settings: Settings) -> Celery:
    # Another program's variables, such as CELERY_BROKER_URL, would override all that is set here.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("keynodes", broker=_url(settings), set_as_current=False)
    app.conf.update(
        task_default_queue=settings.broker_queue,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_transport_options={**_TIMEOUTS, "max_retries": 0},
        broker_connection_timeout=2,
    )
    return app


def redis_client(settings: Settings) -> Redis:
    return Redis.from_url(_url(settings), **_TIMEOUTS)


def _url(settings: Settings) -> str:
    assert settings.broker_url is not None
    url = settings.broker_url.get_secret_value()
    # Left to itself, kombu accepts any certificate.
    if url.startswith("rediss://") and "ssl_cert_reqs=" not in url:
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return url


class BrokerWaker:
    """Sends from a thread of its own, so that no request ever waits for Redis."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._redis = redis_client(settings)
        self._queue = settings.broker_queue
        # Each item is how many messages to send, and whether only into an empty queue.
        self._outbox: queue.SimpleQueue[tuple[int, bool]] = queue.SimpleQueue()
        threading.Thread(target=self._send_for_ever, name="broker", daemon=True).start()

    def wake(self, job_id: str) -> None:
        self._outbox.put((1, False))

    def remind(self, queued: int) -> None:
        self._outbox.put((queued, True))

    def _send_for_ever(self) -> None:
        reachable = True
        while True:
            count, only_if_empty = self._outbox.get()
            try:
                if not (only_if_empty and self._redis.llen(self._queue)):
                    for _ in range(count):
                        self._app.send_task(TASK_NAME, retry=False)
                reachable = True
            except Exception as error:
                if reachable:
                    log("broker unavailable", logging.ERROR, cause=type(error).__name__)
                reachable = False
                # The sweeper reminds us of whatever is still queued.
                while not self._outbox.empty():
                    self._outbox.get()
