"""The client's calls on a served model's drift and track record."""

from collections.abc import Iterator
from typing import cast

from keynodes_client import replies
from keynodes_client.models import ModelCalls, ModelRef, model_path
from keynodes_client.session import id_of
from keynodes_client.tables import dumps


class MonitoringCalls(ModelCalls):
    def drift(self, model: ModelRef, *, hours: int | None = None) -> replies.Drift:
        """How the rows that it has answered, by default in 24 hours, differ from training."""
        return cast(replies.Drift, self._get(model, "drift", hours=hours))

    def drift_alerts(self, model: ModelRef) -> Iterator[replies.DriftAlert]:
        """Each time that drift began. Newest first."""
        return self._pages(model_path(model, "drift", "alerts"))

    def drift_webhook(self, name: str) -> str:
        return str(self._get(name, "drift", "webhook")["url"])

    def set_drift_webhook(self, name: str, url: str) -> None:
        """Have `url` told when any version of this name begins to drift."""
        path = model_path(name, "drift", "webhook")
        self._connection.json("PUT", path, body=dumps({"url": url}), repeatable=True)

    def delete_drift_webhook(self, name: str) -> None:
        self._connection.send("DELETE", model_path(name, "drift", "webhook"))

    def track_record(self, model: ModelRef) -> Iterator[replies.Outcome]:
        """What `evaluate(record=True)` has measured, beside the promised error. Newest first."""
        return self._pages(model_path(model, "track-record"))

    def delete_outcome(self, model: ModelRef, outcome: str | replies.Outcome) -> None:
        self._connection.send("DELETE", model_path(model, "track-record", id_of(outcome)))
