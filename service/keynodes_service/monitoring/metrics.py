"""Prometheus metrics of models: their traffic and the cache from memory, and the rest from SQL."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import Connection, func, select

from keynodes_service.monitoring.heartbeat import count_live_workers
from keynodes_service.store.tables import drift_alerts, drift_states, jobs, model_versions

# Of each project. Labels hold a model's name and never its version, so they stay few.
MOST_NAMES = 100
_OTHERS = "(other)"
_LATENCY_BUCKETS = (0.00025, 0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class ModelSeries(NamedTuple):
    count_rows: Callable[[float], None]
    count_warnings: Callable[[float], None]
    observe_seconds: Callable[[float], None]

    def answered(self, rows: int, warnings: int) -> None:
        self.count_rows(rows)
        if warnings:
            self.count_warnings(warnings)


class ModelMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["project", "model"]
        self._rows = Counter("keynodes_model_rows", "Rows answered.", labels, registry=registry)
        self._warnings = Counter(
            "keynodes_model_warnings", "Warnings in answers.", labels, registry=registry
        )
        self._latency = Histogram(
            "keynodes_model_request_duration_seconds",
            "Of predict, score, forecast and infer, from the headers to the end of the reply.",
            labels,
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self.loads = Counter("keynodes_cache_loads", "Models loaded.", registry=registry)
        self.evictions = Counter(
            "keynodes_cache_evictions", "Models dropped for lack of room.", registry=registry
        )
        self.cached_models, self.cached_bytes = (
            Gauge(f"keynodes_cache_{unit}", meaning, registry=registry, multiprocess_mode="livesum")
            for unit, meaning in {"models": "Models in memory.", "bytes": "Their size."}.items()
        )
        self._names = defaultdict[str, set[str]](set)

    def series(self, project: str, name: str) -> ModelSeries:
        if len(names := self._names[project]) < MOST_NAMES:
            names.add(name)
        labels = project, name if name in names else _OTHERS
        return ModelSeries(
            self._rows.labels(*labels).inc,
            self._warnings.labels(*labels).inc,
            self._latency.labels(*labels).observe,
        )


def stored_metrics(connection: Connection, projects: list[str]) -> Iterator[Metric]:
    yield from _drift(connection)
    pending = dict.fromkeys(projects, 0)
    for table in (jobs, drift_alerts):
        query = select(table.c.project, func.count()).where(table.c.webhook_due_at.is_not(None))
        for project, count in connection.execute(query.group_by(table.c.project)):
            pending[project] = pending.get(project, 0) + count
    family = GaugeMetricFamily(
        "keynodes_webhooks_pending", "Not yet delivered.", labels=["project"]
    )
    for project, count in pending.items():
        family.add_metric([project], count)
    yield family
    yield GaugeMetricFamily(
        "keynodes_workers_live", "Workers heard from of late.", count_live_workers(connection)
    )


def _drift(connection: Connection) -> Iterator[Metric]:
    """Of each name, the worst version that has answered within the alerts' window."""
    states, names = drift_states.c, model_versions.c["project", "name"]
    worst = func.max(states.drifted_inputs), func.max(states.drifted_prediction)
    query = select(*names, *worst).join_from(drift_states, model_versions).where(states.rows > 0)
    found = defaultdict[str, dict[str, tuple[int, int]]](dict)
    # Drifted names come first, so that they keep a label of their own.
    ranked = query.group_by(*names).order_by((worst[0] + worst[1]).desc(), *names)
    for project, name, *figures in connection.execute(ranked):
        own = found[project]
        label = name if len(own) < MOST_NAMES else _OTHERS
        inputs, prediction = map(max, own.get(label, (0, 0)), figures, strict=True)
        own[label] = inputs, prediction
    for place, (metric, meaning) in enumerate(
        {
            "keynodes_model_drifted_inputs": "How many inputs have drifted.",
            "keynodes_model_drifted_prediction": "1 if the predictions have drifted.",
        }.items()
    ):
        family = GaugeMetricFamily(metric, meaning, labels=["project", "model"])
        for project, own in found.items():
            for label, pair in own.items():
                family.add_metric([project, label], pair[place])
        yield family
