"""Telling a caller that a job has ended or drift has begun, by the Standard Webhooks specification.

The transaction that stores the news makes its webhook due, so a restart loses none.
"""

import asyncio
import logging
import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Table, func, select, update
from standardwebhooks import Webhook

from keynodes.errors import InputError
from keynodes_service.jobs.schemas import Job
from keynodes_service.logs import log
from keynodes_service.settings import Settings
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import AnyRow, now

# The waits between attempts: about a day in all.
RETRY_SECONDS = (1, 2, 5, 15, 60, 300, 1800, 7200, 18_000, 28_800, 28_800)
_TIMEOUT_SECONDS = 10
_LONGEST_RETRY_AFTER = 86_400
_SENDERS = 64

_trusted_certificates = cache(ssl.create_default_context)


def check_webhook_url(url: str, settings: Settings, field: str = "webhook_url") -> str:
    """The host and port, if the operator has allowed them. The sender's own parser reads it."""
    import httpx  # A fifth of a second, which a service without webhooks need not spend.

    if not settings.webhook_hosts:
        raise InputError(
            f"{field}: webhooks are off until the operator sets KEYNODES_WEBHOOK_HOSTS."
        )
    try:
        parsed = httpx.URL(url)
        host = parsed.raw_host.decode().lower()
    except httpx.InvalidURL, ValueError:
        raise InputError(f"{field}: this is not a valid URL.") from None
    port = parsed.port or {"http": 80, "https": 443}.get(parsed.scheme, 0)
    if parsed.scheme not in ("http", "https") or not host or not 0 < port < 2**16:
        raise InputError(f"{field}: this is not a valid http:// or https:// URL.")
    if parsed.userinfo:
        raise InputError(f"{field}: leave out the user and password; check the signature.")
    host = f"[{host}]" if ":" in host else host
    if settings.webhook_hosts.isdisjoint([host, f"{host}:{port}"]):
        raise InputError(f"{field}: {host}:{port} is not among KEYNODES_WEBHOOK_HOSTS.")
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
    except ValueError, OverflowError:
        return 0


def job_message(job: AnyRow) -> tuple[str, dict[str, Any]]:
    """The address and the body of a job's webhook."""
    data = Job.of(job).model_dump(mode="json", exclude={"webhook"})
    message = {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
    return job.request["webhook_url"], message


class Courier:
    """Each host has senders of its own, so one that hangs delays no other."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        table: Table,
        message: Callable[[AnyRow], tuple[str, dict[str, Any]]],
        id_field: str,
    ) -> None:
        """`table` has the `webhook_` columns, a `number`, and an `id` to log as `id_field`."""
        self._table, self._message, self._id_field = table, message, id_field
        self._database = database
        self._settings = settings
        self._senders = defaultdict[str, threading.Semaphore](lambda: threading.Semaphore(_SENDERS))

    def send_due(self) -> None:
        if not self._settings.webhook_secret:
            return
        rows = self._table.c
        by_host = select(rows.webhook_host, func.count()).where(rows.webhook_due_at <= now())
        with self._database.read() as connection:
            due = connection.execute(by_host.group_by(rows.webhook_host)).all()
        for host, count in due:
            for _ in range(min(count, _SENDERS)):
                if self._senders[host].acquire(blocking=False):
                    threading.Thread(
                        target=self._send_all, args=[host], name="webhooks", daemon=True
                    ).start()

    def _send_all(self, host: str) -> None:
        try:
            with suppress(*UNAVAILABLE):
                while row := self._take(host):
                    url, message = self._message(row)
                    outcome = post(url, f"msg_{row.id}", orjson.dumps(message), self._settings)
                    self._record(row, outcome)
        finally:
            self._senders[host].release()

    def _take(self, host: str) -> AnyRow | None:
        """Put the next due webhook off, so that it comes up again if we die while sending it."""
        rows = self._table.c
        due = (
            select(rows.number)
            .where(rows.webhook_due_at <= now(), rows.webhook_host == host)
            # First attempts first, since the host's other addresses may be sound.
            .order_by(rows.webhook_attempts, rows.webhook_due_at)
            .limit(1)
            .with_for_update(skip_locked=True)
            .correlate(None)
        )
        take = (
            update(self._table)
            .where(rows.number == due.scalar_subquery())
            .values(
                webhook_due_at=now() + 1.5 * _TIMEOUT_SECONDS,
                webhook_attempts=rows.webhook_attempts + 1,
            )
        )
        with self._database.write() as connection:
            return connection.execute(take.returning(self._table)).first()

    def _record(self, row: AnyRow, outcome: Outcome) -> None:
        attempts, due_at = row.webhook_attempts, None
        if outcome.status in range(200, 300):
            status = "delivered"
        elif outcome.status == 410 or attempts > len(RETRY_SECONDS):
            status = "failed"
        else:
            asked = min(outcome.retry_after, _LONGEST_RETRY_AFTER)
            status, due_at = "pending", now() + max(RETRY_SECONDS[attempts - 1], asked)
        with self._database.write() as connection:
            connection.execute(
                update(self._table)
                .filter_by(number=row.number, webhook_attempts=attempts)
                .values(webhook_status=status, webhook_due_at=due_at)
            )
        level = logging.INFO if status == "delivered" else logging.WARNING
        fields = {self._id_field: row.id, "attempts": attempts, "outcome": outcome.status}
        log(f"webhook {status}", level, **fields)
