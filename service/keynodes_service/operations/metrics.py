"""Prometheus metrics: requests from this server's processes, and jobs from SQL."""

import os
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from keynodes_service.jobs.ending import TIME_BUCKETS
from keynodes_service.jobs.schemas import ACTIVE, EndStatus
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import job_times, jobs, now

_LATENCY_BUCKETS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
_JOB_TIMES = {"wait": "From submission to first start.", "run": "From first start to end."}

_Recorders = tuple[Callable[[], None], Callable[[float], None]]


class RequestMetrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._requests = Counter(
            "keynodes_http_requests",
            "Requests answered.",
            ["method", "route", "status"],
            registry=self._registry,
        )
        self._latency = Histogram(
            "keynodes_http_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            ["method", "route"],
            buckets=_LATENCY_BUCKETS,
            registry=self._registry,
        )
        # Finding a series by its labels costs more than updating it.
        self._series: dict[tuple[str, str, int], _Recorders] = {}

    def record(self, method: str, route: str, status: int, seconds: float) -> None:
        try:
            count, observe = self._series[method, route, status]
        except KeyError:
            method = method if method in _METHODS else "other"
            count = self._requests.labels(method, route, status).inc
            observe = self._latency.labels(method, route).observe
            self._series[method, route, status] = count, observe
        count()
        observe(seconds)

    def render(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            return generate_latest(MultiProcessCollector(None))  # type: ignore[no-untyped-call]
        return generate_latest(self._registry)


class JobMetrics(Collector):
    """The same on every server, since they are read from the shared database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        try:
            with self._database.read() as connection:
                metrics = [*_queue(connection), *_times(connection)]
        except UNAVAILABLE:
            metrics = []
        up = GaugeMetricFamily("keynodes_database_up", "1 if it answers.", int(bool(metrics)))
        return [up, *metrics]


def _queue(connection: Connection) -> Iterator[Metric]:
    query = (
        select(jobs.c.status, func.count(), now() - func.min(jobs.c.created_at))
        .where(jobs.c.status.in_(ACTIVE))
        .group_by(jobs.c.status)
    )
    found = {status: (count, age) for status, count, age in connection.execute(query)}
    queued, age = found.get("queued", (0, 0))
    running, _ = found.get("running", (0, 0))
    yield GaugeMetricFamily("keynodes_queue_depth", "Jobs waiting for a worker.", queued)
    yield GaugeMetricFamily("keynodes_queue_age_seconds", "Age of the oldest of them.", age)
    yield GaugeMetricFamily("keynodes_jobs_running", "Jobs that a worker holds.", running)


def _times(connection: Connection) -> Iterator[Metric]:
    rows = connection.execute(select(job_times)).all()
    bounds = [*(str(float(bound)) for bound in TIME_BUCKETS), "+Inf"]
    for measure, meaning in _JOB_TIMES.items():
        family = HistogramMetricFamily(
            f"keynodes_job_{measure}_seconds", meaning, labels=["status"]
        )
        for status in get_args(EndStatus):
            own = [row for row in rows if (row.measure, row.status) == (measure, status)]
            counts = {row.bucket: row.jobs for row in own}
            totals = accumulate(counts.get(bucket, 0) for bucket in range(len(bounds)))
            seconds = sum(row.seconds for row in own)
            family.add_metric([status], list(zip(bounds, totals, strict=True)), seconds)
        yield family
