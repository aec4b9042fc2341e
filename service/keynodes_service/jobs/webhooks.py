"""Telling a caller that its job has ended, by the Standard Webhooks specification.

The transaction that ends a job makes its webhook due, so a restart loses none.
"""

import asyncio
import logging
import ssl
import threading
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple

import orjson
from sqlalchemy import func, select, update
from standardwebhooks import Webhook

from keynodes.errors import InputError
from keynodes_service.jobs.schemas import Job
from keynodes_service.logs import log
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import AnyRow, jobs, now

# The waits between attempts: about a day in all.
RETRY_SECONDS = (1, 2, 5, 15, 60, 300, 1800, 7200, 18_000, 28_800, 28_800)
_TIMEOUT_SECONDS = 10
_LONGEST_RETRY_AFTER = 86_400
_SENDERS = 64

_DUE_BY_HOST = (
    select(jobs.c.webhook_host, func.count())
    .where(jobs.c.webhook_due_at <= now())
    .group_by(jobs.c.webhook_host)
)

_trusted_certificates = cache(ssl.create_default_context)


def check_webhook_url(url: str, settings: Settings) -> str:
    """The host and port, if the operator has allowed them. The sender's own parser reads it."""
    import httpx  # A fifth of a second, which a service without webhooks need not spend.

    if not settings.webhook_hosts:
        raise InputError(
            "webhook_url: webhooks are off until the operator sets KEYNODES_WEBHOOK_HOSTS."
        )
    try:
        parsed = httpx.URL(url)
        host = parsed.raw_host.decode().lower()
    except (httpx.InvalidURL, ValueError):
        raise InputError("webhook_url: this is not a valid URL.") from None
    port = parsed.port or {"http": 80, "https": 443}.get(parsed.scheme, 0)
    if parsed.scheme not in ("http", "https") or not host or not 0 < port < 2**16:
        raise InputError("webhook_url: this is not a valid http:// or https:// URL.")
    if parsed.userinfo:
        raise InputError("webhook_url: leave out the user and password; check the signature.")
    host = f"[{host}]" if ":" in host else host
    if settings.webhook_hosts.isdisjoint([host, f"{host}:{port}"]):
        raise InputError(f"webhook_url: {host}:{port} is not among KEYNODES_WEBHOOK_HOSTS.")
    return f"{host}:{port}"


class Outcome(NamedTuple):
    status: int | str  # The receiver's, or the name of what went wrong.
    retry_after: float = 0


def post(url: str, message_id: str, body: bytes, settings: Settings) -> Outcome:
    """Sign and send one message."""
    import httpx

    assert settings.webhook_secret is not None
    signer, sent_at = Webhook(settings.webhook_secret.get_secret_value()), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(sent_at.timestamp())),
        "webhook-signature": signer.sign(message_id, sent_at, body),
    }

    async def send() -> Outcome:
        async with (
            # httpx's own limits are for each read, so a reply that drips would never meet them.
            asyncio.timeout(_TIMEOUT_SECONDS),
            # No proxy or .netrc from the environment: it goes to the allowed host alone.
            httpx.AsyncClient(
                timeout=None, trust_env=False, verify=_trusted_certificates()
            ) as client,
            # Streamed, so that the reply's body is never read.
            client.stream("POST", url, content=body, headers=headers) as reply,
        ):
            return Outcome(reply.status_code, _seconds_of(reply.headers.get("retry-after", "")))

    try:
        # The operator may have withdrawn the host since the job was submitted.
        check_webhook_url(url, settings)
        return asyncio.run(send())
    except (httpx.HTTPError, TimeoutError, InputError) as error:
        return Outcome(type(error).__name__)


def _seconds_of(retry_after: str) -> float:
    """The header is a number of seconds, or a date."""
    try:
        if retry_after.isdecimal():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0


class Courier:
    """Each host has senders of its own, so one that hangs delays no other."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._senders = defaultdict[str, threading.Semaphore](lambda: threading.Semaphore(_SENDERS))

    def send_due(self) -> None:
        if not self._settings.webhook_secret:
            return
        with self._database.read() as connection:
            due = connection.execute(_DUE_BY_HOST).all()
        for host, count in due:
            for _ in range(min(count, _SENDERS)):
                if self._senders[host].acquire(blocking=False):
                    threading.Thread(
                        target=self._send_all, args=[host], name="webhooks", daemon=True
                    ).start()

    def _send_all(self, host: str) -> None:
        try:
            with suppress(*UNAVAILABLE):
                while job := self._take(host):
                    self._record(job, self._post(job))
        finally:
            self._senders[host].release()

    def _take(self, host: str) -> AnyRow | None:
        """Put the next due webhook off, so that it comes up again if we die while sending it."""
        due = (
            select(jobs.c.number)
            .where(jobs.c.webhook_due_at <= now(), jobs.c.webhook_host == host)
            # First attempts first, since the host's other addresses may be sound.
            .order_by(jobs.c.webhook_attempts, jobs.c.webhook_due_at)
            .limit(1)
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
        take = (
            update(jobs)
            .where(jobs.c.number == due.scalar_subquery())
            .values(
                webhook_due_at=now() + 1.5 * _TIMEOUT_SECONDS,
                webhook_attempts=jobs.c.webhook_attempts + 1,
            )
        )
        with self._database.write() as connection:
            return connection.execute(take.returning(jobs)).first()

    def _post(self, job: AnyRow) -> Outcome:
        data = Job.of(job).model_dump(mode="json", exclude={"webhook"})
        message = {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
        body = orjson.dumps(message)
        return post(job.request["webhook_url"], f"msg_{job.id}", body, self._settings)

    def _record(self, job: AnyRow, outcome: Outcome) -> None:
        attempts, due_at = job.webhook_attempts, None
        if outcome.status in range(200, 300):
            status = "delivered"
        elif outcome.status == 410 or attempts > len(RETRY_SECONDS):
            status = "failed"
        else:
            asked = min(outcome.retry_after, _LONGEST_RETRY_AFTER)
            status, due_at = "pending", now() + max(RETRY_SECONDS[attempts - 1], asked)
        with self._database.write() as connection:
            connection.execute(
                update(jobs)
                .filter_by(id=job.id, webhook_attempts=attempts)
                .values(webhook_status=status, webhook_due_at=due_at)
            )
        level = logging.INFO if status == "delivered" else logging.WARNING
        log(f"webhook {status}", level, job_id=job.id, attempts=attempts, outcome=outcome.status)
