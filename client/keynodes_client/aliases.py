"""The client's calls that promote a version: aliases, their gates, history and shadows."""

from collections.abc import Iterator
from typing import Any, cast

from keynodes_client import replies
from keynodes_client.models import ModelCalls, ModelRef, model_path, reference_of
from keynodes_client.replies import DatasetSummary
from keynodes_client.session import id_of
from keynodes_client.tables import dumps


class AliasCalls(ModelCalls):
    def set_alias(
        self,
        model: ModelRef,
        alias: str,
        *,
        force: bool = False,
        gate: str | DatasetSummary | None = None,
        tolerance: float | None = None,
        variant: str | None = None,
    ) -> replies.Alias:
        """Point `name@alias` at this version. `force` allows one that needs new columns.

        With a dataset as its `gate`, it raises `Conflict` if `compare` finds the version worse.
        """
        if gate is None and (tolerance is not None or variant is not None):
            raise ValueError("`tolerance` and `variant` are for a gate.")
        version = self.model(model) if isinstance(model, str) else model
        body: dict[str, object] = {"version": version["version"], "force": force}
        if gate is not None:
            body["gate"] = _gate(gate, tolerance, variant)
        # Not repeated: a second reply would name this version as the one to roll back to.
        reply: replies.Alias = self._connection.json(
            "PUT", model_path(version["name"], "aliases", alias), body=dumps(body)
        )
        return self._emit_warnings(reply)

    def delete_alias(self, name: str, alias: str) -> None:
        self._connection.send("DELETE", model_path(name, "aliases", alias))

    def compare(
        self,
        model: ModelRef,
        previous: ModelRef,
        dataset: str | DatasetSummary,
        *,
        tolerance: float | None = None,
        variant: str | None = None,
    ) -> replies.Comparison:
        """Whether `model` is worse than `previous` on a dataset, beyond noise and `tolerance`."""
        query = _gate(dataset, tolerance, variant) | {"previous": reference_of(previous)}
        reply = cast(replies.Comparison, self._get(model, "comparison", **query))
        return self._emit_warnings(reply)

    def alias_history(self, name: str, alias: str) -> Iterator[replies.AliasMove]:
        """Newest first."""
        return self._pages(model_path(name, "aliases", alias, "history"))

    def rollback(
        self, name: str, alias: str, *, from_version: int | None = None, force: bool = False
    ) -> replies.Alias:
        """Undo the alias's last move. With `from_version`, only if it points there now."""
        body = dumps({"from_version": from_version, "force": force})
        reply: replies.Alias = self._connection.json(
            "POST", model_path(name, "aliases", alias, "rollback"), body=body
        )
        return self._emit_warnings(reply)

    def set_shadow(self, model: ModelRef, alias: str, *, share: float = 0.1) -> replies.Shadow:
        """Have this version answer a share of the requests to `name@alias` too, unseen."""
        version = self.model(model) if isinstance(model, str) else model
        reply: replies.Shadow = self._connection.json(
            "PUT",
            model_path(version["name"], "aliases", alias, "shadow"),
            body=dumps({"version": version["version"], "share": share}),
            repeatable=True,
        )
        return self._emit_warnings(reply)

    def shadow(self, name: str, alias: str) -> replies.Shadow:
        """How the shadow's answers have differed from those that callers got."""
        reply = cast(replies.Shadow, self._get(name, "aliases", alias, "shadow"))
        return self._emit_warnings(reply)

    def delete_shadow(self, name: str, alias: str) -> None:
        self._connection.send("DELETE", model_path(name, "aliases", alias, "shadow"))


def _gate(
    dataset: str | DatasetSummary, tolerance: float | None, variant: str | None
) -> dict[str, Any]:
    return {"dataset_id": id_of(dataset), "tolerance": tolerance or 0, "variant": variant}
