"""Telling a caller that its job has ended, by the Standard Webhooks specification.

The transaction that ends a job makes its webhook due, so a restart loses none.
"""

import logging
import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import orjson
from sqlalchemy import select, update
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
_SENDERS = 8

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


class Courier:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._settings = settings
        self._free_senders = threading.Semaphore(_SENDERS)

    def send_due(self) -> None:
        """Start one more sender, so that a slow receiver holds up no other for long."""
        if self._settings.webhook_secret and self._free_senders.acquire(blocking=False):
            threading.Thread(target=self._send_all, name="webhooks", daemon=True).start()

    def _send_all(self) -> None:
        try:
            with suppress(*UNAVAILABLE):
                while job := self._take():
                    self._record(job, self._post(job))
        finally:
            self._free_senders.release()

    def _take(self) -> AnyRow | None:
        """Put the next due webhook off, so that it comes up again if we die while sending it."""
        due = (
            select(jobs.c.number)
            .where(jobs.c.webhook_due_at <= now())
            .order_by(jobs.c.webhook_due_at)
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

    def _post(self, job: AnyRow) -> int | str:
        """The receiver's status, or the name of what went wrong."""
        import httpx

        assert self._settings.webhook_secret is not None
        data = Job.of(job).model_dump(mode="json", exclude={"webhook"})
        body = orjson.dumps(
            {"type": f"job.{job.status}", "timestamp": data["finished_at"], "data": data}
        )
        message_id, sent_at = f"msg_{job.id}", datetime.now(UTC)
        signer = Webhook(self._settings.webhook_secret.get_secret_value())
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(sent_at.timestamp())),
            "webhook-signature": signer.sign(message_id, sent_at, body),
        }
        url = job.request["webhook_url"]
        try:
            # The operator may have withdrawn the host since the job was submitted.
            check_webhook_url(url, self._settings)
            # Streamed, so that the reply's body is never read.
            with httpx.stream(
                "POST",
                url,
                content=body,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                follow_redirects=False,
                # No proxy or .netrc from the environment: it goes to the allowed host alone.
                trust_env=False,
                verify=_trusted_certificates(),
            ) as reply:
                return reply.status_code
        except (httpx.HTTPError, InputError) as error:
            return type(error).__name__

    def _record(self, job: AnyRow, outcome: int | str) -> None:
        attempts, due_at = job.webhook_attempts, None
        if isinstance(outcome, int) and 200 <= outcome < 300:
            status = "delivered"
        elif outcome == 410 or attempts > len(RETRY_SECONDS):
            status = "failed"
        else:
            status, due_at = "pending", now() + RETRY_SECONDS[attempts - 1]
        with self._database.write() as connection:
            connection.execute(
                update(jobs)
                .filter_by(id=job.id, webhook_attempts=attempts)
                .values(webhook_status=status, webhook_due_at=due_at)
            )
        level = logging.INFO if status == "delivered" else logging.WARNING
        log(f"webhook {status}", level, job_id=job.id, attempts=attempts, outcome=outcome)
