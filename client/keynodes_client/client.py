"""The client: datasets and jobs here, and the rest in the classes that it extends."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Unpack, cast
from uuid import uuid4

from keynodes_client import replies
from keynodes_client.aliases import AliasCalls
from keynodes_client.errors import (
    ApiError,
    ClientError,
    JobFailed,
    Unavailable,
    Unreachable,
    WaitTimeout,
)
from keynodes_client.monitoring import MonitoringCalls
from keynodes_client.options import JobOptions, ReadOptions
from keynodes_client.projects import ProjectCalls
from keynodes_client.replies import Dataset, DatasetSummary, Job, Model
from keynodes_client.session import id_of, path_of
from keynodes_client.tables import Data, dumps, encode

_PROGRESS_SECONDS = 0.25
_MAX_OUTAGE_SECONDS = 120


class Client(AliasCalls, MonitoringCalls, ProjectCalls):
    """Talks to `url`, by default `$KEYNODES_URL` or this machine, with `key` or `$KEYNODES_KEY`.

    `timeout` is how many seconds the service may stay silent. Each of its warnings goes to
    `on_warning`, or else is raised as a `KeynodesWarning`. Threads may share one client.
    """

    def train(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        read: ReadOptions | None = None,
        progress: Callable[[Job], object] | None = None,
        **options: Unpack[JobOptions],
    ) -> Model:
        """Upload, train, wait, and return the model. Ctrl-C cancels the job."""
        job = self.start(data, target, read=read, **options)
        try:
            return self.wait(job, progress=progress)
        except KeyboardInterrupt:
            with suppress(ClientError):
                self.cancel(job)
            raise

    def start(
        self,
        data: Data,
        target: str | Sequence[str],
        *,
        read: ReadOptions | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Upload and submit. If the job is refused, its dataset is not left behind."""
        dataset = self.upload(data, read=read)
        submit = partial(self.submit, dataset, target, idempotency_key=uuid4().hex, **options)
        try:
            return submit()
        except KeyboardInterrupt:
            # The service may go on to accept the job, and only a repeat can tell its id.
            with suppress(ClientError):
                self.cancel(submit())
            raise
        except ApiError, TypeError, ValueError:
            with suppress(ClientError):
                self.delete_dataset(dataset)
            raise

    def upload(
        self,
        data: Data,
        *,
        name: str | None = None,
        read: ReadOptions | None = None,
        idempotency_key: str | None = None,
    ) -> Dataset:
        body = encode(data, for_training=True)
        if name is None and isinstance(body, Path) and body.is_file():
            name = body.name.encode(errors="replace").decode()
        dataset: Dataset = self._connection.json(
            "POST",
            "/v1/datasets",
            query={"name": name, **(read or {})},
            body=body,
            headers={"Idempotency-Key": idempotency_key or uuid4().hex},
            repeatable=True,
        )
        return self._emit_warnings(dataset)

    def submit(
        self,
        dataset: str | DatasetSummary,
        target: str | Sequence[str],
        *,
        idempotency_key: str | None = None,
        **options: Unpack[JobOptions],
    ) -> Job:
        """Queue a job. Give `idempotency_key` to make a repeat by your own program safe too."""
        body: dict[str, Any] = {"dataset_id": id_of(dataset), "target": target, **options}
        job: Job = self._connection.json(
            "POST",
            "/v1/jobs",
            body=dumps(body),
            headers={"Idempotency-Key": idempotency_key or uuid4().hex},
            repeatable=True,
        )
        return self._emit_warnings(job)

    def wait(
        self,
        job: str | Job,
        *,
        progress: Callable[[Job], object] | None = None,
        timeout: float | None = None,
    ) -> Model:
        """The job's model, once it is trained. The wait outlasts a restart of the service."""
        last_reply = time.monotonic()
        deadline = last_reply + (float("inf") if timeout is None else timeout)
        emitted = [] if isinstance(job, str) else job["warnings"]
        job = self.job(job) if isinstance(job, str) else job
        is_fresh = False
        while True:
            if progress:
                progress(job)
            if job["status"] not in ("queued", "running"):
                break
            left = max(deadline - time.monotonic(), 0)
            if is_fresh and not left:
                raise WaitTimeout(job)
            seconds = min(left, self._long_poll, _PROGRESS_SECONDS if progress else left)
            try:
                job = self._connection.json(
                    "GET", path_of("jobs", id_of(job)), query={"wait": seconds}
                )
                last_reply = time.monotonic()
            except Unreachable, Unavailable:
                if time.monotonic() - last_reply > _MAX_OUTAGE_SECONDS:
                    raise
                time.sleep(_PROGRESS_SECONDS)
            is_fresh = True
        if job["model"] is None:
            raise JobFailed(job)
        return self._emit_warnings(self.model(job["model"]), emitted)

    def job(self, job: str | Job) -> Job:
        return cast(Job, self._connection.json("GET", path_of("jobs", id_of(job))))

    def jobs(
        self, *, status: replies.Status | None = None, model: str | None = None
    ) -> Iterator[Job]:
        """Newest first."""
        return self._pages("/v1/jobs", status=status, model=model)

    def history(self, job: str | Job) -> replies.History:
        path = path_of("jobs", id_of(job), "history")
        return cast(replies.History, self._connection.json("GET", path))

    def cancel(self, job: str | Job) -> Job:
        path = path_of("jobs", id_of(job), "cancel")
        return cast(Job, self._connection.json("POST", path, repeatable=True))

    def delete_job(self, job: str | Job) -> None:
        self._connection.send("DELETE", path_of("jobs", id_of(job)))

    def dataset(self, dataset: str | DatasetSummary) -> Dataset:
        return cast(Dataset, self._connection.json("GET", path_of("datasets", id_of(dataset))))

    def datasets(self, *, search: str | None = None) -> Iterator[DatasetSummary]:
        """Newest first. `search` is a part of the name."""
        return self._pages("/v1/datasets", search=search)

    def delete_dataset(self, dataset: str | DatasetSummary) -> None:
        self._connection.send("DELETE", path_of("datasets", id_of(dataset)))
