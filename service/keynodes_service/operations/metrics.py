"""Prometheus metrics: requests from this server's processes, and jobs from SQL.

A series that has the label `project` is shown only to that project.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import get_args

import psutil
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from keynodes_service.jobs.ending import TIME_BUCKETS
from keynodes_service.jobs.schemas import ACTIVE, EndStatus
from keynodes_service.monitoring.metrics import stored_metrics
from keynodes_service.store.database import UNAVAILABLE, Database
from keynodes_service.store.tables import job_times, jobs, now, projects

_LATENCY_BUCKETS = (0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)
_METHODS = frozenset(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
_JOB_TIMES = {"wait": "From submission to first start.", "run": "From first start to end."}

_Recorders = tuple[Callable[[], None], Callable[[float], None]]


class RequestMetrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self._requests = Counter(
            "keynodes_http_requests",
            "Requests answered.",
            ["project", "method", "route", "status"],
            registry=self.registry,
        )
        self._latency = Histogram(
            "keynodes_http_request_duration_seconds",
            "From a request's headers to the end of its reply.",
            ["project", "method", "route"],
            buckets=_LATENCY_BUCKETS,
            registry=self.registry,
        )
        # Finding a series by its labels costs more than updating it.
        self._series: dict[tuple[str, str, str, int], _Recorders] = {}

    def record(self, project: str, method: str, route: str, status: int, seconds: float) -> None:
        try:
            count, observe = self._series[project, method, route, status]
        except KeyError:
            method = method if method in _METHODS else "other"
            count = self._requests.labels(project, method, route, status).inc
            observe = self._latency.labels(project, method, route).observe
            self._series[project, method, route, status] = count, observe
        count()
        observe(seconds)

    def collect(self) -> Iterable[Metric]:
        if folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR"):
            # The cache of a process that has died is gone with it.
            for file in Path(folder).glob("gauge_livesum_*.db"):
                if not psutil.pid_exists(int(file.stem.rpartition("_")[2])):
                    file.unlink(missing_ok=True)
            return list(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]
        return self.registry.collect()


class Scrape(Collector):
    """What one project may see of `metrics`, without the label. For None, all of it."""

    def __init__(self, metrics: Iterable[Metric], project: str | None) -> None:
        self._metrics = metrics
        self._project = project

    def collect(self) -> Iterator[Metric]:
        for metric in self._metrics:
            if own := self._project:
                metric.samples = [
                    sample._replace(
                        labels={k: v for k, v in sample.labels.items() if k != "project"}
                    )
                    for sample in metric.samples
                    if sample.labels.get("project", own) == own
                ]
            yield metric


class JobMetrics(Collector):
    """The same on every server, since they are read from the shared database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> list[Metric]:
        try:
            with self._database.read() as connection:
                names = list(connection.scalars(select(projects.c.name)))
                metrics = [*_queue(connection, names), *_times(connection, names)]
                metrics += stored_metrics(connection, names)
        except UNAVAILABLE:
            metrics = []
        up = GaugeMetricFamily("keynodes_database_up", "1 if it answers.", int(bool(metrics)))
        return [up, *metrics]


def _queue(connection: Connection, names: list[str]) -> Iterator[Metric]:
    query = (
        select(jobs.c.project, jobs.c.status, func.count(), now() - func.min(jobs.c.created_at))
        .where(jobs.c.status.in_(ACTIVE))
        .group_by(jobs.c.project, jobs.c.status)
    )
    found = {(project, status): rest for project, status, *rest in connection.execute(query)}
    for metric, meaning, status, place in (
        ("keynodes_queue_depth", "Jobs waiting for a worker.", "queued", 0),
        ("keynodes_queue_age_seconds", "Age of the oldest of them.", "queued", 1),
        ("keynodes_jobs_running", "Jobs that a worker holds.", "running", 0),
    ):
        family = GaugeMetricFamily(metric, meaning, labels=["project"])
        for project in names:
            family.add_metric([project], found.get((project, status), [0, 0])[place])
        yield family


def _times(connection: Connection, names: list[str]) -> Iterator[Metric]:
    rows = {row[:4]: row for row in connection.execute(select(job_times))}
    bounds = [*(str(float(bound)) for bound in TIME_BUCKETS), "+Inf"]
    for measure, meaning in _JOB_TIMES.items():
        family = HistogramMetricFamily(
            f"keynodes_job_{measure}_seconds", meaning, labels=["project", "status"]
        )
        for project, status in product(names, get_args(EndStatus)):
            own = [rows.get((project, measure, status, bucket)) for bucket in range(len(bounds))]
            totals = accumulate(row.jobs if row else 0 for row in own)
            seconds = sum(row.seconds for row in own if row)
            family.add_metric([project, status], list(zip(bounds, totals, strict=True)), seconds)
        yield family
